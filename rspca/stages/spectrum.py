"""The `spectrum` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost
from rspca.errors import RspcaError, listed
from rspca.settings.fields import VECTOR, Listed, Role, VectorFile, ending_in
from rspca.stages.rebuilding import Rebuilding

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.source import Source

SUFFIXES = (".csv", ".png", *VECTOR[:-1])
MOST_PLOTTED = 12


class Spectrum(Rebuilding):
    """The original and rebuilt values of chosen pixels, against wavelength."""

    name = "spectrum"

    output: Annotated[str | None, ending_in(*SUFFIXES), Role("output", SUFFIXES)] = Field(
        None, description="CSV, a PNG plot or a vector file, by suffix."
    )
    at: Annotated[tuple[float, float] | None, Listed] = Field(
        None, description="X and Y in the scene's CRS; column and row if it is not georeferenced."
    )
    points: VectorFile = Field(
        None, description="Points in any CRS, or a CSV with columns x and y, or lon and lat."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.at is None) == (self.points is None):
            raise ValueError("give either at or points")
        return self

    def cost(self, run: Run) -> Cost:
        return Cost(halo=1) if self._by_loadings(run) else self.basis_cost(run)

    def _by_loadings(self, run: Run) -> bool:
        """A few points do not justify a pass to fit coefficients that a given model lacks."""
        return bool(run.given) and not (self.basis or run.engine.cost.basis)

    def check(self, run: Run) -> None:
        points = self._points(run)
        if points["row"].isna().all():
            grid = run.scenes.original.grid
            corners = [grid.affine * (x, y) for x in (0, grid.width) for y in (0, grid.height)]
            xs, ys = zip(*corners, strict=True)
            raise RspcaError(
                f"No point lies on {run.name}, which spans x {min(xs):.10g} to "
                f"{max(xs):.10g} and y {min(ys):.10g} to {max(ys):.10g}."
            )
        if self.output and self.output.lower().endswith(".png") and len(points) > MOST_PLOTTED:
            raise RspcaError(f"A plot shows at most {MOST_PLOTTED} points. Write a CSV instead.")

    def _points(self, run: Run) -> Any:
        from rspca.io.vector.points import read_points

        return read_points(self.points, self.at, run.scenes.original.grid)

    def apply(self, run: Run) -> None:
        import numpy as np

        from rspca.runtime import fitting
        from rspca.sources import linear
        from rspca.sources.grid import Window
        from rspca.sources.source import physical_block

        model = fitting.channel_model(run, self.name)
        rebuilt: Source
        if self._by_loadings(run):
            run.results.note(
                "The model has no coefficients, so spectra are rebuilt on the linear basis."
            )
            rebuilt = linear.inverted(linear.channels(run.source, model), model, model.transform)
        else:
            model = fitting.with_rebuild(run, model, self.chosen_basis(run))
            rebuilt = linear.Rebuilt(linear.channels(run.source, model), model)
        fitting.go_on_with(run, model)
        points, bands = self._points(run), run.bands
        sources = {"original": run.scenes.uncleaned, "rebuilt": rebuilt}
        spectra = {key: np.full((len(points), len(bands)), np.nan) for key in sources}
        # By rows, so that neighbouring points find their tile still decoded.
        for index, row, col in (
            points[["row", "col"]].dropna().sort_values(["row", "col"]).itertuples()
        ):
            for key, source in sources.items():
                block = source.read(Window(int(row), int(col), 1, 1))
                spectra[key][index] = physical_block(block, source.layout).ravel()
        if len(blank := points["point"][np.isnan(spectra["rebuilt"]).all(axis=1)]):
            run.results.note(
                f"Off the scene or on missing data, and so left empty: point {listed(blank)}."
            )

        table = points.loc[points.index.repeat(len(bands))].reset_index(drop=True)
        table["band"] = np.tile(np.arange(1, len(bands) + 1), len(points))
        table["name"] = [band.name for band in bands] * len(points)
        table["wavelength"] = np.array([band.wavelength for band in bands] * len(points), float)
        run.results.table = table.assign(**{key: values.ravel() for key, values in spectra.items()})
        run.results.spectra = run.results.table
        if self.output and self.output.lower().endswith(".png"):
            from rspca.report.charts.bands import save_png, spectra_chart

            titles = [
                f"{p}: x {x:.10g}, y {y:.10g}"
                for p, x, y in points[["point", "x", "y"]].itertuples(index=False)
            ]
            series = [
                {key: values[i] for key, values in spectra.items()} for i in range(len(points))
            ]
            save_png(
                spectra_chart(bands, list(zip(titles, series, strict=True))),
                run.outputs.path(self.output),
            )
        else:
            run.outputs.table(run.results.table, self.output)
