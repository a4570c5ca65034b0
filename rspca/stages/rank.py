"""The `rank` stage."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost, Pass
from rspca.errors import RspcaError, listed
from rspca.settings.fields import SceneFile, VectorOutput, Words
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.kernels import Array
    from rspca.runtime.run import Run
    from rspca.settings.options import Reading

IDENTIFIER = re.compile(
    r"(.*[_ ])?(id|fid|objectid|geoid|fips|fipsno|code|index|pc\d|rank)|.*_", re.I
)


class Rank(Stage):
    """Rate regions by the first principal component of their indicators, scaled by their ranges."""

    name, reads = "rank", "table"

    output: VectorOutput = Field(None, description="The table, with pc1 to pc3 and rank added.")
    columns: Annotated[tuple[str, ...] | None, Words] = Field(
        None, description="The indicators. By default every numeric column but identifiers."
    )
    scene: SceneFile = Field(None, description="Take this scene's band means as the indicators.")
    label: str | None = Field(
        None, description="The column that names the regions. By default the first with text."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.columns and len({name.casefold() for name in self.columns}) < len(self.columns):
            raise ValueError("columns names one twice")
        return self

    def scene_files(self, inputs: Sequence[str]) -> Sequence[str]:
        return self.paths("scene")

    def further_scenes(self, reading: Reading) -> list[tuple[Sequence[str], Reading]]:
        return []

    def cost(self, run: Run) -> Cost:
        return Cost((Pass("Averaging"),), fixed=200_000_000)

    def apply(self, run: Run) -> None:
        import numpy as np
        import pandas

        from rspca.io.vector.attributes import read_attributes
        from rspca.kernels.fit.rating import rate
        from rspca.runtime.objects import add_fields

        table = read_attributes(run.inputs[0])
        if not table.has_geometry and (self.output or "").lower().endswith(".geojson"):
            raise RspcaError(f"{table.name} has no geometry for GeoJSON. Write a CSV instead.")
        labels = table.labels(self.label)
        means = self._band_means(run, table) if self.scene else {}
        indicators = self._varying(run, self._attributes(run, table) | means)
        values = np.column_stack(list(indicators.values()))
        complete = np.isfinite(values).all(axis=1)
        if complete.sum() < 2:
            raise RspcaError(f"Fewer than two rows of {table.name} have every indicator.")
        if not complete.all():
            run.results.note(
                f"Kept without a rank, for lack of an indicator: {listed(labels[~complete])}."
            )

        rating = rate(values[complete])
        scores = np.full((len(values), 3), np.nan)
        ranks = pandas.array([None] * len(values), "Int64")
        scores[complete], ranks[complete] = rating.scores, rating.ranks
        fields = {f"mean_{name}": column for name, column in means.items()}
        fields |= {"pc1": scores[:, 0], "pc2": scores[:, 1], "pc3": scores[:, 2], "rank": ranks}
        run.results.table = add_fields(run, table.frame, fields)
        run.results.labels = labels
        best = np.argsort(rating.ranks, kind="stable")[:10]
        run.results.summary |= {
            "columns": list(indicators),
            "rows": len(values),
            "rows_ranked": int(complete.sum()),
            "eigenvalues": rating.components.eigenvalues.tolist(),
            "components": ["PC1", "PC2", "PC3"][: len(indicators)],
            "loadings": rating.components.loadings[:3].tolist(),
            "leaders": labels[complete][best].tolist(),
        }
        run.outputs.table(run.results.table, self.output)

    def _attributes(self, run: Run, table: Any) -> dict[str, Array]:
        if self.columns or self.scene:
            return dict(table.numbers(name) for name in self.columns or ())
        numeric = table.numeric_columns()
        if text := [name for name in table.columns if name not in numeric]:
            run.results.note(f"Columns without numbers are left out: {listed(text)}.")
        if codes := [name for name in numeric if IDENTIFIER.fullmatch(name) or name == self.label]:
            run.results.note(
                f"Identifiers are left out: {listed(codes)}. Choose others with --columns."
            )
        return dict(table.numbers(name) for name in numeric if name not in codes)

    def _band_means(self, run: Run, table: Any) -> dict[str, Array]:
        from rspca.io.vector.reading import read_vectors
        from rspca.runtime.objects import Objects, band_means

        if not table.has_geometry:
            raise RspcaError(f"{table.name} has no polygons to take band means in.")
        source, grid = run.source, run.source.layout.grid
        objects = Objects.of(read_vectors(table.name, grid), grid, table.name, run.name)
        names = [band.name for band in source.layout.bands]
        return dict(zip(names, band_means(run, source, objects).T, strict=True))

    def _varying(self, run: Run, indicators: dict[str, Array]) -> dict[str, Array]:
        import numpy as np

        flat = [
            name for name, one in indicators.items() if len(np.unique(one[np.isfinite(one)])) < 2
        ]
        if len(flat) == len(indicators):
            raise RspcaError(
                f"{run.inputs[0]} has no indicator that varies. Name some with --columns."
            )
        if flat:
            run.results.note(f"Constant or empty indicators are left out: {listed(flat)}.")
        return {name: column for name, column in indicators.items() if name not in flat}
