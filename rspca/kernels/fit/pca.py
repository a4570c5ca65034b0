"""Principal components and their relatives.

All of it is algebra on C, the (band, band) covariance of the pixels, and reads no pixel itself.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments

NEGLIGIBLE = 1e-12  # an eigenvalue of a correlation matrix below this share is rounding

MNF_CUT_OFF = 2  # the eigenvalue of an MNF component with as much signal as noise


class Components(NamedTuple):
    """A linear transform and its inverse, both shaped (component, band).

    For a centred pixel x, the scores are y = `weights` @ x, and x ≈ `loadings`ᵀ @ y.
    """

    eigenvalues: Array  # the variances of the scores, falling
    weights: Array
    loadings: Array


def spreads(covariance: Array) -> Array:
    """The bands' standard deviations, with 1 for a constant band so that one can divide."""
    std = np.sqrt(np.maximum(np.diag(covariance), 0))
    return np.where(std > 0, std, 1)


def divisors(moments: Moments, scaling: Literal["none", "std", "range"]) -> Array:
    """What each centred band is divided by: 1, its standard deviation, or max − min."""
    if scaling == "std":
        return spreads(moments.covariance)
    if scaling == "range":
        assert moments.low is not None and moments.high is not None
        return np.where(moments.constant, 1, moments.high - moments.low)
    return np.ones_like(moments.mean)


def signs(loadings: Array) -> Array:
    """The factor, 1 or −1, that gives each row of (component, band) `loadings` its usual sign.

    An eigenvector's sign is arbitrary. Ours makes the row's sum positive or, where the sum is
    within rounding of zero, its largest entry.
    """
    size = np.abs(loadings)
    total = loadings.sum(axis=1)
    # Among entries that tie within rounding the first decides, so that rounding cannot.
    first = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-7)).argmax(axis=1)
    largest = loadings[np.arange(len(loadings)), first]
    return np.where(np.where(np.abs(total) > 1e-7 * size.sum(axis=1), total, largest) < 0, -1, 1)


def _signed(eigenvalues: Array, weights: Array, loadings: Array) -> Components:
    sign = signs(loadings)[:, None]
    return Components(np.maximum(eigenvalues, 0), weights * sign, loadings * sign)


def eigen(covariance: Array) -> Components:
    """Principal components: the solutions of C v = λ v, by falling eigenvalue λ.

    Weights and loadings are both the unit vectors v, and λ is the variance of a component's scores.

    >>> found = eigen(np.array([[2.0, 1.0], [1.0, 2.0]]))
    >>> found.eigenvalues, found.weights[0].round(3)
    (array([3., 1.]), array([0.707, 0.707]))
    """
    values, vectors = np.linalg.eigh(covariance)
    return _signed(values[::-1], vectors.T[::-1], vectors.T[::-1])


def pixels_as_variables(moments: Moments) -> Components:
    """Principal components of a sequence in which each pixel is centred on its mean over time.

    `moments` are those of the frames, taken as bands. For the centred (pixel, frame) matrix X, the
    components are the eigenvectors of XᵀX / (frames − 1). Each is a curve over time, and there is
    one fewer than there are frames.
    """
    frames = len(moments.mean)
    drift = moments.mean - moments.mean.mean()
    centred = moments.m2 - moments.m2.mean(axis=0)
    gram = centred - centred.mean(axis=1, keepdims=True) + moments.count * np.outer(drift, drift)
    # Centring leaves nothing along the constant curve; sink it below the other empty directions.
    values, vectors, _ = eigen(gram / (frames - 1) - (np.trace(gram) or 1) / frames**2)
    return Components(values[:-1], vectors[:-1], vectors[:-1])


def iterative(covariance: Array, count: int) -> tuple[Components, int]:
    """Find the first `count` components of `eigen` by power iteration. Also returns the rounds.

    From e = (1/√N, …), one step is e ← C e / |C e|. Each vector found is projected out of C before
    the next is sought. Squaring the matrix after every round doubles the steps that the next one
    takes, so close eigenvalues cost few rounds.
    """
    bands = len(covariance)
    vectors, rounds = np.zeros((0, bands)), 0
    for _ in range(count):
        free = np.eye(bands) - vectors.T @ vectors
        vector, taken = _leading_vector(free @ covariance @ free, free)
        vectors = np.vstack([vectors, vector])
        rounds += taken
    values = np.einsum("ij,jk,ik->i", vectors, covariance, vectors, optimize=True)
    order = np.argsort(-values, kind="stable")
    return _signed(values[order], vectors[order], vectors[order]), rounds


