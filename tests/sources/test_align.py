import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.warp import Resampling, reproject
from rasterio.warp import transform as project

from rspca.io.raster.dataset import RasterSource
from rspca.sources import align
from rspca.sources.align import aligned
from rspca.sources.grid import Grid
from tests.io.reading import noise, physical, transform
from tests.support import write_scene

UTM = CRS.from_epsg(32618)
(X,), (Y,) = project(UTM, "EPSG:32617", [500000], [4200000])
GRIDS = {
    "finer": Grid(150, 170, UTM, transform(10, 499970, 4200010)),
    "shifted": Grid(24, 30, UTM, transform(60, 500020, 4199990)),
    "coarser": Grid(9, 11, UTM, transform(170)),
    "south up": Grid(48, 60, UTM, Affine(30, 0, 500000, 0, 30, 4198560)),
    "rotated": Grid(40, 40, UTM, Affine(40, 9, 500000, 9, -40, 4199900)),
    "other zone": Grid(40, 40, CRS.from_epsg(32617), transform(50, X, Y)),
}


@pytest.fixture
def source(tmp_path):
    values = noise(2, high=60000)
    values[0, 5:9, 7] = values[1, 20:, 20:] = 0
    return RasterSource(write_scene(tmp_path / "a.tif", values, nodata=0, transform=transform(60)))


@pytest.mark.parametrize("name", GRIDS)
def test_blocks_do_not_change_the_result(source, name):
    moved = aligned(source, GRIDS[name])
    assert_array_equal(physical(moved, (13, 17)), physical(moved))


@pytest.mark.parametrize("name", ["finer", "south up", "other zone"])
def test_bilinear_agrees_with_gdal(tmp_path, name):
    rows, columns = np.indices((24, 30))
    values = (100 * np.sin(rows / 3) + 50 * np.cos(columns / 4))[None]
    source = RasterSource(write_scene(tmp_path / "a.tif", values, transform=transform(60)))
    grid = GRIDS[name]
    expected = np.full((1, *grid.window.shape), np.nan)
    reproject(
        values,
        expected,
        src_transform=transform(60),
        src_crs=UTM,
        dst_transform=grid.transform,
        dst_crs=grid.crs,
        dst_nodata=np.nan,
        resampling=Resampling.bilinear,
    )
    assert_allclose(physical(aligned(source, grid)), expected, atol=0.02)


@pytest.mark.parametrize("name", ["rotated", "other zone"])
def test_strips_are_close_and_seamless(source, monkeypatch, name):
    moved = aligned(source, GRIDS[name])
    at_once = physical(moved)
    monkeypatch.setattr(align, "_STRIP", 16)
    assert_array_equal(physical(moved, (7, 11)), physical(moved))
    assert_allclose(physical(moved), at_once, atol=20)


@pytest.mark.parametrize("size", [20, 200])
def test_a_warp_mixes_no_missing_sample_in_and_blends_no_classes(tmp_path, size):
    values = np.stack([np.full((48, 60), 5000), 1 + 8 * (noise(1, 48, 60)[0] % 2)]).astype("uint16")
    values[:, 10:30, 20:40] = 0
    path = write_scene(tmp_path / "a.tif", values, nodata=0, transform=transform(30))
    with rasterio.open(path, "r+") as scene:
        scene.update_tags(2, **{align.CLASSES: "yes"})
    grid = Grid(2000 // size, 2000 // size, CRS.from_epsg(32617), transform(size, X, Y + 200))
    level, classes = physical(aligned(RasterSource(path), grid))
    assert set(level[np.isfinite(level)]) == {5000}
    assert set(classes[np.isfinite(classes)]) == {1, 9}
    assert np.isfinite(level).sum() * size**2 == pytest.approx((48 * 60 - 400) * 900, rel=0.1)


def test_a_coarsening_warp_does_not_alias(tmp_path):
    lines = np.broadcast_to(np.arange(200) % 2 * 100.0, (1, 200, 200))
    source = RasterSource(write_scene(tmp_path / "a.tif", lines, transform=transform(10)))
    grid = Grid(20, 20, CRS.from_epsg(32617), transform(70, X + 300, Y - 200))
    for block_shape in (None, (1, 3)):
        assert_allclose(physical(aligned(source, grid), block_shape), 50, atol=2)


def test_a_quarter_turn_without_a_crs_moves_every_sample(tmp_path):
    values = noise()
    source = RasterSource(write_scene(tmp_path / "a.tif", values, transform=transform(), crs=None))
    turned = Grid(30, 24, None, Affine(0, 10, 500000, -10, 0, 4200000))
    assert_array_equal(physical(aligned(source, turned)), values.transpose(0, 2, 1))
