"""What every stage is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import AnyCase, RasterOutput, Settings
from rspca.settings.options import Reading

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.scene import Scene
    from rspca.sources.source import Source


class Stage(Settings):
    """One step of a pipeline: its settings, and what it does to a run.

    A stage knows no other. It corrects scenes, fits or writes, and what it finds goes into the
    run's results. It imports anything heavier than pydantic in its methods, to keep start-up light.
    """

    name: ClassVar[str]
    place: ClassVar[int] = 5  # stages run by rising place; 0 corrects, and only 5 may repeat
    reads: ClassVar[Literal["scene", "frames", "components", "table"]] = "scene"
    reuses_model: ClassVar[bool] = False  # whether `model` can stand in for what it fits
    fitting: ClassVar[tuple[str, ...]] = ()  # the settings that a given model makes pointless
    makes_model: ClassVar[bool] = False
    joins: ClassVar[bool] = False  # whether several scenes are read as tiles, wherever they lie
    rescales: ClassVar[bool] = False  # whether its correction gives a scene other units

    def needs(self) -> tuple[str, ...]:
        """Stages that must come earlier, unless a model is given."""
        return ()

    def scene_files(self, inputs: Sequence[str]) -> Sequence[str]:
        """As a run's first stage: what its scene is opened from; nothing if it has none."""
        return inputs

    def further_scenes(self, reading: Reading) -> list[tuple[Sequence[str], Reading]]:
        """The other scenes that it reads, and how, given how the run's own is read.

        They are opened, guarded and corrected like the input; `run.scenes.further` has them.
        """
        return [([path], Reading()) for path in self.paths("scene")]

    def cost(self, run: Run) -> Cost:
        """Its passes, statistics and memory. `run.engine.cost` is that of the earlier stages."""
        return Cost()

    def check(self, run: Run) -> None:
        """Refuse settings that do not fit the scene, before any pass starts."""

    def correct(self, scene: Scene, run: Run) -> Scene:
        """At place 0: a scene with the same bands and better values.

        It is called for each scene that the run fits or writes, so it records no results.
        """
        return scene

    def apply(self, run: Run) -> None:
        """Do its work on the run's own scene, and add to the results."""
        raise NotImplementedError


class RasterStage(Stage):
    """A stage that can write a GeoTIFF."""

    output: RasterOutput = Field(None, description="The GeoTIFF to write.")
    cog: bool = Field(False, description="Write a Cloud Optimized GeoTIFF, with overviews.")
    compress: Annotated[Literal["none", "deflate", "zstd", "lzw"] | None, AnyCase] = Field(
        None,
        description="Lossless compression. By default none for computed floats and for "
        "uncompressed input, otherwise fast deflate.",
    )

    def writing(self, result: int, cost: Cost | None = None) -> Cost:
        """The cost of a raster of `result` bytes a pixel, added to any other."""
        return Cost(writes=bool(self.output), result=result).plus(cost or Cost())

    def write(self, run: Run, raster: Source) -> None:
        """Make this the run's result, and write it if the stage has an output."""
        run.results.raster = raster
        run.outputs.raster(raster, self.output, cog=self.cog, compress=self.compress)


class Correction(RasterStage):
    """A stage that gives `correct`, and can write the scene as it leaves it."""

    place = 0

    def cost(self, run: Run) -> Cost:
        return self.writing(len(run.layout.bands) * run.layout.dtype.itemsize * bool(self.output))

    def apply(self, run: Run) -> None:
        scene = run.scenes.after(self)
        run.results.raster = scene.complete
        run.outputs.copy(scene, scene.complete, self.output, cog=self.cog, compress=self.compress)
