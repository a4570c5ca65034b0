import numpy as np
import pytest

from tests.kernels.detect.detecting import assert_found, detect, scatter
from tests.support import SENTINEL2, read


@pytest.mark.parametrize("bands", [[1, 4], slice(None)])
@pytest.mark.parametrize("ends", [[1, 20000], [0], [65535]])
def test_salt_and_pepper_in_half_of_the_samples_is_found(ends, bands):
    values = read(SENTINEL2)[:, :150, :150]
    hits = scatter(values.shape, 0.5, bands)
    values[hits] = np.random.default_rng(0).choice(ends, hits.sum())
    assert_found(detect(values), hits, precision=0.999, recall=0.99)


def test_patch_of_zeros_stays_while_pepper_goes():
    values = read(SENTINEL2)
    hits = scatter(values.shape, 0.01, [8])
    hits[:, 98:108, 98:108] = False
    values[hits] = values[8, 100:106, 100:106] = 0
    flags = detect(values)
    assert_found(flags, hits, precision=0.999, recall=0.99)
    assert not flags[:, 100:106, 100:106].any()
