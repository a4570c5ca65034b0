"""All that a fit depends on travels with the cube."""

import shutil

import numpy as np
import pytest
import rasterio
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rspca
from tests import oracles
from tests.support import OLINDA, ROOT, read, write_scene

STEPS = {
    "compute": lambda cube: cube.compute(),
    "chunk": lambda cube: cube.chunk({"band": 3, "y": 17, "x": 23}),
    "persist": lambda cube: cube.persist(),
    "transpose": lambda cube: cube.transpose(*cube.dims[1:], cube.dims[0]),
    "flip y": lambda cube: cube.isel(y=slice(None, None, -1)),
    "flip x": lambda cube: cube.isel(x=slice(None, None, -1)),
    "attrs": lambda cube: cube.assign_attrs(note="mine"),
    "reorder": lambda cube: cube.roll(band=2, roll_coords=True),
    "reverse": lambda cube: cube.isel(band=slice(None, None, -1)),
}


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    """The Landsat sample with a bright cloud, saturated pixels and a corner of zeros."""
    folder = shutil.copytree(ROOT / "sample_scenes/landsat8", tmp_path_factory.mktemp("l8") / "in")
    for file in folder.glob("*.TIF"):
        with rasterio.open(file, "r+") as dataset:
            values, quality = dataset.read(), file.stem.endswith("BQA")
            values[:, 20:30, 5:25] = 2800 if quality else 30_000
            values[:, :6, :6] *= quality
            values[:, 35, 20:24] = 2724 if quality else 29_000
            dataset.write(values)
    return folder


@pytest.fixture(scope="module", params=[{}, {"nodata": "none"}, {"bands": "B2,B4,B5,B10"}], ids=str)
def opened(request, delivery):
    cube = rspca.open(delivery, **request.param)
    return cube, cube.rspca.pca().rspca.model


def assert_same_model(model, expected):
    order = [[band.name for band in model.bands].index(band.name) for band in expected.bands]
    assert (len(model.bands), model.level) == (len(order), expected.level)
    assert [model.bands[at] for at in order] == list(expected.bands)
    assert model.pixels_used == expected.pixels_used
    assert_allclose(model.eigenvalues, expected.eigenvalues, rtol=2e-3)
    assert_allclose(np.take(model.means, order), expected.means, rtol=1e-6)
    assert_allclose(model.transform.forward[:3, order], expected.transform.forward[:3], atol=1e-3)


@settings(max_examples=15)
@given(st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=4))
def test_handling_a_cube_leaves_its_model(opened, steps):
    cube, expected = opened
    for step in steps:
        cube = STEPS[step](cube)
    assert_same_model(cube.rspca.pca().rspca.model, expected)


@settings(max_examples=5)
@given(st.integers(0, 15), st.integers(25, 41), st.integers(0, 15), st.integers(25, 41))
def test_a_crop_gives_the_model_of_its_clear_pixels(opened, top, bottom, left, right):
    clear = opened[0].values.astype(float)
    clear[:, 20:30, 5:25] = clear[:, 35, 20:24] = np.nan
    pixels = clear[:, top:bottom, left:right].reshape(len(clear), -1)
    pixels = pixels[:, ~np.isnan(pixels).any(axis=0)]
    model = opened[0][:, top:bottom, left:right].rspca.pca().rspca.model
    assert model.pixels_used == pixels.shape[1]
    assert_allclose(model.eigenvalues[:3], np.linalg.eigvalsh(np.cov(pixels))[:-4:-1], rtol=1e-4)


def test_zeros_that_were_declared_data_stay_data(delivery):
    for nodata, used in ((None, 41 * 41 - 240), ("none", 41 * 41 - 204)):
        cube = rspca.open(delivery, nodata=nodata).compute()
        assert cube.rspca.fit().pixels_used == used


def test_options_and_corrections_keep_the_clouds(delivery):
    cube, clear = rspca.open(delivery), 41 * 41 - 240
    assert cube.rspca.fit(bands="B2,B3,B5").pixels_used == clear
    assert cube.rspca.clean().compute().rspca.fit().pixels_used == clear
    assert int(cube.compute().rspca.pca(mask_clouds=True)[0].count()) == clear + 4


def test_a_flipped_cube_is_sampled_on_the_same_ground(tmp_path):
    cube = rspca.open(write_scene(tmp_path / "in.tif", np.tile(read(OLINDA)[2:], (1, 2, 2))[:, 2:]))
    flipped = cube[:, ::-1, ::-1].rspca.composite()
    assert_allclose(flipped.rspca.model.stretch, cube.rspca.fit().stretch, rtol=1e-6)
    rspca.write(flipped, tmp_path / "out.tif")
    assert_array_equal(read(tmp_path / "out.tif"), flipped[:, ::-1, ::-1])
    assert read(tmp_path / "out.tif").dtype == "uint8"


def test_frames_keep_their_times(tmp_path):
    year = rspca.open(ROOT / "sample_scenes/climate_1999.nc", variable="tas", frames=True)
    assert_same_model(
        year.compute().rspca.sequence().rspca.model, year.rspca.sequence().rspca.model
    )


@pytest.mark.parametrize("chunks", [64, {"band": 1, "x": -1}, (3, 50, 70), "auto", -1])
def test_open_takes_chunks(chunks, scene):
    cube = rspca.open(scene, chunks=chunks)
    assert (
        cube.chunks
        == xarray.DataArray(cube.values, dims=cube.dims)
        .chunk(dict(zip(cube.dims, chunks, strict=True)) if isinstance(chunks, tuple) else chunks)
        .chunks
    )
    assert_array_equal(cube, rspca.open(scene))
    assert_allclose(cube.rspca.pca(), oracles.pca(cube.values.astype(float))[1], atol=1e-6)


@pytest.mark.parametrize("chunks", [{"time": 1}, (1, 2), "large"])
def test_chunks_that_do_not_fit_are_refused(chunks, scene):
    with pytest.raises(rspca.RspcaError, match="chunks"):
        rspca.open(scene, chunks=chunks)


def test_a_cloudy_cube_is_saved_by_other_libraries(delivery, tmp_path):
    import rioxarray  # noqa: F401

    cube = rspca.open(delivery)
    cube.rio.to_raster(tmp_path / "out.tif")
    cube.to_netcdf(tmp_path / "out.nc")
    assert str(delivery).encode() not in (tmp_path / "out.nc").read_bytes()
    with xarray.open_dataarray(tmp_path / "out.nc", decode_coords="all") as saved:
        assert_same_model(saved.rspca.fit(), cube.rspca.fit())


def test_a_mosaic_of_crops_is_the_cube_with_its_clouds(delivery):
    cube = rspca.open(delivery)
    whole = cube[:, :, 15:].rspca.mosaic(cube[:, :, :22].compute()).compute()
    xarray.testing.assert_allclose(whole.reset_coords(drop=True), cube.reset_coords(drop=True))
    assert_same_model(whole.rspca.fit(), cube.rspca.fit())
