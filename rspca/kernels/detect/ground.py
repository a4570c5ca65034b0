"""Signs that an outlier is a real object, such as a fire, a ship or a roof, and no impulse.

An object came through the optics, so its neighbours on both axes share a part of it, in the same
bands and proportions. It also has a plausible spectrum. An impulse has neither.
"""

from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.detect.detail import DetailModel
from rspca.kernels.detect.prediction import CENTRE, Details, middle_of_eight
from rspca.kernels.detect.tuning import (
    LEAST_SPREAD,
    PARTNER,
    SMOOTH,
    WHOLE_PIXEL,
)

# Where data ends: zero (or one, above a nodata of zero), full scale at each bit depth, the ends of
# the signed types, and a reflectance of one.
_ENDS = np.array(
    [0, 1, 127, -128, -(2**15), 1 - 2**15, -(2**31), 10000, 65520, 2**31 - 1, 2**32 - 1]
    + [2**bits - 1 for bits in range(8, 17)],
    float,
)
_CORNER_RANGE = 1.3  # of the lower three of four normal numbers, in standard deviations
_SPREAD_ERROR = 1.8  # of two neighbours less twice the corners' median, for errors of 1


class Points(NamedTuple):
    """The outliers of each pixel, taken together as one point. Arrays are per pixel."""

    score: Array  # its height over the local standard deviation
    spread: Array  # into its neighbours: standard errors above half of what the optics must give
    band: Array  # of its highest outlier if that is bright, else -1
    partner: Array  # an adjacent band in which it is bright too, else -1
    outliers: Array  # how many bands it is in


def points(details: Details, excess: Array, model: DetailModel) -> Points:
    """Measure how far each pixel's outliers spread into its neighbours.

    With c the centre's detail in the bands that stand out (0 in the rest), a place with detail d
    holds a = cᵀP d of the point. On each axis, the spread is the two neighbours' a less twice the
    corners' median. The lesser counts, so a run of impulses along a row has none. A partner
    must be ill predicted, with an `excess` over 1, or be one of most of the bands.
    """
    out = np.zeros((5, len(details.sides)), np.float32)
    _points(*details, excess, model.precision, model.units / model.sizes, out)
    return Points(out[0], out[1], *out[2:].astype(int))


@compiled(error_model="numpy")
def _points(
    relative: Array,
    sides: Array,
    excess: Array,
    precision: Array,
    gains: Array,
    out: Array,
) -> None:
    bands = len(precision)
    weights, heights, shares = np.empty(bands), np.empty(bands), np.empty(9)
    for pixel in range(len(sides)):
        highest, count, variance, weight = 0, 0, 0.0, 0.0
        for band in range(bands):
            weights[band] = heights[band] = 0.0
        for band in range(bands):
            if abs(sides[pixel, band]) > 0:
                count += 1
                weight = max(weight, abs(sides[pixel, band]))
                height = relative[pixel, band, CENTRE]
                heights[band] = height * gains[band]
                highest = band if abs(heights[band]) > abs(heights[highest]) else highest
                for other in range(bands):
                    weights[other] += height * precision[band, other]
        if not count:
            continue
        for place in range(9):
            shares[place] = 0.0
        for band in range(bands):
            share = weights[band]
            variance += share * relative[pixel, band, CENTRE] * (heights[band] != 0)
            for place in range(9):
                shares[place] += share * relative[pixel, band, place]
        low, median, high = middle_of_eight(shares)
        error = max(np.sqrt(variance), high - low)
        a, b, c, d = shares[0], shares[2], shares[5], shares[7]
        one, two = min(max(a, b), max(c, d)), max(min(a, b), min(c, d))  # the middle corners
        spread = min(shares[1] + shares[6], shares[3] + shares[4]) - one - two
        # The three lower corners hold little of the point, so they show the ground's roughness.
        rough = max(np.sqrt(variance), (max(one, two) - min(min(a, b), min(c, d))) / _CORNER_RANGE)
        height = shares[CENTRE] - median
        partner = -1
        for band in range(max(highest - 1, 0), min(highest + 2, bands)):
            odd = band != highest and (excess[pixel, band] > 1 or 2 * count > bands)
            if odd and heights[band] > PARTNER * heights[highest] > 0:
                partner = band
        out[0, pixel] = weight * height / error / WHOLE_PIXEL
        out[1, pixel] = (spread - LEAST_SPREAD / 2 * height) / (_SPREAD_ERROR * rough)
        out[2, pixel] = highest if heights[highest] > 0 else -1
        out[3, pixel], out[4, pixel] = partner, count


class WholePixels(NamedTuple):
    """Pixels that stand out in most of their bands. Arrays are per such pixel."""

    pixels: Array
    score: Array
    spread: Array
    aligned: Array  # all its outliers point the same way
    ended: Array  # every band is at an end of its scale
    explained: Array  # as a small real object with an impulse on it
    shape: Array  # (pixel, band) heights in standard deviations, over their mean magnitude

    def smooth(self, model: DetailModel) -> Array:
        """Whether the spectrum is aligned, and smooth in deviations or in stored units."""
        stored = self.shape * np.nan_to_num(model.sizes, posinf=0)
        return self.aligned & (np.minimum(roughness(self.shape), roughness(stored)) < SMOOTH)

    def are_random(self, chosen: Array) -> bool:
        """Whether the chosen spectra differ from band to band as they like. A fleet's do not."""
        shapes = self.shape[chosen]
        bends = np.diff(shapes - np.median(shapes, axis=0), 2)
        return bends.size > 0 and bool(np.median(np.sqrt((bends**2).mean(axis=1))) > SMOOTH)


def roughness(spectra: Array) -> Array:
    """The RMS second difference of (pixel, band) spectra, over their mean magnitude."""
    bends = (np.diff(spectra, 2) ** 2).sum(axis=1) / max(spectra.shape[1] - 2, 1)
    return np.asarray(np.sqrt(bends) / np.abs(spectra).mean(axis=1))


def whole_pixels(
    patches: Array, details: Details, found: Points, scores: Array, model: DetailModel
) -> WholePixels:
    """The pixels that stand out in over half of their bands, and in two at least.

    `scores` are those of the (pixel, band) samples that are impulses on their own.
    """
    pixels = np.flatnonzero(found.outliers > max(len(model.bands) // 2, 1))
    sides, values = details.sides[pixels], patches[pixels, :, CENTRE]
    heights = details.relative[pixels, :, CENTRE] * (model.units / model.sizes)
    ended = (values[..., None] == _ENDS).any(axis=2) | (values == model.tops) | np.isnan(values)
    return WholePixels(
        pixels,
        found.score[pixels],
        found.spread[pixels],
        aligned=np.logical_not((sides > 0).any(axis=1) & (sides < 0).any(axis=1)),
        ended=ended.all(axis=1),
        explained=scores[pixels].max(axis=1) > 0,
        shape=heights / np.abs(heights).mean(axis=1, keepdims=True),
    )
