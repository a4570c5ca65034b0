import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rspca.sources.sampling import read_sample, sample_of, textured_tiles
from tests.sources.cubes import Cube
from tests.support import SENTINEL2, read

LAND = read(SENTINEL2)[[0, 1, 2, 6], :128, :128]


def cover(source, pixels):
    """How often each pixel is in the sample."""
    counts = np.zeros(source.values.shape[1:], int)
    for window in sample_of(source, pixels):
        counts[window.inside(source.layout.grid.window)] += 1
    return counts


def test_small_scene_is_sampled_whole():
    assert sample_of(Cube(LAND)) == [(0, 0, 128, 128)]


def test_scene_full_of_ground_is_not_read_whole():
    source = Cube(np.tile(LAND, (1, 8, 8)))
    assert len(read_sample(source, 100_000)) == 36
    assert sum(window.size for window in source.windows) <= 100_000


@given(st.integers(1, 700), st.integers(1, 700), st.integers(1, 5), st.booleans())
@example(1, 100_000, 3, True)
@example(100_000, 2, 1, False)
def test_tiles_are_disjoint_and_about_as_large_as_asked(height, width, bands, flat):
    part = np.ix_(np.arange(bands) % 4, np.arange(height) % 128, np.arange(width) % 128)
    counts = cover(Cube(np.ones_like(LAND[part]) if flat else LAND[part]), 20_000)
    assert counts.max() == 1
    assert min(height * width, 200) <= counts.sum() <= 20_000


@pytest.mark.parametrize("around", ["nodata", "fill", "sea"])
@pytest.mark.parametrize(("top", "left"), [(0, 0), (130, 411), (1072, 1072)])
def test_a_patch_of_land_is_found_wherever_it_lies(around, top, left):
    sea = np.random.default_rng(0).integers(500, 520, (4, 1200, 1200), np.uint16)
    values = {"nodata": 0 * sea, "fill": 0 * sea + 1, "sea": sea}[around]
    land = np.s_[top : top + 128, left : left + 128]
    values[:, *land] = LAND
    counts = cover(Cube(values, nodata=0), 100_000)
    assert counts[land].mean() > 0.6
    assert np.array_equal(counts, cover(Cube(values, nodata=0, tile=(100, 300)), 100_000))
    if around == "sea":
        assert counts.sum() > 2 * counts[land].sum()


def test_textured_tiles_leave_out_the_sea_and_share_one_search():
    values = np.random.default_rng(0).integers(500, 520, (4, 1200, 1200), np.uint16)
    values[:, 128:256, 512:640] = LAND
    source = Cube(values)
    read_sample(source)
    source.windows.clear()
    tiles = textured_tiles(source, 32, 8000)
    assert sum(window.size for window in source.windows) <= 800_000
    assert sum(tile.window.size for tile in tiles) == pytest.approx(8000, rel=0.1)
    assert all(128 <= tile.window.top < 256 and 512 <= tile.window.left < 640 for tile in tiles)


def test_empty_scene_gives_one_empty_tile():
    (block,) = read_sample(Cube(np.zeros((2, 300, 300), "uint8"), nodata=0), 10_000)
    assert not block.valid_samples.any()
