"""How far a sample is from what its neighbours and the other bands predict."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from rspca.kernels import Array
from rspca.kernels.compiled import compiled

CENTRE = 8  # a patch holds the eight neighbours, row by row, then the sample itself
LARGEST = 1e12  # in units of a band's detail; keeps sums of squares within float32
# For functions that only compiled code calls: without Python wrappers, they compile sooner.
_inner = register_jitable(error_model="numpy", no_cfunc_wrapper=True)


class Details(NamedTuple):
    """3×3 patches, each against its own surroundings."""

    relative: Array  # (pixel, band, 9) less the neighbours' mean, in units; 0 where missing
    # (pixel, band): positive for an outlier upwards, negative downwards, 0 for none, NaN if the
    # sample is missing. Its size weighs the score: 1, falling to ½ if a neighbour shares it.
    sides: Array


def describe(patches: Array, units: Array, margins: Array) -> Details:
    """Set (pixel, band, 9) patches, NaN where missing, against their surroundings.

    `units` and `margins` are per band. A sample is an outlier if it lies more than its margin
    outside the range of its neighbours, less the two highest and the two lowest. Elsewhere, a
    neighbour far outside that range may be an impulse itself, and counts as their median.
    """
    relative, sides = np.empty(patches.shape, np.float32), np.empty(patches.shape[:2], np.float32)
    _describe(patches, 1 / units, margins / units, relative, sides)
    return Details(relative, sides)


@compiled(error_model="numpy")
def _describe(patches: Array, gains: Array, margins: Array, relative: Array, sides: Array) -> None:
    nine = np.empty(9)
    for pixel in range(patches.shape[0]):
        for band in range(patches.shape[1]):
            # Most patches are complete, and flat to within the margin. They need no sorting.
            value, gain, margin = patches[pixel, band, CENTRE], gains[band], margins[band]
            total = farthest = 0.0
            for place in range(8):
                step = nine[place] = (patches[pixel, band, place] - 1.0 * value) * gain
                total += step
                farthest = abs(step) if abs(step) > farthest else farthest
            if farthest <= margin and total == total:
                for place in range(8):
                    relative[pixel, band, place] = nine[place] - total / 8
                relative[pixel, band, CENTRE], sides[pixel, band] = -total / 8, 0
                continue
            for place in range(9):
                nine[place] = patches[pixel, band, place]
            low, median, high = middle_of_eight(nine)
            low, high = (low - median) * gain, (high - median) * gain
            height = min(max((nine[CENTRE] - median) * gain, -LARGEST), LARGEST)
            side = 1.0 * (height > high + margin) - 1.0 * (height < low - margin)
            reach, total, count, shared = 2 * (high - low + margin), 0.0, 0, 0.0
            for place in range(8):
                step = min(max((nine[place] - median) * gain, -LARGEST), LARGEST)
                near = abs(step) <= reach
                total += step if near else 0.0
                count += step == step
                shared = step * side if step * side > shared else shared
                nine[place] = step if near or side != 0 or step != step else 0.0
            nine[CENTRE] = height
            mean = total / count if height == height else np.nan
            for place in range(9):
                step = nine[place] - mean
                relative[pixel, band, place] = step if step == step else 0.0
            if side != 0:
                side /= min(max(2 * shared / abs(height) + 0.4, 1.0), 2.0)
            sides[pixel, band] = side if height == height else np.nan


@_inner
def _ordered(first: float, second: float) -> tuple[float, float]:
    return (first if first < second else second), (first if first > second else second)


@_inner
def _last_if_nan(value: float) -> float:
    return value if value < np.inf else np.inf


@_inner
def middle_of_eight(values: Array) -> tuple[float, float, float]:
    """(low, median, high) of the first eight values that are not NaN; NaN if there are under two.

    The range leaves out two at each end of seven or eight numbers, and one of four to six.
    """
    count = 0
    for place in range(8):
        count += values[place] == values[place]
    # A sorting network: the same 19 comparisons sort any eight numbers, with no branch.
    a, c = _ordered(_last_if_nan(values[0]), _last_if_nan(values[2]))
    b, d = _ordered(_last_if_nan(values[1]), _last_if_nan(values[3]))
    e, g = _ordered(_last_if_nan(values[4]), _last_if_nan(values[6]))
    f, h = _ordered(_last_if_nan(values[5]), _last_if_nan(values[7]))
    (a, e), (b, f), (c, g), (d, h) = _ordered(a, e), _ordered(b, f), _ordered(c, g), _ordered(d, h)
    (a, b), (c, d), (e, f), (g, h) = _ordered(a, b), _ordered(c, d), _ordered(e, f), _ordered(g, h)
    (c, e), (d, f) = _ordered(c, e), _ordered(d, f)
    (b, e), (d, g) = _ordered(b, e), _ordered(d, g)
    (b, c), (d, e), (f, g) = _ordered(b, c), _ordered(d, e), _ordered(f, g)
    if count == 8:
        return c, 0.5 * d + 0.5 * e, f
    if count < 2:
        return np.nan, np.nan, np.nan
    rising, trim = (a, b, c, d, e, f, g), (count - 1) // 3
    median = 0.5 * rising[(count - 1) // 2] + 0.5 * rising[count // 2]
    return rising[trim], median, rising[count - 1 - trim]


class Verdict(NamedTuple):
    """(pixel, band) arrays, 0 where a sample was not looked at."""

    scores: Array  # prediction error over its local standard deviation
    excess: Array  # of the best explanation naming the sample: its least score over threshold


def explain(
    patches: Array, details: Details, precision: Array, thresholds: Array, every_band: bool = False
) -> Verdict:
    """Find at each pixel the outliers that the remaining bands cannot account for.

    With d the relative details and P their inverse covariance, band k's error given the others is
    z = (P d)ₖ / √Pₖₖ. Outliers are set aside one by one, the largest z first, up to half of the
    bands. Each set so far is an explanation, which holds if all its members score above their
    `thresholds` against the bands that remain. With `every_band`, other samples are scored too.
    """
    out = np.zeros((2, *details.sides.shape), np.float32)
    _explain(patches, *details, precision, thresholds, every_band, out)
    return Verdict(*out)


@compiled(error_model="numpy")
def _explain(
    patches: Array,
    relative: Array,
    sides: Array,
    precision: Array,
    thresholds: Array,
    every_band: bool,
    out: Array,
) -> None:
    bands = len(precision)
    # Row k holds the weights of the bands in band k's prediction error, its own being 1. Only
    # the rows of the `listed` bands are kept up to date.
    rows, variances = np.empty((bands, bands)), np.empty(bands)
    listed, aside = np.empty(bands, np.int64), np.empty(bands, np.bool_)
    centre, scores, errors = np.empty(bands), np.empty(bands), np.empty(9)
    for pixel in range(len(patches)):
        count, usable, taken = 0, bands, 0
        for band in range(bands):
            centre[band], aside[band] = relative[pixel, band, CENTRE], False
            if every_band or sides[pixel, band] != 0:
                listed[count] = band
                count += 1
                variance = variances[band] = 1 / precision[band, band]
                for other in range(bands):
                    rows[band, other] = precision[band, other] * variance
        for index in range(count):
            if np.isnan(sides[pixel, listed[index]]):
                _set_aside(rows, variances, listed, count, aside, centre, listed[index])
                usable -= 1
        while True:
            worst, largest = -1, 0.0
            for index in range(count if taken < max(usable // 2, 1) else 0):
                band = listed[index]
                if not aside[band]:
                    z = _dot(rows, band, centre) / np.sqrt(variances[band])
                    z *= 1.0 * (sides[pixel, band] > 0) - 1.0 * (sides[pixel, band] < 0)
                    # Half the threshold: a second impulse at the pixel can hide part of the first.
                    if z > largest and 2 * z > thresholds[band]:
                        worst, largest = band, z
            if worst >= 0:
                _set_aside(rows, variances, listed, count, aside, centre, worst)
                taken += 1
            elif not every_band:
                break
            length, weakest = 0.0, np.inf
            for band in range(bands):
                length += centre[band] * _dot(precision, band, centre)
            for index in range(count):
                band = listed[index]
                side, variance = sides[pixel, band], variances[band]
                if aside[band] == (worst < 0) or np.isnan(side):
                    continue
                for place in range(9):
                    errors[place] = np.nan if np.isnan(patches[pixel, band, place]) else 0.0
                for other in range(bands):
                    weight = rows[band, other]
                    for place in range(9):
                        errors[place] += weight * relative[pixel, other, place]
                others = usable - taken - (worst < 0)
                unexplained = length - (worst < 0) * errors[CENTRE] ** 2 / variance
                low, median, high = middle_of_eight(errors)
                local = _local_variance(variance, high - low, unexplained, others)
                scores[band] = (errors[CENTRE] - median) / np.sqrt(local)
                if worst < 0:
                    out[0, pixel, band] = abs(scores[band])
                else:
                    weakest = min(weakest, scores[band] * side / thresholds[band])
            if worst < 0:
                break
            for index in range(count):
                band = listed[index]
                if aside[band] and sides[pixel, band] ** 2 > 0 and weakest > out[1, pixel, band]:
                    out[0, pixel, band] = scores[band] * sides[pixel, band]
                    out[1, pixel, band] = weakest


@_inner
def _dot(matrix: Array, row: int, vector: Array) -> float:
    total = 0.0
    for column in range(len(vector)):
        total += matrix[row, column] * vector[column]
    return total


@_inner
def _set_aside(
    rows: Array, variances: Array, listed: Array, count: int, aside: Array, centre: Array, band: int
) -> None:
    """Stop predicting from a band, by one step of Gauss–Jordan elimination.

    The `centre` of every band set aside becomes its prediction, so that dᵀP d is that of the rest.
    """
    aside[band] = True
    for index in range(count):
        row = listed[index]
        if row != band:
            factor = rows[row, band]
            gain = 1 / (1 - factor * rows[band, row])
            for column in range(len(rows)):
                rows[row, column] = (rows[row, column] - factor * rows[band, column]) * gain
            rows[row, band] = 0.0
            variances[row] = variances[row] * gain + aside[row] * factor**2 * variances[band]
    for index in range(count):
        row = listed[index]
        if aside[row]:
            centre[row] = 0.0
            centre[row] = -_dot(rows, row, centre)


@_inner
def _local_variance(variance: float, span: float, unexplained: float, others: int) -> float:
    """The `variance` of a prediction error in the scene, raised where the ground is busy.

    It is busy where the neighbours' errors `span` a wide range, or where the `others` that predict
    the band leave more `unexplained` (their dᵀP d) than is usual.
    """
    # The trimmed range of eight normal numbers is 0.95 of their standard deviation.
    spread = span**2 / variance
    activity = (spread + unexplained / others) / 2 if others else spread
    return variance * max(activity, 1.0)
