import numpy as np
import pytest

from rspca.kernels.detect.prediction import describe, explain

ONES = np.ones(4)
COVARIANCE = 0.2 * np.eye(4) + 0.8


def test_surroundings_are_order_statistics_of_the_valid_neighbours():
    patches = np.random.default_rng(0).normal(size=(200, 4, 9))
    patches[:, 1, :3] = patches[:, 2, 2:7] = patches[:, 3, :7] = np.nan
    details = describe(patches, ONES, ONES)
    ordered = np.sort(patches[..., :8])
    for band, (low, high) in enumerate([(2, 5), (1, 3), (0, 2)]):
        assert np.array_equal(details.low[:, band], ordered[:, band, low])
        assert np.array_equal(details.high[:, band], ordered[:, band, high])
    assert details.median[:, :3] == pytest.approx(np.nanmedian(ordered[:, :3], axis=2))
    assert np.isnan(details.sides[:, 3]).all()


def test_outlier_shared_with_a_neighbour_weighs_half():
    patches = np.zeros((1, 4, 9))
    patches[0, :3, 8] = 10, -10, 10
    patches[0, 2, 1] = 10
    assert describe(patches, ONES, ONES).sides.tolist() == [[1, -1, 0.5, 0]]


@pytest.mark.parametrize("predictors", [[1, 2, 3], [1, 3]])
def test_score_is_the_error_of_regression_on_the_valid_bands(predictors):
    patches = np.full((1, 4, 9), np.nan)
    patches[0, [0, *predictors]] = 0
    patches[0, 0, 8], patches[0, predictors, 8] = 20, 0.5
    details = describe(patches, ONES, ONES)
    verdict = explain(details, np.linalg.inv(COVARIANCE), 7 * ONES, ONES)

    shared = COVARIANCE[0, predictors]
    weights = np.linalg.solve(COVARIANCE[np.ix_(predictors, predictors)], shared)
    z = (20 - 0.5 * weights.sum()) / np.sqrt(1 - weights @ shared)
    assert verdict.scores[0] == pytest.approx([z, 0, 0, 0])
    assert verdict.excess[0] == pytest.approx([z / 7, 0, 0, 0])


def test_outlier_in_step_with_the_other_bands_is_ground():
    patches = np.zeros((1, 4, 9))
    patches[..., 8] = 50
    details = describe(patches, ONES, ONES)
    verdict = explain(details, np.linalg.inv(COVARIANCE), 7 * ONES, ONES)
    assert verdict.excess.max() < 0.2
