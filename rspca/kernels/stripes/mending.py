"""Estimates for bad samples in thin lines and scatters, from their neighbours and other bands.

The estimate is the band's interpolation from the nearest good sample in each of eight directions,
plus a weighted sum of what the same interpolation misses in the bands most like it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.stripes.levels import Levels, pixel_pairs
from rspca.kernels.stripes.survey import WIDEST_DEAD

REACH = WIDEST_DEAD
_GUIDES = 4
# In opposite pairs, with their weights.
_DIRECTIONS = np.array([(0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (1, 1), (-1, 1), (1, -1)])
_WEIGHTS = np.array([1, 1, 1, 1, 0.15, 0.15, 0.15, 0.15])


@dataclass(frozen=True)
class Guides:
    bands: Array  # (band, guide)
    weights: Array  # (band, guide)

    @classmethod
    def none(cls, bands: int) -> "Guides":
        return cls(np.empty((bands, 0), np.intp), np.empty((bands, 0)))

    @classmethod
    def fit(cls, tiles: Sequence[Array], levels: Levels, axis: int) -> "Guides":
        """By ridge regression of the differences between neighbours along an axis of the tiles."""
        first, second = pixel_pairs(tiles, 8192, axis)
        detail = levels.detail.astype(float)[:, None]
        steps = (second - first) / detail
        for value in levels.piles.T[..., None]:
            steps[(first == value) | (second == value)] = np.nan
        held = (~np.isnan(steps)).astype(float)
        steps = np.nan_to_num(steps)
        steps /= np.maximum(np.median(np.abs(steps), axis=0), 1)  # so that edges do not decide
        steps = steps.clip(-4, 4)
        covariance = steps @ steps.T / np.maximum(held @ held.T, 1)
        spread = np.sqrt(np.diag(covariance)) + 1e-9
        likeness = np.abs(covariance) / spread - np.diag(np.full(len(steps), np.inf))
        bands = np.argsort(-likeness, axis=1)[:, : min(_GUIDES, len(steps) - 1)].copy()
        among = covariance[bands[:, :, None], bands[:, None]]
        among += np.eye(bands.shape[1]) * (0.03 * spread[bands, None] ** 2 + 1e-9)
        weights = np.linalg.solve(among, np.take_along_axis(covariance, bands, 1)[..., None])
        return cls(bands, weights[..., 0] * detail / detail[bands, 0])

    def estimate(self, cube: Array, good: Array, at: tuple[Array, ...]) -> tuple[Array, Array]:
        """For the (band, y, x) places `at`: estimates, NaN without a `good` sample in reach, and
        whether good samples lie on two opposite sides."""
        return _estimate(cube, good, *map(np.ascontiguousarray, at), self.bands, self.weights)

    def mend(self, cube: Array, bad: Array) -> None:
        """Replace the `bad` samples of a float cube that is NaN where missing, if they can be."""
        if bad.any():
            at = places(bad)
            estimates, _ = self.estimate(cube, ~(bad | np.isnan(cube)), at)
            cube[at] = np.where(np.isnan(estimates), cube[at], estimates)


def places(flags: Array) -> tuple[Array, ...]:
    """`np.nonzero`, which is slow for more than one dimension."""
    return np.unravel_index(np.flatnonzero(flags), flags.shape)


@compiled()
def _estimate(
    cube: Array, good: Array, bands: Array, ys: Array, xs: Array, guides: Array, weights: Array
) -> tuple[Array, Array]:
    _, rows, columns = cube.shape
    estimates, enclosed = np.full(len(bands), np.nan), np.zeros(len(bands), np.bool_)
    near, share = np.zeros((8, 2), np.intp), np.zeros(8)
    for index in range(len(bands)):
        band, y, x = bands[index], ys[index], xs[index]
        total = mass = 0.0
        for way in range(8):
            share[way] = 0
            for step in range(1, REACH + 1):
                j, i = y + step * _DIRECTIONS[way, 0], x + step * _DIRECTIONS[way, 1]
                if 0 <= j < rows and 0 <= i < columns and good[band, j, i]:
                    near[way, 0], near[way, 1], share[way] = j, i, _WEIGHTS[way] / step
                    total, mass = total + share[way] * cube[band, j, i], mass + share[way]
                    break
        if not mass:
            continue
        for slot in range(guides.shape[1]):
            guide = guides[band, slot]
            for way in range(8 if good[guide, y, x] else 0):
                j, i = near[way, 0], near[way, 1]
                if share[way] and good[guide, j, i]:
                    missed = np.float64(cube[guide, y, x]) - cube[guide, j, i]
                    total += weights[band, slot] * share[way] * missed
        estimates[index] = total / mass
        enclosed[index] = share[0] * share[1] + share[2] * share[3] > 0
    return estimates, enclosed