def _leading_vector(matrix: Array, free: Array) -> tuple[Array, int]:
    """The leading eigenvector within the range of the projection `free`."""
    power, rounds = (matrix if np.trace(matrix) > 0 else free), 0
    power = power / np.linalg.norm(power)
    while rounds < 48:
        rounds += 1
        power, before = power @ power, power
        power /= np.linalg.norm(power)
        if np.linalg.norm(power - before) < 1e-9:
            break
    vector = free @ power.sum(axis=1) / math.sqrt(len(power))
    if np.linalg.norm(vector) < 1e-4:
        # The start is orthogonal to the answer; the strongest band's axis cannot be.
        vector = free @ power[:, np.diag(power).argmax()]
    if np.linalg.norm(vector) < 1e-4:  # only rounding was left to explain
        vector = free[:, np.diag(free).argmax()]
    return vector / np.linalg.norm(vector), rounds


def _correlation_axes(covariance: Array) -> tuple[Array, Array, Array]:
    """Standard deviations, and the eigenpairs of the correlation matrix that are not rounding."""
    std = spreads(covariance)
    values, vectors = np.linalg.eigh(covariance / np.outer(std, std))
    kept = values > NEGLIGIBLE * max(values[-1], 0)
    return std, values[kept], vectors[:, kept]


def rank(covariance: Array) -> int:
    """How many independent directions the bands span, whatever their units."""
    return len(_correlation_axes(covariance)[1])


def whitener(covariance: Array) -> Array:
    """The (rank, band) matrix T that gives uncorrelated unit variances: T C Tᵀ = I."""
    std, values, vectors = _correlation_axes(covariance)
    return (vectors / np.sqrt(values)).T / std


def pseudo_inverse(covariance: Array) -> Array:
    """C⁻¹, leaving out the directions in which the bands do not vary.

    Those are found from the correlations, so a band in small units is not mistaken for one.
    """
    white = whitener(covariance)
    return white.T @ white


def regression_noise(covariance: Array) -> Array:
    """Estimate the (band, band) noise covariance as what the other bands cannot predict.

    It is diagonal: the residual variance of band k, regressed on the others, is 1 / (C⁻¹)_kk.
    """
    precision = np.diag(pseudo_inverse(covariance))
    return np.diag(np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0))


def mnf(covariance: Array, noise: Array) -> Components:
    """Minimum noise fraction: components by falling signal-to-noise ratio.

    With the `noise` covariance N, the weights v solve C v = λ N v and vᵀ N v = 1. A component's
    noise then has variance 1, and λ − 1 is its ratio of signal to noise. There is one component for
    each independent direction that the bands span.
    """
    white = whitener(covariance)
    fractions, vectors = np.linalg.eigh(white @ noise @ white.T)
    values = 1 / np.maximum(fractions, NEGLIGIBLE)
    weights = (vectors * np.sqrt(values)).T @ white
    return _signed(values, weights, weights @ covariance / values[:, None])


def whitened(components: Components) -> Components:
    """Rescale components to scores of unit variance. Those of rounding alone become zero."""
    values = components.eigenvalues
    std = np.sqrt(np.where(values > 1e-15 * len(values) * values[0], values, 0))[:, None]
    weights = np.divide(
        components.weights, std, out=np.zeros_like(components.weights), where=std > 0
    )
    return Components(values, weights, components.loadings * std)


def how_many(eigenvalues: Array, wanted: int | str) -> int:
    """The number of components to keep, given their falling `eigenvalues`.

    `wanted` is a count, "all", "pareto" (a fifth, rounded up), or a share of the variance.

    >>> how_many(np.array([70.0, 25.0, 4.0, 1.0]), "90%")
    2
    """
    if isinstance(wanted, int):
        return min(wanted, len(eigenvalues))
    if wanted == "pareto":
        return math.ceil(len(eigenvalues) / 5)
    if wanted == "all":
        return len(eigenvalues)
    held = np.cumsum(eigenvalues)
    share = float(wanted.removesuffix("%")) / 100
    return int(np.searchsorted(held, held[-1] * share * (1 - 1e-12))) + 1
