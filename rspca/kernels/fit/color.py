"""Colour spaces, as 3×3 matrices that act on (red, green, blue) columns."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments
from rspca.kernels.fit.pca import NEGLIGIBLE, eigen, spreads

# Exact inverses of each other, and not JPEG's coefficients.
RGB_TO_YCRCB = np.array([[7, 14, 2], [32 / 3, -28 / 3, -4 / 3], [-4, -8, 12]]) / 23
YCRCB_TO_RGB = np.array([[1, 1.5, 0], [1, -0.75, -0.25], [1, 0, 1.75]])
RGB_TO_XYZ = np.array([[4124, 3576, 1805], [2126, 7152, 722], [193, 1192, 9505]]) / 1e4


def second_moments(moments: Moments) -> Array:
    """The (band, band) mean of x xᵀ over the pixels x: a covariance without centring."""
    return moments.m2 / moments.count + np.outer(moments.mean, moments.mean)


def optimal_space(moments: Moments) -> Array:
    """The 3×3 colour space whose first rows hold the most of an RGB image with these moments.

    Its rows are the eigenvectors of `second_moments`, by falling eigenvalue.
    """
    return eigen(second_moments(moments)).weights


def channel_shares(moments: Moments, matrix: Array) -> Array:
    """How much of an RGB image each channel of the colour space `matrix` holds.

    Returns three shares that sum to 1: each channel's norm over the sum of the three norms.
    """
    norms = np.sqrt(np.maximum(np.diag(matrix @ second_moments(moments) @ matrix.T), 0))
    return norms / (norms.sum() or 1)


def decorrelate(covariance: Array, weights: Array, power: float = 0.5) -> Array:
    """Turn (channel, band) `weights` into those of the nearest uncorrelated channels.

    This is the decorrelation stretch. The channels are scaled to unit variance and multiplied by
    R^(−`power`), where R is their correlation matrix under the bands' `covariance`. A power below
    0.5 goes only part of the way.
    """
    weights = weights / spreads(weights @ covariance @ weights.T)[:, None]
    values, vectors, _ = eigen(weights @ covariance @ weights.T)
    kept = values > NEGLIGIBLE * values[0]
    return (vectors[kept].T / values[kept] ** power) @ vectors[kept] @ weights


def cielab(rgb: Array) -> Array:
    """Convert (3, pixel) sRGB colours from 0 to 1 into CIELAB's L, a and b, under D65.

    Distances there follow what the eye sees. Hue is the angle of (a, b), and chroma its length.

    >>> cielab(np.array([[1.0], [0.0], [0.0]])).round().ravel()
    array([53., 80., 67.])
    """
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = RGB_TO_XYZ @ linear / RGB_TO_XYZ.sum(axis=1, keepdims=True)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])
