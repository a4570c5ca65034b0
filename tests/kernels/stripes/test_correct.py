import numpy as np
import pytest

from rspca.kernels.stored import to_stored
from rspca.kernels.stripes.correct import Striped
from rspca.kernels.stripes.detectors import Detectors
from rspca.kernels.stripes.levels import measure_levels
from tests.noisy import olinda


def detectors(along, count, offset=0.0, gain=0.0):
    tables = np.random.default_rng(0).normal(size=(2, 6, count)).astype("float32")
    levels = measure_levels([olinda()])
    return Detectors(
        along, levels, offset * tables[0], gain * tables[1], np.zeros((6, count), bool)
    )


@pytest.mark.parametrize("along", ["columns", "rows"])
def test_a_block_undoes_the_errors_of_its_own_detectors(along):
    ground = olinda()
    known = detectors(along, ground.shape[2 if along == "columns" else 1], 3, 0.1)
    offset, gain = (np.expand_dims(one, 3 - known.across) for one in (known.offset, known.gain))
    recorded = ground + offset + gain * (ground - known.levels.mean[:, None, None])
    block = Striped(recorded[:, 30:70, 50:120].copy(), None, (30, 50), known)
    np.testing.assert_allclose(block.evened(slice(5, 25)), ground[:, 35:55, 50:120], atol=1e-3)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_storing_rounds_clips_and_avoids_nodata_as_everywhere_else(dtype):
    estimates = np.random.default_rng(0).uniform(-20, 280, (6, 30, 40)).astype("float32")
    out, nodata = np.zeros(estimates.shape, dtype), [None, 0, 255, 7, -3, 0.5]
    Striped(out, None, (0, 0), detectors("columns", 40)).store(estimates, slice(0, 30), nodata, out)
    expected = [
        to_stored(*pair, mark)
        for *pair, mark in zip(estimates, [out.dtype] * 6, nodata, strict=True)
    ]
    np.testing.assert_array_equal(out, expected)
