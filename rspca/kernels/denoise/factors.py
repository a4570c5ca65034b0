"""Fitting a `Subspace` to a sample: factor analysis that sets impulses aside."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise.mixture import fit_mixtures
from rspca.kernels.denoise.subspace import Subspace

MOST_FACTORS = 32
_RANKS = (3, 3, 5, 8, 12, 16, 24, 32, 32, 32)  # slowly, or a factor would learn a band's impulses
_TRIALS = (3,)  # the rounds in which narrow limits for the impulses are tried
_CHECKS = (5, 7)  # and those in which they are checked for lying in patches
_MOST_IMPULSES = 0.76  # a larger share is a band with several modes, of which one was picked
RUN = 272  # pixels solved at once
ROUNDS = 5  # of the solver


def fit_subspace(pixels: Array, neighbours: Array) -> Subspace:
    """The model of float32 (band, pixel) spectra that are NaN where bad. Every band must vary.

    Each round solves the scores, regresses every band on them, and splits its residuals into
    noise and impulses. The factors are then the eigenvectors of the spectra without their
    impulses, in units of the noise, whose eigenvalues pure noise would not reach. `neighbours`
    has the spectrum next to each, to tell impulses, which are scattered, from patches of ground.
    """
    bands, count = pixels.shape
    held = ~np.isnan(pixels)
    mean = np.nanmean(pixels, axis=1, dtype=float)[:, None]
    spread = np.nanstd(pixels, axis=1, dtype=float)[:, None]
    y = ((pixels - mean) / spread).astype(np.float32)
    clean = np.where(held, y, 0)
    known = clean.copy()
    limits = np.column_stack([known.min(axis=1) - 0.5, known.max(axis=1) + 0.5])
    covariance = (clean @ clean.T).astype(float) / count + 1e-6 * np.eye(bands)
    sigma = np.diag(np.linalg.inv(covariance)) ** -0.5
    share, trusted = np.full(bands, 0.02), held.mean(axis=1)
    gaussian, boxed = np.zeros((2, bands), bool)
    for turn, most in enumerate(_RANKS):
        model = _principal(clean, sigma, share, limits, trusted, min(most, bands // 3))
        scores, weight = solve_all(model, y)
        if turn in _CHECKS:
            beside = ((neighbours - mean) / spread).astype(np.float32)
            both = held & ~np.isnan(beside)
            chances = (1 - weight) * both, (1 - solve_all(model, beside)[1]) * both
            # Where dense impulses overlap the ground's values, the chances follow it a little.
            gaussian |= _in_patches(*chances, np.where(boxed & (share > 0.2), 0.4, 0.2))
        boxed &= ~gaussian
        weight[gaussian] = held[gaussian]
        fitted = _regress(known, weight, scores, model.covariance)
        sigma, share = fit_mixtures(
            known, fitted, held, weight, model.leverage, limits, ~gaussian, boxed, turn in _TRIALS
        )
        if _CHECKS[0] <= turn < len(_RANKS) - 1:
            gaussian |= _contrary(known, fitted, held, share) | (share > _MOST_IMPULSES)
        trusted = weight.mean(axis=1)
        clean = fitted + weight * (known - fitted)
    model = _principal(clean, sigma, share, limits, trusted, min(MOST_FACTORS, bands // 3))
    limits, mean, spread = mean + spread * limits, mean[:, 0], spread[:, 0]
    fields = (mean + spread * model.mean, spread * sigma, model.loadings, share, limits)
    return Subspace(*(np.asarray(field, np.float32) for field in (*fields, trusted)))


def solve_all(model: Subspace, pixels: Array) -> tuple[Array, Array]:
    """`Subspace.solve`, in runs that stay in the processor's cache."""
    starts = range(0, pixels.shape[1], RUN)
    parts = [model.solve(np.ascontiguousarray(pixels[:, at : at + RUN]), ROUNDS) for at in starts]
    scores, weight = map(np.hstack, zip(*parts, strict=True))
    return scores, weight


def _principal(
    clean: Array, sigma: Array, share: Array, limits: Array, trusted: Array, most: int
) -> Subspace:
    bands, count = clean.shape
    mean = clean.mean(axis=1, dtype=float)
    white = (clean - mean[:, None].astype(np.float32)) / sigma[:, None].astype(np.float32)
    # Samples that were replaced by their fit lack their noise.
    values, vectors = np.linalg.eigh(white @ white.T / count + np.diag(1 - trusted))
    edge = (1 + np.sqrt(bands / count)) ** 2  # Marchenko and Pastur's, for pure noise
    rank = int(np.clip(np.count_nonzero(values > 1.02 * edge), 1, most))
    loadings = vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:] - 1, 0.01))
    fields = (mean, sigma, loadings[:, ::-1], share, limits, trusted)
    return Subspace(*(np.ascontiguousarray(field, np.float32) for field in fields))


def _regress(y: Array, weight: Array, scores: Array, doubt: Array) -> Array:
    """(band, pixel): each band's weighted least-squares fit on the scores and a constant."""
    z = np.vstack([scores, np.ones_like(scores[:1])])
    i, j = np.triu_indices(len(z))
    gram = np.zeros((len(y), len(z), len(z)))
    for start in range(0, y.shape[1], 4 * RUN):
        part = slice(start, start + 4 * RUN)
        gram[:, i, j] += weight[:, part] @ (z[i, part] * z[j, part]).T
    gram[:, j, i] = gram[:, i, j]
    gram[:, :-1, :-1] += gram[:, -1:, -1:] * doubt  # or a band would come to fit its own noise
    gram += 1e-3 * np.eye(len(z))
    right = ((weight * y) @ z.T)[..., None]
    return np.linalg.solve(gram, right)[..., 0].astype(np.float32) @ z


def _in_patches(here: Array, beside: Array, least: Array) -> Array:
    """True for bands where neighbours' chances of being impulses, (band, pair), are correlated."""
    chance = here.sum(axis=1) * beside.mean(axis=1)
    together = np.einsum("bp,bp->b", here, beside) - chance
    return np.asarray(together > least * (np.einsum("bp,bp->b", here, here) - chance) + 10)


def _contrary(y: Array, fitted: Array, held: Array, share: Array) -> Array:
    """True for bands whose supposed impulses follow the ground, and so are none.

    Impulses that are blind to the ground leave the samples a slope of 1 − share on the fit.
    """
    centred = (fitted - fitted.mean(axis=1, keepdims=True)) * held
    power = np.einsum("bp,bp->b", centred, centred) + 1e-12
    slope = np.einsum("bp,bp->b", centred, y) / power
    return np.asarray(slope + 3 / np.sqrt(power) < 0.8 * (1 - share))
