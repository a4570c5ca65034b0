"""The `sequence` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import listed
from rspca.settings.fields import Amount, AnyCase, Role, ending_in
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.runtime.run import Run

SUFFIXES = (".csv", ".png")


class Sequence(RasterStage):
    """Component images of a stack of frames in time, with their curves."""

    name, reads = "sequence", "frames"
    makes_model = True

    variables: Annotated[Literal["frames", "pixels"], AnyCase] = Field(
        "frames",
        description="frames centres each frame on its own mean; pixels centres each pixel on its "
        "mean over time.",
    )
    components: Amount = Field(
        10, description='At most how many: a count, a share such as 99%, "pareto" or "all".'
    )
    curves: Annotated[str | None, ending_in(*SUFFIXES), Role("output", SUFFIXES)] = Field(
        None, description="Write the curves against the frames' times, as CSV or a PNG plot."
    )

    def cost(self, run: Run) -> Cost:
        count = self.components if isinstance(self.components, int) else len(run.bands)
        return self.writing(4 * count, fitting_cost(None))

    def check(self, run: Run) -> None:
        from rspca.runtime.fitting import require_bands

        require_bands(run, 2, "A sequence")

    def apply(self, run: Run) -> None:
        from rspca.kernels.fit import pca
        from rspca.runtime import fitting
        from rspca.runtime.statistics import measure
        from rspca.sources import linear

        moments = measure(run).moments
        by_frames = self.variables == "frames"
        found = pca.eigen(moments.covariance) if by_frames else pca.pixels_as_variables(moments)
        count = fitting.kept_count(run, found.eigenvalues, self.components)
        model = fitting.new_model(run, moments, "none", found, count, self.variables)
        if not by_frames:  # the weights sum to zero, which takes out each pixel's mean
            model = model.replace(means=[moments.mean.mean()] * len(moments.mean))
        fitting.publish(run, model)
        times = [band.tags.get("time") for band in model.bands]
        run.results.record(model.bands, time=times)
        if not all(times) and any(band.described for band in run.bands):
            names = listed(band.name for band in model.bands)
            run.results.note(f"The frames have no dates, and are taken in this order: {names}.")
        if self.curves and self.curves.lower().endswith(".png"):
            from rspca.report.charts.bands import loadings_chart, save_png

            save_png(loadings_chart(model, model.components), run.outputs.path(self.curves))
        elif self.curves:
            from rspca.io.vector.csvfile import write_csv

            rows = zip(model.bands, times, model.components.forward.T.tolist(), strict=True)
            write_csv(
                run.outputs.path(self.curves),
                ["frame", "name", "time", *model.components.names],
                ([i, band.name, time, *values] for i, (band, time, values) in enumerate(rows, 1)),
            )
        self.write(run, linear.transformed(run.source, model, model.components, "components"))
