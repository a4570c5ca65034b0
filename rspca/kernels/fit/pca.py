"""Principal components and their relatives, as algebra on a covariance matrix."""

import math
from typing import Literal, NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments

NEGLIGIBLE = 1e-12  # an eigenvalue of a correlation matrix below this share is rounding


class Components(NamedTuple):
    """Scores are `weights` @ x, and x ≈ `loadings`ᵀ @ scores; both are (component, band)."""

    eigenvalues: Array  # the variances of the scores, falling
    weights: Array
    loadings: Array


def spreads(covariance: Array) -> Array:
    """Standard deviations, with 1 for constant bands so that they can divide."""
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
    """±1 per row, so that it sums to a positive number or, if to zero, its largest entry is."""
    size = np.abs(loadings)
    total = loadings.sum(axis=1)
    # Among entries that tie within rounding the first decides, so that rounding cannot.
    first = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-7)).argmax(axis=1)
    largest = loadings[np.arange(len(loadings)), first]
    return np.where(np.where(np.abs(total) > 1e-7 * size.sum(axis=1), total, largest) < 0, -1, 1)


def _oriented(eigenvalues: Array, weights: Array, loadings: Array) -> Components:
    sign = signs(loadings)[:, None]
    return Components(np.maximum(eigenvalues, 0), weights * sign, loadings * sign)


def eigen(covariance: Array) -> Components:
    """The eigenvectors of the covariance by falling eigenvalue."""
    values, vectors = np.linalg.eigh(covariance)
    return _oriented(values[::-1], vectors.T[::-1], vectors.T[::-1])


def pixels_as_variables(moments: Moments) -> Components:
    """Components over time of a sequence whose pixels are each centred on their own mean.

    The frames are then the observations, so eigenvalues are squared singular values / (frames − 1).
    """
    frames = len(moments.mean)
    drift = moments.mean - moments.mean.mean()
    centred = moments.m2 - moments.m2.mean(axis=0)
    gram = centred - centred.mean(axis=1, keepdims=True) + moments.count * np.outer(drift, drift)
    # Centring leaves nothing along the constant curve; sink it below the other empty directions.
    values, vectors, _ = eigen(gram / (frames - 1) - (np.trace(gram) or 1) / frames**2)
    return Components(values[:-1], vectors[:-1], vectors[:-1])


def iterative(covariance: Array, count: int) -> tuple[Components, int]:
    """The first `count` components by power iteration with deflation, and the rounds it took.

    From e = (1/√N, …), one step is e ← C e / |C e|. Squaring the matrix after every round
    doubles the steps that the next one takes, so close eigenvalues cost few rounds.
    """
    bands = len(covariance)
    rest = covariance.copy()
    vectors = np.zeros((0, bands))
    rounds = 0
    for _ in range(count):
        free = np.eye(bands) - vectors.T @ vectors
        vector, taken = _leading_vector(free @ rest @ free, free)
        vectors = np.vstack([vectors, vector])
        rest -= np.outer(vector, vector) * (vector @ rest @ vector)
        rounds += taken
    values = np.einsum("ij,jk,ik->i", vectors, covariance, vectors, optimize=True)
    order = np.argsort(-values, kind="stable")
    return _oriented(values[order], vectors[order], vectors[order]), rounds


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
    """The (rank, band) matrix T with T C Tᵀ = I."""
    std, values, vectors = _correlation_axes(covariance)
    return (vectors / np.sqrt(values)).T / std


def pseudo_inverse(covariance: Array) -> Array:
    """C⁻¹ on the directions that the bands span, whatever their units."""
    white = whitener(covariance)
    return white.T @ white


def regression_noise(covariance: Array) -> Array:
    """A diagonal noise covariance: what the other bands cannot explain of each, 1 / diag C⁻¹."""
    precision = np.diag(pseudo_inverse(covariance))
    return np.diag(np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0))


def mnf(covariance: Array, noise: Array) -> Components:
    """Minimum noise fraction: C v = λ N v with vᵀ N v = 1, so that λ − 1 is signal to noise.

    There is one component for each direction that the bands span.
    """
    white = whitener(covariance)
    fractions, vectors = np.linalg.eigh(white @ noise @ white.T)
    values = 1 / np.maximum(fractions, NEGLIGIBLE)
    weights = (vectors * np.sqrt(values)).T @ white
    return _oriented(values, weights, weights @ covariance / values[:, None])


def whitened(components: Components) -> Components:
    """Scores of unit variance; components that hold only rounding become zero."""
    values = components.eigenvalues
    std = np.sqrt(np.where(values > 1e-15 * len(values) * values[0], values, 0))[:, None]
    weights = np.divide(
        components.weights, std, out=np.zeros_like(components.weights), where=std > 0
    )
    return Components(values, weights, components.loadings * std)


def how_many(eigenvalues: Array, wanted: int | str) -> int:
    """A count; "all"; "pareto", a fifth rounded up; or the fewest that hold a share like "99%"."""
    if isinstance(wanted, int):
        return min(wanted, len(eigenvalues))
    if wanted == "pareto":
        return math.ceil(len(eigenvalues) / 5)
    if wanted == "all":
        return len(eigenvalues)
    held = np.cumsum(eigenvalues)
    share = float(wanted.removesuffix("%")) / 100
    return int(np.searchsorted(held, held[-1] * share * (1 - 1e-12))) + 1
