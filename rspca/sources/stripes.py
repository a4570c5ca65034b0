"""Reading a layer for its stripes, and the source that removes them as it is read."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise.noise_level import noise_level, signal_to_noise
from rspca.kernels.stripes import mending, survey
from rspca.kernels.stripes.correct import Striped, destripe
from rspca.kernels.stripes.detectors import Along, Detectors
from rspca.kernels.stripes.levels import Levels
from rspca.kernels.stripes.mending import Guides
from rspca.kernels.stripes.survey import Survey
from rspca.kernels.texture import as_floats
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.sampling import read_sample
from rspca.sources.source import Band, Block, Layout, Source

_SURVEYED = 1 << 27  # samples; a larger scene is surveyed on every second to eighth line


def used_part(block: Block, bands: Array) -> tuple[Array, Array | None]:
    """Contiguous values and valid flags of some of a block's bands."""
    picked = slice(None) if len(bands) == len(block.values) else bands
    valid = block.valid_samples
    return np.ascontiguousarray(block.values[picked]), None if valid is None else valid[picked]


@dataclass(frozen=True)
class Sample:
    """Tiles of a layer's bands that are in use and vary, as float32 with NaN where missing."""

    bands: Array
    tiles: Sequence[Array]
    windows: Sequence[Window]

    @classmethod
    def of(cls, layer: Source) -> Sample:
        blocks = read_sample(layer)
        tiles = [
            as_floats(block.values, block.valid_samples).astype(np.float32) for block in blocks
        ]
        varies = np.zeros(len(layer.layout.bands), bool)
        for tile in tiles:
            varies |= (np.abs(np.diff(tile)) > 0).any(axis=(1, 2))
        used = np.flatnonzero(varies & [not band.left_out for band in layer.layout.bands])
        return cls(used, [tile[used] for tile in tiles], [block.window for block in blocks])


@dataclass(frozen=True)
class CellSurvey:
    """A kernel: for each direction that stripes may have, some detectors and their survey.

    The detectors are those of the cell, moved on by the halo. So the cell is read with a margin
    on two sides only, which touches fewer of a file's tiles.
    """

    layer: Source
    bands: Array
    levels: Levels
    directions: tuple[Along, ...]

    def __call__(self, read: Reads, window: Window) -> list[tuple[slice, Survey]]:
        scene, margin = self.layer.layout.grid.window, 2 * survey.HALO
        wider = window._replace(height=window.height + margin, width=window.width + margin)
        values, valid = used_part(read(self.layer, wider.clip(scene)), self.bands)
        step = min(math.ceil(scene.size * len(self.bands) / _SURVEYED), 8)
        found = []
        for along in self.directions:
            across = int(along == "columns")
            lines = np.s_[:, : window.shape[1 - across] : step]
            cube = values.swapaxes(1, 2 - across)[lines]
            flags = None if valid is None else valid.swapaxes(1, 2 - across)[lines]
            start, stop = window.ranges[across]
            first, last = survey.HALO * bool(start), stop - start + survey.HALO
            part = survey.survey_cell(cube, flags, self.levels).part(slice(first, last))
            found.append((slice(start + first, start + last), part))
        return found


class Restored(Derived):
    """A layer with the stripes of some bands removed. Subclasses remove more.

    `noise` and `snr` describe those bands as they were, in stored units.
    """

    noise: Array
    snr: Array

    def __init__(self, parent: Source, sample: Sample, detectors: Detectors) -> None:
        self.parent, self.bands, self.detectors = parent, sample.bands, detectors
        held = [np.count_nonzero(np.isfinite(tile)) for tile in sample.tiles]
        self.fullest = sample.windows[held.index(max(held))]  # a place to show
        self.halo = self.fit(sample)
        self.layout = replace(parent.layout, halo=parent.layout.halo + self.halo)

    @abstractmethod
    def fit(self, sample: Sample) -> int:
        """Learn what else is needed, while the source is being made. Returns the halo."""

    @staticmethod
    @abstractmethod
    def needs(layout: Layout) -> tuple[int, int]:
        """The widest halo that it may read, and the bytes that it holds for each pixel."""

    @abstractmethod
    def restore(self, block: Striped, wanted: slice) -> Array:
        """New stored values for a block of the bands, of which only the `wanted` rows count."""

    @property
    def described(self) -> list[Band]:
        return [self.layout.bands[band] for band in self.bands]

    def derive(self, read: Reads, window: Window) -> Block:
        block = read(self.parent, window, self.halo)
        striped = Striped(*used_part(block, self.bands), block.window[:2], self.detectors)
        restored = self.restore(striped, window.inside(block.window)[0])
        if len(self.bands) < len(block.values):
            values = block.values.copy()
            values[self.bands], restored = restored, values
        return replace(block, values=restored).crop(window)


class Destriped(Restored):
    @staticmethod
    def needs(layout: Layout) -> tuple[int, int]:
        return mending.REACH, len(layout.bands) * (layout.dtype.itemsize + 1)

    def fit(self, sample: Sample) -> int:
        detectors, levels, dead = self.detectors, self.detectors.levels, self.detectors.dead.any()
        self.guides = guides_for(sample, detectors) if dead else Guides.none(len(sample.bands))
        tiles = [np.where(levels.at_specks(tile), np.nan, tile) for tile in sample.tiles]
        self.noise = noise_level(tiles, levels.detail)
        variance = levels.deviation.astype(float) ** 2 - detectors.strength**2
        self.snr = signal_to_noise(variance, self.noise)
        return mending.REACH if dead else 0

    def restore(self, block: Striped, wanted: slice) -> Array:
        if not self.detectors.harm:
            return block.values
        return destripe(block, [band.nodata for band in self.described], self.guides)


def guides_for(sample: Sample, detectors: Detectors) -> Guides:
    """Fitted along the stripes, where they cancel."""
    return Guides.fit(sample.tiles, detectors.levels, 3 - detectors.across)
