"""The part of a scene's sample that the detector learns from: its textured ground."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.detect.tuning import CELL, FEWEST_CELLS, PANEL_BANDS
from rspca.kernels.texture import as_floats, is_busy, texture

# With a common seed, the scatter would fall on the very pixels of noise simulated with that seed.
_SEED = 0x9E3779B97F4A7C15
_SIDE = CELL + 2

# Each tile is (band, y, x) values, and valid flags or None.
Tiles: TypeAlias = Sequence[tuple[Array, Array | None]]


class Sample(NamedTuple):
    """Squares of a scene side by side, as one (band, y, x) cube. Each has a rim of one pixel."""

    values: Array
    valid: Array

    def inner(self, rim: int = 1) -> Array:
        """(y, x), True at least `rim` pixels from the outside of a square."""
        line = np.pad(np.ones(_SIDE - 2 * rim, bool), rim)
        return line[:, None] & np.tile(line, self.values.shape[2] // _SIDE)

    def image(self, band: int) -> Array:
        """A band as floats, NaN where missing. Pixels above one another are neighbours."""
        return as_floats(self.values[band, 1:-1], self.valid[band, 1:-1])

    def windows(self, bands: Array, count: int, side: int) -> Array:
        """(pixel, band, side²) floats around a fixed scatter of up to `count` valid pixels."""
        positions = np.flatnonzero(self.inner(side // 2) & self.valid[bands].any(axis=0))
        rng, steps = np.random.default_rng(_SEED), np.arange(side) - side // 2
        positions = np.sort(rng.choice(positions, min(count, len(positions)), replace=False))
        around = positions[:, None] + (steps[:, None] * self.values.shape[2] + steps).ravel()
        planes = [as_floats(self.values[b].take(around), self.valid[b].take(around)) for b in bands]
        return np.stack(planes, axis=1)


def textured_ground(tiles: Tiles) -> Sample:
    """Cut tiles into squares, and drop those that are empty or far calmer than the busy ones.

    What is learnt from the rest is the same however much sea, snow or fill lies around the land.
    """
    values = np.concatenate([_squares(cube) for cube, _ in tiles], axis=2)
    valid = np.concatenate(
        [_squares(np.ones(cube.shape, bool) if ok is None else ok) for cube, ok in tiles], axis=2
    )
    part = np.s_[:: -(-len(values) // PANEL_BANDS), 1:-1:3]
    held = np.flatnonzero(valid[:, 1:-1, :, 1:-1].any(axis=(0, 1, 3)))
    floats = as_floats(values[part], valid[part]).swapaxes(1, 2)[:, held]
    kept = held[is_busy(texture(floats, CELL // 4), FEWEST_CELLS)]
    shape = len(values), _SIDE, len(kept) * _SIDE
    return Sample(*(cube.take(kept, axis=2).reshape(shape) for cube in (values, valid)))


def _squares(cube: Array) -> Array:
    """(band, y, square, x) overlapping squares that cover a cube, with zeros past its edge."""
    padded = np.pad(cube, [(0, 0), *((1, 1 + -extent % CELL) for extent in cube.shape[1:])])
    squares = sliding_window_view(padded, (_SIDE, _SIDE), (1, 2))[:, ::CELL, ::CELL]
    return squares.transpose(0, 3, 1, 2, 4).reshape(len(cube), _SIDE, -1, _SIDE)
