"""Colour spaces, as 3×3 matrices that act on (red, green, blue) columns."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments
from rspca.kernels.fit.pca import NEGLIGIBLE, eigen, spreads

# Exact inverses of each other, and not JPEG's coefficients.
RGB_TO_YCRCB = np.array([[7, 14, 2], [32 / 3, -28 / 3, -4 / 3], [-4, -8, 12]]) / 23
YCRCB_TO_RGB = np.array([[1, 1.5, 0], [1, -0.75, -0.25], [1, 0, 1.75]])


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


def decorrelate(covariance: Array, weights: Array) -> Array:
    """Turn (channel, band) `weights` into those of the nearest uncorrelated channels.

    This is the decorrelation stretch. The channels are scaled to unit variance and multiplied by
    R^(−1/2), where R is their correlation matrix under the bands' `covariance`.
    """
    weights = weights / spreads(weights @ covariance @ weights.T)[:, None]
    values, vectors, _ = eigen(weights @ covariance @ weights.T)
    kept = values > NEGLIGIBLE * values[0]
    return (vectors[kept].T / np.sqrt(values[kept])) @ vectors[kept] @ weights
