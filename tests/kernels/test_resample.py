import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from rspca.kernels.resample import axis_taps, resample, step_off


def taps(size, step):
    return axis_taps((np.arange(round(size / step)) + 0.5) * step, step, size)


def test_bilinear_reproduces_a_plane():
    rows, columns = np.indices((6, 8)) + 0.5
    result, valid = resample((3 * rows - columns)[None], None, taps(6, 1 / 3), taps(8, 0.5))
    rows, columns = np.indices((18, 16)) + 0.5
    assert_allclose(result[0, 1:-1, 1:-1], (rows - columns / 2)[1:-1, 1:-1], atol=1e-12)
    assert valid is None


def test_missing_samples_are_not_mixed_in_and_gaps_keep_their_size():
    values = np.full((1, 4, 4), 65535, "uint16")
    values[0, 1, 2] = 0
    result, valid = resample(values, values > 0, taps(4, 0.5), taps(4, 0.5))
    assert_array_equal(valid, (values > 0).repeat(2, 1).repeat(2, 2))
    assert (result[valid] == 65535).all()


def test_average_needs_half_of_its_area():
    values = np.array([[[1, 3, np.nan, np.nan], [np.nan, np.nan, np.nan, 8]]])
    result, valid = resample(values, np.isfinite(values), taps(2, 2), taps(4, 2))
    assert (result[0, 0, 0], valid.tolist()) == (2, [[[True, False]]])


def test_results_step_off_nodata():
    assert step_off(np.array([-1, 0, 2], "int16"), np.int16(0)).tolist() == [-1, 1, 2]
    assert 0 < step_off(np.zeros(1, "float32"), np.float32(0))[0] < 1e-30
