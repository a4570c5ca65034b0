"""Finding a layer's stripes, and the source that removes them as it is read."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise.noise_level import noise_level, signal_to_noise
from rspca.kernels.stripes import mending, survey
from rspca.kernels.stripes.correct import destripe
from rspca.kernels.stripes.detectors import Along, Detectors, fit_detectors
from rspca.kernels.stripes.levels import Levels, measure_levels
from rspca.kernels.stripes.mending import Guides
from rspca.kernels.stripes.survey import Survey
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.sampling import sample_of
from rspca.sources.source import Band, Block, Layout, Source

_CELL = 256, 512  # rows and columns, whatever the block size, so that it cannot change the result
_SURVEYED = 1 << 27  # samples; a larger scene is surveyed on every second to fourth line


def cell_shape(layout: Layout) -> tuple[int, int]:
    """The cells of the survey. A small scene is cut evenly, so that no cell is a sliver."""
    rows, columns = (
        most if side > 4 * most else math.ceil(side / math.ceil(side / most))
        for side, most in zip(layout.grid.window.shape, _CELL, strict=True)
    )
    return rows, columns


def survey_bytes(layout: Layout, workers: int) -> int:
    """For the cells in work, the sums of the whole scene, and the sample."""
    cell = math.prod(cell_shape(layout)) * (2 * layout.dtype.itemsize + 2) * workers
    return len(layout.bands) * (cell + 300 * sum(layout.grid.window.shape)) + 80_000_000


def used_part(block: Block, bands: Array) -> tuple[Array, Array | None]:
    """Contiguous values and valid flags of some of a block's bands."""
    picked = slice(None) if len(bands) == len(block.values) else bands
    valid = block.valid_samples
    return np.ascontiguousarray(block.values[picked]), None if valid is None else valid[picked]


def as_floats(values: Array, valid: Array | None) -> Array:
    cube = values.astype(np.float32)
    if valid is not None:
        np.copyto(cube, np.nan, where=~valid)
    return cube


@dataclass(frozen=True)
class Sample:
    """Tiles of a layer's bands that are in use and vary, as float32 with NaN where missing."""

    bands: Array
    tiles: Sequence[Array]
    origins: Sequence[tuple[int, int]]

    @classmethod
    def of(cls, layer: Source) -> Sample:
        windows, bands = sample_of(layer), np.arange(len(layer.layout.bands))
        tiles = [as_floats(*used_part(layer.read(window), bands)) for window in windows]
        varies = np.zeros(len(bands), bool)
        for tile in tiles:
            varies |= (np.abs(np.diff(tile)) > 0).any(axis=(1, 2))
        used = np.flatnonzero(varies & [not band.left_out for band in layer.layout.bands])
        return cls(used, [tile[used] for tile in tiles], [window[:2] for window in windows])


@dataclass(frozen=True)
class CellSurvey:
    """A kernel: the surveys of one cell, for each direction that stripes may have."""

    layer: Source
    bands: Array
    levels: Levels
    directions: tuple[Along, ...]

    def __call__(self, read: Reads, window: Window) -> list[Survey]:
        block, layout = read(self.layer, window, survey.HALO), self.layer.layout
        values, valid = used_part(block, self.bands)
        step = min(math.ceil(layout.grid.window.size * len(self.bands) / _SURVEYED), 4)
        rows, columns = window.inside(block.window)
        found = []
        for along in self.directions:
            axis, lines, own = (1, rows, columns) if along == "columns" else (2, columns, rows)
            cube, flags = (
                None if array is None else array.swapaxes(1, axis)[:, lines][:, ::step]
                for array in (values, valid)
            )
            assert cube is not None
            found.append(survey.survey_cell(cube, flags, self.levels).part(own))
        return found


# Makes a pass over cells of this shape with a kernel, and a function that takes each result.
Sweep = Callable[[tuple[int, int], CellSurvey, Callable[[Window, list[Survey]], None]], None]


def find_stripes(layer: Source, sample: Sample, along: Along | None, sweep: Sweep) -> Detectors:
    """The detectors of the sample's bands. Without `along`, in the direction that is worse."""
    grid, levels = layer.layout.grid, measure_levels(sample.tiles)
    directions: tuple[Along, ...] = (along,) if along else ("columns", "rows")
    counts = {"columns": grid.width, "rows": grid.height}
    totals = {way: Survey.empty(len(sample.bands), counts[way]) for way in directions}

    def take(window: Window, parts: list[Survey]) -> None:
        for way, part in zip(directions, parts, strict=True):
            totals[way].part(slice(*window.ranges[way == "columns"])).add(part)

    sweep(cell_shape(layer.layout), CellSurvey(layer, sample.bands, levels, directions), take)
    fits = [fit_detectors(totals.pop(way), levels, way) for way in directions]
    return max(fits, key=lambda one: one.harm)


class Restored(Derived):
    """A layer with the stripes of some bands removed. Subclasses remove more.

    `noise` and `snr` describe those bands as they were, in stored units.
    """

    noise: Array
    snr: Array

    def __init__(self, parent: Source, bands: Array, detectors: Detectors, halo: int) -> None:
        self.parent, self.bands, self.detectors, self.halo = parent, bands, detectors, halo
        self.layout = replace(parent.layout, halo=parent.layout.halo + halo)

    @abstractmethod
    def restore(self, values: Array, valid: Array | None, origin: tuple[int, int]) -> Array:
        """New stored values for a block of the bands."""

    @property
    def described(self) -> list[Band]:
        return [self.layout.bands[band] for band in self.bands]

    def derive(self, read: Reads, window: Window) -> Block:
        block = read(self.parent, window, self.halo)
        restored = self.restore(*used_part(block, self.bands), block.window[:2])
        if len(self.bands) < len(block.values):
            values = block.values.copy()
            values[self.bands], restored = restored, values
        return replace(block, values=restored).crop(window)


class Destriped(Restored):
    def __init__(self, parent: Source, sample: Sample, detectors: Detectors) -> None:
        dead = detectors.dead.any()
        super().__init__(parent, sample.bands, detectors, mending.REACH if dead else 0)
        levels = detectors.levels
        self.guides = guides_for(sample, detectors) if dead else Guides.none(len(sample.bands))
        tiles = [np.where(levels.at_specks(tile), np.nan, tile) for tile in sample.tiles]
        self.noise = noise_level(tiles, levels.detail)
        variance = levels.deviation.astype(float) ** 2 - detectors.strength**2
        self.snr = signal_to_noise(variance, self.noise)

    def restore(self, values: Array, valid: Array | None, origin: tuple[int, int]) -> Array:
        nodata = [band.nodata for band in self.described]
        return destripe(values, valid, origin, nodata, self.detectors, self.guides)


def guides_for(sample: Sample, detectors: Detectors) -> Guides:
    """Fitted along the stripes, where they cancel."""
    return Guides.fit(sample.tiles, detectors.levels, 1 if detectors.along == "columns" else 2)
