"""Results have the dimensions and coordinates of the user's array, and its graph."""

import dask.callbacks
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import rspca
import rspca.xarray
from tests import oracles
from tests.frontends.xarray.cubes import stacked
from tests.running import summary
from tests.support import TRANSFORM, read, read_physical, write_scene

FORMS = {
    "rioxarray": lambda scene: rioxarray.open_rasterio(scene, mask_and_scale=True, chunks=64),
    "renamed": lambda scene: rspca.open(scene).rename(band="channel", y="north", x="across").T,
    "flipped": lambda scene: rspca.open(scene)[::-1, ::-1].compute(),
    "unlabelled": lambda scene: xarray.DataArray(read_physical(scene).T, dims=("u", "v", "w")),
    "stackstac": stacked,
}


@pytest.mark.parametrize("form", FORMS)
def test_results_line_up_with_their_input(form, scene):
    cube = FORMS[form](scene)
    axes = {"axes": ["v", "u"]} if form == "unlabelled" else {}
    clean, scores = cube.rspca.clean(**axes), cube.rspca.pca(**axes)
    assert clean.dims == scores.dims == cube.dims
    for name, coordinate in cube.coords.items():
        assert clean[name].variable.equals(coordinate.variable)
        assert 4 in coordinate.shape or scores[name].variable.equals(coordinate.variable)
    change = abs(cube - clean)
    assert change.shape == cube.shape and float(change.max()) > 2
    assert 1 <= int((change > 1e-6).sum()) < 20
    assert_allclose(scores.rspca.invert(**axes), cube, rtol=1e-5, atol=1e-6)


def test_a_dataset_is_corrected_as_a_dataset(scene):
    data = rspca.open(scene).to_dataset("band")
    filled = data.rspca.fill()
    assert_allclose(filled.to_dataarray(), rspca.open(scene).compute().rspca.fill(), atol=1e-7)
    assert list(data.rspca.fill(bands="red,blue")) == ["blue", "red"]
    assert filled.rspca.summary["bands"] and data.rspca.pca().dims == ("band", "y", "x")


def test_bands_that_are_left_out_keep_their_place_in_a_correction(scene):
    cube = rioxarray.open_rasterio(scene, mask_and_scale=True)
    cube = cube.assign_coords(wavelength=("band", [490, 560, 665, 11_000]))
    clean = cube.rspca.clean()
    assert_allclose(clean[3], cube[3], atol=1e-7)
    assert len(clean.rspca.fit().bands) == len(clean.compute().rspca.fit().bands) == 3


def test_an_area_crops_the_users_coordinates(scene, tmp_path):
    area = np.zeros((1, 100, 120), "uint8")
    area[:, 30:80, 40:100] = 1
    cube, aoi = rspca.open(scene)[:, ::-1], write_scene(tmp_path / "aoi.tif", area)
    for method in ("pca", "fill"):
        part, whole = (getattr(cube.rspca, method)(**more) for more in ({"aoi": aoi}, {}))
        xarray.testing.assert_allclose(part, whole[:, 20:70, 40:100])


@pytest.mark.parametrize("handling", [lambda cube: cube, xarray.DataArray.compute])
def test_a_stackstac_result_is_written_in_its_place(handling, scene, tmp_path):
    rspca.write(handling(stacked(scene).rspca.pca()), tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out:
        assert (out.crs, out.transform) == ("EPSG:32618", TRANSFORM)


@pytest.mark.parametrize("form", ["array", "last", "dataset"])
def test_dates_share_one_model_and_are_kept(form, scene):
    first = rspca.open(scene, chunks=64)
    days = xarray.DataArray(
        np.array(["2020-01-01", "2020-02-01", "2020-03-01"], "M8[ns]"), dims="t"
    )
    cube = xarray.concat([first, 2 * first + 0.1, first * np.nan], days)
    data = {"array": cube, "last": cube.transpose(..., "t"), "dataset": cube.to_dataset("band")}[
        form
    ]
    scores = data.rspca.pca(components=2)
    assert_array_equal(scores.t, days)
    assert scores.dims == (data.dims if form == "last" else cube.dims)
    expected = oracles.pca(np.concatenate(cube.values, axis=1).astype(float))[1][:2]
    assert_allclose(np.concatenate(scores.transpose("t", ...).values, axis=1), expected, atol=1e-5)
    assert dict((data - data.rspca.fill()).sizes) == dict(data.sizes)
    spectra = data.isel(t=[0, 1]).rspca.spectrum(at=(500800, 4199200))
    assert spectra.t.tolist() == list(days.to_index()[:2].repeat(4))


def test_a_lazy_input_is_in_the_graph_and_no_task_computes(scene, monkeypatch):
    cube = rioxarray.open_rasterio(scene, chunks=32) + 0
    result = cube.rspca.clean().rspca.fill().rspca.reconstruct(basis="full")
    assert cube.data.name in result.data.dask.layers
    expected = cube.compute().rspca.clean().rspca.fill().rspca.reconstruct(basis="full").values
    graphs = []

    def scheduler(graph, keys, **options):
        graphs.append(graph)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=scheduler):
        assert_allclose(result.values, expected, atol=1e-5)
    assert len(graphs) == 1


@pytest.mark.parametrize("form", ["rioxarray", "flipped"])
def test_names_follow_the_input_and_the_options(form, scene):
    def name(**options):
        return FORMS[form](scene).rspca.clean(**options).rspca.pca().data.name

    before = name()
    assert before == name() != name(threshold=9)
    write_scene(scene, read(scene) + 1)
    assert name() != before


def test_another_date_may_be_an_array(scene, tmp_path):
    other = write_scene(tmp_path / "other.tif", np.roll(read(scene), 1, axis=2) + 500)
    summary("fill", scene, "--reference", other, "-o", tmp_path / "out.tif", "--block-size", 32)
    reference = rioxarray.open_rasterio(other, chunks=40) + 0
    filled = (rioxarray.open_rasterio(scene, chunks=32) + 0).rspca.fill(reference=reference)
    assert reference.data.name in filled.data.dask.layers
    assert_allclose(filled, read_physical(tmp_path / "out.tif"), atol=1e-6)


def test_an_undeclared_collar_is_found_in_chunks_as_in_the_file(scene):
    values = read(scene) + 1
    values[:, np.add.outer(np.arange(100), np.arange(120)) < 90] = 0
    write_scene(scene, values)
    chunked = rioxarray.open_rasterio(scene, chunks=16) + 0
    assert_allclose(chunked.rspca.pca(), rspca.open(scene).rspca.pca(), atol=1e-3)


def test_rioxarray_saves_a_corrected_choice_of_bands_by_their_names(scene, tmp_path):
    rioxarray.open_rasterio(scene).sel(band=[3, 1]).rspca.fill().rio.to_raster(tmp_path / "out.tif")
    assert rspca.open(tmp_path / "out.tif").band.values.tolist() == ["red", "blue"]
