import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rspca.kernels.fit.cross_products import sums_of_products


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 17, 302])
@pytest.mark.parametrize("gaps", [False, True])
def test_sums_of_integers_are_exact(bands, gaps):
    rng = np.random.default_rng(bands)
    values = rng.integers(0, 65536, (bands, 47, 53), np.uint16)
    valid = rng.random((47, 53)) > 0.3 * gaps
    steps = values[:, valid].astype(float) - 30_000
    sums, products = sums_of_products(values, valid if gaps else None, np.full(bands, 30_000.0))
    assert_array_equal(sums, steps.sum(axis=1))
    assert_array_equal(products, steps @ steps.T)
