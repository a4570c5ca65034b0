import numpy as np

from rspca.kernels.stripes.levels import measure_levels
from tests.noisy import olinda, with_noise


def test_salt_is_a_speck_saturation_is_flat_and_a_narrow_band_has_neither():
    cube, rng = with_noise(olinda()[:3], 1), np.random.default_rng(0)
    cube[0][rng.random(cube.shape[1:]) < 0.1] = 255
    cube[1, 20:60, 20:60] = 255
    cube[2] = np.rint(rng.normal(5, 0.3, cube.shape[1:]))
    levels = measure_levels([cube])
    np.testing.assert_array_equal(levels.specks[:, 0], [255, np.nan, np.nan])
    np.testing.assert_array_equal(levels.flats[:, 0], [np.nan, 255, np.nan])
    np.testing.assert_allclose(levels.mean[0], olinda()[0].mean(), rtol=0.01)


def test_whole_numbers_among_a_few_fractions_are_no_piles():
    cube, rng = olinda().copy(), np.random.default_rng(0)
    hit = rng.random(cube.shape) < 0.02
    cube[hit] = rng.uniform(0, 200, hit.sum())
    assert np.isnan(measure_levels([cube]).specks).all()
