"""The `inpaint` stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, cast

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.errors import RspcaError, listed
from rspca.settings.fields import AnyCase, Area, SceneFiles
from rspca.settings.options import Reading
from rspca.stages.base import Correction

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.references import References
    from rspca.sources.repair import Repaired
    from rspca.sources.scene import Scene
    from rspca.sources.source import Source


class Inpaint(Correction):
    """Fill impulses, gaps and named areas by the heat equation. Other samples stay as they are."""

    name = "inpaint"

    method: Annotated[Literal["guided", "plain"], AnyCase] = Field(
        "guided", description="guided also takes detail from the bands that are valid at a hole."
    )
    max_gap: int = Field(
        0, ge=0, le=256, description="Fill missing data in gaps up to this many pixels wide."
    )
    holes: Area = Field(
        None, description="A raster (non-zero) or polygons marking areas to fill at any size."
    )
    reference: SceneFiles = Field(
        (),
        description="Another date, which gives detail to holes of any width. May be repeated.",
    )
    clouds: bool = Field(
        False, description="Also fill the clouds and shadows that the product flags."
    )

    def needs_detect(self) -> bool:
        return not (self.max_gap or self.holes or self.reference or self.clouds)

    def further_scenes(self, reading: Reading) -> list[tuple[Sequence[str], Reading]]:
        return [([path], reading.for_another_date()) for path in self.reference]

    def cost(self, run: Run) -> Cost:
        from rspca.sources.repair import copy_bytes, fill_bytes, fill_halo, fixed_bytes
        from rspca.sources.wide_holes import SOLVER_BYTES

        scene, layout = run.scenes.original, run.layout
        own = Cost(counts=True, fixed=fixed_bytes(layout))
        if not self.needs_detect():
            named = bool(self.holes or (self.clouds and not self.reference))
            dates = [one.source for one in run.scenes.opened[self]] + self._own_dates(
                scene, scene.layers[0]
            )
            work = copy_bytes(layout) + fill_bytes(layout, named, [one.layout for one in dates])
            halo = fill_halo(self.max_gap, named, bool(dates))
            own = own._replace(halo=halo, work=work, fixed=own.fixed + SOLVER_BYTES * named)
        return super().cost(run).plus(own)

    def check(self, run: Run) -> None:
        from rspca.sources.pairs import overlap

        if self.clouds and not run.scenes.original.clouds:
            raise RspcaError(
                f"--clouds needs a cloud layer, and {run.name} has none. Name the whole delivery, "
                "or mark the clouds with --holes."
            )
        for reference in run.scenes.opened[self]:
            overlap(run.scenes.original, reference)

    def correct(self, scene: Scene, run: Run) -> Scene:
        from rspca.sources.flags import flags_on
        from rspca.sources.references import Either, without
        from rspca.sources.repair import repair

        def repaired(layer: Source) -> Source:
            finder, holes = scene.detector and scene.detector(layer), self._holes(scene, layer)
            clouds = scene.clouds and flags_on(scene.clouds, layer.layout.grid)
            references = self._references(scene, layer, without(without(layer, clouds), holes), run)
            if clouds and self.clouds and self.reference:
                layer = without(layer, clouds)  # where no date shows the ground, it stays missing
            elif clouds and self.clouds:
                holes = Either(holes, clouds) if holes else clouds
            return repair(
                layer, finder=finder, holes=holes, max_gap=self.max_gap, method=self.method,
                references=references,
            )  # fmt: skip

        filled = replace(scene.with_layers(repaired), detector=None)
        if self.clouds:
            return replace(filled, cloud_flags=(), mask_clouds=False, self_marking=False)
        return filled

    def apply(self, run: Run) -> None:
        from rspca.runtime.replacements import tally_of

        tally_of(run)
        super().apply(run)
        if names := [scene.name for scene in run.scenes.opened[self]]:
            layer = cast("Repaired", run.scenes.after(self).layers[0])
            order = layer.references.numbers if layer.references else ()
            run.results.summary["references"] = [names[n] for n in order if n < len(names)]
            for name in (name for number, name in enumerate(names) if number not in order):
                run.results.note(
                    f"{name} shares too little valid ground or detail with the scene to be used."
                )

    def _own_dates(self, scene: Scene, layer: Source) -> list[Source]:
        from rspca.sources.references import other_dates

        return [] if self.needs_detect() or self.method == "plain" else other_dates(scene, layer)

    def _references(
        self, scene: Scene, layer: Source, ground: Source, run: Run
    ) -> References | None:
        """The dates for a layer, fitted to its `ground`: all but clouds and named areas."""
        from rspca.sources.outline import convex_outline, with_thin_corners
        from rspca.sources.references import clear, fit_references

        named = run.scenes.further(self)
        found = fit_references(ground, [*map(clear, named), *self._own_dates(scene, layer)])
        if not named:
            return found
        if not found or min(found.numbers) >= len(named):
            raise RspcaError(
                f"{scene.name} shares too little valid ground or detail with "
                f"{listed(one.name for one in named)} to learn how they relate. Give a reference "
                "of the same place that also shows the ground around the holes."
            )
        outline = with_thin_corners(convex_outline(layer), layer.layout.grid.width)
        return replace(found, outline=outline)

    def _holes(self, scene: Scene, layer: Source) -> Source | None:
        if not self.holes:
            return None
        from rspca.io.areas import open_area

        holes = open_area(self.holes, layer.layout.grid)
        names = [band.name for band in scene.catalog]
        if (count := len(holes.layout.bands)) == 1:
            return holes
        if count != len(names):
            raise RspcaError(
                f"{self.holes} has {count} bands. Give it one, or one for each of the scene's "
                f"{len(names)}."
            )
        return holes.select([names.index(band.name) for band in layer.layout.bands])
