"""The `inpaint` stage."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase, Area
from rspca.stages.base import RasterStage
from rspca.stages.detect import Detect

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.scene import Scene
    from rspca.sources.source import Layout, Source


class Inpaint(RasterStage):
    """Fill impulses, gaps and named areas by the heat equation. Other samples stay as they are."""

    name, place = "inpaint", 1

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

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        from rspca.sources.repair import copy_bytes, fill_bytes, fill_halo, fixed_bytes

        return Cost(
            writes=bool(self.output),
            halo=fill_halo(self.max_gap, bool(self.holes)),
            work=0 if self.needs_detect() else copy_bytes(layout) + fill_bytes(layout),
            result=len(layout.bands) * layout.dtype.itemsize * bool(self.output),
            fixed=fixed_bytes(layout),
        )

    def apply(self, run: Run) -> None:
        from rspca.runtime.replacements import follow_replacements

        run.cleaner = self.cleaner(run)
        run.scene = run.cleaner(run.scene)
        # Counting on the source that the next pass reads anyway costs no pass of its own.
        alone = self.output or run.stages[-1] is self
        run.product = run.scene.complete if alone else run.source
        follow_replacements(run, run.product)
        run.write(run.product, self.output, self, copy=True)

    def cleaner(self, run: Run) -> Callable[[Scene], Scene]:
        """What cleans a scene, each of its native grids on its own."""
        from rspca.sources.repair import repair

        detect = next((stage for stage in run.stages if isinstance(stage, Detect)), None)

        def clean(layer: Source) -> Source:
            return repair(
                layer,
                finder=detect.finder(run, layer) if detect else None,
                holes=self._holes(run, layer),
                max_gap=self.max_gap,
                method=self.method,
            )

        return lambda scene: scene.with_layers(clean)

    def _holes(self, run: Run, layer: Source) -> Source | None:
        if not self.holes:
            return None
        from rspca.io.areas import open_area

        holes = open_area(self.holes, layer.layout.grid)
        names = [band.name for band in run.original.catalog]
        if (count := len(holes.layout.bands)) == 1:
            return holes
        if count != len(names):
            raise RspcaError(
                f"{self.holes} has {count} bands. Give it one, or one for each of the scene's "
                f"{len(names)}."
            )
        return holes.select([names.index(band.name) for band in layer.layout.bands])
