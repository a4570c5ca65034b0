"""The `inpaint` stage."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase, Area
from rspca.stages.base import Correction

if TYPE_CHECKING:
    from rspca.runtime.run import Run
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

    def needs_detect(self) -> bool:
        return not (self.max_gap or self.holes)

    def cost(self, run: Run) -> Cost:
        from rspca.sources.repair import copy_bytes, fill_bytes, fill_halo, fixed_bytes

        own = Cost(
            counts=True,
            halo=fill_halo(self.max_gap, bool(self.holes)),
            work=0 if self.needs_detect() else copy_bytes(run.layout) + fill_bytes(run.layout),
            fixed=fixed_bytes(run.layout),
        )
        return super().cost(run).plus(own)

    def correct(self, scene: Scene, run: Run) -> Scene:
        from rspca.sources.repair import repair

        def repaired(layer: Source) -> Source:
            finder, holes = scene.detector and scene.detector(layer), self._holes(scene, layer)
            return repair(
                layer, finder=finder, holes=holes, max_gap=self.max_gap, method=self.method
            )

        return replace(scene.with_layers(repaired), detector=None)

    def apply(self, run: Run) -> None:
        from rspca.runtime.replacements import tally_of

        tally_of(run)
        super().apply(run)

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
