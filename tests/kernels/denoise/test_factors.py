import numpy as np
import pytest

from rspca.kernels.denoise.factors import fit_subspace
from tests.noisy import mixtures, with_noise

SIGMA = np.linspace(0.005, 0.03, 60)


@pytest.fixture(scope="module")
def fitted():
    cube, rng = with_noise(mixtures(), SIGMA), np.random.default_rng(5)
    hit = rng.random(cube.shape) < np.where(np.arange(60) % 10 == 3, 0.3, 0)[:, None, None]
    cube[hit] = rng.uniform(0.2, 0.8, hit.sum())
    cube[20, 10:30, 10:30] += 0.3
    first, second = (part.reshape(60, -1) for part in (cube[:, :, :-1], cube[:, :, 1:]))
    return fit_subspace(first, second), first


def test_noise_and_impulses_are_measured_band_by_band(fitted):
    model, _ = fitted
    others = np.arange(60) != 20
    np.testing.assert_allclose(model.sigma[others], SIGMA[others], rtol=0.15)
    np.testing.assert_allclose(model.share, 0.3 * (np.arange(60) % 10 == 3), atol=0.04)
    assert 4 <= model.loadings.shape[1] <= 6


def test_scores_are_the_least_squares_ones_for_their_weights(fitted):
    model, pixels = fitted
    pixels = pixels[:, :50].copy()
    pixels[:15, ::2] = np.nan
    scores, weight = model.solve(pixels, 30)
    white, w = np.nan_to_num((pixels.T - model.mean) / model.sigma), model.loadings
    for z, y, trust in zip(scores.T, white, weight.T, strict=True):
        expected = np.linalg.solve(w.T * trust @ w + np.eye(len(z)), w.T @ (trust * y))
        np.testing.assert_allclose(w @ z, w @ expected, atol=0.05)
    assert not weight[:15, ::2].any()
