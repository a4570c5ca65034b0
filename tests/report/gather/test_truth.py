"""What the report says can be checked against the run: positions, counts, bands and settings."""

import re
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import rspca
from rspca.report.charts import maps
from rspca.report.charts.images import MISSING
from rspca.report.page import cleaning_sections
from tests.report.pages import Page, numbers, reported
from tests.support import AVIRIS, OLINDA, ROOT, TRANSFORM, read, write_scene

SAMPLES = ROOT / "sample_scenes"


@pytest.mark.parametrize("block_size", [32, 512])
def test_an_impulse_has_one_position_and_only_the_area_counts(tmp_path, monkeypatch, block_size):
    ground = read(OLINDA).astype("uint16")
    fine, coarse = ground[:3, :160, :160].copy(), ground[3:, :160:2, :160:2].copy()
    coarse[1, 30, 45] = 30000  # inside the triangle
    coarse[1, 60, 25] = coarse[0, 5, 5] = 4000  # in its box only, and outside that too
    fine[0, 50, 110], fine[0, 120, 50] = 1500, 4000  # inside, and in the box only
    files = [
        write_scene(tmp_path / "fine.tif", fine, names=("a", "b", "c")),
        write_scene(
            tmp_path / "coarse.tif", coarse, names=("d", "e", "f"),
            transform=TRANSFORM * rasterio.Affine.scale(2),
        ),
    ]  # fmt: skip
    triangle = shapely.Polygon([(41, 31), (141, 31), (141, 131.3)])
    area = geopandas.GeoSeries([triangle], crs=32618).affine_transform(TRANSFORM.to_shapely())
    area.to_file(tmp_path / "area.gpkg")
    drawn = []
    monkeypatch.setattr(
        cleaning_sections, "impulse_map",
        lambda *given: drawn.append(maps.impulse_map(*given)) or drawn[-1],
    )  # fmt: skip
    options = {"aoi": tmp_path / "area.gpkg", "block_size": block_size, "gate": 100}
    summary, page = reported(tmp_path, "clean", files, **options)

    assert [band["impulses"] for band in summary["bands"]] == [1, 0, 0, 0, 1, 0]
    assert re.findall(r"(\w)\. Row (\d+), column (\d+)", page.text) == [
        ("e", "61", "91"), ("a", "50", "110"),
    ]  # fmt: skip
    assert "An impulse in e: row 61, column 91" in page.charts
    assert drawn[0].axes[0].collections[0].get_offsets().tolist() == [[110, 50], [91, 61]]
    inside = sum(
        3 * shapely.contains_xy(triangle, *(step * (np.indices([160 // step] * 2) + 0.5))).sum()
        for step in (1, 2)
    )
    assert f"({200 / inside:.2g}% of all samples)" in page.text


def repeats(page, inputs, folder, outputs):
    """Follow the page's instructions. `inputs` and `outputs` are by their names on the page."""
    for name, file in inputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / name)
    (folder / "pipeline.yaml").write_text(page.settings, "utf-8")
    rspca.run(folder / "pipeline.yaml")
    for name, file in outputs.items():
        np.testing.assert_array_equal(read(folder / "repeated" / name), read(file))


def test_settings_repeat_a_run_whose_output_is_named_as_its_input(tmp_path):
    options = {"stretch": "1,99", "nodata": "nan", "tolerance": 1e-8, "no_clean": True}
    scene = write_scene(tmp_path / "a [1].tif", read(OLINDA)[:, :40, :40].astype("float32"))
    _, page = reported(tmp_path / "out", "composite", scene, scene.name, **options)
    repeats(page, {scene.name: scene}, tmp_path / "b", {scene.name: tmp_path / "out" / scene.name})


def test_settings_repeat_a_run_on_frames_of_one_name(tmp_path):
    frames = {}
    for name, values in zip(("x/f.tif", "y/f.tif", "z/g.tif"), read(OLINDA), strict=False):
        (file := tmp_path / "secret" / name).parent.mkdir(parents=True)
        frames[name] = write_scene(file, values[None, :40, :40])
    _, page = reported(tmp_path, "sequence", list(frames.values()))
    assert "secret" not in page.source
    repeats(page, frames, tmp_path / "again", {"out.tif": tmp_path / "out.tif"})


def test_settings_repeat_a_shared_model(tmp_path):
    tiles = {file.name: file for file in sorted(SAMPLES.glob("tiles/*.tif"))[:2]}
    (tmp_path / "batch.yaml").write_text(
        f"inputs: {[str(file) for file in tiles.values()]}\nshared_model: true\n"
        "report: '{name}.html'\nstages: [{pca: {output: '{name}.tif', components: 1}}]"
    )
    rspca.run(tmp_path / "batch.yaml")
    page = Page(next(tmp_path.glob("*.html")).read_text("utf-8"))
    repeats(page, tiles, tmp_path / "again", {name: tmp_path / name for name in tiles})


def test_mnf_shows_the_eigenvalues_around_the_cut_off(tmp_path):
    summary, page = reported(tmp_path, "pca", AVIRIS, method="mnf", components=8)
    values, table = np.array(summary["eigenvalues"]), page.table("component")
    strong = np.count_nonzero(values > 2)
    at = table["component"].index(str(strong))
    assert strong > 10
    assert numbers(table["eigenvalue"][at : at + 2]) == pytest.approx(
        values[strong - 1 : strong + 1], rel=1e-3
    )
    assert table["mostly"][at : at + 2] == ["signal", "noise"]
    assert table["kept"][7:9] == ["yes", "no"]
    assert "signal = noise" in page.charts["Around the cut-off"]


def test_fill_shows_the_band_that_it_filled(tmp_path):
    whole = read(OLINDA)[:, :60, :60]
    values = whole.copy()
    values[5, 30:32] = 0
    described = {"nodata": 0, "wavelengths": (485, 560, 660, 835, 1650, 2220)}
    _, page = reported(tmp_path, "fill", write_scene(tmp_path / "gap.tif", values, **described))
    assert "of all), in band 6." in page.text
    assert "band 6 as grey" in page.text
    pink = (page.picture("Before").T.round() == MISSING).all(2).T
    assert np.array_equal(pink, values[5] == 0)
    filled = read(tmp_path / "out.tif")[5]
    expected = np.interp(filled, np.percentile(filled, (2, 98)), (0, 255))
    np.testing.assert_allclose(page.picture("After")[0], expected, atol=1)


@pytest.mark.parametrize(("command", "differ"), [("composite", True), ("pca", False)])
def test_loadings_are_told_from_weights_where_they_differ(tmp_path, command, differ):
    scene = write_scene(tmp_path / "scene.tif", read(OLINDA)[:, :60, :60])
    assert ("not the weights" in reported(tmp_path, command, scene)[1].text) == differ
