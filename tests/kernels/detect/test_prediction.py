import numpy as np
import pytest

from rspca.kernels.detect.prediction import describe, explain, middle_of_eight

ONES = np.ones(4)
COVARIANCE = 0.2 * np.eye(4) + 0.8


def verdict_on(patches):
    details = describe(patches, ONES, ONES)
    return explain(patches, details, np.linalg.inv(COVARIANCE), 7 * ONES)


@pytest.mark.parametrize(("count", "low", "high"), [(8, 2, 5), (7, 2, 4), (5, 1, 3), (3, 0, 2)])
def test_surroundings_are_order_statistics_of_the_valid_neighbours(count, low, high):
    rng = np.random.default_rng(0)
    for _ in range(200):
        rising = np.sort(rng.normal(size=count))
        values = rng.permutation(np.append(rising, [np.nan] * (8 - count)))
        expected = rising[low], np.median(rising), rising[high]
        assert middle_of_eight(values) == pytest.approx(expected)


def test_outlier_shared_with_a_neighbour_weighs_half():
    patches = np.zeros((1, 4, 9))
    patches[0, :3, 8] = 10, -10, 10
    patches[0, 2, 1] = 10
    assert describe(patches, ONES, ONES).sides.tolist() == [[1, -1, 0.5, 0]]


@pytest.mark.parametrize(("hit", "predictors"), [([0], [1, 2, 3]), ([0], [1, 3]), ([0, 2], [1, 3])])
def test_score_is_the_error_of_regression_on_the_sound_bands(hit, predictors):
    patches = np.full((1, 4, 9), np.nan)
    patches[0, hit + predictors] = 0
    patches[0, hit, 8], patches[0, predictors, 8] = 20, 0.5
    verdict = verdict_on(patches)

    shared = COVARIANCE[0, predictors]
    weights = np.linalg.solve(COVARIANCE[np.ix_(predictors, predictors)], shared)
    z = (20 - 0.5 * weights.sum()) / np.sqrt(1 - weights @ shared) * np.isin(range(4), hit)
    assert verdict.scores[0] == pytest.approx(z)
    assert verdict.excess[0] == pytest.approx(z / 7)


def test_outlier_in_step_with_the_other_bands_is_ground():
    patches = np.zeros((1, 4, 9))
    patches[..., 8] = 50
    assert verdict_on(patches).excess.max() < 0.2
