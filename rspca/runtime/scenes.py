"""The scenes of a run, and the chain of corrections that each of them goes through."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from rspca.engine.cost import Pass
from rspca.io.areas import within
from rspca.model import Model
from rspca.runtime.matching import partners
from rspca.sources.scene import Scene
from rspca.sources.source import Source


@dataclass
class Pool:
    """The scenes of a batch that are fitted together, and what each pass found on them."""

    scenes: Sequence[Scene] = ()
    measured: dict[Pass, Any] = field(default_factory=dict)
    recipe: dict[str, Any] | None = None  # the settings of the whole batch


@dataclass
class Scenes:
    """Corrections apply when a scene is first asked for, and once."""

    # As they were opened: the input under None, and each stage's further scenes under the stage.
    opened: dict[Hashable, list[Scene]]
    pool: Pool
    given: Model | None
    fit_on: str | None
    corrections: dict[Hashable, Callable[[Scene], Scene]] = field(default_factory=dict)  # by stage
    rescaling: Hashable = None  # the correction that gives scenes other units, if there is one
    _wholes: dict[Scene, Scene] = field(default_factory=dict)  # by their `fit_on` cuts
    _chains: dict[tuple[Scene, Hashable], Scene] = field(default_factory=dict)
    _sources: dict[Scene, Source] = field(default_factory=dict)

    @property
    def all(self) -> list[Scene]:
        return [scene for scenes in self.opened.values() for scene in scenes]

    @property
    def original(self) -> Scene:
        return self.opened[None][0]

    @property
    def corrected(self) -> Scene:
        return self._folded(self.original)

    @cached_property
    def uncleaned(self) -> Source:
        """The input's bands in use as they were read, but in the units of the corrected ones."""
        scene = self.original
        return self.bands_of(self._rescaled(scene, scene) if self.rescaling else scene)

    def before(self, stage: Hashable) -> Scene:
        """The input as one correction receives it."""
        return self._folded(self.original, stage)

    def after(self, stage: Hashable) -> Scene:
        """The input as one correction leaves it."""
        self._folded(self.original)
        return self._chains[self.original, stage]

    def further(self, stage: Hashable) -> list[Scene]:
        """The scenes that a stage names, with the corrections that come before that stage."""
        return [self._folded(scene, stage) for scene in self.opened[stage]]

    @cached_property
    def to_fit(self) -> list[Scene]:
        """What is fitted on, uncorrected. An area is cut first, so nothing outside it counts."""
        scenes = self.pool.scenes or [self.original]
        if self.fit_on:
            self._wholes = {within(scene, self.fit_on): scene for scene in scenes}
        return list(self._wholes or scenes)

    @property
    def fitted(self) -> list[Source]:
        return [self.bands_of(self._folded(scene)) for scene in self.to_fit]

    def bands_of(self, scene: Scene) -> Source:
        """A scene's bands in use, matched to those of the given or shared model.

        It is always the same object, because jobs share a read only where they share the source.
        """
        if scene not in self._sources:
            like = self.given or next(iter(self.pool.scenes), None)
            self._sources[scene] = partners(like, scene) if like else scene.source
        return self._sources[scene]

    def _folded(self, start: Scene, until: Hashable = None) -> Scene:
        scene = start
        for stage in takewhile(lambda stage: stage != until, self.corrections):
            if (start, stage) not in self._chains:
                # A model must see a cut in the very units in which the whole is written.
                self._chains[start, stage] = (
                    self._rescaled(scene, self._wholes[start])
                    if stage == self.rescaling and start in self._wholes
                    else self.corrections[stage](scene)
                )
            scene = self._chains[start, stage]
        return scene

    def _rescaled(self, scene: Scene, whole: Scene) -> Scene:
        from rspca.sources.change import normalized_like

        self._folded(whole)
        return normalized_like(scene, self._chains[whole, self.rescaling])
