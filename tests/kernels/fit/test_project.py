import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.kernels.fit.project import project


@pytest.mark.parametrize("as_bytes", [False, True])
def test_every_valid_pixel_is_transformed(as_bytes):
    rng = np.random.default_rng(0)
    values = rng.normal(10_000, 50, (31, 29, 5)).astype("float32").transpose(2, 0, 1)
    valid = rng.random((31, 29)) > 0.2
    values[1, ~valid] = np.inf
    values.flags.writeable = False
    centre, weights, bias = np.full(5, 10_000.3), rng.normal(size=(3, 5)), np.full(3, 128.0)

    found = project(values, valid, centre, weights, bias, as_bytes=as_bytes)
    expected = weights @ (values[:, valid] - centre[:, None]) + bias[:, None]
    assert expected.min() < 0 and expected.max() > 255
    if as_bytes:
        assert_allclose(found[:, valid], expected.clip(0, 255), atol=0.501)
    else:
        assert_allclose(found[:, valid], expected, atol=1e-3)
    assert_allclose(found[:, ~valid], 0 if as_bytes else np.nan)
