import pickle

import geopandas
import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal

from rspca.errors import RspcaError
from rspca.io.areas import clipped, open_area, within
from rspca.io.opening.scenes import open_scene
from rspca.sources.scene import Scene
from tests.io.reading import noise, physical, transform, whole
from tests.support import write_scene

INSIDE = np.zeros((24, 30), bool)
INSIDE[4:12, 6:20] = True
INSIDE[4:8, 6:10] = False
SHAPE = shapely.box(500061, 4199881, 500199, 4199959) - shapely.box(
    500000, 4199920, 500100, 4200000
)


def write_shapes(path, shapes, crs=32618):
    features = geopandas.GeoDataFrame(geometry=shapes, crs=32618).to_crs(crs)
    (features.to_parquet if path.suffix == ".parquet" else features.to_file)(path)
    return str(path)


@pytest.fixture(params=["area.gpkg", "area.shp", "area.parquet", "area.tif"])
def area(request, tmp_path):
    if request.param == "area.tif":
        coarse = np.where(INSIDE[None, 2:14:2, 2::2], 7, 0).astype("uint8")
        coarse[0, 0, 0] = 255
        place = transform(20, 500020, 4199980)
        return str(write_scene(tmp_path / "area.tif", coarse, transform=place, nodata=255))
    return write_shapes(tmp_path / request.param, [SHAPE], 4326)


@pytest.fixture
def path(tmp_path):
    return write_scene(tmp_path / "scene.tif", noise())


def test_areas_mask_clip_and_limit(path, area):
    scene = open_scene([path])
    flags = pickle.loads(pickle.dumps(open_area(area, scene.grid)))
    assert_array_equal(physical(flags, (5, 7))[0], INSIDE)
    assert_array_equal(whole(open_scene([path], mask=area).source).valid, ~INSIDE)
    expected = np.where(INSIDE, noise(), np.nan)[:, 4:12, 6:20]
    cut = within(scene, area)
    for source in (clipped(scene.source, area), cut.source, cut.layers[0]):
        assert source.layout.grid.transform == transform(10, 500060, 4199960)
        assert_array_equal(physical(source, (3, 3)), expected)


def test_nothing_outside_an_area_reaches_a_resampled_band(tmp_path, path):
    coarse = np.where(INSIDE[None, ::2, ::2], 5, 60000).astype("uint16")
    second = write_scene(tmp_path / "coarse.tif", coarse, transform=transform(20))
    scene = within(open_scene([path, second]), write_shapes(tmp_path / "a.gpkg", [SHAPE]))
    assert_array_equal(physical(scene.source)[3], np.where(INSIDE, 5, np.nan)[4:12, 6:20])


def test_masks_apply_after_layers_are_replaced(path, tmp_path):
    scene = open_scene([path], mask=write_shapes(tmp_path / "a.shp", [SHAPE]))
    assert whole(scene.layers[0]).valid is None
    other = open_scene([write_scene(tmp_path / "other.tif", noise(seed=1))]).source
    replaced = scene.with_layers(lambda layer: other)
    assert_array_equal(physical(replaced.source), np.where(INSIDE, np.nan, noise(seed=1)))
    assert {"a.shp", "a.dbf"} <= {file.name for file in scene.files}


def test_unusable_areas_are_refused(path, tmp_path):
    scene = Scene.of(open_scene([path]).source, "array")
    (tmp_path / "junk.gpkg").write_text("junk")
    for area, message in [
        (write_shapes(tmp_path / "far.gpkg", [shapely.box(0, 0, 9, 9)]), "covers no pixel"),
        (write_scene(tmp_path / "none.tif", noise(1) * 0), "covers no pixel"),
        (write_shapes(tmp_path / "point.gpkg", [shapely.Point(500050, 4199950)]), "no polygons"),
        (tmp_path / "junk.gpkg", "Cannot read"),
    ]:
        with pytest.raises(RspcaError, match=message):
            within(scene, area)
