"""What a stage is handed: the run's scenes, its engine, its results so far, and its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rspca.engine.passes import Engine
from rspca.model import Model
from rspca.runtime.outputs import Outputs
from rspca.runtime.results import Results
from rspca.runtime.scenes import Scenes
from rspca.settings.options import Options
from rspca.sources.source import Band, Layout, Source


@dataclass(frozen=True)
class Run:
    """One pipeline at work on one input."""

    options: Options
    inputs: Sequence[str]
    reads: str  # the kind of input; see `Stage.reads`
    given: Model | None  # a model to apply instead of fitting one
    scenes: Scenes
    engine: Engine
    results: Results
    outputs: Outputs

    @property
    def name(self) -> str:
        return self.scenes.original.name

    @property
    def layout(self) -> Layout:
        """Of all the bands that are read. Like `bands`, it is known before any pixel is."""
        return self.scenes.original.complete.layout

    @cached_property
    def bands(self) -> tuple[Band, ...]:
        """The bands in use; with a model from elsewhere, the partners of its bands, in order."""
        return self.scenes.bands_of(self.scenes.original).layout.bands

    @property
    def source(self) -> Source:
        """The corrected pixels of `bands`."""
        return self.scenes.bands_of(self.scenes.corrected)
