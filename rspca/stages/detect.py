"""The `detect` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.stages.settings import AnyCase, Cost, RasterOutput, Stage, VectorOutput

if TYPE_CHECKING:
    from rspca.io.source import Layout, Source
    from rspca.stages.repair import Finder
    from rspca.stages.run import Run


class Detect(Stage):
    """Find impulses: isolated samples far out of line with their neighbours and the other bands."""

    name, place = "detect", 0

    method: Annotated[Literal["joint", "residual"], AnyCase] = Field(
        "joint",
        description="joint predicts a sample from its neighbours and the other bands; residual "
        "takes the error of the three-channel rebuild, and alters clean scenes.",
    )
    gate: float = Field(
        1.55, gt=0, description="The noise ratio above which a band holds impulses."
    )
    threshold: float = Field(7.0, gt=0, description="The score that marks one in such a band.")
    lone_threshold: float = Field(16.0, gt=0, description="The score that marks one in any band.")
    impulses: VectorOutput = Field(None, description="Keep every replaced sample as a point.")
    impulse_mask: RasterOutput = Field(None, description="Write a raster: 1 where replaced.")

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        points = 160_000_000 * bool(self.impulses)
        work = len(layout.bands) * (layout.dtype.itemsize + 1) + 16
        keeps = bool(self.impulses or self.impulse_mask)
        result = len(layout.bands) * bool(self.impulse_mask)
        return Cost(writes=keeps, halo=8, work=work, result=result, fixed=130_000_000 + points)

    def apply(self, run: Run) -> None:
        from rspca.stages.inpaint import Inpaint
        from rspca.stages.replacements import follow_replacements

        if not any(isinstance(stage, Inpaint) for stage in run.stages):
            # The replacements are only reported; later stages see the scene as it is.
            follow_replacements(run, Inpaint().cleaner(run)(run.scene).complete)

    def finder(self, run: Run, layer: Source) -> Finder | None:
        """A detector calibrated on one native grid; None if there is nothing to calibrate on."""
        from rspca.stages.finders import calibrated

        finder, ratios = calibrated(self, layer)
        if any(layer is own for own in run.original.layers):
            run.record(layer.layout.bands, noise_ratio=ratios)
        return finder
