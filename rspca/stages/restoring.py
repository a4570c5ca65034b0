"""What `destripe` and `denoise` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase
from rspca.stages.base import Correction

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.scene import Scene
    from rspca.sources.source import Source
    from rspca.sources.stripes import Restored

SMALLEST = 16  # pixels each way


class Restoring(Correction):
    """A correction that finds each layer's stripes in a pass of its own, and wraps the layer."""

    along: Annotated[Literal["columns", "rows"] | None, AnyCase] = Field(
        None, description="The direction that stripes run in. By default it is found."
    )

    def source_type(self) -> type[Restored]:
        raise NotImplementedError

    def cost(self, run: Run) -> Cost:
        from rspca.runtime.noise import survey_cost

        halo, work = self.source_type().needs(run.layout)
        return super().cost(run).plus(survey_cost(run, self.name)).plus(Cost(halo=halo, work=work))

    def check(self, run: Run) -> None:
        grid = run.layout.grid
        if min(grid.window.shape) < SMALLEST:
            raise RspcaError(
                f"{self.name} needs at least {SMALLEST} x {SMALLEST} pixels to tell noise from "
                f"ground, and {run.name} has {grid.width} x {grid.height}. Give a larger scene."
            )

    def correct(self, scene: Scene, run: Run) -> Scene:
        from rspca.runtime.noise import find_stripes
        from rspca.sources.stripes import Sample

        def restored(layer: Source) -> Source:
            sample = Sample.of(layer)
            if not len(sample.bands):
                return layer
            return self.source_type()(layer, sample, find_stripes(run, layer, sample, self.along))

        result = scene.with_layers(restored)
        if result.layers == scene.layers:
            raise RspcaError(
                f"{scene.name} has no band whose valid pixels vary, so there is nothing to "
                f"{self.name}. Check what rspca info counts as missing."
            )
        return result

    def layers(self, run: Run) -> list[Restored]:
        """The layers of the run's scene that this stage changed."""
        return [one for one in run.scenes.after(self).layers if isinstance(one, self.source_type())]

    def apply(self, run: Run) -> None:
        from rspca.runtime.noise import record_restored

        record_restored(run, self.layers(run))
        super().apply(run)
