"""The `change` stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat

from rspca.engine.cost import Cost
from rspca.settings.fields import RASTER, RasterOutput, Role, as_path, ending_in
from rspca.settings.options import Reading
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.runtime.run import Run

_MAPS = (*RASTER, ".gpkg", ".parquet", ".geojson")


class Change(RasterStage):
    """Measure how much each pixel changed by a later date, whatever their gains and offsets."""

    name = "change"

    after: Annotated[str, BeforeValidator(as_path), Role("scene")] = Field(
        description="The later scene. It may have another extent, grid or sensor."
    )
    changed: Annotated[str | None, ending_in(*_MAPS), Role("output", _MAPS)] = Field(
        None, description="Also write what changed: a raster with 1 there, or polygons."
    )
    variates: RasterOutput = Field(
        None, description="Also write the MAD variates, which tell kinds of change apart."
    )
    threshold: PositiveFloat | None = Field(
        None, description="The magnitude above which a pixel has changed. Found by default."
    )

    def further_scenes(self, reading: Reading) -> list[tuple[Sequence[str], Reading]]:
        alike = {key: getattr(reading, key) for key in ("bands", "sensor", "wavelengths")}
        return [([self.after], reading.for_another_date().model_copy(update=alike))]

    def cost(self, run: Run) -> Cost:
        after = run.scenes.opened[self][0].source.layout
        variates = 4 * min(len(run.bands), len(after.bands))
        size = max(after.dtype.itemsize, run.layout.dtype.itemsize) + 1
        work = after.pixel_bytes + size * (len(run.bands) + len(after.bands)) + variates + 20
        result = 5 + variates * bool(self.variates)
        return Cost(writes=True, halo=2, work=work, result=result, fixed=60_000_000)

    def check(self, run: Run) -> None:
        from rspca.runtime.dates import check_comparable

        check_comparable(run.scenes.original, run.scenes.opened[self][0])

    def apply(self, run: Run) -> None:
        from rspca.runtime.dates import compare, follow_changes
        from rspca.sources.change import Changed, Magnitude, Variates

        (after,) = run.scenes.further(self)
        found = compare(run.scenes.corrected, after)
        variates = Variates(found.pair, found.alteration)
        change = Magnitude(variates, self.threshold or found.threshold())
        changed = Changed(change)
        run.results.change = changed
        run.results.summary |= {
            "after": after.name,
            "correlations": found.alteration.correlations.tolist(),
            "threshold": change.threshold,
        }
        self.write(run, change)
        options: dict[str, Any] = {"cog": self.cog, "compress": self.compress}
        run.outputs.raster(variates, self.variates, **options)
        as_raster = bool(self.changed and self.changed.lower().endswith(RASTER))
        if as_raster:
            run.outputs.raster(
                changed, self.changed, cog=self.cog, compress=self.compress or "deflate"
            )
        follow_changes(run, run.outputs.part(changed), None if as_raster else self.changed)
