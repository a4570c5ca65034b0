"""The `denoise` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import RasterOutput
from rspca.stages.restoring import Restoring

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.stripes import Restored


class Denoise(Restoring):
    """Remove Gaussian noise, stripes, dead lines and dense impulses together."""

    name = "denoise"

    residual: RasterOutput = Field(
        None, description="Also write what was removed, as float32 in physical units."
    )

    def source_type(self) -> type[Restored]:
        from rspca.sources.denoised import Denoised

        return Denoised

    def cost(self, run: Run) -> Cost:
        result = 4 * len(run.layout.bands) * bool(self.residual)
        return super().cost(run).plus(Cost(writes=bool(result), work=2 * result, result=result))

    def apply(self, run: Run) -> None:
        from rspca.sources.denoised import Denoised, Removed

        super().apply(run)
        for layer in self.layers(run):
            if isinstance(layer, Denoised) and (note := layer.limitation):
                run.results.note(note)
        if self.residual:
            removed = Removed(run.scenes.before(self).complete, run.scenes.after(self).complete)
            run.outputs.raster(removed, self.residual, cog=self.cog, compress=self.compress)
