"""The plain form of noise-ratio detection, which judges samples by their reconstruction error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.basis import Regression, basis_terms, regress, with_terms
from rspca.kernels.fit.moments import block_moments, merge_moments
from rspca.kernels.fit.pca import eigen, whitened
from rspca.kernels.fit.project import project
from rspca.kernels.missing import in_every_band

Tile = tuple[Array, Array | None]  # (band, y, x) values, and their validity


@dataclass(frozen=True)
class ResidualDetector:
    """Finds the samples whose error exceeds their band's `limits`."""

    mean: Array
    weights: Array
    fit: Regression
    mae: Array
    noise_ratios: Array
    limits: Array
    halo: int = 1

    def __call__(self, values: Array, valid: Array | None) -> tuple[Array, Array, Array, Array]:
        errors = _errors((values, valid), self.mean, self.weights, self.fit)
        band, row, col = np.nonzero(errors > self.limits[:, None, None])
        return band, row, col, errors[band, row, col] / self.mae[band]


def calibrate_residual(
    tiles: Sequence[Tile], gate: float, threshold: float
) -> ResidualDetector | None:
    """Fit three components and the Laplacian basis to a sample; None if it is empty.

    In a band whose ε2/ε1 is above the `gate`, errors above `threshold` × ε1 are impulses.
    """
    moments = reduce(merge_moments, (block_moments(tile[0], _whole(tile)) for tile in tiles))
    if moments.count < 2:
        return None
    weights = whitened(eigen(moments.covariance)).weights[:3]
    joint = (
        block_moments(with_terms(tile[0], _terms(tile, moments.mean, weights)), _whole(tile))
        for tile in tiles
    )
    fit = regress(reduce(merge_moments, joint), len(moments.mean))
    total = sum(np.nansum(_errors(tile, moments.mean, weights, fit), (1, 2)) for tile in tiles)
    mae = np.divide(total, moments.count)
    # With three bands or fewer the rebuild is exact, and what is left is rounding.
    real = fit.rmse > 1e-4 * np.sqrt(np.diag(moments.covariance))
    ratios = np.divide(fit.rmse, mae, out=np.full_like(mae, np.nan), where=real)
    limits = np.where(ratios > gate, threshold * mae, np.inf)
    return ResidualDetector(moments.mean, weights, fit, mae, ratios, limits)


def _whole(tile: Tile) -> Array | None:
    return None if tile[1] is None else in_every_band(tile[1])


def _terms(tile: Tile, mean: Array, weights: Array) -> Array:
    channels = project(tile[0], _whole(tile), mean, weights, np.zeros(len(weights)))
    return basis_terms(channels, "laplacian", np.ones(len(weights)))


def _errors(tile: Tile, mean: Array, weights: Array, fit: Regression) -> Array:
    terms = _terms(tile, mean, weights)
    rebuilt = project(terms, _whole(tile), np.zeros(len(terms)), fit.coefficients, fit.intercepts)
    return np.abs(tile[0] - rebuilt)
