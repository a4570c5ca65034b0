"""NetCDF, HDF5 and Zarr files, written by other libraries than those that read them."""

import gc
import pickle
import shutil
import struct
import tarfile
import zipfile

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import Affine
from rasterio.crs import CRS

import rspca.xarray
from rspca import RspcaError
from rspca.io.arrays.backends import Hdf5, Zarr
from rspca.io.arrays.chunked import shape_of
from rspca.io.opening.scenes import open_scene
from rspca.sources.grid import Window
from tests import oracles
from tests.io.reading import physical
from tests.running import refusal, summary
from tests.support import read, read_physical, write_scene

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

RNG = np.random.default_rng(0)
CUBE = (2000 + np.tensordot(RNG.normal(0, 90, (9, 4)), RNG.normal(size=(4, 11, 14)), 1)).astype(
    "i2"
)
CENTRES = np.linspace(450, 850, 9)
PLACE = Affine(30, 0, 300_000, 0, -30, 5_000_010)
FORMATS = ["classic", "netcdf4", "deflated", "zarr2", "zarr3", "zipped"]


def labelled(values=CUBE):
    coords = {
        "wavelength": ("wavelength", CENTRES / 1000, {"units": "um"}),
        "y": 4_999_995 - 30.0 * np.arange(11),
        "x": 300_015 + 30.0 * np.arange(14),
    }
    variables = {
        "r": (("wavelength", "y", "x"), values, {"grid_mapping": "utm"}),
        "utm": ((), 0, {"crs_wkt": CRS.from_epsg(32633).to_wkt()}),
    }
    return xarray.Dataset(variables, coords)


