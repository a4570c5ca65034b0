import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import rasterio.shutil
import shapely
from numpy.testing import assert_allclose

from tests.running import column, refusal, summary
from tests.support import OLINDA, read, write_scene

TWICE = ("VV", "VH", "ratio") * 2


@pytest.fixture
def two_dates(tmp_path):
    path = write_scene(tmp_path / "two.tif", read(OLINDA))
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = TWICE
    return path


def test_a_model_finds_its_own_among_bands_of_one_name(two_dates, tmp_path):
    first, second = tmp_path / "a.tif", tmp_path / "b.tif"
    summary("pca", two_dates, "--bands", "4-6", "-o", first)
    summary("pca", two_dates, "--model", first, "-o", second)
    assert_allclose(read(second), read(first), atol=1e-4)
    assert "Give a position: 1" in refusal(
        "pca", two_dates, "--bands", "vv", "-o", tmp_path / "c.tif"
    )


def test_bands_of_one_name_keep_it_and_have_their_own_figures(two_dates, tmp_path):
    facts = summary("clean", two_dates, "-o", tmp_path / "clean.tif")
    assert len(set(column(facts, "noise_ratio"))) == 6
    with rasterio.open(tmp_path / "clean.tif") as dataset:
        assert dataset.descriptions == TWICE
        left, bottom, right, top = dataset.bounds
    halves = shapely.box([left, left + 1], bottom, [right, (left + right) / 2], top)
    geopandas.GeoSeries(halves, crs=dataset.crs).to_file(tmp_path / "regions.gpkg")
    summary("rank", tmp_path / "regions.gpkg", "--scene", two_dates, "-o", tmp_path / "r.csv")
    means = pandas.read_csv(tmp_path / "r.csv").filter(like="mean_")
    assert_allclose(means.iloc[0], read(OLINDA).mean(axis=(1, 2)))


@pytest.mark.parametrize("as_mask", [False, True])
def test_a_file_behind_nested_vrts_is_an_input(as_mask, tmp_path):
    source = write_scene(tmp_path / "source.tif", np.arange(192, dtype="uint8").reshape(3, 8, 8))
    scene = write_scene(tmp_path / "scene.tif", read(source))
    rasterio.shutil.copy(source, tmp_path / "inner.vrt", "VRT")
    outer = tmp_path / "outer.vrt"
    outer.write_text((tmp_path / "inner.vrt").read_text().replace("source.tif", "inner.vrt"))
    inputs = [scene, "--fit-on", outer] if as_mask else [outer]
    assert "also an input" in refusal("pca", *inputs, "-o", source, "--overwrite")


@pytest.mark.parametrize("factor", [1e60, 1e-60])
def test_scores_that_float32_cannot_hold_are_refused(factor, tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA).astype(float) * factor)
    assert "float32 cannot hold" in refusal("pca", scene, "-o", tmp_path / "out.tif")
    summary("pca", scene, "-o", tmp_path / "out.tif", "--scale", "std")
    assert 1 < read(tmp_path / "out.tif")[0].std() < 3
