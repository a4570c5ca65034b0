"""The `normalize` stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, cast

from pydantic import BeforeValidator, Field

from rspca.engine.cost import Cost
from rspca.settings.fields import Role, as_path
from rspca.settings.options import Reading
from rspca.stages.base import Correction

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.change import Normalized
    from rspca.sources.scene import Scene


class Normalize(Correction):
    """Give each band another date's radiometry, from the ground that did not change. In float32."""

    name = "normalize"
    rescales = True

    to: Annotated[str, BeforeValidator(as_path), Role("scene")] = Field(
        description="Match each band to this other date, on the ground that did not change."
    )

    def further_scenes(self, reading: Reading) -> list[tuple[Sequence[str], Reading]]:
        return [([self.to], reading.for_another_date())]

    def cost(self, run: Run) -> Cost:
        floats = 4 * len(run.layout.bands)
        return self.writing(floats * bool(self.output), Cost(work=floats, fixed=60_000_000))

    def check(self, run: Run) -> None:
        from rspca.runtime.dates import partner_bands

        partner_bands(run.scenes.original, run.scenes.opened[self][0])

    def correct(self, scene: Scene, run: Run) -> Scene:
        from rspca.runtime.dates import normalized

        return normalized(scene, run.scenes.further(self)[0])

    def apply(self, run: Run) -> None:
        scene = run.scenes.after(self)
        for _, number, band in scene.used:
            layer, own = cast("Normalized", scene.layers[number]), slice(band, band + 1)
            run.results.record(
                layer.layout.bands[own], gain=layer.gains[own], offset=layer.offsets[own]
            )
        super().apply(run)
