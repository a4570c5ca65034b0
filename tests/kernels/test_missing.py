import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rspca.kernels.missing import valid_samples

NUMBERS = [-9999, 0, 1, 5, 255]


@given(
    st.lists(st.sampled_from([*NUMBERS, np.nan, np.inf, -np.inf]), min_size=4, max_size=4),
    st.lists(st.sampled_from([*NUMBERS, None, np.nan]), min_size=2, max_size=2),
    st.booleans(),
)
def test_a_sample_is_valid_if_finite_and_not_its_own_bands_nodata(samples, nodata, integers):
    values = np.array(samples, "float32").reshape(2, 1, 2)
    if integers:
        values = np.nan_to_num(values, posinf=7, neginf=-7).astype("int16")
    expected = np.isfinite(values) & (values != np.array(nodata, float)[:, None, None])
    found = valid_samples(values, nodata)
    assert (found is None) == expected.all()
    assert_array_equal(True if found is None else found, expected)
