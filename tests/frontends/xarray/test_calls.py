"""Who computes the chunks, and how often."""

import os

import distributed
import geopandas
import pytest
import rioxarray
import shapely
from distributed import Client
from numpy.testing import assert_allclose

import rspca
import rspca.xarray
from rspca.engine import graph
from tests.frontends.xarray.cubes import counted, counts, stacked
from tests.support import read

OPENERS = {
    "rspca": lambda scene: rspca.open(scene, chunks=64),
    "rioxarray": lambda scene: rioxarray.open_rasterio(scene, chunks=64),
    "stackstac": stacked,
}


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def of_every_method(cube, plots):
    scores = cube.rspca.pca()
    three = cube.isel(band=slice(3))
    methods = ("clean", "fill", "destripe", "denoise", "composite", "reconstruct", "sequence")
    return [
        *(getattr(cube.rspca, method)().values for method in methods),
        scores.persist().rspca.invert().values,
        three.rspca.colorspace().values,
        cube.rspca.change(cube.roll(x=1)).values,
        cube.rspca.fill(reference=cube.roll(y=1)).values,
        cube.isel(x=slice(70)).rspca.mosaic(cube.isel(x=slice(50, None)), balance=True).values,
        cube.rspca.fit(basis="full").rebuild.rmse,
        cube.rspca.spectrum(at=(500800, 4199200)).select_dtypes("number").to_numpy(float),
        cube.rspca.features(plots).sv1.values,
    ]


@pytest.mark.parametrize("opener", OPENERS)
def test_every_method_works_on_a_persisted_cube(opener, scene, cluster, tmp_path):
    boxes = [shapely.box(500500, 4199100 + up, 500700, 4199300 + up) for up in (0, 150, 500)]
    geopandas.GeoSeries(boxes, crs=32618).to_file(plots := tmp_path / "plots.gpkg")
    local = OPENERS[opener](scene).compute()
    expected = of_every_method(local, plots)
    rspca.write(local.rspca.composite(), tmp_path / "local.tif")
    with Client(cluster):
        cube = OPENERS[opener](scene).persist()
        for found, wanted in zip(of_every_method(cube, plots), expected, strict=True):
            assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)
        rspca.write(cube.rspca.composite(), tmp_path / "client.tif")
    assert_allclose(read(tmp_path / "client.tif"), read(tmp_path / "local.tif"), atol=1)


def assert_computed_once(cube, log):
    """Returns the processes that did it."""
    cube = counted(cube, log)
    cube.rspca.fit()
    most, processes = counts(log)
    assert most == 1
    for fit in (
        lambda: cube.rspca.clean().rspca.fit(),
        lambda: cube.rspca.clean()[:, 1:].rspca.fit(),
        lambda: cube.rspca.fit(no_clean=False),
    ):
        fit()
        assert counts(log)[0] in (1, 2)
    (cube - cube.mean()).chunk(x=25).rspca.pca(block_size=32)
    assert counts(log)[0] == 1
    return processes


def test_the_client_computes_each_chunk_once_for_a_fit(scene, client, tmp_path):
    cube = rioxarray.open_rasterio(scene, chunks={"band": 2, "y": 50, "x": 60}, masked=True)
    assert os.getpid() not in assert_computed_once(cube, tmp_path / "log")


def test_the_client_fits_a_cube_that_is_read_from_its_files(scene, client):
    with distributed.get_task_stream() as stream:
        rspca.open(scene).rspca.fit(block_size=64)
    assert len(stream.data) == 4


@pytest.mark.parametrize("held", [graph.HELD_BYTES, 20_000])
def test_threads_compute_each_chunk_once_even_if_few_fit_in_memory(
    held, scene, tmp_path, monkeypatch
):
    monkeypatch.setattr(graph, "HELD_BYTES", held)
    cube = rioxarray.open_rasterio(scene, chunks={"band": 2, "y": 40, "x": 30}, masked=True)
    assert_computed_once(cube, tmp_path / "log")
    fitted = (cube + 0).rspca.fit(scratch=tmp_path / "scratch", block_size=32)
    assert_allclose(fitted.eigenvalues, cube.compute().rspca.fit().eigenvalues)
    assert not list(tmp_path.glob("scratch/*"))
