"""What is usual in each band, from a sample: its level, its detail, and values that pile up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array

MAD = 1.4826  # a normal deviation, in median absolute deviations
_PILE = 8  # how many times commoner than the values beside it a piled value is
_MOST = 1 << 15  # samples of a band that are looked at


@dataclass(frozen=True)
class Levels:
    """Stored units. A band without data has a mean of 0 and deviations of 0."""

    mean: Array  # (band,)
    deviation: Array  # (band,)
    detail: Array  # (band,): the typical difference between neighbours
    # (band, 2) values, or NaN. `flats` lie in patches, as saturation does; `specks` are
    # scattered, as the values of salt and pepper are.
    flats: Array
    specks: Array

    @property
    def piles(self) -> Array:
        return np.hstack([self.flats, self.specks])

    def at_specks(self, cube: Array) -> Array:
        """(band, y, x): True where a sample has the value of a speck."""
        flags = np.zeros(cube.shape, bool)
        for values in self.specks.T:
            if not np.isnan(values).all():
                flags |= cube == values[:, None, None]
        return flags


def pixel_pairs(tiles: Sequence[Array], most: int, axis: int = 2) -> tuple[Array, Array]:
    """Two (band, pair) arrays: an even scatter of pixels with data, and the next along `axis`."""
    turned = [tile if axis == 2 else tile.swapaxes(1, 2) for tile in tiles]
    held = [np.asarray(~np.isnan(tile).all(axis=0)) for tile in turned]
    places = [np.nonzero(ok[:, :-1] & ok[:, 1:]) for ok in held]
    share = most / max(sum(len(y) for y, _ in places), most)
    firsts, seconds = [], []
    for tile, (y, x) in zip(turned, places, strict=True):
        keep = np.arange(len(y)) * 0.6180339887 % 1 < share  # the golden ratio favours no column
        firsts.append(tile[:, y[keep], x[keep]])
        seconds.append(tile[:, y[keep], x[keep] + 1])
    return np.ascontiguousarray(np.hstack(firsts)), np.ascontiguousarray(np.hstack(seconds))


def measure_levels(tiles: Sequence[Array]) -> Levels:
    """The levels of (band, y, x) float tiles that are NaN where missing."""
    most = min(_MOST, 2_000_000 // len(tiles[0]))
    across, down = pixel_pairs(tiles, most), pixel_pairs(tiles, most, axis=1)
    mean, deviation, detail = np.zeros((3, len(tiles[0])), np.float32)
    flats, specks = np.full((2, len(mean), 2), np.nan, np.float32)
    for band in range(len(mean)):
        pairs = [(first[band], second[band]) for first, second in (across, down)]
        values = pairs[0][0][~np.isnan(pairs[0][0])].astype(float)
        if not len(values):
            continue
        piles = _piles(values)
        for slot, value in enumerate(piles):
            share = np.mean(values == value)
            beside = min(_repeats(first, second, value) for first, second in pairs)
            (flats if beside > share + 0.2 * (1 - share) else specks)[band, slot] = value
        values = values[~np.isin(values, piles)]
        mean[band], deviation[band] = values.mean(), values.std()
        # Stripes add to the differences across them, so the calmer direction is the ground's.
        detail[band] = min(_detail(first, second, piles) for first, second in pairs)
    return Levels(mean, deviation, np.maximum(detail, 1e-3 * deviation), flats, specks)


def _piles(values: Array) -> Array:
    """Up to two values that are far commoner than those beside them."""
    distinct, counts = np.unique(values, return_counts=True)
    padded = np.pad(counts, 2)
    beside = np.max([padded[shift : shift + len(counts)] for shift in (0, 1, 3, 4)], axis=0)
    piled = np.flatnonzero(counts > _PILE * beside + 5)
    if len(piled) > 4:  # whole numbers among a few fractions, so compare those with each other
        return _piles(values[np.isin(values, distinct[piled])])
    piled = piled[np.argsort(-counts[piled], kind="stable")[:2]]
    rest = np.delete(counts, piled)
    # A band of a few levels has a peak, but no pile.
    return distinct[piled if len(rest) and 5 * rest.max() < rest.sum() else []]


def _repeats(first: Array, second: Array, value: float) -> float:
    """The chance that a sample of this value has a neighbour of the same."""
    hit = first == value
    return float(np.mean(second[hit] == value)) if hit.any() else 0.0


def _detail(first: Array, second: Array, piles: Array) -> float:
    steps = np.abs(second - first)[~(np.isin(first, piles) | np.isin(second, piles))]
    steps = steps[steps > 0]
    return MAD * float(np.median(steps)) if len(steps) else 0.0
