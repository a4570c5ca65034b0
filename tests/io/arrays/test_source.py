"""What the labels of a user's array say: its axes, place, bands and packing."""

import numpy as np
import pytest
import rioxarray
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS

from rspca import RspcaError
from rspca.io.arrays.source import ArraySource
from rspca.sources.source import physical_block
from tests.support import write_scene

CUBE = np.random.default_rng(0).integers(1100, 5000, (4, 6, 9)).astype("uint16")
PLACE = Affine(30, 0, 300_000, 0, -30, 5_000_010)
CENTRES = {"y": 4_999_995 - 30.0 * np.arange(6), "x": 300_015 + 30.0 * np.arange(9)}


def physical(data, axes=None):
    source = ArraySource(data, axes)
    return physical_block(source.read(source.layout.grid.window), source.layout)


@pytest.mark.parametrize(
    ("dims", "coords"),
    [
        (("a", "Line", "Sample"), {}),
        (("height", "lat", "lon"), {}),
        (("a", "downtrack", "crosstrack"), {}),
        (
            ("a", "b", "c"),
            {"b": ("b", range(6), {"axis": "Y"}), "c": ("c", range(9), {"axis": "X"})},
        ),
        (("a", "b", "c"), {"lat": ("b", range(6)), "lon": ("c", range(9))}),
        (("band", "y", "east"), {}),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (2, 1, 0)])
def test_axes_are_told_by_names_and_attributes(dims, coords, order):
    array = xarray.DataArray(CUBE, coords, dims).transpose(*(dims[at] for at in order))
    assert_array_equal(physical(array), CUBE)


def test_what_is_left_beside_the_bands_is_rows_and_columns():
    array = xarray.DataArray(CUBE.transpose(1, 2, 0), dims=("u", "v", "wavelength"))
    assert_array_equal(physical(array), CUBE)


def test_axes_that_nothing_tells_are_asked_for():
    array = xarray.DataArray(CUBE.transpose(2, 0, 1), dims=("p", "q", "r"))
    with pytest.raises(RspcaError, match=r"p \(9\), q \(4\), r \(6\).*--axes"):
        ArraySource(array)
    assert_array_equal(physical(array, ["x", "band", "y"]), CUBE)
    assert_array_equal(physical(array, ["r", "p"]), CUBE)
    with pytest.raises(RspcaError, match="does not fit"):
        ArraySource(array, ["y", "y", "x"])


def test_a_grid_mapping_may_be_a_variable_of_cf_parameters():
    mapping = {
        "grid_mapping_name": "transverse_mercator",
        "longitude_of_central_meridian": 15,
        "latitude_of_projection_origin": 0,
        "scale_factor_at_central_meridian": 0.9996,
        "false_easting": 500_000,
        "false_northing": 0,
    }
    kilometres = {dim: (dim, values / 1000, {"units": "km"}) for dim, values in CENTRES.items()}
    variables = {"red": (("y", "x"), CUBE[0], {"grid_mapping": "utm"}), "utm": ((), 0, mapping)}
    grid = ArraySource(xarray.Dataset(variables, kilometres)).layout.grid
    assert grid.transform.almost_equals(PLACE)
    assert grid.crs.to_dict() == CRS.from_epsg(32633).to_dict() | grid.crs.to_dict()
    assert grid.crs.to_dict()["zone"] == 33


def test_a_swath_across_the_antimeridian_gets_control_points():
    rows, columns = np.mgrid[:6, :9]
    north, east = 10 + rows + columns**2 / 50, 176.0 + columns
    coords = {"lat": (("j", "i"), north), "lon": (("j", "i"), (east + 180) % 360 - 180)}
    grid = ArraySource(xarray.DataArray(CUBE, coords, ("k", "j", "i"))).layout.grid
    assert grid.transform is None and grid.gcp_crs == "EPSG:4326" and len(grid.gcps) == 54
    for point in grid.gcps:
        pixel = int(point.row), int(point.col)
        assert (point.x, point.y) == (east[pixel], north[pixel])


@pytest.mark.parametrize("label", [0, 0.5])
@pytest.mark.parametrize(("step", "attrs"), [(1, True), (3, True), (1, False)])
def test_stackstac_stays_in_place_when_coarsened_or_stripped(label, step, attrs):
    shift = 30 * (0.5 - label)
    coords = {"y": CENTRES["y"] + shift, "x": CENTRES["x"] - shift, "epsg": 32633}
    array = xarray.DataArray(CUBE, coords, ("band", "y", "x")).coarsen(x=step, y=step).mean()
    array.attrs = {"spec": object(), "transform": PLACE} if attrs else {}
    assert ArraySource(array).layout.grid.transform == PLACE * Affine.scale(step)


@pytest.mark.filterwarnings("ignore:.*differ across bands")
@pytest.mark.parametrize("numbers", [[4, 3, 2, 1], [2, 3], [3]])
def test_chosen_bands_keep_their_own_names_and_scales(numbers, tmp_path):
    names, scales = np.array(["a", "b", "c", "d"]), np.array([1e-4, 2e-4, 3e-4, 4e-4])
    file = write_scene(tmp_path / "in.tif", CUBE, names=names.tolist(), scales=scales.tolist())
    chosen, at = rioxarray.open_rasterio(file).sel(band=numbers), np.array(numbers) - 1
    for array in (chosen, chosen.where(chosen > 0)):
        assert [band.name for band in ArraySource(array).layout.bands] == names[at].tolist()
        assert_allclose(physical(array), CUBE[at] * scales[at, None, None], rtol=1e-6)
    own = tuple("wxyz"[: len(numbers)])
    renamed = ArraySource(chosen.assign_attrs(long_name=own))
    assert tuple(band.name for band in renamed.layout.bands) == own


def test_values_are_scaled_once_whoever_does_it(tmp_path):
    file = write_scene(tmp_path / "in.tif", CUBE, scales=[1e-4] * 4, offsets=[-0.1] * 4)
    counts = rioxarray.open_rasterio(file)
    for array in (
        counts,
        counts.astype("float32"),
        (counts * 1e-4 - 0.1).assign_attrs(counts.attrs),
        rioxarray.open_rasterio(file, mask_and_scale=True),
    ):
        assert_allclose(physical(array), CUBE * 1e-4 - 0.1, atol=1e-6)


@pytest.mark.parametrize(
    ("attrs", "missing"),
    [
        ({"_FillValue": 0, "missing_value": 7}, [0, 7]),
        ({"missing_value": [3, 7]}, [3, 7]),
        ({"valid_max": 7}, [8, 9]),
        ({"valid_min": 2, "_FillValue": 9}, [0, 1, 9]),
        ({"valid_range": [1, 8], "scale_factor": 0.5}, [0, 9]),
        ({"valid_range": [1.0, 4.0], "scale_factor": 0.5}, [0, 1, 9]),
    ],
)
def test_cf_missing_values_and_ranges(attrs, missing):
    values = np.arange(10, dtype="int16").reshape(2, 5)
    stored = xarray.Dataset({"v": (("y", "x"), values, attrs)})
    expected = np.where(np.isin(values, missing), np.nan, values * attrs.get("scale_factor", 1))
    assert_array_equal(physical(stored)[0], expected)
    if "valid_range" in attrs:
        assert_array_equal(physical(xarray.decode_cf(stored))[0], expected)


def test_a_range_is_not_applied_to_values_that_were_converted():
    kelvin = xarray.DataArray(np.full((2, 2), 290.0), dims=("y", "x"))
    celsius = (kelvin - 273).assign_attrs(valid_range=[200, 350])
    assert_array_equal(physical(celsius), 17)
