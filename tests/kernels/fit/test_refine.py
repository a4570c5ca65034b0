import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.kernels.fit.refine import group_weights, refine, refine_once, unexplained
from tests import oracles
from tests.support import OLINDA, read

GROUPS = [[3, 4, 5], [1, 2], [0]]


def test_iterates_equal_those_of_the_per_pixel_form():
    x, _ = oracles.pixels(read(OLINDA)[:, ::3, ::3])
    x -= x.mean(axis=1, keepdims=True)
    weights = group_weights(np.cov(x), GROUPS, keep_signs=False)
    expected = oracles.refine_per_pixel(x, weights @ x, 12)
    for _ in range(12):
        weights = refine_once(np.cov(x), weights)
    assert_allclose(weights @ x, expected, atol=1e-8)


@pytest.mark.parametrize("fourth", [0.5, 0.99999])
def test_error_is_the_best_of_rank_three(fourth):
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0]
    eigenvalues = np.array([9, 4, 1, fourth, 0.2, 0.1])
    covariance = axes @ np.diag(eigenvalues) @ axes.T
    result = refine(covariance, group_weights(covariance, GROUPS, False), 1e-7, 1000)
    assert result.settled == (fourth == 0.5)
    assert np.all(np.diff(result.errors) < 1e-12)
    assert_allclose(unexplained(covariance, result.weights).sum(), eigenvalues[3:].sum(), rtol=1e-6)
