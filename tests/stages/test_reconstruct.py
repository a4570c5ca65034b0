import numpy as np
import pandas
import pytest
import rasterio
from numpy.testing import assert_allclose

from rspca.io.raster.dataset import RasterSource
from tests import oracles
from tests.running import column, refusal, summary
from tests.support import OLINDA, SENTINEL2, TRANSFORM, read, read_physical, write_scene

BASES = ("linear", "laplacian", "quadratic", "full")


@pytest.fixture
def scene(tmp_path):
    """With a collar, a hole in one band, a scale and units."""
    cube = read(SENTINEL2)[:, :150, :170]
    cube[:, np.add.outer(np.arange(150), np.arange(170)) < 40] = 0
    cube[4, 60:70, 30:100] = 0
    return write_scene(
        tmp_path / "in.tif",
        cube,
        nodata=0,
        scales=[1e-4] * 10,
        offsets=[-0.1] * 10,
        units=["reflectance"] * 10,
        names=list("abcdefghij"),
        wavelengths=range(450, 950, 50),
    )


@pytest.mark.parametrize("basis", BASES)
def test_each_basis_is_least_squares_and_invert_equals_it(basis, scene, tmp_path):
    options = "--basis", basis, "--no-clean", "--block-size", 32
    out, residual, channels, inverted = (tmp_path / f"{name}.tif" for name in "abcd")
    facts = summary("reconstruct", scene, "-o", out, "--residual", residual, *options)
    summary("composite", scene, "-o", channels, "--float", *options)
    summary("invert", channels, "-o", inverted)
    cube, rebuilt = read_physical(scene), read_physical(out)
    assert_allclose(rebuilt, oracles.rebuild(cube, read(channels).astype(float), basis), atol=1e-6)
    assert_allclose(read(inverted), rebuilt, atol=1e-7)
    assert_allclose(read(residual), cube - rebuilt, atol=1e-7)
    errors, _ = oracles.pixels(cube - rebuilt)
    assert_allclose(column(facts, "mae"), np.abs(errors).mean(axis=1), rtol=1e-4)
    assert_allclose(column(facts, "rmse"), np.sqrt((errors**2).mean(axis=1)), rtol=1e-4)
    for file in (out, inverted):
        with rasterio.open(file) as dataset:
            assert dataset.descriptions == tuple("abcdefghij")
            assert dataset.units[3] == "reflectance" and float(dataset.tags(2)["wavelength"]) == 500


def test_no_augmented_basis_is_worse_than_linear(tmp_path):
    linear, *others = (
        np.array(
            column(
                summary("reconstruct", OLINDA, "-o", tmp_path / f"{basis}.tif", "--basis", basis),
                "rmse",
            )
        )
        for basis in BASES
    )
    assert all((errors <= linear).all() for errors in others)


@pytest.mark.parametrize(
    "options", ["", "--scale std", "--whiten --scale range", "--method mnf", "--method iterative"]
)
def test_invert_of_all_components_returns_the_input(options, scene, tmp_path):
    summary("pca", scene, "-o", tmp_path / "scores.tif", *options.split())
    summary("invert", tmp_path / "scores.tif", "-o", tmp_path / "back.tif")
    cube = read_physical(scene)
    assert_allclose(read(tmp_path / "back.tif"), cube + 0 * cube.sum(axis=0), atol=5e-7)


def test_invert_names_what_is_missing(tmp_path):
    out = tmp_path / "out.tif"
    summary("composite", OLINDA, "-o", tmp_path / "picture.tif")
    summary("pca", OLINDA, "-o", tmp_path / "scores.tif", "--components", 3)
    assert "no rspca model" in refusal("invert", OLINDA, "-o", out)
    assert "--float" in refusal("invert", tmp_path / "picture.tif", "-o", out)
    assert "no component 5" in refusal(
        "invert", tmp_path / "scores.tif", "-o", out, "--keep", "1,5"
    )


def test_spectrum_gives_the_pixels_of_the_scene_and_of_reconstruct(scene, tmp_path):
    x, y = TRANSFORM * (100.5, 80.5)
    (tmp_path / "points.csv").write_text(f"name,x,y\nfield,{x},{y}\nfar away,0,0\n")
    summary("reconstruct", scene, "-o", tmp_path / "rebuilt.tif")
    facts = summary(
        "spectrum", scene, "-o", tmp_path / "out.csv", "--points", tmp_path / "points.csv"
    )
    table = pandas.read_csv(tmp_path / "out.csv").set_index("point")
    assert_allclose(table.loc["field", "original"], read_physical(scene)[:, 80, 100], rtol=1e-6)
    assert_allclose(
        table.loc["field", "rebuilt"], read(tmp_path / "rebuilt.tif")[:, 80, 100], atol=1e-7
    )
    assert table.loc["far away", "original"].isna().all() and "far away" in " ".join(facts["notes"])


@pytest.mark.parametrize("saved_by", ["composite", "reconstruct"])
def test_spectrum_with_a_model_reads_little(saved_by, tmp_path, monkeypatch):
    scene = write_scene(tmp_path / "in.tif", np.tile(read(OLINDA), (1, 8, 8)))
    summary(saved_by, scene, "-o", tmp_path / "model.tif", "--no-clean")
    sizes, plain_read = [], RasterSource.read
    monkeypatch.setattr(
        RasterSource,
        "read",
        lambda self, window: sizes.append(window.size) or plain_read(self, window),
    )
    facts = summary(
        "spectrum",
        scene,
        "-o",
        tmp_path / "out.csv",
        "--at",
        *(TRANSFORM * (900, 700)),
        "--model",
        tmp_path / "model.tif",
    )
    assert facts["passes"] == 0 and 0 < sum(sizes) < 64 * 352 * 349 / 10
    table = pandas.read_csv(tmp_path / "out.csv")
    assert_allclose(table["rebuilt"], table["original"], atol=8)
