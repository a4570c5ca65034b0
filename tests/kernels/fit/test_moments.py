from functools import reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rspca.kernels.fit.moments import block_moments, merge_moments
from tests.oracles import mixed_cube


@given(st.integers(0, 999), st.integers(1, 40), st.floats(0, 0.9), st.booleans())
def test_blocks_and_their_order_change_only_rounding(seed, rows, missing, interleaved):
    rng = np.random.default_rng(seed)
    cube = mixed_cube(seed) * 5 + 10_000
    if interleaved:
        cube = np.ascontiguousarray(cube.transpose(1, 2, 0)).transpose(2, 0, 1)
    valid = rng.random(cube.shape[1:]) >= missing
    valid[:7] = False
    cube[:, ~valid] = np.nan
    parts = [
        block_moments(cube[:, top : top + rows], valid[top : top + rows], extremes=True)
        for top in rng.permutation(range(0, 40, rows))
    ]
    merged = reduce(merge_moments, parts)
    assert merged.count == valid.sum()
    assert_allclose(merged.covariance, np.cov(cube[:, valid]), atol=1e-9)
    assert_allclose(merged.mean, cube[:, valid].mean(axis=1), rtol=1e-13)
    assert_array_equal(merged.high, cube[:, valid].max(axis=1))


def test_a_constant_band_has_exactly_no_variance():
    cube = mixed_cube(0)
    cube[2] = 0.1
    moments = merge_moments(block_moments(cube[:, :13]), block_moments(cube[:, 13:]))
    assert moments.constant.tolist() == [False, False, True, False, False]
    assert not moments.covariance[2].any()
