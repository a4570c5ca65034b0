"""The `sequence` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.errors import listed
from rspca.settings.fields import Amount, AnyCase, Role, ending_in
from rspca.stages.base import RasterStage
from rspca.stages.pca import kept_count

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.source import Layout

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

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        count = self.components if isinstance(self.components, int) else len(layout.bands)
        return Cost(fits=("Fitting",), writes=True, result=4 * count)

    def check(self, run: Run) -> None:
        from rspca.runtime.fitting import require_bands

        require_bands(run, 2, "A sequence")

    def apply(self, run: Run) -> None:
        from rspca.kernels.fit import pca
        from rspca.runtime import fitting
        from rspca.runtime.statistics import Wanted, measure
        from rspca.sources import linear

        moments = measure(run, Wanted(exact=True)).moments
        by_frames = self.variables == "frames"
        found = pca.eigen(moments.covariance) if by_frames else pca.pixels_as_variables(moments)
        count = kept_count(run, found.eigenvalues, self.components)
        model = fitting.new_model(run, moments, "none", found, count, self.variables)
        if not by_frames:  # the weights sum to zero, which takes out each pixel's mean
            model = model.replace(means=[moments.mean.mean()] * len(moments.mean))
        fitting.publish(run, model)
        times = [band.tags.get("time") for band in model.bands]
        run.record(model.bands, time=times)
        if not all(times) and any(band.described for band in run.source.layout.bands):
            names = listed(band.name for band in model.bands)
            run.note(f"The frames have no dates, and are taken in this order: {names}.")
        if self.curves and self.curves.lower().endswith(".png"):
            from rspca.report.charts.bands import loadings_chart, save_png

            save_png(loadings_chart(model, model.components), run.path(self.curves))
        elif self.curves:
            from rspca.io.vector.csvfile import write_csv

            rows = zip(model.bands, times, model.components.forward.T.tolist(), strict=True)
            write_csv(
                run.path(self.curves),
                ["frame", "name", "time", *model.components.names],
                ([i, band.name, time, *values] for i, (band, time, values) in enumerate(rows, 1)),
            )
        run.product = linear.transformed(run.source, model, model.components, "components")
        run.write(run.product, self.output, self)
