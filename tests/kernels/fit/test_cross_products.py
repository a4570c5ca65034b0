import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rspca.kernels.fit.cross_products import sums_of_products


def assert_exact(values, valid, centre):
    steps = (values.reshape(len(values), -1) if valid is None else values[:, valid]) - float(centre)
    sums, products = sums_of_products(values, valid, np.full(len(values), centre, values.dtype))
    assert_array_equal(sums, steps.sum(axis=1))
    assert_array_equal(products, steps @ steps.T)


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 17, 302])
@pytest.mark.parametrize("gaps", [False, True])
def test_sums_of_integers_are_exact_at_every_spread(bands, gaps):
    rng = np.random.default_rng(bands)
    spread = np.geomspace(10, 30_000, 147)[:, None]  # so some runs fit 32 bits, and some do not
    values = (30_000 + spread * rng.uniform(-1, 1, (bands, 147, 53))).astype(np.uint16)
    assert_exact(values, rng.random((147, 53)) > 0.3 if gaps else None, 30_000)


@pytest.mark.parametrize("step", [2178, 2179, 2189, 2190])
def test_sums_at_the_limit_of_32_bits_are_exact(step):
    values = np.full((2, 1, 2000), 5000 + step, np.uint16)
    values[1] = 5000 - step
    assert_exact(values, None, 5000)


@pytest.mark.parametrize("step", [32767, 32768, 40_000, -32768, -32769, -40_000])
def test_a_lone_step_at_the_limit_of_16_bits_is_exact(step):
    centre = 0 if step > 0 else 65535
    values = np.full((2, 1, 500), centre, np.uint16)
    values[0, 0, 7] = centre + step
    assert_exact(values, None, centre)
