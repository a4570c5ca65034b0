"""Group PCA and joint refinement: three channels that hold as much of a scene as any three can.

The channels are Y = W X for the centred bands X and (channel, band) weights W. Everything here
therefore follows from C, the covariance of the bands, and reads no pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.pca import eigen, pseudo_inverse, rank


class Refinement(NamedTuple):
    weights: Array  # (3, band)
    errors: list[float]  # variance left unexplained at the start and after each iteration
    settled: bool  # False where the iteration limit was reached

    @property
    def iterations(self) -> int:
        return len(self.errors) - 1


def group_weights(covariance: Array, groups: Sequence[Sequence[int]], keep_signs: bool) -> Array:
    """The starting weights (group, band): each group's first principal component.

    `groups` lists band indices, and a band outside a group has weight 0 in it. Unless `keep_signs`,
    the weights are made positive, so that a channel is a brightness and not a contrast.
    """
    weights = np.zeros((len(groups), len(covariance)))
    for row, group in zip(weights, groups, strict=True):
        if group:
            first = eigen(covariance[np.ix_(group, group)]).weights[0]
            row[list(group)] = first if keep_signs else np.abs(first)
    return weights


def least_squares_loadings(covariance: Array, weights: Array) -> Array:
    """The (channel, band) loadings A that best rebuild the bands as X ≈ Aᵀ Y.

    By least squares, A = (W C Wᵀ)⁻¹ W C.
    """
    cross = weights @ covariance
    return pseudo_inverse(cross @ weights.T) @ cross


def unexplained(covariance: Array, weights: Array) -> Array:
    """The variance of each band that is left after rebuilding it as Aᵀ Y."""
    explained = (least_squares_loadings(covariance, weights) * (weights @ covariance)).sum(axis=0)
    return np.maximum(np.diag(covariance) - explained, 0)


def refine_once(covariance: Array, weights: Array) -> Array:
    """One iteration: from weights W to better ones.

    It fits the loadings, with rows a_c, and then refits each channel c from the newest others:

        W_c ← (a_c − Σ_{o≠c} (a_c · a_o) W_o) / |a_c|²

    Last, W_c is multiplied by |a_c|, which gives its loadings unit length.
    """
    loadings = least_squares_loadings(covariance, weights)
    overlap = loadings @ loadings.T
    weights = weights.copy()
    for channel, loading in enumerate(loadings):
        rest = loading - overlap[channel] @ weights
        weights[channel] += rest / overlap[channel, channel]
    return weights * np.sqrt(np.diag(overlap))[:, None]


def refine(covariance: Array, weights: Array, tolerance: float, limit: int) -> Refinement:
    """Repeat `refine_once` from the starting `weights`, until the channels settle.

    They have settled when none moves by more than `tolerance` of its standard deviation, and then
    span the three leading principal components. Where the third and fourth eigenvalues are too
    close to get there in `limit` iterations, the channels are projected onto those components.
    """
    errors = [float(unexplained(covariance, weights).sum())]
    if rank(covariance) < len(weights):
        return Refinement(weights, errors, True)
    leading = eigen(covariance).weights[: len(weights)]
    weights = _independent(covariance, weights, leading)
    settled = False
    while not settled and len(errors) <= limit:
        weights, before = refine_once(covariance, weights), weights
        errors.append(float(unexplained(covariance, weights).sum()))
        moved = _variances(covariance, weights - before)
        settled = bool((moved <= tolerance**2 * _variances(covariance, weights)).all())
    # Also when settled: a start with no part in a leading component would never gain one.
    projected = weights @ leading.T @ leading
    return Refinement(_independent(covariance, projected, leading), errors, settled)


def _variances(covariance: Array, weights: Array) -> Array:
    return (weights @ covariance * weights).sum(axis=1)


def _independent(covariance: Array, weights: Array, leading: Array) -> Array:
    """`weights`, with leading components added to channels that only repeat the earlier ones."""
    weights = weights.copy()
    for count in range(1, len(weights) + 1):
        start = weights[count - 1].copy()
        for vector in leading:
            if rank(weights[:count] @ covariance @ weights[:count].T) == count:
                break
            weights[count - 1] = start + vector
    return weights
