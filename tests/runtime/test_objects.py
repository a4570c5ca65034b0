import geopandas
import numpy as np
import shapely
from rasterio.features import geometry_mask

import rspca
from tests.support import OLINDA, TRANSFORM, read, write_scene


def test_overlapping_polygons_each_get_the_mean_of_their_own_pixels(tmp_path):
    values, rng = read(OLINDA)[:2, :90, :90], np.random.default_rng(0)
    centres = shapely.points(*(TRANSFORM * rng.uniform(5, 85, (2, 40))))
    shapes = shapely.buffer(centres, rng.uniform(20, 200, 40))
    geopandas.GeoSeries(shapes, crs=32618).to_file(tmp_path / "a.gpkg")
    scene = write_scene(tmp_path / "a.tif", values)
    table = rspca.rank(tmp_path / "a.gpkg", scene=scene, block_size=32)
    means = [values[1][~geometry_mask([shape], (90, 90), TRANSFORM)].mean() for shape in shapes]
    np.testing.assert_allclose(table["mean_band 2"], means)
