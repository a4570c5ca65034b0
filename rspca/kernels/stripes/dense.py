"""Stripes that every detector of a band has: their variance, and a Wiener estimate of them."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.stripes.steps import FAINT, FEWEST, Steps, deviation

_EVIDENT = 2.0  # the stripes' variance over the ground's, given the other bands
_LIKELY = 0.3  # their share of the two, where the sensor is already known to be striped
_UNDONE = 0.3


def stripe_variance(steps: Steps, expected: bool = False) -> Array:
    """(band,): the variance Λ of the errors; 0 where they are neither evident nor `expected`.

    The difference of two adjoining steps has the covariance 2 G + 6 Λ. Λ is its most likely
    diagonal, with the detectors that fit worst left out.
    """
    mean, sound = steps.mean, steps.n > 0.25
    bends = np.diff(mean)[:, sound[:-1] & sound[1:]]
    if bends.shape[1] < FEWEST // 2:
        return np.zeros(len(mean))
    bends = bends[:, :: -(-bends.shape[1] // 1024) | 1]
    floor = 2 * steps.ground * np.mean(1 / steps.n[sound])
    excess = deviation(bends)[:, 0] ** 2 + np.diag(floor)
    for _ in range(16):
        precision = np.linalg.inv(floor + np.diag(excess))
        pull = precision @ bends
        misfit = np.einsum("bc,bc->c", pull, bends)
        keep = misfit <= np.median(misfit) * (1.5 + 20 / len(mean))
        excess *= (pull[:, keep] ** 2).mean(axis=1) / np.diag(precision)
    if expected:
        return excess / 6
    share = excess * np.diag(precision)  # of what the other bands do not explain
    needed = _EVIDENT * (1 + 4 / np.sqrt(bends.shape[1]))
    evident, undone = share > needed / (1 + needed), _undone(precision @ mean, sound)
    if evident.mean() > 1 / 3 and np.median(undone[evident]) > _UNDONE:
        return excess / 6 * (share > _LIKELY)
    # One band among many may pass by chance, so it must be clearer.
    clear = (share > 2 * needed / (1 + 2 * needed)) & (undone > _UNDONE)
    return excess / 6 * (clear & (excess / 6 > FAINT**2))


def shared_stripes(steps: Steps, variance: Array) -> Array:
    """(band,): the deviations of stripes that the bands have in common, as from a slit; or 0.

    They are the steps' leading direction, if that varies far more than ground and the bands' own
    stripes explain, and as stripes do.
    """
    sound = steps.n > 0.25
    direction = np.linalg.eigh(steps.mean[:, sound] @ steps.mean[:, sound].T)[1][:, -1]
    along = (direction @ steps.mean)[None]
    bends = np.diff(along)[:, sound[:-1] & sound[1:]]
    if len(variance) < 2 or bends.size < FEWEST:
        return np.zeros(len(variance))
    ground = 2 * direction @ steps.ground @ direction * np.mean(1 / steps.n[sound])
    explained = ground + 6 * variance @ direction**2
    excess = deviation(bends).item() ** 2 - explained
    evident = excess > _EVIDENT * explained * (0.5 + 4 / np.sqrt(bends.size))
    return direction * np.sqrt(excess / 6 if evident and _undone(along, sound) > _UNDONE else 0)


def _undone(steps: Array, sound: Array) -> Array:
    """(band,): how much of a step the next one undoes. Stripes give a half.

    Ground gives about nothing, even where the same fields repeat all down the scene.
    """
    steps = np.clip(steps / deviation(steps[:, sound]), -3, 3) * sound
    return -np.sum(steps[:, 1:] * steps[:, :-1], axis=1) / np.sum(steps**2 + 1e-12, axis=1)


def wiener(steps: Steps, variance: Array, shared: Array) -> Array:
    """(band, detector): the s that minimises Σ n (d − Δs)ᵀ G⁻¹ (d − Δs) + Σ sᵀ Λ⁻¹ s.

    Λ = diag(variance) + shared sharedᵀ.
    In the basis that makes G and Λ diagonal, that is one tridiagonal system for each component.
    Steps that neither ground nor stripes explain are left out.
    """
    mean, n, root = steps.mean, steps.n, np.column_stack([np.diag(np.sqrt(variance)), shared])
    if not root.any():
        return np.zeros((len(mean), len(n) + 1))
    total = np.linalg.inv(steps.ground + 2 * root @ root.T)
    misfit = np.einsum("bc,bc->c", total @ mean, mean) * np.minimum(n, 1)
    n = n * (misfit <= np.median(misfit[n > 0]) * (3 + 25 / len(mean)))
    precision = np.linalg.inv(steps.slow)
    strength, basis = np.linalg.eigh(root.T @ precision @ root)
    pull = basis.T @ root.T @ precision @ mean * n
    pull = -np.diff(np.pad(pull, ((0, 0), (1, 1))))
    return root @ basis @ _tridiagonal(np.maximum(strength, 0), n, pull)


@compiled()
def _tridiagonal(strength: Array, n: Array, pull: Array) -> Array:
    """Solve (I + strength Δᵀ diag(n) Δ) s = pull for each row, in place."""
    ratio = np.empty(len(n))
    for row in range(len(pull)):
        s, link, pivot = pull[row], strength[row] * n, 1.0
        for c in range(len(n)):
            ratio[c] = link[c] / (pivot + link[c])
            s[c + 1] += ratio[c] * s[c]
            s[c] /= pivot + link[c]
            pivot = 1 + ratio[c] * pivot
        s[-1] /= pivot
        for c in range(len(n) - 1, -1, -1):
            s[c] += ratio[c] * s[c + 1]
    return pull
