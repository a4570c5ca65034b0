import numpy as np

from rspca.kernels.stripes.dense import stripe_variance, wiener
from rspca.kernels.stripes.steps import Steps

GROUND = 0.01 * (np.ones((3, 3)) + 0.1 * np.eye(3))


def steps_of(errors, n=None):
    rng, count = np.random.default_rng(0), errors.shape[1] - 1
    mean = np.diff(errors) + rng.multivariate_normal(np.zeros(3), GROUND, count).T
    return Steps(mean, np.ones(count) if n is None else n, GROUND, GROUND, np.ones(count, bool))


def test_the_wiener_estimate_solves_its_normal_equations():
    rng = np.random.default_rng(1)
    variance, shared = np.array([0.04, 0.09, 0.01]), np.array([0.1, 0.2, 0.1])
    n = rng.uniform(0.5, 2, 29) * (np.arange(29) != 7)
    steps = steps_of(0.1 * rng.normal(size=(3, 30)), n)
    delta, precision = np.diff(np.eye(30), axis=0), np.linalg.inv(GROUND)
    prior = np.linalg.inv(np.diag(variance) + np.outer(shared, shared))
    matrix = np.kron(precision, delta.T * n @ delta) + np.kron(prior, np.eye(30))
    expected = np.linalg.solve(matrix, (precision @ steps.mean * n @ delta).ravel())
    np.testing.assert_allclose(wiener(steps, variance, shared).ravel(), expected, atol=1e-9)


def test_each_band_gets_the_variance_of_its_own_stripes():
    deviations = np.array([[0.3], [0.1], [0]])
    errors = deviations * np.random.default_rng(2).normal(size=(3, 900))
    np.testing.assert_allclose(np.sqrt(stripe_variance(steps_of(errors))), deviations[:, 0], 0.12)


def test_ground_that_the_runs_agree_on_is_no_stripe():
    drift = np.random.default_rng(3).normal(size=(3, 900)).cumsum(axis=1)
    assert not stripe_variance(steps_of(drift)).any()
