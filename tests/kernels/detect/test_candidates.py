import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels.detect.candidates import candidate_batches


@pytest.mark.parametrize("bands", [[0, 1, 2, 3], [0, 3]])
def test_batches_hold_exactly_the_outliers_and_their_patches(bands):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 100, (4, 70, 2500), dtype=np.uint16)  # several strips and batches
    valid = rng.random(values.shape) > 0.1
    margins = np.full(len(bands), 45.0)
    padded = np.pad(
        np.where(valid, values, np.nan)[bands], ((0, 0), (1, 1), (1, 1)), constant_values=np.nan
    )
    windows = sliding_window_view(padded, (3, 3), (1, 2)).reshape(len(bands), 70, 2500, 9)
    windows = windows[..., [0, 1, 2, 3, 5, 6, 7, 8, 4]]
    rise = windows[..., 8:] - windows[..., :8]
    rivals = np.minimum((rise <= 45).sum(axis=-1), (rise >= -45).sum(axis=-1))
    expected = ((rivals <= 2) & valid[bands]).any(axis=0)

    batches = candidate_batches(values, valid, np.array(bands), margins)
    rows, cols, patches = map(np.concatenate, zip(*batches, strict=True))
    assert np.array_equal((rows, cols), np.nonzero(expected))
    np.testing.assert_array_equal(patches, windows[:, rows, cols].transpose(1, 0, 2))
