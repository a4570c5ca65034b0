import os
import pickle

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, forms
from tests.io.reading import noise, physical, transform
from tests.running import summary
from tests.support import write_scene


def write_envi(folder, values, first="", last=""):
    folder.mkdir(exist_ok=True)
    values.astype(">i2").tofile(folder / "cube.img")
    (folder / "cube.hdr").write_text(
        f"ENVI\n{first}samples = 30\nlines = 24\nbands = {len(values)}\ndata type = 2\n"
        f"interleave = bsq\nbyte order = 1\n{last}"
    )
    return folder / "cube.hdr"


def test_envi_header_lines_may_have_any_length(tmp_path):
    values, listed = noise(700, dtype="int16"), np.linspace(376.86, 2500.54, 700)
    values[:, 3, 3] = -9999
    line = f"wavelength = {{ {' , '.join(map(str, listed))} }}\n"
    last = "data ignore value = -9999\n"
    last += "map info = {UTM, 1, 1, 500000, 4200000, 10, 10, 11, North, WGS-84}\n"
    header = write_envi(
        tmp_path / "a & b", values, f"description = {{{'x' * 20000}}}\n{line}", last
    )
    for inputs in forms(header.parent, header):
        scene = open_scene(inputs)
        assert_allclose(centres(scene), listed)
        assert (scene.grid.crs.to_epsg(), scene.grid.transform) == (32611, transform())
        source = pickle.loads(pickle.dumps(scene.source))
        assert_array_equal(physical(source), np.where(values < 0, np.nan, values))
    assert set(scene.files) == set(header.parent.iterdir())
    os.truncate(header.with_suffix(".img"), 5000)
    with pytest.raises(RspcaError, match="truncated"):
        open_scene([header])


def test_envi_reflectance_gains_and_acquisition_time(tmp_path):
    last = (
        "data reflectance gain values = {2e-5, 3e-5}\ndata reflectance offset values = {-0.1, 0}\n"
    )
    header = write_envi(tmp_path, noise(2), last=f"{last}acquisition time = 2020-05-01T10:00:00Z\n")
    source = open_scene([header]).source
    assert_allclose(physical(source), (noise(2).T * [2e-5, 3e-5] + [-0.1, 0]).T)
    assert source.layout.tags == {"acquisition_time": "2020-05-01T10:00:00Z"}
    assert_array_equal(physical(open_scene([header], unscaled=True).source), noise(2))


def test_each_band_takes_its_wavelength_from_wherever_it_has_one(tmp_path):
    path = write_scene(tmp_path / "a.tif", noise(6), names=["a", "b", "c", "d", "e 2200 nm", "f"])
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(1, wavelength="620-670nm", center_wavelength=0.65)
        dataset.update_tags(2, wavelength="841-876nm")
        dataset.update_tags(3, center_wavelength=0.49)
        dataset.update_tags(4, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=1.6)
    assert centres(open_scene([path])) == [650, 858.5, 490, 1600, 2200, None]


def test_control_points_of_a_pixel_is_point_file_stay_in_place(tmp_path):
    points = [
        GroundControlPoint(*point) for point in ((0, 0, 10, 50), (0, 30, 11, 50), (24, 0, 10, 49))
    ]
    path = write_scene(
        tmp_path / "a.tif",
        noise(),
        transform=None,
        crs="EPSG:4326",
        gcps=points,
        tags={"AREA_OR_POINT": "Point"},
    )
    summary("pca", path, "-o", tmp_path / "b.tif")
    before, after = (open_scene([file]).grid.gcps for file in (path, tmp_path / "b.tif"))
    assert [(point.row, point.col) for point in after] == [
        (point.row, point.col) for point in before
    ]
