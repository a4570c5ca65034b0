"""The `reconstruct` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import Basis, RasterOutput
from rspca.stages.augment import INHERITED, basis_cost, chosen_basis
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.kernels import Array
    from rspca.runtime.run import Run
    from rspca.sources.derived import Reads
    from rspca.sources.grid import Window
    from rspca.sources.source import Layout, Source


class Reconstruct(RasterStage):
    """Rebuild every band from the three channels, as float32, and measure the error."""

    name = "reconstruct"
    reuses_model = makes_model = True

    basis: Basis | None = Field(None, description=INHERITED)
    residual: RasterOutput = Field(
        None, description="Also write the bands less their rebuilt form."
    )

    def needs(self) -> tuple[str, ...]:
        return ("group_pca",)

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        result = 4 * len(layout.bands) * (2 if self.residual else 1)
        return basis_cost(layout, self.basis)._replace(writes=True, result=result)

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting
        from rspca.sources import linear

        model = fitting.channel_model(run, self.name)
        model = fitting.with_rebuild(run, model, chosen_basis(run, self.basis))
        fitting.publish(run, model)
        source = run.source
        rebuilt = linear.Rebuilt(linear.channels(source, model), model, source.layout.bands)
        run.product = rebuilt
        run.write(rebuilt, self.output, self)
        run.write(linear.Residual(source, rebuilt), self.residual, self)
        measure_errors(run, run.written(source), run.written(rebuilt))


def measure_errors(run: Run, source: Source, rebuilt: Source) -> None:
    """Have the next pass put each band's mean absolute and RMS error in the summary."""
    from functools import partial

    import numpy as np

    from rspca.engine.passes import Job

    sums = np.zeros((3, len(source.layout.bands)))

    def take(window: Window, part: Array) -> None:
        sums[...] += part

    def finish() -> None:
        with np.errstate(invalid="ignore"):
            mae, rmse = sums[1] / sums[0], np.sqrt(sums[2] / sums[0])
            run.record(source.layout.bands, mae=mae, rmse=rmse, residual_ratio=rmse / mae)

    run.pending.append(Job(rebuilt.layout, partial(_error_sums, source, rebuilt), take, finish))


def _error_sums(source: Source, rebuilt: Source, read: Reads, window: Window) -> Array:
    from rspca.kernels.fit.misfit import error_sums

    values, block, layout = read(rebuilt, window).values, read(source, window), source.layout
    return error_sums(block.values, block.valid, layout.scales, layout.offsets, values)
