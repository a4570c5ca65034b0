"""Spectral evidence of impulses: how far a sample is from what the other bands predict."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from rspca.kernels import Array
from rspca.kernels.compiled import compiled

CENTRE = 8  # a patch holds the eight neighbours, then the sample itself
LARGEST = 1e15  # in units of a band's detail; keeps squares finite and scores within float32
# The comparisons that sort any eight numbers.
_NETWORK = np.array([
    (0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3),
    (4, 5), (6, 7), (2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6),
], np.uint8)  # fmt: skip
# For functions that only compiled code calls: without Python wrappers, they compile sooner.
_inner = register_jitable(error_model="numpy")


class Details(NamedTuple):
    """3×3 patches, each against its own surroundings. Arrays are (pixel, band) unless stated."""

    patches: Array  # (pixel, band, 9) as stored, NaN where missing
    relative: Array  # (pixel, band, 9) less the neighbours' mean, in units; 0 where missing
    low: Array  # `low` to `high` is the neighbours' range without outliers; NaN if under two
    median: Array
    high: Array
    # Positive for an outlier upwards, negative downwards, 0 for none, NaN if it is missing.
    # Its size weighs the score: 1, falling to ½ if a neighbour shares it, as real objects' do.
    sides: Array


def describe(patches: Array, units: Array, margins: Array) -> Details:
    """Set (pixel, band, 9) patches against their surroundings.

    `units` and `margins` are per band. A sample is an outlier if it lies more than its margin
    outside the range of its neighbours, less the two highest and the two lowest.
    """
    relative, out = np.zeros_like(patches), np.empty((4, *patches.shape[:2]))
    _describe(patches, units, margins, relative, out)
    return Details(patches, relative, *out)


@compiled(error_model="numpy")
def _describe(patches: Array, units: Array, margins: Array, relative: Array, out: Array) -> None:
    eight = np.empty(8)
    for pixel in range(patches.shape[0]):
        for band in range(patches.shape[1]):
            for place in range(8):
                eight[place] = patches[pixel, band, place]
            low, median, high = _middle(eight)
            value, margin = patches[pixel, band, CENTRE], margins[band]
            side = 1.0 * (value > high + margin) - 1.0 * (value < low - margin)
            if np.isnan(value) or np.isnan(median):
                side = np.nan
            elif side != 0:
                shared = 0.0
                for place in range(8):
                    part = (patches[pixel, band, place] - median) / (value - median)
                    shared = part if part > shared else shared
                side /= min(max(2 * shared + 0.4, 1.0), 2.0)
            out[0, pixel, band], out[1, pixel, band], out[2, pixel, band] = low, median, high
            out[3, pixel, band] = side
            if np.isnan(side):
                continue
            # A neighbour this far out may be an impulse itself, so it counts as the median.
            reach, gain = 2 * (high - low + margin), 1 / units[band]
            total, count = 0.0, 0
            for place in range(9):
                step = patches[pixel, band, place] - median
                count += step == step
                step = step if abs(step) <= reach or place == CENTRE else 0.0
                step = min(max(step * gain, -LARGEST), LARGEST)
                relative[pixel, band, place] = step
                total += step if place < CENTRE else 0.0
            for place in range(9):
                if not np.isnan(patches[pixel, band, place]):
                    relative[pixel, band, place] -= total / (count - 1)


@_inner
def _middle(eight: Array) -> tuple[float, float, float]:
    """(low, median, high) of the numbers that are not NaN, which it sorts in place.

    The range leaves out two at each end of seven or eight numbers, and one of four to six.
    """
    count = 8
    for place in range(8):
        if np.isnan(eight[place]):
            eight[place] = np.inf
            count -= 1
    if count < 2:
        return np.nan, np.nan, np.nan
    for step in range(len(_NETWORK)):
        first, second = _NETWORK[step, 0], _NETWORK[step, 1]
        a, b = eight[first], eight[second]
        eight[first], eight[second] = (a if a < b else b), (a if a > b else b)
    trim = (count - 1) // 3
    median = 0.5 * eight[(count - 1) // 2] + 0.5 * eight[count // 2]
    return eight[trim], median, eight[count - 1 - trim]


class Verdict(NamedTuple):
    """(pixel, band) arrays, 0 where a sample was not looked at."""

    scores: Array  # prediction error over its local standard deviation
    excess: Array  # of the best explanation naming the sample: its least score over threshold


def explain(
    details: Details,
    precision: Array,
    thresholds: Array,
    floors: Array,
    *,
    every_band: bool = False,
) -> Verdict:
    """Find at each pixel the outliers that the remaining bands cannot account for.

    `precision` is the inverse covariance of the relative details. Spikes are set aside one by one,
    the worst predicted first, up to half of the bands; each set so far is an explanation. It holds
    if all its members score above their `thresholds` and are off by their `floors` (in units).
    With `every_band`, the other samples are scored too.
    """
    out = np.zeros((2, *details.sides.shape))
    _explain(
        details.patches, details.relative, details.sides, precision,
        thresholds, floors, every_band, out,
    )  # fmt: skip
    return Verdict(*out)


@compiled(error_model="numpy")
def _explain(
    patches: Array,
    relative: Array,
    sides: Array,
    precision: Array,
    thresholds: Array,
    floors: Array,
    every_band: bool,
    out: Array,
) -> None:
    bands = len(precision)
    matrix, errors = np.empty((bands, bands)), np.empty(9)
    kept, scores, aside = np.empty(bands), np.empty(bands), np.empty(bands)
    for pixel in range(len(patches)):
        patch, detail, side = patches[pixel], relative[pixel], sides[pixel]
        usable = taken = 0
        for band in range(bands):
            for other in range(bands):
                matrix[band, other] = precision[band, other]
        for band in range(bands):
            kept[band], aside[band] = 1.0, 0.0
            if np.isnan(side[band]):
                _drop_predictor(matrix, kept, band)
            else:
                usable += 1
        while True:
            length, worst = _worst_predicted(matrix, kept, detail, side, thresholds)
            weakest = np.inf
            for band in range(bands):
                if aside[band]:
                    error, score = _score(matrix, kept, patch, detail, band, length, errors)
                    large = error * np.sign(side[band]) > floors[band]
                    scores[band] = score * side[band] if large else 0.0
                    weakest = min(weakest, scores[band] / thresholds[band])
            for band in range(bands):
                if aside[band] and weakest > out[1, pixel, band]:
                    out[0, pixel, band], out[1, pixel, band] = scores[band], weakest
            if worst < 0 or taken >= max(usable // 2, 1):
                break
            _drop_predictor(matrix, kept, worst)
            aside[worst] = 1.0
            taken += 1
        for band in range(bands if every_band else 0):
            if out[1, pixel, band] == 0 and not np.isnan(side[band]):
                score = _score(matrix, kept, patch, detail, band, length, errors)[1]
                out[0, pixel, band] = abs(score)


@_inner
def _drop_predictor(matrix: Array, kept: Array, band: int) -> None:
    """Stop predicting from a band: the sweep operator, on a precision matrix.

    Among the kept bands the matrix is then their own precision. The row of a swept band holds the
    weights of the kept bands in its prediction error, and minus that error's variance.
    """
    pivot = 1 / matrix[band, band]
    for row in range(len(matrix)):
        if row != band:
            factor = matrix[row, band] * pivot
            for column in range(len(matrix)):
                matrix[row, column] -= factor * matrix[band, column]
            matrix[row, band] = factor
    for column in range(len(matrix)):
        matrix[band, column] *= pivot
    matrix[band, band] = -pivot
    kept[band] = 0.0


@_inner
def _worst_predicted(
    matrix: Array, kept: Array, detail: Array, side: Array, thresholds: Array
) -> tuple[float, int]:
    """dᵀP d of the kept bands, and the outlier among them with the largest z, or −1."""
    length, largest, worst = 0.0, 0.0, -1
    for band in range(len(matrix)):
        if kept[band]:
            error = 0.0
            for other in range(len(matrix)):
                error += matrix[band, other] * kept[other] * detail[other, CENTRE]
            length += error * detail[band, CENTRE]
            z = np.sign(side[band]) * error / np.sqrt(matrix[band, band])
            # Half the threshold, since a second impulse at the pixel can hide part of the first.
            if z > largest and 2 * z > thresholds[band]:
                largest, worst = z, band
    return length, worst


@_inner
def _score(
    matrix: Array, kept: Array, patch: Array, detail: Array, band: int, length: float, errors: Array
) -> tuple[float, float]:
    """A band's prediction error at the centre, in units, and over its local standard deviation."""
    for place in range(9):
        errors[place] = np.nan if np.isnan(patch[band, place]) else detail[band, place]
    pivot, others = matrix[band, band], 0
    gain = 1 / pivot if kept[band] else 1.0
    for other in range(len(matrix)):
        if kept[other] and other != band:
            others += 1
            weight = matrix[band, other] * gain
            for place in range(9):
                errors[place] += weight * detail[other, place]
    variance = gain if kept[band] else -pivot
    remainder = max(length - kept[band] * errors[CENTRE] ** 2 / variance, 0.0)
    low, median, high = _middle(errors)
    # The trimmed range of eight normal numbers is 0.95 of their standard deviation.
    spread = (high - low) ** 2 / variance
    activity = (spread + remainder / others) / 2 if others else spread
    error = errors[CENTRE] - median
    return error, error / np.sqrt(variance * max(activity, 1.0))