def saved(data, folder, kind):
    if kind in ("classic", "netcdf4", "deflated"):
        packing = {"r": {"zlib": True, "chunksizes": (4, 5, 6)}} if kind == "deflated" else None
        format = "NETCDF3_64BIT" if kind == "classic" else "NETCDF4"
        data.to_netcdf(folder / "a.nc", format=format, engine="netcdf4", encoding=packing)
        return folder / "a.nc"
    data.to_zarr(folder / "a.zarr", zarr_format=2 if kind == "zarr2" else 3)
    if kind == "zipped":
        return shutil.make_archive(folder / "a.zarr", "zip", folder / "a.zarr")
    return folder / "a.zarr"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    order=st.permutations(["wavelength", "y", "x"]),
    turned=st.sets(st.sampled_from(["wavelength", "y", "x"])),
    kind=st.sampled_from(FORMATS),
)
def test_every_order_and_direction_gives_the_same_components_in_the_same_place(
    order, turned, kind, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("axes")
    data = labelled().transpose(*order).isel(dict.fromkeys(turned, slice(None, None, -1)))
    summary("pca", saved(data, folder, kind), "-o", folder / "out.tif", "--components", 3)
    expected = oracles.pca(CUBE.astype(float))[1][:3]
    assert_allclose(read_physical(folder / "out.tif"), expected, atol=1e-2)
    with rasterio.open(folder / "out.tif") as out:
        assert (out.crs, out.transform) == ("EPSG:32633", PLACE)
    scores = data.rspca.pca(components=3).transpose(..., "y", "x")
    assert_allclose(scores.sortby("x").sortby("y", ascending=False), expected, atol=1e-2)


@pytest.mark.parametrize("kind", FORMATS)
def test_windows_and_bands_of_a_packed_file_survive_pickling(kind, tmp_path):
    values = np.where(CUBE % 17, CUBE / 1e4 - 0.1, np.nan)
    data = labelled(values).transpose("y", "x", "wavelength")
    packing = {"dtype": "i2", "scale_factor": 1e-4, "add_offset": -0.1, "_FillValue": -9999}
    data["r"].encoding = packing
    if kind == "deflated":
        data = labelled(values)
    scene = open_scene([saved(data, tmp_path, kind)], bands=["8", "2", "3"])
    assert [band.wavelength for band in scene.catalog] == CENTRES.tolist()
    source = pickle.loads(pickle.dumps(scene.source))
    assert_allclose(physical(source), values[[7, 1, 2]], atol=1e-7)
    whole, window = source.read(scene.grid.window), Window(3, 4, 7, 9)
    assert_array_equal(source.read(window).values, whole.crop(window).values)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f8"])
@pytest.mark.parametrize(
    "filters", [{}, {"shuffle": True}, {"fletcher32": True}, {"compression": None}]
)
def test_hdf5_with_chunks_that_were_never_written(dtype, filters, tmp_path):
    values = (CUBE % 200 + 1).astype(dtype).transpose(1, 2, 0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"chunks": (4, 5, 6), "compression": "gzip", "fillvalue": 7, **filters}
        file.create_dataset("cube", values.shape, dtype, **options)[:8] = values[:8]
        expected = file["cube"][()].transpose(2, 0, 1)
        file["metadata/wavelengths"] = CENTRES
    assert_array_equal(physical(open_scene([tmp_path / "a.h5"], nodata="none").source), expected)


@pytest.mark.parametrize("kind", ["deflated", "zarr3"])
def test_large_chunks_are_decoded_once_and_leave_no_file(kind, tmp_path, monkeypatch):
    path, decoded, backend = saved(labelled(), tmp_path, kind), [], Zarr if "zarr" in kind else Hdf5
    plain = backend.read
    monkeypatch.setattr(backend, "read", lambda *given: decoded.append(given) or plain(*given))
    monkeypatch.setattr("rspca.io.arrays.store.LARGEST_TILE", 100)
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    scene = open_scene([path])
    assert_array_equal(physical(scene.source, (3, 4)), CUBE)
    assert sum(np.prod(shape_of(key)) for _, name, key in decoded if name == "r") == CUBE.size
    assert any(temporary.iterdir())
    del scene
    gc.collect()
    assert not any(temporary.iterdir())


def test_a_file_in_an_archive_is_copied_to_scratch_space(tmp_path, monkeypatch):
    labelled().to_netcdf(tmp_path / "a.nc")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.nc", "a.nc")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "a.nc" / "unusable"))
    words = "fill", tmp_path / "a.zip", "-o", tmp_path / "out.tif"
    assert "as scratch space" in refusal(*words)
    summary(*words, "--scratch", tmp_path / "scratch")
    gc.collect()
    assert not any((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_bare_arrays_need_their_axes_said(name, tmp_path):
    stored, path = CUBE.transpose(1, 0, 2), tmp_path / name
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["cube"] = stored
    else:
        zarr.save_array(path, stored)
    with pytest.raises(RspcaError, match="--axes y,x,band"):
        open_scene([path])
    assert_array_equal(rspca.open(path, axes="y,band,x"), CUBE)


@pytest.mark.parametrize("driver", ["netCDF", "Zarr"])
@pytest.mark.parametrize("placed", [True, False])
def test_what_gdal_wrote_is_read_as_gdal_reads_it(driver, placed, tmp_path):
    place = {} if placed else {"crs": None, "transform": None}
    place["nodata"] = CUBE[0, 0, 0] if driver == "netCDF" else None
    values = CUBE if driver == "netCDF" else CUBE[:1]  # or GDAL loses the CRS
    tiff = write_scene(tmp_path / "a.tif", values, **place)
    copy = tmp_path / ("b.nc" if driver == "netCDF" else "b.zarr")
    if driver == "Zarr":
        write_scene(copy, values, driver=driver, **place)
    else:
        rasterio.shutil.copy(tiff, copy, driver=driver)
    ours, theirs = open_scene([copy]), open_scene([tiff])
    assert ours.grid == theirs.grid
    assert_array_equal(physical(ours.source), physical(theirs.source))


def test_gdal_names_and_archives_lead_to_the_same_reader(tmp_path):
    path = saved(labelled().transpose("y", "x", "wavelength"), tmp_path, "netcdf4")
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "inner/a.nc")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(path, "a.nc")
    for name in (
        f'NETCDF:"{path}":r',
        f"netcdf:{path}:r",
        f'HDF5:"{path}"://r',
        *tmp_path.glob("a.[zt]*"),
    ):
        scene = open_scene([name])
        assert_array_equal(physical(pickle.loads(pickle.dumps(scene.source))), CUBE)
        assert scene.files[0] in (path, name)


@pytest.mark.parametrize("kind", ["classic", "deflated"])
def test_a_url_is_read_by_its_axes_too_and_keeps_its_secret(kind, server, tmp_path):
    saved(labelled().transpose("y", "x", "wavelength"), tmp_path, kind)
    scene = open_scene([f"http://{server}/a.nc?token=secret"])
    assert_array_equal(physical(scene.source), CUBE)
    assert "secret" not in f"{scene.name} {scene.notes} {scene.source.layout.tags}"


def test_a_netcdf_mask_lies_where_its_coordinates_say(tmp_path):
    flags = labelled((CUBE > 2000).astype("i1")).isel(wavelength=0, y=slice(None, None, -1))
    mask = saved(flags.transpose("x", "y"), tmp_path, "netcdf4")
    cube = rspca.open(saved(labelled(), tmp_path, "zarr3"), mask=mask)
    assert_array_equal(cube, np.where(CUBE[0] > 2000, np.nan, CUBE))


def test_an_hdf_eos_grid_is_placed_and_odd_attributes_do_no_harm(tmp_path):
    structure = """GROUP=GridStructure GROUP=GRID_1 GridName="G" XDim=14 YDim=11
    UpperLeftPointMtrs=(300000,5000010) LowerRightMtrs=(300420,4999680) Projection=HE5_GCTP_UTM
    ZoneCode=33 SphereCode=12 GridOrigin=HE5_HDFE_GD_UL GROUP=DataField OBJECT=DataField_1
    DataFieldName="M1" DimList=("YDim","XDim") END_OBJECT=DataField_1 END_GROUP=DataField
    END_GROUP=GRID_1 END_GROUP=GridStructure END"""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_("\n".join(structure.split()))
        file["HDFEOS/GRIDS/G/Data Fields/M1"] = CUBE[0]
        file["HDFEOS/loop"], file["dangling"] = file["HDFEOS"], h5py.SoftLink("/nowhere")
        file.attrs.create("author", b"Ren\xe9", dtype=h5py.string_dtype())
        file.attrs["nothing"] = h5py.Empty("f4")
    summary("fill", tmp_path / "a.h5", "-o", tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out:
        assert (out.crs, out.transform) == ("EPSG:32633", PLACE)
        assert_array_equal(out.read(), CUBE[:1])


def test_unsigned_bytes_and_samples_never_written(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        for dim in "yx":
            file.createDimension(dim, 2)
        counts = file.createVariable("counts", "i1", ("y", "x"), fill_value=-1)
        counts[:], counts._Unsigned = [[1, -56], [-1, 3]], "true"
        file.createVariable("half", "f4", ("y", "x"))[0] = [5, 6]
    expected = [[[1, 200], [np.nan, 3]], [[5, 6], [np.nan, np.nan]]]
    assert_array_equal(rspca.open(tmp_path / "a.nc"), expected)


@pytest.mark.parametrize(("calendar", "last"), [("standard", "03-01"), ("noleap", "03-02")])
def test_bands_of_several_dates_are_told_apart(calendar, last, tmp_path):
    time = ("time", [0, 60], {"units": "days since 2020-01-01", "calendar": calendar})
    colors, dates = ("blue", "green", "red", "nir"), CUBE[:8].reshape(2, 4, 11, 14)
    variables = {name: (("time", "y", "x"), dates[:, at]) for at, name in enumerate(colors)}
    scene = open_scene([saved(xarray.Dataset(variables, {"time": time}), tmp_path, "classic")])
    assert [band.name for band in scene.catalog[3:5]] == ["2020-01-01 nir", f"2020-{last} blue"]
    assert all(band.wavelength for band in scene.catalog)
    assert_array_equal(physical(scene.source), CUBE[:8])


def test_the_one_spectral_cube_is_chosen_and_a_doubt_is_refused_first(tmp_path):
    data = labelled().assign(elevation=(("y", "x"), CUBE[0])).assign_attrs(scale_factor=9)
    assert_array_equal(rspca.open(saved(data, tmp_path, "classic")), CUBE)
    two = saved(data.assign(other=data["r"]).isel(wavelength=[0, 1]), tmp_path, "zarr2")
    said = " ".join(refusal("composite", two, "-o", tmp_path / "out.tif").split())
    assert "elevation, other, r. Choose one with --variable" in said


@pytest.mark.parametrize("kind", ["classic", "netcdf4", "deflated"])
@pytest.mark.parametrize("kept", [0.02, 0.9])
def test_a_truncated_file_is_refused(kind, kept, tmp_path):
    path = saved(labelled(), tmp_path, kind)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(RspcaError, match="truncated"):
        rspca.open(path).compute()


@pytest.mark.parametrize(
    ("start", "said"),
    [
        (struct.pack(">4sHI", b"\x0e\x03\x13\x01", 0, 0), "HDF4.*gdal_translate"),
        (b"CDF\x05", "CDF-5.*nccopy"),
        (b"\x93NUMPY", "NumPy.*to_zarr"),
        (b"\n<!DOCTYPE html>", "web page"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(start, said, tmp_path):
    (tmp_path / "a.hdf").write_bytes(start + bytes(600))
    with pytest.raises(RspcaError, match=said):
        open_scene([tmp_path / "a.hdf"])


@pytest.mark.parametrize("big", [False, True])
def test_the_pages_of_a_tiff_are_its_frames(big, tmp_path):
    first, *others = (
        Image.fromarray(frame) for frame in [*CUBE.astype("f4"), CUBE[0, :4].astype("f4")]
    )
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, big_tiff=big)
    scene = open_scene([tmp_path / "a.tif"], frames=True)
    assert_array_equal(physical(scene.source), CUBE)
    assert scene.catalog[8].name == "page 9" and scene.files == (tmp_path / "a.tif",)
    assert "another size" in " ".join(scene.notes)


def test_half_floats_are_read_as_single_ones(tmp_path):
    halves = (CUBE / 1e4).astype("f2").astype("f4")
    path = write_scene(tmp_path / "a.tif", halves, nbits=16)
    summary("fill", path, "-o", tmp_path / "out.tif")
    assert_array_equal(read(tmp_path / "out.tif"), halves)
