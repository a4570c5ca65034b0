"""Writing a run's rasters and tables, under temporary names until all are complete."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rspca._version import __version__
from rspca.engine.passes import Engine, Job
from rspca.files import Staging
from rspca.io.areas import clipped, located_area
from rspca.io.raster.png import PngWriter
from rspca.io.raster.writer import Encoded, Encoding, Masking, Writer
from rspca.runtime.scenes import Scenes
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.scene import Scene
from rspca.sources.source import Source
from rspca.sources.tags import CONTENT_TAG


@dataclass
class Outputs:
    staging: Staging
    engine: Engine
    scenes: Scenes
    aoi: str | None
    recipe: dict[str, Any]  # the settings that reproduce the run, without this machine's folders
    _clipped: dict[Source, Source] = field(default_factory=dict)

    def path(self, output: str) -> Path:
        """Where to write an output until the run is complete."""
        return self.staging.staged[Path(output)]

    @cached_property
    def window(self) -> Window:
        """The part of the scene's grid that rasters cover."""
        grid = self.scenes.original.grid
        return located_area(self.aoi, grid)[1] if self.aoi else grid.window

    def part(self, source: Source) -> Source:
        """A source cut to the area of interest; the same object at every call."""
        if self.aoi and source not in self._clipped:
            self._clipped[source] = clipped(source, self.aoi)
        return self._clipped.get(source, source)

    def table(self, frame: Any, output: str | None) -> None:
        if output is not None:
            from rspca.io.vector.writing import write_table

            write_table(self.path(output), output, [frame])

    def copy(self, scene: Scene, source: Source, output: str | None, **options: Any) -> None:
        """Like `raster`, for bands of a scene, whose missing data is marked as in the input."""
        masking: Masking = "nodata"
        if scene.self_marking and self.part(source) is scene.complete:
            masking = "none"
        elif any(layer.layout.masked for layer in scene.layers):
            masking = "band"
        self.raster(source, output, masking=masking, **options)

    def raster(self, source: Source, output: str | None, **options: Any) -> None:
        """Have the next pass write the area of interest of a source, if there is an `output`."""
        if output is not None:
            self.whole(self.part(source), output, **options)

    def whole(
        self,
        source: Source,
        output: str,
        *,
        compress: str | None = None,
        cog: bool = False,
        masking: Masking = "nodata",
        last: bool = False,
    ) -> None:
        """Have the next pass over a grid of its size write all of a source."""
        layout, layers = source.layout, self.scenes.original.layers
        tags = {"RSPCA_VERSION": __version__, "RSPCA_SETTINGS": json.dumps(self.recipe)}
        encoding = Encoding(replace(layout, tags={**layout.tags, **tags}), masking)
        computed_floats = layout.dtype.kind == "f" and CONTENT_TAG in layout.tags
        plain = computed_floats or all(one.layout.storage == "plain" for one in layers)
        plan = self.engine.plan(layout)
        if output.lower().endswith(".png"):
            writer: Writer = PngWriter(self.path(output), output, encoding, plan.tile)
        else:
            writer = Writer(
                self.path(output),
                output,
                encoding,
                tile=plan.tile,
                compress=compress or ("none" if plain else "deflate"),
                cog=cog,
                threads=plan.workers,
            )
        self.engine.exits.callback(writer.close)
        kernel = partial(_encoded, source, encoding)
        self.engine.pending.append(Job(layout, kernel, writer.write, writer.finish, last))


def _encoded(source: Source, encoding: Encoding, read: Reads, window: Window) -> Encoded:
    return encoding.encode(read(source, window))
