"""Each detector's offset and gain, and which are dead: fitted from a survey, and undone."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled
from rspca.kernels.stripes.levels import Levels
from rspca.kernels.stripes.profile import detector_errors
from rspca.kernels.stripes.survey import WIDEST_DEAD, Survey

Along: TypeAlias = Literal["columns", "rows"]
FEWEST_LINES = 16


@dataclass(frozen=True)
class Detectors:
    """A detector records x + offset + gain × (x − the band's mean) of ground x, in stored units."""

    along: Along
    levels: Levels
    offset: Array  # (band, detector)
    gain: Array  # (band, detector)
    dead: Array  # (band, detector)

    @property
    def strength(self) -> Array:
        """(band,): the root mean square of the stripes."""
        gains = self.gain * self.levels.deviation[:, None]
        return np.sqrt(np.mean(self.offset.astype(float) ** 2 + gains.astype(float) ** 2, axis=1))

    @property
    def harms(self) -> Array:
        """(band,): the stripes' share of the variance, plus the share of dead detectors."""
        deviation = np.where(self.levels.deviation > 0, self.levels.deviation, np.inf)
        return (self.strength / deviation) ** 2 + self.dead.mean(axis=1)

    @property
    def harm(self) -> float:
        return float(self.harms.sum())

    def of_block(self, table: Array, origin: tuple[int, int], shape: tuple[int, ...]) -> Array:
        """A (band, detector) table's part for a block at (row, column), shaped to broadcast."""
        if self.along == "rows":
            return table[:, origin[0] : origin[0] + shape[-2], None]
        return table[:, None, origin[1] : origin[1] + shape[-1]]

    def dead_in(self, origin: tuple[int, int], shape: tuple[int, ...]) -> Array:
        """(band, y, x): True at the samples of dead detectors."""
        return np.broadcast_to(self.of_block(self.dead, origin, shape), shape)

    def even_out(self, values: Array, origin: tuple[int, int], bands: slice, out: Array) -> None:
        """Set float `out` to the ground under these bands of a stored (band, y, x) block.

        Samples at a piled value stay, since a saturated detector tells nothing more.
        """
        tables = self.gain[bands], self.offset[bands]
        gain, offset = (self.of_block(table, origin, values.shape) for table in tables)
        slope = -gain / (1 + gain)
        shift = -offset / (1 + gain) - slope * self.levels.mean[bands, None, None]
        _even_out(values[bands], slope, shift, self.levels.piles[bands], out)


@compiled(fastmath=FAST)
def _even_out(values: Array, slope: Array, shift: Array, piles: Array, out: Array) -> None:
    bands, rows, columns = values.shape
    a, b = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for band in range(bands):
        p0, p1, p2, p3 = piles[band]
        for y in range(rows):
            if slope.shape[1] > 1 or slope.shape[2] == 1:
                a[:], b[:] = slope[band, y, 0], shift[band, y, 0]
            elif y == 0:
                a[:], b[:] = slope[band, 0], shift[band, 0]
            source, target = values[band, y], out[band, y]
            for x in range(columns):
                value, single = out.dtype.type(source[x]), np.float32(source[x])
                piled = (single == p0) | (single == p1) | (single == p2) | (single == p3)
                target[x] = value if piled else value + (a[x] * value + b[x])


def fit_detectors(survey: Survey, levels: Levels, along: Along) -> Detectors:
    """Gains from how the steps grow with the level, then offsets from what remains of them."""
    weight = survey.weight[:, :-1]
    step, level, square, product = survey.sums[..., :-1] / np.maximum(weight, 1e-30)[:, None]
    total = np.maximum(weight.sum(axis=0), 1e-30)
    mean_step, mean_level = (np.einsum("kbc,kc->bc", a, weight) / total for a in (step, level))

    # Each run's share of the regression of step on level, so that the runs' mean is its slope.
    spread = square - 2 * level * mean_level + mean_level**2
    joint = product - level * mean_step - step * mean_level + mean_step * mean_level
    variety = np.einsum("kbc,kc->bc", spread, weight) / total + 0.01
    slope = np.einsum("kbc,kc->bc", joint, weight) / total / variety
    slopes = slope + (joint - slope * spread) / variety
    gain = detector_errors(slopes, weight * np.median(variety, axis=0), lone=False)

    offset = detector_errors(step - np.diff(gain).astype(np.float32) * level, weight, lone=True)
    gain *= offset.any(axis=1, keepdims=True)
    detail = levels.detail[:, None]
    gain = np.clip(gain * detail / np.maximum(levels.deviation[:, None], 1e-30), -0.5, 1)
    offset, gain = (offset * detail).astype(np.float32), gain.astype(np.float32)
    return Detectors(along, levels, offset, gain, _dead(survey.counts))


def _dead(counts: Array) -> Array:
    """(band, detector): those that repeat one value, or give none, between others that vary."""
    held, pairs, changes, stuck = counts
    reach = WIDEST_DEAD
    near = sliding_window_view(np.pad(changes, ((0, 0), (reach, reach))), reach, axis=1).max(axis=2)
    left, right = near[:, : changes.shape[1]], near[:, reach + 1 :]
    flanks = np.minimum(left, right)
    repeats = (pairs >= FEWEST_LINES // 2) & (changes <= 0.1 * pairs)
    # At the scene's side there is one flank. A line of missing data there is a collar.
    sides = np.zeros(changes.shape[1], bool)
    sides[[0, -1]] = True
    flanks = np.where(sides & repeats, np.maximum(left, right), flanks)
    silent = (repeats | (held == 0)) & (flanks > 8 * changes + FEWEST_LINES // 2)
    if len(counts[0]) < 3:
        return silent
    # A line that keeps to one spectrum in all bands is something drawn on the ground.
    value = stuck / np.maximum(pairs - changes, 1)
    drawn = repeats.all(axis=0) & (np.ptp(value, axis=0) > 1e-3 * np.abs(value).max(axis=0))
    return silent & ~drawn
