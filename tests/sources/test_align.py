import numpy as np
import pytest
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


def test_the_lattice_of_large_grids_is_close_and_seamless(source, monkeypatch):
    moved = aligned(source, GRIDS["other zone"])
    exact = physical(moved)
    monkeypatch.setattr(align, "_EXACT_PIXELS", 0)
    assert_array_equal(physical(moved, (7, 11)), physical(moved))
    assert_allclose(physical(moved), exact, atol=5)
