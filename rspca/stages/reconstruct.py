"""The `reconstruct` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import RasterOutput
from rspca.stages.base import RasterStage
from rspca.stages.rebuilding import Rebuilding

if TYPE_CHECKING:
    from rspca.runtime.run import Run


class Reconstruct(Rebuilding, RasterStage):
    """Rebuild every band from the three channels, as float32, and measure the error."""

    name = "reconstruct"

    residual: RasterOutput = Field(
        None, description="Also write the bands less their rebuilt form."
    )

    def cost(self, run: Run) -> Cost:
        result = 4 * len(run.bands) * (2 if self.residual else 1)
        return self.basis_cost(run)._replace(writes=True, result=result)

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting
        from rspca.sources import linear

        model = fitting.channel_model(run, self.name)
        model = fitting.with_rebuild(run, model, self.chosen_basis(run))
        fitting.go_on_with(run, model)
        source = run.source
        rebuilt = linear.Rebuilt(linear.channels(source, model), model, source.layout.bands)
        self.write(run, rebuilt)
        residual = linear.Residual(source, rebuilt)
        run.outputs.raster(residual, self.residual, cog=self.cog, compress=self.compress)
        fitting.measure_errors(run, source, rebuilt)
