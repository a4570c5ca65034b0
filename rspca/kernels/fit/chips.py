"""Features of objects. A chip is the small image cut out around one object, seen as a matrix."""

from functools import lru_cache

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.pca import signs


def chip_matrix(values: Array) -> tuple[Array | None, int]:
    """Average a (band, y, x) chip over its bands, to a (y, x) matrix without gaps.

    NaN pixels take the mean of the others. Returns the matrix, or None if every pixel is NaN,
    and the number of NaN pixels.
    """
    matrix = values.mean(axis=0, dtype=float)
    missing = np.isnan(matrix)
    if missing.all():
        return None, missing.size
    if missing.any():
        matrix[missing] = matrix[~missing].mean()
    return matrix, int(missing.sum())


@lru_cache(maxsize=256)
def _overlaps(old: int, new: int) -> Array:
    """(new, old): the share of each new cell that each old cell covers."""
    edges = np.linspace(0, old, new + 1)[:, None]
    covered = np.clip(edges - np.arange(old), 0, 1)
    return np.diff(covered, axis=0) * (new / old)


def resized(matrix: Array, shape: tuple[int, int]) -> Array:
    """Resample a matrix to `shape` by area averaging, which keeps its mean."""
    if matrix.shape == shape:
        return matrix
    return _overlaps(matrix.shape[0], shape[0]) @ matrix @ _overlaps(matrix.shape[1], shape[1]).T


def matrix_features(matrix: Array, count: int, rank: int) -> Array:
    """Describe a matrix by 2 × `count` + 1 numbers, in this order:

    - its `count` largest singular values σ;
    - the relative error of its best approximation of this `rank`, √(Σ_{i>rank} σᵢ² / Σ σᵢ²);
    - the moduli of its `count` largest eigenvalues, or NaN if it is not square.

    A matrix with fewer than `count` such values gets 0 for the rest.
    """
    features = np.zeros(2 * count + 1)
    singular = np.linalg.svd(matrix, compute_uv=False)
    features[: min(count, len(singular))] = singular[:count]
    features[count] = np.linalg.norm(singular[rank:]) / (np.linalg.norm(singular) or 1)
    if matrix.shape[0] == matrix.shape[1]:
        moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))[::-1][:count]
        features[count + 1 :][: len(moduli)] = moduli
    else:
        features[count + 1 :] = np.nan
    return features


def best_approximation(matrix: Array, rank: int) -> Array:
    """The matrix of this `rank` that is nearest in least squares: the truncated SVD."""
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * singular[:rank] @ right[:rank]


def karhunen_loeve(chips: Array, count: int) -> tuple[Array, Array, Array]:
    """Find the principal components of a set of equal-sized chips, given as (chip, y, x).

    Each chip is flattened to a vector, and the mean chip is subtracted. Returns the eigenvalues
    of the vectors' covariance, its first `count` eigenvectors as images (image, y, x), and each
    chip's coordinates on them (chip, image). A set of lower rank gives fewer images.
    """
    vectors = chips.transpose(0, 2, 1).reshape(len(chips), -1).astype(float)  # by columns
    vectors -= vectors.mean(axis=0)
    few = len(vectors) < vectors.shape[1]  # then the chips' Gram matrix is the smaller
    values, axes = np.linalg.eigh(vectors @ vectors.T if few else vectors.T @ vectors)
    values, axes = np.maximum(values[::-1], 0), axes.T[::-1]
    count = min(count, int(np.count_nonzero(values > 1e-12 * values[0])))
    basis = axes[:count] @ vectors / np.sqrt(values[:count, None]) if few else axes[:count]
    basis = basis * signs(basis)[:, None]
    images = basis.reshape(count, chips.shape[2], chips.shape[1]).transpose(0, 2, 1)
    return values / max(len(chips) - 1, 1), images, vectors @ basis.T
