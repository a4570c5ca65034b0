"""What every stage is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import AnyCase, RasterOutput, Settings

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.source import Layout


class Stage(Settings):
    """One step of a pipeline: its settings, and what it does to a run.

    Import anything heavier than pydantic inside the methods, so that start-up stays light.
    """

    name: ClassVar[str]
    place: ClassVar[int] = 5  # stages run by rising place; only those at 5 may repeat
    reads: ClassVar[Literal["scene", "frames", "components", "table"]] = "scene"
    reuses_model: ClassVar[bool] = False  # whether `model` can stand in for what it fits
    fitting: ClassVar[tuple[str, ...]] = ()  # the settings that a given model makes pointless
    makes_model: ClassVar[bool] = False

    def needs(self) -> tuple[str, ...]:
        """Stages that must come earlier, unless a model is given."""
        return ()

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        """`fitted` says that a model is given."""
        return Cost()

    def check(self, run: Run) -> None:
        """Refuse settings that do not fit the scene, before any pass starts."""

    def apply(self, run: Run) -> None:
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
