"""The `detect` stage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.kernels.detect.tuning import GATE, LONE_THRESHOLD, THRESHOLD
from rspca.settings.fields import AnyCase, RasterOutput, VectorOutput
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.scene import Scene

_DENSE_WORK, _DENSE_RESULT = 20, 6  # bytes for each sample, if one in six is an impulse
_INDEX_BYTES = 80_000_000  # a GeoPackage's spatial index of millions of points
_ARROW_BYTES = 130_000_000  # pyarrow, and its buffers
_POINTS_BYTES = 110_000_000  # geopandas, and one batch of points


class Detect(Stage):
    """Find impulses: isolated samples far out of line with their neighbours and the other bands."""

    name, place = "detect", 0

    method: Annotated[Literal["joint", "residual"], AnyCase] = Field(
        "joint",
        description="joint predicts a sample from its neighbours and the other bands; residual "
        "takes the error of the three-channel rebuild, and alters clean scenes.",
    )
    gate: float = Field(
        GATE, gt=0, description="The noise ratio above which a band may hold impulse noise."
    )
    threshold: float = Field(
        THRESHOLD,
        gt=0,
        description="The score that marks an impulse in such a band, if one sample in a thousand "
        "is hit. It falls where more are, and rises where fewer are.",
    )
    lone_threshold: float = Field(
        LONE_THRESHOLD, gt=0, description="The score that marks an impulse in any band."
    )
    impulses: VectorOutput = Field(None, description="Keep every replaced sample as a point.")
    impulse_mask: RasterOutput = Field(None, description="Write a raster: 1 where replaced.")

    def cost(self, run: Run) -> Cost:
        from rspca.kernels.detect.impulses import HALO
        from rspca.sources.edits import CACHE_BYTES
        from rspca.sources.repair import copy_bytes, fixed_bytes, impulse_halo

        # A limit must hold however many impulses there are; without one, blocks are sized for few.
        dense = len(run.layout.bands) * bool(run.options.memory)
        fixed = fixed_bytes(run.layout) + CACHE_BYTES * bool(dense)
        fixed += _ARROW_BYTES * str(self.impulses).lower().endswith(".parquet")
        fixed += _INDEX_BYTES * (bool(dense) and str(self.impulses).lower().endswith(".gpkg"))
        return Cost(
            writes=bool(self.impulses or self.impulse_mask),
            counts=True,
            halo=impulse_halo(HALO),
            work=copy_bytes(run.layout) + _DENSE_WORK * dense,
            result=len(run.layout.bands) * bool(self.impulse_mask) + _DENSE_RESULT * dense,
            fixed=fixed + _POINTS_BYTES * bool(self.impulses),
        )

    def correct(self, scene: Scene, run: Run) -> Scene:
        """The scene with a detector, whose finds become holes for whatever repairs it."""
        from rspca.sources.finders import calibrated

        settings = self.model_dump(exclude={"impulses", "impulse_mask"})
        return replace(scene, detector=partial(calibrated, **settings))

    def apply(self, run: Run) -> None:
        from rspca.runtime.replacements import tally_of
        from rspca.runtime.tally import ImpulseMask

        tally = tally_of(run, self.impulses)
        tally.gate = self.gate
        for layer in tally.repairs.layers:
            ratios = layer.finder.noise_ratios if layer.finder else [None] * len(layer.layout.bands)
            run.results.record(layer.layout.bands, noise_ratio=ratios)
        if self.impulse_mask:
            run.outputs.whole(ImpulseMask(tally), self.impulse_mask, compress="deflate", last=True)
