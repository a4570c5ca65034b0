import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from rspca.kernels.detect.sample import counts_and_limits, sample_windows


def test_small_scene_is_sampled_whole():
    assert sample_windows(352, 349, 6) == [(0, 0, 352, 349)]


@given(st.integers(1, 50_000), st.integers(1, 50_000), st.integers(1, 2000))
@example(10980, 10980, 10)
@example(1, 10**6, 3)
@example(10**6, 2, 2000)
def test_windows_are_few_modest_disjoint_and_inside(height, width, bands):
    windows = sample_windows(height, width, bands)
    assert len(windows) <= 36
    assert len({window[0] for window in windows}) <= 6
    pixels = sum(rows * cols for _, _, rows, cols in windows)
    assert min(height * width, 1500) <= pixels <= 6e6 / bands
    for index, (top, left, rows, cols) in enumerate(windows):
        assert 0 <= top < top + rows <= height
        assert 0 <= left < left + cols <= width
        assert all(y >= top + rows or x >= left + cols for y, x, _, _ in windows[index + 1 :])


def test_narrow_upright_footprint_is_met_wherever_it_lies():
    windows = sample_windows(10980, 10980, 10)
    for start in range(0, 10680, 20):
        assert any(start < left + cols and left < start + 300 for _, left, _, cols in windows)


def test_counts_and_limits_counts_valid_samples_and_keeps_only_repeated_extremes():
    values = np.array([[[1, 9, 9, 9, 0]], [[2, 2, 2, 5, 6]]])
    counts, limits = counts_and_limits([(values, values > 0)])
    assert counts.tolist() == [4, 5]
    np.testing.assert_array_equal(limits, [[np.nan, 2], [9, np.nan]])
