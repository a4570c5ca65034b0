"""Mocks of EMIT, PACE, PRISMA and NEON, each laid out as the public readers of it expect."""

import pickle
import zipfile

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS

from rspca import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.reading import left_out, noise, physical, whole
from tests.running import column, summary

CUBE = noise(8, 20, 26, "int16", low=500, high=4000)
CENTRES = np.array([350, 380, 480, 560, 660, 860, 1400, 2200], "f4")
ROWS, COLUMNS = np.mgrid[:20, :26]
NORTH, EAST = 40 + ROWS / 100 + COLUMNS / 700, 8 + COLUMNS / 100


def put(group, name, dims, values, fill=None, **attrs):
    root = group.parent or group
    for dim, size in zip(dims, np.shape(values), strict=True):
        if dim not in root.dimensions:
            root.createDimension(dim, size)
    kind = str if values.dtype == object else values.dtype
    variable = group.createVariable(name, kind, dims, fill_value=fill, zlib=values.ndim > 1)
    variable[:] = values  # before the attributes, which would have it packed
    variable.setncatts(attrs)


def centres(scene):
    return [band.wavelength for band in scene.catalog]


def assert_on_the_swath(grid):
    assert grid.transform is None and len(grid.gcps) == 256
    for point in grid.gcps:
        pixel = int(point.row), int(point.col)
        assert (point.x, point.y) == pytest.approx((EAST[pixel], NORTH[pixel]))


def emit(folder, kind, variable, values, **bands):
    """A granule whose swath is turned by a quarter, and set in a frame that spans several cells."""
    path = folder / f"EMIT_L2A_{kind}_001_20230405T060708_2309504_001.nc"
    table = np.zeros((2, 150, 140), "i4")
    table[:, 115:141, 117:137] = np.rot90(np.stack([ROWS, COLUMNS]) + 1, axes=(1, 2))
    with netCDF4.Dataset(path, "w") as file:
        file.geotransform, file.spatial_ref = [8, 0.01, 0, 41, 0, -0.01], CRS.from_epsg(4326).wkt
        put(file, variable, ("downtrack", "crosstrack", "bands"), values.transpose(1, 2, 0), -9999)
        for name, listed in bands.items():
            put(file.createGroup("sensor_band_parameters"), name, ("bands",), np.array(listed))
        location = file.createGroup("location")
        for name, places in (("lat", NORTH), ("lon", EAST)):
            put(location, name, ("downtrack", "crosstrack"), places, -9999)
        for name, indexes in zip(("glt_y", "glt_x"), table, strict=True):
            put(location, name, ("ortho_y", "ortho_x"), indexes, 0)
    return path


@pytest.mark.parametrize("named", ["file", "folder"])
def test_emit_is_placed_by_its_lookup_table_with_the_clouds_beside_it(named, tmp_path):
    values, good = CUBE.astype("f4") / 1e4, (CENTRES != 1400).astype("f4")
    path = emit(tmp_path, "RFL", "reflectance", values, wavelengths=CENTRES, good_wavelengths=good)
    emit(tmp_path, "RFLUNCERT", "reflectance_uncertainty", values / 9, wavelengths=CENTRES)
    flags = np.stack([ROWS < 3, ROWS > 9, COLUMNS == 5]).astype("f4")
    names = np.array(["Cloud flag", "Water flag", "Cirrus flag"], object)
    emit(tmp_path, "MASK", "mask", flags, mask_bands=names)

    scene = open_scene([path if named == "file" else tmp_path], variable="reflectance")
    expected = np.full((8, 150, 140), np.nan)
    expected[:, 115:141, 117:137] = np.rot90(values, axes=(1, 2))
    assert_array_equal(physical(pickle.loads(pickle.dumps(scene.complete)), (70, 99)), expected)
    assert (scene.grid.crs, scene.grid.transform) == ("EPSG:4326", Affine(0.01, 0, 8, 0, -0.01, 41))
    assert centres(scene) == CENTRES.tolist() and left_out(scene) == {"band 7": "bbl"}
    clouds = whole(scene.clouds).values[0]
    assert_array_equal(clouds[115:141, 117:137], np.rot90((ROWS < 3) | (COLUMNS == 5)))
    assert clouds.sum() == clouds[115:141, 117:137].sum()

    swath = open_scene([path], axes=["y", "x", "band"])
    assert_array_equal(physical(swath.complete), values)
    assert_on_the_swath(swath.grid)


def test_pace_level_2_has_ultraviolet_bands_and_clouds(tmp_path):
    dims = ("number_of_lines", "pixels_per_line", "wavelength_3d")
    with netCDF4.Dataset(path := tmp_path / "PACE_OCI.20240501T101010.L2.OC_AOP.nc", "w") as file:
        put(file.createGroup("sensor_band_parameters"), dims[2], dims[2:], CENTRES, units="nm")
        data = file.createGroup("geophysical_data")
        for name in ("Rrs", "Rrs_unc"):
            put(
                data,
                name,
                dims,
                CUBE.transpose(1, 2, 0),
                -32767,
                scale_factor=2e-6,
                add_offset=0.05,
            )
        put(data, "l2_flags", dims[:2], (512 * (ROWS < 2) + 16 * (ROWS == 9) + 2).astype("i4"))
        for name, places in (("latitude", NORTH), ("longitude", EAST)):
            put(file.createGroup("navigation_data"), name, dims[:2], places)
    scene = open_scene([path])
    assert_allclose(physical(scene.source), CUBE * 2e-6 + 0.05)
    assert_on_the_swath(scene.grid)
    facts = summary("composite", path, "--no-clean", "-o", tmp_path / "out.tif")
    assert column(facts, "color")[:3] == ["blue", "blue", "green"]
    assert facts["pixels_used"] == 17 * 26


