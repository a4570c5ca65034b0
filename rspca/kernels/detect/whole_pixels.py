"""Impulses that prediction misses: values at the ends of the scale, and hits in most bands."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.detail import DetailModel
from rspca.kernels.detect.prediction import CENTRE, Details
from rspca.kernels.detect.sample import Tiles
from rspca.kernels.detect.tuning import NATURAL_WEIGHT

# Where data ends: zero (or one, above a nodata of zero), full scale at each bit depth, the ends of
# the signed types, and a reflectance of one.
_ENDS = np.array(
    [0, 1, 127, -128, -(2**15), 1 - 2**15, -(2**31), 10000, 65520, 2**31 - 1, 2**32 - 1]
    + [2**bits - 1 for bits in range(8, 17)],
    float,
)


def _at_an_end(values: Array, limits: Array) -> Array:
    return (values[..., None] == _ENDS).any(axis=-1) | (values == limits[0]) | (values == limits[1])


def dropouts(tiles: Tiles, model: DetailModel) -> Array:
    """Each band's least value if that is pepper (scattered singly, apart from the rest), else NaN.

    Pepper over dark water moves a sample too little to score high, but its value gives it away.
    """
    found = np.full(len(model.bands), np.nan)
    for index in np.flatnonzero(np.isin(model.limits[0], _ENDS)):
        band, least = model.bands[index], model.limits[0, index]
        reach = least + max(model.units[index] / 2, 2 * model.steps[index])
        count = pairs = near = 0
        for values, valid in tiles:
            present = True if valid is None else valid[band]
            at = (values[band] == least) & present
            count += at.sum()
            pairs += (at[1:] & at[:-1]).sum() + (at[:, 1:] & at[:, :-1]).sum()
            near += ((values[band] <= reach) & present & ~at).sum()
        if count > max(6 * pairs, 2 * near, 4):
            found[index] = least
    return found


def at_scale_ends(details: Details, model: DetailModel) -> tuple[Array, Array]:
    """The pixels that stand out with every band at an end of its scale, and their direction.

    The direction is that of the largest outlier. That must be twice its band's size, and four times
    its neighbours' range, which a real object's glow would widen.
    """
    values = details.patches[..., CENTRE]
    first = values[:, 0]
    pixels = np.flatnonzero(_at_an_end(first, model.limits[:, 0]) | np.isnan(first))
    values = values[pixels]
    ended = (_at_an_end(values, model.limits) | np.isnan(values)).all(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        needed = np.maximum(2 * model.sizes, 4 * (details.high[pixels] - details.low[pixels]))
        heights = np.abs(values - details.median[pixels]) / needed
    heights = np.where(np.abs(details.sides[pixels]) > 0, heights, 0)
    hit = ended & (heights.max(axis=1) > 1)
    return pixels[hit], np.sign(details.sides[pixels, heights.argmax(axis=1)][hit])


def count_at_scale_ends(details: Details, model: DetailModel) -> Array:
    """For (downward, upward) pixels at the ends: how many there are, and how many come in pairs."""
    pixels, sides = at_scale_ends(details, model)
    patches = details.patches[pixels]
    centres = patches[..., CENTRE:]
    paired = ((patches[..., :CENTRE] == centres) | np.isnan(centres)).all(axis=1).any(axis=1)
    return np.array([[(sides == side).sum(), paired[sides == side].sum()] for side in (-1, 1)])


def saturates(counts: Array) -> tuple[bool, bool]:
    """Whether the ground itself reaches the (lower, upper) end of the scale in small spots.

    Such spots, unlike salt and pepper, often cover two pixels. `counts` sums `count_at_scale_ends`.
    """
    lower, upper = (bool(paired > 1 + total / 4) for total, paired in counts)
    return lower, upper


def whole_pixel_scores(details: Details, model: DetailModel) -> tuple[Array, Array, Array]:
    """The pixels that stand out in over half of their bands (three at least), and two scores each.

    The score is the length √(dᵀP d / N) of the pixel's detail over the median length among its
    neighbours, or over 1 if that is more. The optics spread a real object into its neighbours.
    Where pixels are too coarse for that, its spectrum still speaks for it: the second, cautious
    score allows for that.
    """
    outliers = (np.abs(details.sides) > 0).sum(axis=1)
    usable = np.isfinite(details.sides).sum(axis=1)
    pixels = np.flatnonzero((2 * outliers > usable) & (outliers > 2) & (usable == len(model.bands)))
    lengths = _squared_lengths(details.relative[pixels], model.precision)
    lengths[np.isnan(details.patches[pixels]).all(axis=1)] = np.nan
    around = np.sort(lengths[:, :CENTRE], axis=1)
    middle = around[np.arange(len(pixels)), np.isfinite(around).sum(axis=1) // 2]
    isolation = np.abs(details.sides[pixels]).max(axis=1)
    scores = isolation * np.sqrt(lengths[:, CENTRE] / np.maximum(middle, 1))
    natural = _natural(details.relative[pixels, :, CENTRE], lengths[:, CENTRE], model.precision)
    return pixels, scores, np.where(natural, NATURAL_WEIGHT * scores, scores)


def _natural(details: Array, lengths: Array, precision: Array) -> Array:
    """Whether (pixel, band) details of these `lengths`, dᵀP d / N, point as the ground's do.

    dᵀP d / dᵀd is about N / tr P⁻¹ for the ground, and far more for a random direction.
    """
    return lengths * np.trace(np.linalg.inv(precision)) < 2 * sum(band**2 for band in details.T)


def _squared_lengths(relative: Array, precision: Array) -> Array:
    """dᵀP d / N for (pixel, band, place) details, summed in an order that no batch size changes."""
    lengths = np.zeros((len(relative), relative.shape[2]))
    weighted = np.zeros_like(relative)
    for band, weights in enumerate(precision):
        weighted += weights[:, None] * relative[:, band, None]
    for band in range(len(precision)):
        lengths += weighted[:, band] * relative[:, band]
    return lengths / len(precision)
