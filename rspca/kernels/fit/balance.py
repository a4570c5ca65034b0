"""Gains and offsets that make overlapping scenes agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array


class Overlap(NamedTuple):
    """The unchanged ground that two scenes share."""

    scenes: tuple[int, int]
    pixels: int
    means: Array  # (2, band), in each of the two
    spreads: Array  # (2, band): standard deviations


def in_squares(cube: Array, side: int) -> Array:
    """(band, y, x) values averaged in squares of `side` pixels, leaving out NaN."""
    held = np.isfinite(cube)
    sums = np.stack([np.where(held, cube, 0), held])
    for axis in (2, 3):
        sums = np.add.reduceat(sums, range(0, sums.shape[axis], side), axis=axis)
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def unreached(count: int, overlaps: Sequence[Overlap]) -> list[int]:
    """The scenes that no chain of overlaps joins to the first."""
    reached = {0}
    while new := {n for one in overlaps if reached & set(one.scenes) for n in one.scenes} - reached:
        reached |= new
    return sorted(set(range(count)) - reached)


def balance(count: int, overlaps: Sequence[Overlap]) -> Array:
    """(scene, 2, band): each scene's gain g and offset o, with 1 and 0 for the first.

    In every overlap of scenes i and j the spreads s and means m are to agree:
    log gᵢ + log sᵢ = log gⱼ + log sⱼ, and then gᵢ mᵢ + oᵢ = gⱼ mⱼ + oⱼ. Each is solved for all
    scenes together by least squares, weighted by the overlaps' sizes. In logarithms, no gain can
    shrink to make the differences small. A band that is flat in an overlap keeps its gain there.
    """
    pairs = np.array([one.scenes for one in overlaps])
    weights = np.sqrt([[one.pixels] for one in overlaps])
    design = np.zeros((len(pairs), count))
    np.put_along_axis(design, pairs, np.array([1, -1]), axis=1)
    solver = np.linalg.pinv((design * weights)[:, 1:]) * weights.T

    def solved(sides: Array) -> Array:
        return np.pad(solver @ (sides[:, 1] - sides[:, 0]), [(1, 0), (0, 0)])

    spreads = np.array([one.spreads for one in overlaps])
    gains = np.exp(solved(np.log(np.where(spreads.all(axis=1, keepdims=True), spreads, 1))))
    offsets = solved(gains[pairs] * np.array([one.means for one in overlaps]))
    return np.stack([gains, offsets], axis=1)