def test_pace_level_1b_joins_its_three_detectors(tmp_path):
    values = CUBE.astype("f4") / 1e4
    with netCDF4.Dataset(path := tmp_path / "PACE_OCI.20240501T101010.L1B.nc", "w") as file:
        for part, bands in (("blue", [0, 1, 2, 4]), ("red", [3, 5]), ("SWIR", [6, 7])):
            dims = (f"{part}_bands", "scans", "SWIR_pixels" if part == "SWIR" else "pixels")
            put(file.createGroup("observation_data"), f"rhot_{part}", dims, values[bands], -32767)
            about = file.createGroup("sensor_band_parameters")
            put(about, f"{part}_wavelength", dims[:1], CENTRES[bands])
        for name, places in (("latitude", NORTH), ("longitude", EAST)):
            put(file.createGroup("geolocation_data"), name, ("scans", "pixels"), places)
    scene = open_scene([path])
    assert_array_equal(physical(scene.source), values)
    assert centres(scene) == CENTRES.tolist() and scene.level == "level-1"
    assert_on_the_swath(scene.grid)


def prisma(path, level, **attrs):
    """Each spectrometer runs from long to short waves, and has a band that is not in use."""
    with h5py.File(path, "w") as file:
        swath = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_HCO")
        for part, bands in (("Vnir", [5, 4, 3, 2, 1, 0]), ("Swir", [7, 6])):
            stored = np.concatenate([CUBE[:1] * 0, CUBE[bands]]).astype("u2")
            swath[f"Data Fields/{part.upper()}_Cube"] = stored.transpose(1, 0, 2)
            file.attrs[f"List_Cw_{part}"] = np.r_[0, CENTRES[bands]].astype("f4")
        end = "_VNIR" if level == "L1" else ""
        swath[f"Geolocation Fields/Latitude{end}"] = NORTH
        swath[f"Geolocation Fields/Longitude{end}"] = EAST
        if level == "L1":
            swath["Data Fields/Cloud_Mask"] = np.where(ROWS < 2, 1, 10).astype("u1")
        file.attrs.update(attrs)
    return path


def test_prisma_level_2d_joins_its_spectrometers_also_from_its_zip(tmp_path):
    scaling = {
        "L2ScaleVnirMin": 0,
        "L2ScaleVnirMax": 1,
        "L2ScaleSwirMin": 0.1,
        "L2ScaleSwirMax": 0.6,
    }
    corners = {
        "ULcorner_easting": 545_015,
        "LRcorner_easting": 545_765,
        "ULcorner_northing": 2_501_415,
    }
    corners = {f"Product_{key}": np.float32(value) for key, value in corners.items()}
    path = prisma(tmp_path / "PRS_L2D.he5", "L2D", Epsg_Code=32642, **scaling, **corners)
    with zipfile.ZipFile(tmp_path / "PRS_L2D.zip", "w") as archive:
        archive.write(path, path.name)
    for scene in (open_scene([path]), open_scene([tmp_path / "PRS_L2D.zip"])):
        assert_allclose(physical(scene.source), np.r_[CUBE[:6] / 65535, 0.1 + CUBE[6:] / 131070])
        assert centres(scene) == CENTRES.tolist() and scene.grid.crs == "EPSG:32642"
        assert scene.grid.transform == Affine(30, 0, 545_000, 0, -30, 2_501_430)
    assert centres(open_scene([path], variable="SWIR_Cube")) == [1400, 2200]


def test_prisma_level_1_is_radiance_on_a_swath(tmp_path):
    scaling = {"ScaleFactor_Vnir": 100, "Offset_Vnir": 0, "ScaleFactor_Swir": 200, "Offset_Swir": 1}
    scene = open_scene([prisma(tmp_path / "a.he5", "L1", **scaling)])
    assert_allclose(physical(scene.source), np.r_[CUBE[:6] / 100, CUBE[6:] / 200 - 1])
    assert_array_equal(whole(scene.clouds).values[0], ROWS < 2)
    assert_on_the_swath(scene.grid)
    with pytest.raises(RspcaError, match=r"ScaleFactor_Vnir.* is missing.*--axes"):
        open_scene([prisma(tmp_path / "b.he5", "L1")])


def test_neon_is_scaled_placed_and_without_its_water_bands(tmp_path):
    stored = np.where(ROWS + COLUMNS < 4, -9999, CUBE).astype("i2")
    with h5py.File(path := tmp_path / "tile.h5", "w") as file:
        group = file.create_group("SERC/Reflectance")
        group.attrs["Band_Window_1_Nanometers"] = [1340, 1445]
        group["Reflectance_Data"] = stored.transpose(1, 2, 0)
        group["Reflectance_Data"].attrs.update(Scale_Factor=[1e4], Data_Ignore_Value=[-9999.0])
        group["Metadata/Spectral_Data/Wavelength"] = CENTRES
        group["Metadata/Ancillary_Imagery/Slope"] = ROWS.astype("f4")
        group["Metadata/Coordinate_System/EPSG Code"] = "32618"
        info = "UTM,  1.000,  1.000,  368000.00,  4307000.0,  1.0,  1.0,  18,  North,  WGS-84"
        group["Metadata/Coordinate_System/Map_Info"] = np.bytes_(info)
    scene = open_scene([path])
    assert_allclose(physical(scene.complete), np.where(stored < 0, np.nan, CUBE / 1e4))
    assert centres(scene) == CENTRES.tolist() and left_out(scene) == {"band 7": "bbl"}
    assert scene.grid.crs == "EPSG:32618"
    assert scene.grid.transform == Affine(1, 0, 368_000, 0, -1, 4_307_000)
    assert_array_equal(
        physical(open_scene([path], variable="slope", nodata="none").source)[0], ROWS
    )
