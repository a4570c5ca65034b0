"""Orientation: mix three channels so that the same ground gets the same hue on every scene.

Any invertible mix of three channels holds as much of a scene as they do. We take the mix that is
nearest to three brightnesses of fixed meaning, and spread it a little to use more colours.
"""

from collections.abc import Mapping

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
NO_LEAVES = 20  # degrees; greenest pixels that stay this far from those hues are bare ground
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
        mix = _false_color(channels, brightness, covariance, pixels, _greenest(pixels, wavelengths))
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
    channels: Array, brightness: Array, covariance: Array, pixels: Array, leaves: Array
) -> Array:
    """The RICH mix of the brightnesses, with as little of the PLAIN as makes the `leaves` red."""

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
    blends = [rich + share * (plain - rich) for share in np.linspace(0, 1, 17)]
    hues = np.array([_hue(blend @ pixels, leaves) for blend in blends])
    misses = np.abs(hues - hues.clip(*LEAF_HUES))
    return blends[misses.argmin()] if misses.min() < NO_LEAVES else rich


def _at_unit_variance(weights: Array, covariance: Array) -> Array:
    return weights / spreads(weights @ covariance @ weights.T)[:, None]


def _thinned(sample: Array) -> Array:
    """Evenly spaced pixels of a sample, in an order that its blocks have no part in."""
    keys = np.einsum("b,bp->p", np.sqrt(np.arange(len(sample)) + 2), sample)
    return sample[:, keys.argsort()[:: -(-len(keys) // MOST_PIXELS)]]


def _greenest(pixels: Array, wavelengths: Mapping[int, float]) -> Array:
    """Flag the tenth of the pixels with the highest NDVI, among those bright in the infrared."""
    bands, centres = np.array(list(wavelengths)), np.array(list(wavelengths.values()))
    infrared, red = pixels[bands[np.abs(centres - [[835], [660]]).argmin(axis=1)]]
    greenness = np.where(infrared >= np.median(infrared), np.arctan2(infrared, red), -np.pi)
    return greenness >= np.percentile(greenness, 90)


def _hue(values: Array, chosen: Array) -> float:
    """The typical hue of the `chosen` pixels, once the (3, pixel) values are stretched."""
    low, high = stretch_limits(values, PERCENTS).T[:, :, None]
    _, a, b = np.median(cielab(((values[:, chosen] - low) / (high - low)).clip(0, 1)), axis=1)
    return float(np.degrees(np.arctan2(b, a)))
