"""The `detect` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.defaults import GATE, LONE_THRESHOLD, THRESHOLD
from rspca.engine.cost import Cost
from rspca.settings.fields import AnyCase, RasterOutput, VectorOutput
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.repair import Finder
    from rspca.sources.source import Layout, Source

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

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        from rspca.kernels.detect.impulses import HALO
        from rspca.sources.repair import copy_bytes, fixed_bytes, speck_halo

        return Cost(
            writes=bool(self.impulses or self.impulse_mask),
            halo=speck_halo(HALO),
            work=copy_bytes(layout),
            result=len(layout.bands) * bool(self.impulse_mask),
            fixed=fixed_bytes(layout) + _POINTS_BYTES * bool(self.impulses),
        )

    def apply(self, run: Run) -> None:
        from rspca.runtime.replacements import follow_replacements
        from rspca.stages.inpaint import Inpaint

        if not any(isinstance(stage, Inpaint) for stage in run.stages):
            # The replacements are only reported; later stages see the scene as it is.
            follow_replacements(run, Inpaint().cleaner(run)(run.scene).complete)

    def finder(self, run: Run, layer: Source) -> Finder | None:
        """A detector calibrated on one native grid; None if there is nothing to calibrate on."""
        from rspca.sources.finders import calibrated

        finder, ratios = calibrated(self, layer)
        if any(layer is own for own in run.original.layers):
            run.record(layer.layout.bands, noise_ratio=ratios)
        return finder
