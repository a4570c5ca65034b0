"""Each detector's offset and gain, and which are dead: fitted from a survey."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.stripes.dense import shared_stripes, stripe_variance, wiener
from rspca.kernels.stripes.levels import Levels
from rspca.kernels.stripes.lone import errors_at, find_lone
from rspca.kernels.stripes.steps import Steps, weighted_mean
from rspca.kernels.stripes.survey import WIDEST_DEAD, Survey

Along: TypeAlias = Literal["columns", "rows"]
_FEWEST_LINES = 8  # that show a detector to be dead
_LEAST_GAIN = -0.6


@dataclass(frozen=True)
class Detectors:
    """A detector records x + offset + gain × (x − the band's mean) of ground x, in stored units."""

    along: Along
    levels: Levels
    offset: Array  # (band, detector)
    gain: Array  # (band, detector)
    dead: Array  # (band, detector)

    @property
    def across(self) -> int:
        """The axis of a cube that counts the detectors."""
        return 2 if self.along == "columns" else 1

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

    @cached_property
    def harm(self) -> float:
        return float(self.harms.sum())


def fit_detectors(survey: Survey, levels: Levels, along: Along) -> Detectors:
    """The detectors that explain a survey. Those without an evident stripe get exact zeros."""
    detail = levels.detail[:, None]
    unit = detail / np.where(levels.deviation > 0, levels.deviation, np.inf)[:, None]
    offset, gain = _errors(survey, unit)
    gain = np.clip(gain * unit, _LEAST_GAIN, 1)
    offset, gain = (offset * detail).astype(np.float32), gain.astype(np.float32)
    return Detectors(along, levels, offset, gain, _dead(survey.counts))


def _errors(survey: Survey, unit: Array) -> tuple[Array, Array]:
    """Offsets and gains, in the survey's units; a gain of 1 there is a true one of `unit`.

    The offsets show which detectors are off. Their gains follow from how the steps grow with the
    level, and the offsets are then fitted again to what remains.
    """
    weight, nothing = survey.weight[:, :-1], np.zeros(survey.counts.shape[1:])

    def means(index: int) -> Array:
        return survey.sums[index, ..., :-1] / np.maximum(weight, 1e-30)[:, None]

    step = means(0)
    if not (steps := Steps.of(step, weight)):
        return nothing, nothing
    lone = find_lone(steps)
    variance, taken = stripe_variance(steps.without(lone)), lone != 0
    shared = shared_stripes(steps.without(lone), variance)
    striped = (variance > 0) | (shared != 0)
    if not (striped.any() or taken.any()):
        return nothing, nothing

    # Each run's share of the regression of step on level, so that the runs' mean is its slope.
    level = means(1)
    mean_step, mean_level = weighted_mean(step, weight), weighted_mean(level, weight)
    spread = means(2) - (2 * level - mean_level) * mean_level
    joint = means(3) - level * mean_step - (step - mean_step) * mean_level
    variety = weighted_mean(spread, weight) + 0.01
    slope = weighted_mean(joint, weight) / variety
    joint -= slope * spread
    gain = nothing
    if slopes := Steps.of(slope + joint / variety, weight * np.median(variety, axis=0)):
        gain = errors_at(slopes, taken, least=5)
        # A line that hardly follows the ground beside it is a road, and no detector's fault.
        taken &= gain * unit > _LEAST_GAIN
        gain *= taken
        if striped.any():
            slopes = slopes.without(gain)
            own = stripe_variance(slopes, expected=True) * striped
            gain += wiener(slopes, own, shared_stripes(slopes, own))

    steps = Steps.of(step - np.diff(gain).astype(np.float32) * level, weight) or steps
    lone = errors_at(steps, taken)
    return lone + wiener(steps.without(lone), variance, shared), gain


def _dead(counts: Array) -> Array:
    """(band, detector): those that repeat one value, or give none, between others that vary."""
    held, pairs, changes, stuck = counts
    reach = WIDEST_DEAD
    near = sliding_window_view(np.pad(changes, ((0, 0), (reach, reach))), reach, axis=1).max(axis=2)
    left, right = near[:, : changes.shape[1]], near[:, reach + 1 :]
    flanks = np.minimum(left, right)
    repeats = (pairs >= _FEWEST_LINES) & (changes <= 0.1 * pairs)
    # At the scene's side there is one flank. A line of missing data there is a collar.
    sides = np.zeros(changes.shape[1], bool)
    sides[[0, -1]] = True
    flanks = np.where(sides & repeats, np.maximum(left, right), flanks)
    silent = (repeats | (held == 0)) & (flanks > 8 * changes + _FEWEST_LINES)
    # A line of one colour in all bands is something on the ground, unless it is black. With one
    # or two bands, that takes a line wider than one detector.
    drawn = repeats.all(axis=0) & stuck.any(axis=0)
    if len(held) < 3:
        drawn &= np.roll(drawn, 1) | np.roll(drawn, -1)
    return silent & ~drawn
