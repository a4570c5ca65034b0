import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rspca.io.opening.scenes import open_scene
from rspca.sources import undeclared
from tests.io.reading import physical
from tests.running import summary
from tests.support import OLINDA, SENTINEL2, read, write_scene

Y, X = np.mgrid[:70, :90]
COLLARS = {
    "slanted": (X < 20 - Y // 4) | (X > 85 - Y // 5),
    "corner": (X > 60) & (Y > 50),
    "frame": (np.minimum(X, Y) < 5) | (X > 80) | (Y > 66),
    "stripes": (X < 6) | ((Y + X // 9) % 16 < 2),
    "hook": (Y > 64) | ((X == 70) & (Y > 20)) | ((Y == 21) & (X > 15) & (X < 70)),
}
GROUND = read(OLINDA)[:, 100:170, 100:190].astype("int32")


def missing(values, block=(16, 16), sensor=None, **profile):
    with tempfile.TemporaryDirectory() as folder:
        path = write_scene(Path(folder, "a.tif"), values, **profile)
        return np.isnan(physical(open_scene([path], sensor=sensor).source, block))


@pytest.mark.parametrize("shape", COLLARS)
@pytest.mark.parametrize("fill", [0, -9999, 65535, "rescaled", "lowest"])
@pytest.mark.parametrize("bands", [1, 2, 6])
def test_a_border_of_one_value_is_a_collar(shape, fill, bands, monkeypatch):
    monkeypatch.setattr(undeclared, "CELL", 16)
    values = GROUND[:bands].astype(float)
    values[:, COLLARS[shape]] = {"rescaled": 0, "lowest": np.finfo(float).min}.get(fill, fill)
    if fill == "rescaled":
        values = (values.T * np.linspace(0.01, 0.02, bands) - np.linspace(0.1, 0.3, bands)).T
    assert_array_equal(missing(values), np.broadcast_to(COLLARS[shape], values.shape))


@pytest.mark.parametrize("nodata", [None, np.nan, -7777])
def test_the_collars_value_stays_data_inside_the_image_unless_it_is_a_marker(nodata):
    inside = (abs(X - 45) < 4) & (abs(Y - 30) < 4)
    for fill, expected in ((0, COLLARS["slanted"]), (-9999, COLLARS["slanted"] | inside)):
        values = np.where(COLLARS["slanted"] | inside, fill, GROUND).astype("float32")
        assert_array_equal(missing(values, nodata=nodata)[0], expected)


@pytest.mark.parametrize(("fill", "nodata"), [(0, None), (-9999, None), (-9999, -7777)])
def test_each_band_of_a_scanner_has_its_own_edge(fill, nodata):
    start = 2 * np.arange(6)[:, None, None] - Y // 4
    collar = (20 + start > X) | (85 + start < X)
    values = np.where(collar, fill, GROUND)
    values[3, 30:40, 40:50] = 0
    assert_array_equal(missing(values, nodata=nodata), collar)


def test_noisy_bands_that_reach_zero_do_not_hide_a_collar():
    values = np.random.default_rng(0).integers(1, 3000, (40, 70, 90))  # too rough to show a step
    values[-3:] = np.maximum(values[-3:] - 1500, 0)
    values[:, COLLARS["slanted"]] = 0
    assert_array_equal(missing(values.astype("int16")).any(axis=0), COLLARS["slanted"])


def test_dark_water_beside_a_collar_is_data():
    values = GROUND.copy()
    values[4:] = np.maximum(values[4:] * (X - 30) // 60, 0)
    values[:, COLLARS["slanted"]] = 0
    assert_array_equal(missing(values), np.broadcast_to(COLLARS["slanted"], values.shape))


def rain(seed, frames):
    from scipy import ndimage

    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(frames + 1, 70, 90)), (0, 4, 4))
    return np.maximum(200 * (fields[0] + 0.3 * fields[1:]), 0).astype("float32")


@given(st.integers(0, 999), st.integers(1, 6))
def test_what_fades_into_a_constant_is_data(seed, frames):
    assert not missing(rain(seed, frames)).any()
    cloud = np.minimum(GROUND + 20 * rain(seed, 1) + 400 * np.exp(-(X**2 + Y**2) / 400), 255)
    assert not missing(cloud.astype("uint8")).any()


def test_classes_and_resampled_blocks_at_a_corner_are_data():
    classes = np.where(COLLARS["corner"], 900, 10 + (X // 9 + Y // 7) % 3)
    assert not missing(classes[None].astype("uint16")).any()
    for top in range(0, 60, 6):
        assert not missing(GROUND[:, top : top + 9, :9].repeat(6, 1).repeat(6, 2)).any()


@given(
    st.sampled_from(list(COLLARS)),
    st.sampled_from([0, -9999, 65535]),
    st.sampled_from([None, "landsat-7"]),
    st.tuples(*[st.integers(0, 700)] * 2),
    st.sampled_from(["declared", "same"]),
)
def test_a_frame_of_nodata_changes_nothing(shape, fill, sensor, corner, frame):
    values = np.where(COLLARS[shape], fill, GROUND)
    values[4, 39, 30:50] = values[1, 58, 40] = values[:, 9, 44] = 0
    framed = np.full((6, 800, 800), -7777 if frame == "declared" else fill, "int32")
    part = np.s_[:, corner[0] : corner[0] + 70, corner[1] : corner[1] + 90]
    framed[part] = values
    found = missing(framed, (256, 400), sensor, nodata=-7777 if frame == "declared" else None)
    assert_array_equal(found[part], missing(values, (7, 11), sensor))
    found[part] = True
    assert found.all()


@given(st.integers(0, 999), st.integers(1, 4), st.booleans())
def test_fill_changes_no_sample_of_a_file_without_gaps(seed, frames, abrupt):
    values = rain(seed, frames)
    values = np.where(values[0] > 0, values + 50, 0).astype("float32") if abrupt else values
    with tempfile.TemporaryDirectory() as folder:
        summary("fill", write_scene(Path(folder, "a.tif"), values), "-o", Path(folder, "b.tif"))
        assert_array_equal(read(Path(folder, "b.tif")), values)


def test_a_sensors_gaps_are_found_and_filled_wherever_they_lie(tmp_path):
    values = read(SENTINEL2)[:4, :120, :120]
    values[3, 40:43], values[1, :, 7], values[2, 80, 80] = 0, 0, 0
    path = write_scene(tmp_path / "a.tif", values, names=["B02", "B03", "B04", "B08"])
    facts = summary("fill", path, "-o", tmp_path / "b.tif", "--block-size", 16)
    assert [band["filled"] for band in facts["bands"]] == [0, 120, 0, 360]
    assert np.argwhere(read(tmp_path / "b.tif") == 0).tolist() == [[2, 80, 80]]
