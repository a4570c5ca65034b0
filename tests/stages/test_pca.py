import csv

import numpy as np
import pytest
import rasterio
import spectral
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracles
from tests.running import column, refusal, summary
from tests.support import AVIRIS, OLINDA, SENTINEL2, read, read_physical, write_scene


def assert_agrees(scene, output, *options, count=None):
    eigenvalues, scores = oracles.pca(read_physical(scene))
    facts = summary("pca", scene, "-o", output, *options)
    assert_allclose(facts["eigenvalues"][:count], eigenvalues[:count], rtol=1e-5)
    std = np.sqrt(eigenvalues[:count])[:, None, None]
    assert_allclose(read(output) / std, scores[:count] / std, atol=1e-3)
    return facts


@pytest.mark.parametrize("scene", [OLINDA, SENTINEL2, AVIRIS])
def test_real_scenes_agree_with_numpy(scene, tmp_path):
    assert_agrees(scene, tmp_path / "out.tif")


@pytest.mark.parametrize(
    ("mean", "dtype"), [(10_000, "uint16"), (10_000, "float32"), (65_500, "uint16")]
)
def test_bright_flat_bands_keep_their_precision(mean, dtype, tmp_path):
    cube = (oracles.mixed_cube(0, 5, 300, 300) * 5 + mean).astype(dtype)
    assert_agrees(write_scene(tmp_path / "in.tif", cube), tmp_path / "out.tif")


def test_single_precision_products_of_a_large_cube_stay_accurate(tmp_path):
    rng = np.random.default_rng(0)
    cube = np.tile(read(AVIRIS)[::6], (1, 15, 15)) + rng.integers(0, 9, (34, 1440, 1440), "uint16")
    scene = write_scene(tmp_path / "in.tif", cube)
    facts = summary("pca", scene, "-o", tmp_path / "out.tif", "--components", 10)
    expected = np.linalg.eigvalsh(np.cov(cube.reshape(34, -1)))[::-1]
    assert_allclose(facts["eigenvalues"][:10], expected[:10], rtol=1e-5)


@pytest.mark.parametrize("shape", [(2, 5), (513, 513)])
def test_any_size(shape, tmp_path):
    scene = write_scene(tmp_path / "in.tif", oracles.mixed_cube(1, 3, *shape))
    assert_agrees(scene, tmp_path / "out.tif")


@given(st.integers(0, 99), st.sampled_from([16, 32, 48]), st.integers(1, 3))
def test_blocks_workers_and_missing_pixels_do_not_matter(tmp_path_factory, seed, block, workers):
    folder, rng = tmp_path_factory.mktemp("pca"), np.random.default_rng(seed)
    cube = oracles.mixed_cube(seed).astype("float32")
    cube[rng.random(cube.shape) < 0.03] = -9999
    cube[0, :20, :20] = np.nan
    scene = write_scene(folder / "in.tif", cube, nodata=-9999)
    facts = assert_agrees(scene, folder / "out.tif", "--block-size", block, "--workers", workers)
    assert facts["pixels_used"] == (cube > -9999).all(axis=0).sum()


def test_scale_and_offset_apply_once_through_chained_runs(tmp_path):
    cube = (oracles.mixed_cube(2, 3) * 300 + 5000).astype("uint16")
    scene = write_scene(tmp_path / "in.tif", cube, scales=(1e-4, 2e-4, 1e-3), offsets=(0, -0.1, 5))
    summary("clean", scene, "-o", tmp_path / "clean.tif")
    assert_agrees(tmp_path / "clean.tif", tmp_path / "pca.tif")
    summary("invert", tmp_path / "pca.tif", "-o", tmp_path / "back.tif")
    assert_allclose(read_physical(tmp_path / "back.tif"), read_physical(scene), rtol=1e-6)


def test_components_get_their_own_names_and_the_scene_s_place(tmp_path):
    summary("pca", OLINDA, "-o", tmp_path / "out.tif", "--components", 2)
    with rasterio.open(OLINDA) as scene, rasterio.open(tmp_path / "out.tif") as out:
        assert (out.crs, out.transform) == (scene.crs, scene.transform)
        assert scene.tags().items() <= out.tags().items()
        assert out.descriptions == ("PC1", "PC2") and out.dtypes[0] == "float32"
        assert not out.tags(1) and not out.tags(1, ns="IMAGERY")


@pytest.mark.parametrize("scale", ["std", "range"])
def test_scaling_and_whitening(scale, tmp_path):
    cube = read(OLINDA).astype(float)
    divisor = cube.std(axis=(1, 2), ddof=1) if scale == "std" else np.ptp(cube, axis=(1, 2))
    eigenvalues, scores = oracles.pca(cube / divisor[:, None, None])
    summary("pca", OLINDA, "-o", tmp_path / "out.tif", "--scale", scale, "--whiten")
    assert_allclose(
        read(tmp_path / "out.tif"), scores / np.sqrt(eigenvalues)[:, None, None], atol=1e-4
    )


def test_iterative_equals_eigen_in_as_many_passes(tmp_path):
    options = "--method", "iterative", "--components", 20
    assert assert_agrees(AVIRIS, tmp_path / "out.tif", *options, count=20)["passes"] == 2


