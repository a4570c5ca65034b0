"""Pixels hit in most or all bands at once, where no sound band is left to predict from."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detail import DetailModel
from rspca.kernels.surprise import CENTRE, Details

# Where data ends: zero (or one, above a nodata of zero), full scale at each bit depth, the ends of
# the signed types, and a reflectance of one.
_ENDS = np.array(
    [0, 1, 127, -128, -(2**15), 1 - 2**15, -(2**31), 10000, 65520, 2**31 - 1, 2**32 - 1]
    + [2**bits - 1 for bits in range(8, 17)],
    float,
)


def _at_an_end(values: Array, limits: Array) -> Array:
    return (values[..., None] == _ENDS).any(axis=-1) | (values == limits[0]) | (values == limits[1])


def railed(details: Details, model: DetailModel) -> tuple[Array, Array]:
    """The pixels that spike with every band at an end of its scale, and their spikes' direction.

    The direction is that of the largest spike, which must be at least twice its band's size.
    """
    values = details.patches[..., CENTRE]
    first = values[:, 0]
    pixels = np.flatnonzero(_at_an_end(first, model.limits[:, 0]) | np.isnan(first))
    values = values[pixels]
    ended = (_at_an_end(values, model.limits) | np.isnan(values)).all(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        heights = np.abs(values - details.median[pixels]) / model.sizes
    heights = np.where(np.abs(details.sides[pixels]) == 1, heights, 0)
    hit = ended & (heights.max(axis=1) > 2)
    return pixels[hit], details.sides[pixels, heights.argmax(axis=1)][hit]


def saturates(details: Details, model: DetailModel) -> tuple[bool, bool]:
    """Whether the ground itself reaches the (lower, upper) end of the scale in small spots.

    Such spots, unlike salt and pepper, often cover two pixels or three.
    """
    pixels, sides = railed(details, model)
    patches = details.patches[pixels]
    centres = patches[..., CENTRE:]
    paired = ((patches[..., :CENTRE] == centres) | np.isnan(centres)).all(axis=1).any(axis=1)
    lower, upper = (
        bool(paired[sides == side].sum() > 1 + (sides == side).sum() / 4) for side in (-1, 1)
    )
    return lower, upper


def garbled(details: Details, model: DetailModel) -> tuple[Array, Array]:
    """The pixels that spike in over half of their bands (three at least), and their scores.

    The score is the length √(dᵀP d / N) of the pixel's detail over the median length among its
    neighbours, or over 1 if that is more. The optics spread a real object into its neighbours.
    """
    spikes = (np.abs(details.sides) == 1).sum(axis=1)
    usable = np.isfinite(details.sides).sum(axis=1)
    pixels = np.flatnonzero((2 * spikes > usable) & (spikes > 2) & (usable == len(model.bands)))
    lengths = squared_lengths(details.relative[pixels], model.precision)
    lengths[np.isnan(details.patches[pixels]).all(axis=1)] = np.nan
    around = np.sort(lengths[:, :CENTRE], axis=1)
    middle = around[np.arange(len(pixels)), np.isfinite(around).sum(axis=1) // 2]
    return pixels, np.sqrt(lengths[:, CENTRE] / np.maximum(middle, 1))


def squared_lengths(relative: Array, precision: Array) -> Array:
    """dᵀP d / N for (pixel, band, place) details, summed in an order that no batch size changes."""
    lengths = np.zeros((len(relative), relative.shape[2]))
    weighted = np.zeros_like(relative)
    for band, weights in enumerate(precision):
        weighted += weights[:, None] * relative[:, band, None]
    for band in range(len(precision)):
        lengths += weighted[:, band] * relative[:, band]
    return lengths / len(precision)
