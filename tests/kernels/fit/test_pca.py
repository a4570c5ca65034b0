import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.kernels.fit import pca
from tests.oracles import up_to_sign


def covariance(axes, eigenvalues):
    return axes.T @ np.diag(eigenvalues) @ axes


@pytest.mark.parametrize(
    "eigenvalues", [[9, 4, 1, 0.1], [1, 0.999999, 0.999, 0.5], [1e6, 1, 1e-3, 1e-5]]
)
def test_iterative_finds_axes_built_by_hand(eigenvalues):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    found, _ = pca.iterative(covariance(axes, eigenvalues), 4)
    assert_allclose(found.eigenvalues, eigenvalues, rtol=1e-5)
    assert_allclose(found.weights, up_to_sign(found.weights, axes), atol=1e-6)
    assert_allclose(found.weights, pca.eigen(covariance(axes, eigenvalues)).weights, atol=1e-6)


def test_iterative_survives_a_start_orthogonal_to_the_answer():
    axes = np.array([[1, -1, 1, -1], [1, 1, -1, -1], [1, 1, 1, 1], [1, -1, -1, 1]]) / 2
    found, _ = pca.iterative(covariance(axes, [8, 4, 2, 1]), 2)
    assert_allclose(found.eigenvalues, [8, 4])
    assert_allclose(found.weights, axes[:2], atol=1e-9)


def test_signs_follow_the_sum_and_then_the_largest_loading():
    loadings = np.array([[-1, -2, 1], [1, -3, 2], [-1, 3, -2], [2, 1, -1]], float)
    assert pca.signs(loadings).tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize(
    ("wanted", "count"), [(2, 2), ("all", 6), ("pareto", 2), ("90%", 2), ("90.1%", 3), ("100%", 6)]
)
def test_how_many(wanted, count):
    assert pca.how_many(np.array([70, 20, 5, 3, 1, 1.0]), wanted) == count