@pytest.mark.parametrize("block", [32, 512])
def test_mnf_by_differences_agrees_with_spectral_python(block, tmp_path):
    image = read(SENTINEL2).transpose(1, 2, 0).astype(float)
    expected = spectral.mnf(spectral.calc_stats(image), spectral.noise_from_diffs(image))
    facts = summary(
        "pca", SENTINEL2, "-o", tmp_path / "out.tif", "--method", "mnf", "--block-size", block
    )
    assert_allclose(facts["eigenvalues"], expected.napc.eigenvalues, rtol=1e-6)
    scores, theirs = read(tmp_path / "out.tif"), expected.reduce(image, num=10).transpose(2, 0, 1)
    assert_allclose(scores, oracles.up_to_sign(scores, theirs.real), atol=1e-3)


def test_mnf_by_regression_takes_out_planted_noise(tmp_path):
    rng = np.random.default_rng(0)
    ground = np.tensordot(rng.normal(size=(60, 4)), rng.normal(size=(4, 80, 80)), 1) * 50
    noise = rng.normal(size=ground.shape) * rng.uniform(1, 30, (60, 1, 1))
    scene = write_scene(tmp_path / "in.tif", ground + noise)
    summary("pca", scene, "-o", tmp_path / "mnf.tif", "--method", "mnf")
    facts = summary("invert", tmp_path / "mnf.tif", "-o", tmp_path / "out.tif", "--keep", "1-4")
    rebuilt = read(tmp_path / "out.tif")
    assert (rebuilt - ground).std() < noise.std() / 8
    assert_allclose(column(facts, "rmse"), (rebuilt - ground - noise).std(axis=(1, 2)), rtol=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "pca",
        "pca --method mnf",
        "pca --whiten",
        "pca --method iterative",
        "composite --float",
        "reconstruct --basis full",
    ],
)
def test_constant_and_dependent_bands_give_finite_results_and_a_message(command, tmp_path):
    a, b = oracles.mixed_cube(0, 2)
    scene = write_scene(tmp_path / "in.tif", np.stack([a, a, b, a + 2 * b, 0 * a + 7]))
    notes = " ".join(summary(*command.split(), scene, "-o", tmp_path / "out.tif")["notes"])
    assert "Constant bands" in notes and "rank 2" in notes
    assert np.isfinite(read(tmp_path / "out.tif")).all()


def test_an_undeclared_collar_gives_the_model_of_a_declared_one(tmp_path):
    cube = read(OLINDA)
    cube[:, np.add.outer(np.arange(352), np.arange(349)) < 150] = 0
    models = []
    for name, nodata in (("declared", 0), ("undeclared", None)):
        scene = write_scene(tmp_path / f"{name}.tif", cube, nodata=nodata)
        summary(
            "composite",
            scene,
            "-o",
            tmp_path / f"{name}_out.tif",
            "--save-model",
            tmp_path / f"{name}.json",
        )
        models.append((tmp_path / f"{name}.json").read_text())
    assert models[0] == models[1]
    assert_array_equal(read(tmp_path / "declared_out.tif"), read(tmp_path / "undeclared_out.tif"))


def test_bands_with_no_pixel_in_common_are_named(tmp_path):
    cube = oracles.mixed_cube(0, 3)
    cube[0, :20], cube[2, 20:] = np.nan, np.nan
    scene = write_scene(tmp_path / "in.tif", cube, names=["north", "whole", "south"])
    assert "north and south" in refusal("pca", scene, "-o", tmp_path / "out.tif")


def test_a_band_name_stays_text_in_csv(tmp_path):
    scene = write_scene(
        tmp_path / "in.tif", oracles.mixed_cube(0, 3), names=["=1+1", "a,b", "<script>"]
    )
    facts = summary(
        "pca", scene, "-o", tmp_path / "out.tif", "--loadings", tmp_path / "loadings.csv"
    )
    rows = list(csv.DictReader((tmp_path / "loadings.csv").read_text().splitlines()))
    assert [row["band"] for row in rows] == ["'=1+1", "a,b", "<script>"]
    assert [float(row["PC2"]) for row in rows] == facts["loadings"][1]


@pytest.mark.parametrize("contrast", [300, 4000])
def test_small_eigenvalues_of_a_large_clean_cube_are_exact(contrast, tmp_path):
    rng = np.random.default_rng(0)
    ground = np.tensordot(rng.normal(size=(40, 3)), rng.normal(size=(3, 146, 146)), 1)
    patch = (30_000 + contrast * ground + rng.normal(size=ground.shape)).clip(0, 65535).astype("u2")
    scene = write_scene(tmp_path / "in.tif", np.tile(patch, (1, 10, 10)), tiled=True)
    facts = summary("pca", scene, "-o", tmp_path / "out.tif", "--components", 1)
    expected = np.linalg.eigvalsh(np.cov(patch.reshape(40, -1), ddof=0))[::-1]
    assert_allclose(facts["eigenvalues"], expected, rtol=1e-5)
