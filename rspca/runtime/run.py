"""The state that stages share: the scene, what has been found so far, and the work pending."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rspca._version import __version__
from rspca.engine.passes import Engine, Job
from rspca.files import Staging
from rspca.io.areas import clipped, within
from rspca.io.raster.writer import Encoded, Encoding, Masking, Writer
from rspca.model import Model, ModelBand
from rspca.runtime.matching import check_level, match_bands
from rspca.settings.options import Options
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Source
from rspca.sources.tags import CONTENT_TAG
from rspca.stages.base import RasterStage, Stage

if TYPE_CHECKING:
    from rspca.runtime.replacements import Replacements

T = TypeVar("T")


@dataclass
class Pool:
    """The scenes of a batch that are fitted together, and what has been measured on them."""

    scenes: Sequence[Scene] = ()
    measured: dict[Any, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class Run:
    options: Options
    stages: Sequence[Stage]
    inputs: Sequence[str]
    opener: Callable[[], Scene]
    engine: Engine
    staging: Staging
    exits: ExitStack
    recipe: dict[str, Any]  # the settings that reproduce the run, without this machine's folders
    given: Model | None = None  # a model to apply instead of fitting one
    pool: Pool = field(default_factory=Pool)

    # What stages add.
    model: Model | None = None
    product: Source | None = None  # the last raster computed, whether or not it is written
    table: Any = None  # the last table computed, as a pandas or geopandas frame
    cleaner: Callable[[Scene], Scene] | None = None
    replacements: Replacements | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    band_facts: dict[str, dict[str, Any]] = field(default_factory=dict)  # by band name
    exhibits: dict[str, Any] = field(default_factory=dict)  # for the report alone
    notes: list[str] = field(default_factory=list)
    pending: list[Job] = field(default_factory=list)

    @property
    def reads_everything(self) -> bool:
        """Whether some stage makes a pass over the whole scene."""
        return bool(self.engine.cost.fits or self.engine.cost.writes)

    @cached_property
    def original(self) -> Scene:
        """The scene as it was opened."""
        return self.opener()

    @cached_property
    def scene(self) -> Scene:
        """The scene, cleaned if a stage has asked for that."""
        return self.original

    @property
    def source(self) -> Source:
        """The scene's bands in use; with a model from elsewhere, the model's, in its order."""
        return self.remember(("source", self.scene.source), lambda: self.bands_of(self.scene))

    @cached_property
    def fit_sources(self) -> list[Source]:
        """What is fitted on. An area is cut out before cleaning, so nothing outside it counts."""
        scenes, area = self.pool.scenes, self.options.fit_on
        if not scenes and not area:
            return [self.source]
        cut = [within(scene, area) if area else scene for scene in scenes or [self.original]]
        return [self.bands_of(self.cleaner(scene) if self.cleaner else scene) for scene in cut]

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        return {}

    def remember(self, key: Any, make: Callable[[], T]) -> T:
        """One object per key, because jobs share a read only where they share the source."""
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def bands_of(self, scene: Scene) -> Source:
        wanted: Sequence[Any]
        if self.given:
            name, wanted, level = "The model", self.given.bands, self.given.level
        elif self.pool.scenes:
            first = self.pool.scenes[0]
            name, wanted = f"A model shared with {first.name}", first.source.layout.bands
            level = first.level
        else:
            return scene.source
        check_level(level, scene.level, name, scene.name)
        return scene.source.select(match_bands(wanted, scene.source.layout.bands, name, scene.name))

    def written(self, source: Source) -> Source:
        """The part of a source that outputs cover."""
        if not (area := self.options.aoi):
            return source
        return self.remember(("aoi", source), lambda: clipped(source, area))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def in_scene(self, bands: Sequence[Band] | Sequence[ModelBand]) -> Sequence[Any]:
        """For the bands of a model from elsewhere, their partners, which may have other names."""
        matched = self.given and self.stages[0].reads == "scene" and isinstance(bands[0], ModelBand)
        return self.source.layout.bands if matched else bands

    def record(self, bands: Sequence[Band] | Sequence[ModelBand], **columns: Iterable[Any]) -> None:
        """Add per-band figures to the summary."""
        for band, *values in zip(self.in_scene(bands), *columns.values(), strict=True):
            facts = self.band_facts.setdefault(band.name, {})
            for key, value in zip(columns, values, strict=True):
                value = value.item() if hasattr(value, "item") else value
                facts[key] = (
                    None if isinstance(value, float) and not math.isfinite(value) else value
                )

    def path(self, output: str) -> Path:
        """Where to write an output until the run is complete."""
        return self.staging.staged[Path(output)]

    def write(
        self, source: Source, output: str | None, stage: RasterStage, copy: bool = False
    ) -> None:
        """Have the next pass write the area of interest of a source, if there is an `output`.

        A `copy` of the scene marks its missing data as the input does.
        """
        if output is None:
            return
        part, scene = self.written(source), self.original
        masking: Masking = "nodata"
        if copy and scene.self_marking and part is self.scene.complete:
            masking = "none"
        elif copy and any(layer.layout.masked for layer in scene.layers):
            masking = "band"
        self.write_whole(part, output, compress=stage.compress, cog=stage.cog, masking=masking)

    def write_table(self, output: str | None) -> None:
        if output is not None:
            from rspca.io.vector.writing import write_table

            write_table(self.path(output), output, [self.table])

    def write_whole(
        self,
        source: Source,
        output: str,
        *,
        compress: str | None = None,
        cog: bool = False,
        masking: Masking = "nodata",
        first: bool = False,
    ) -> None:
        layout = source.layout
        tags = {"RSPCA_VERSION": __version__, "RSPCA_SETTINGS": json.dumps(self.recipe)}
        encoding = Encoding(replace(layout, tags={**layout.tags, **tags}), masking)
        computed_floats = layout.dtype.kind == "f" and CONTENT_TAG in layout.tags
        plain = computed_floats or all(
            one.layout.storage == "plain" for one in self.original.layers
        )
        plan = self.engine.plan(layout)
        writer = Writer(
            self.path(output),
            output,
            encoding,
            tile=plan.tile,
            compress=compress or ("none" if plain else "deflate"),
            cog=cog,
            threads=plan.workers,
        )
        self.exits.callback(writer.close)
        kernel = partial(_encoded, source, encoding)
        self.pending.append(Job(layout, kernel, writer.write, writer.finish, first))

    def sweep(self, job: Job, label: str) -> None:
        """Make a pass for this job, and do in it whatever is pending on a grid of that size."""
        window = job.layout.grid.window
        riders = [other for other in self.pending if other.layout.grid.window == window]
        self.pending = [other for other in self.pending if other.layout.grid.window != window]
        self.engine.sweep([*riders, job], label)

    def finish(self) -> None:
        while self.pending:
            self.sweep(self.pending.pop(), "Writing")


def _encoded(source: Source, encoding: Encoding, read: Reads, window: Window) -> Encoded:
    return encoding.encode(read(source, window))
