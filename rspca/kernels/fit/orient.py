"""Orientation: mix three channels so that the same ground gets the same hue on every scene.

Any invertible mix of three channels holds as much of a scene as they do. We take the mix that is
nearest to three brightnesses of fixed meaning, and spread it a little to use more colours.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.color import cielab, decorrelate
from rspca.kernels.fit.pca import pseudo_inverse, rank, spreads
from rspca.kernels.fit.project import PERCENTS, stretch_limits
from rspca.kernels.fit.refine import group_weights, least_squares_loadings

# In nm: blue, green, red, near infrared and short-wave infrared.
RANGES = ((0, 500), (500, 600), (600, 700), (740, 1300), (1400, 2600))
# The share of each range in red, green and blue. Infrared in green tells soils and crops apart,
# but can turn leaves orange, so the plain mix has less of it.
RICH = np.array([[0, 0, 0, 1, 0.1], [0, 0.2, 0.8, 0.35, 0.4], [0.8, 0.2, 0, 0, 0]])
PLAIN = np.array([[0, 0, 0, 1, 0.0], [0, 0.2, 0.8, 0.00, 0.3], [0.8, 0.2, 0, 0, 0]])
SPREAD = 0.2  # of `decorrelate`, where 0.5 would leave no correlation
LEAF_HUES = 28, 42  # degrees in CIELAB, where pure red has 40
LEAF_CHROMA = 0.8  # at least, as a share of that in standard false colour
STANDARD = np.array([835, 660, 560])  # nm
NO_LEAVES = 20.0  # greenest pixels that miss that hue and chroma by more are bare ground
FEWEST_PIXELS, MOST_PIXELS = 20, 8000  # on which hues are tried


def orient(
    channels: Array,
    groups: Array,
    covariance: Array,
    wavelengths: Mapping[int, float],
    sample: Array,
) -> Array:
    """Mix the (3, band) weights `channels` into weights for red, green and blue.

    `wavelengths` are in nm by band index, and `sample` holds (band, pixel) values that are not
    centred. With near-infrared, red and shorter bands, vegetation becomes red and water blue or
    dark. Otherwise each colour follows its row of the (3, band) weights `groups`, and visible
    light keeps its natural colours. The result has loadings of unit length.
    """
    if len(covariance) == 3 or rank(covariance) < 3:
        return channels
    ranges = [[band for band, nm in wavelengths.items() if a <= nm < b] for a, b in RANGES]
    blue, green, red, infrared, _ = ranges
    if (blue or green) and red and infrared:
        pixels = _thinned(sample)
        brightness = group_weights(covariance, ranges, keep_signs=False)
        bands, centres = np.array(list(wavelengths)), np.array(list(wavelengths.values()))
        standard = pixels[bands[np.abs(centres - STANDARD[:, None]).argmin(axis=1)]]
        mix = _false_color(channels, brightness, covariance, pixels, standard)
    else:
        natural = max(wavelengths.values(), default=np.inf) <= 700
        mix = _toward(channels, groups, covariance, 0 if natural else SPREAD)
    if rank(mix @ covariance @ mix.T) < 3:  # the colours' bands have no part in one of the channels
        return channels
    return mix * np.linalg.norm(least_squares_loadings(covariance, mix), axis=1)[:, None]


def _toward(channels: Array, targets: Array, covariance: Array, spread: float) -> Array:
    """The mix of channels W that is nearest to targets T, T C Wᵀ (W C Wᵀ)⁻¹ W, then spread."""
    cross = covariance @ channels.T
    nearest = targets @ cross @ pseudo_inverse(channels @ cross) @ channels
    return decorrelate(covariance, nearest, spread)


def _false_color(
    channels: Array, brightness: Array, covariance: Array, pixels: Array, standard: Array
) -> Array:
    """The RICH mix of the brightnesses, changed as little as makes the greenest pixels red.

    Orange is met by blending in the PLAIN mix, and pink by taking red out of blue. `standard`
    holds the `pixels` in the three bands of standard false colour.
    """

    def mixed(shares: Array, among: Array) -> Array:
        weights = _toward(channels, shares @ _at_unit_variance(brightness, among), among, SPREAD)
        return _at_unit_variance(weights, covariance)

    rich = mixed(RICH, covariance)
    # Clouds can outweigh the ground, so the plain mix is fitted without what the stretch clips.
    levels = brightness @ pixels
    limits = np.percentile(levels, PERCENTS[1], axis=1, keepdims=True)
    ground = pixels[:, (levels <= limits).all(axis=0)]
    if ground.shape[1] < FEWEST_PIXELS:
        return rich
    plain = mixed(PLAIN, np.cov(ground))
    leaves = _greenest(*standard[:2])
    chroma = LEAF_CHROMA * abs(_color(standard, leaves))
    best, least = rich, NO_LEAVES
    for less_blue, share in product(np.linspace(0, 0.5, 6), np.linspace(0, 1, 17)):
        mix = rich + share * (plain - rich)
        mix[2] -= less_blue * mix[0]
        color = _color(mix @ pixels, leaves)
        hue = np.angle(color, deg=True)
        miss = abs(hue - np.clip(hue, *LEAF_HUES)) + max(chroma - abs(color), 0)
        if miss == 0:
            return mix
        if miss < least - 1:  # a smaller gain is not worth a larger change
            best, least = mix, miss
    return best


def _at_unit_variance(weights: Array, covariance: Array) -> Array:
    return weights / spreads(weights @ covariance @ weights.T)[:, None]


def _thinned(sample: Array) -> Array:
    """Evenly spaced pixels of a sample, in an order that its blocks have no part in."""
    keys = np.einsum("b,bp->p", np.sqrt(np.arange(len(sample)) + 2), sample)
    return sample[:, keys.argsort()[:: -(-len(keys) // MOST_PIXELS)]]


def _greenest(infrared: Array, red: Array) -> Array:
    """Flag the tenth of the pixels with the highest NDVI, among those bright in the infrared."""
    greenness = np.where(infrared >= np.median(infrared), np.arctan2(infrared, red), -np.pi)
    return greenness >= np.percentile(greenness, 90)


def _color(values: Array, chosen: Array) -> complex:
    """The median a + ib in CIELAB of the `chosen` pixels, once (3, pixel) values are stretched."""
    low, high = stretch_limits(values, PERCENTS).T[:, :, None]
    colors = cielab(((values[:, chosen] - low) / (high - low)).clip(0, 1))
    return complex(*np.median(colors[1:], axis=1))
