"""Dialogs, pickers, styles, models, batches and Cancel, in one session of QGIS Desktop."""

import shutil
import signal
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely

from rspca.pipeline.commands import COMMANDS
from tests.frontends.qgis.qgis_support import Qgis, assert_same, rspca, write_boxes, write_noisy
from tests.support import AVIRIS, SENTINEL2, read, write_scene

PIPELINE = "input: noisy.tif\nstages:\n  - pca: {output: scores.tif}\n"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    write_scene(folder / "large.tif", np.tile(read(write_noisy(folder / "noisy.tif")), (1, 12, 12)))
    write_boxes(folder / "boxes.gpkg", (10, 10), (50, 50), layer="first")
    write_boxes(folder / "boxes.gpkg", (35, 35), layer="second")
    shutil.copy(SENTINEL2, folder)
    shutil.copy(AVIRIS, folder)
    shutil.copytree(AVIRIS.with_name("taizhou"), folder / "taizhou")
    shutil.make_archive(folder / "landsat8", "tar", AVIRIS.with_name("landsat8"))
    for table, width in {"first": 20, "second": 30}.items():
        options = {"driver": "GPKG", "raster_table": table, "append_subdataset": "YES"}
        write_scene(folder / "rasters.gpkg", np.ones((3, 10, width), "uint8"), **options)
    (folder / "pipeline.yaml").write_text(PIPELINE)
    (folder / "areas.tif").write_text("to be replaced")
    return folder


@pytest.fixture(scope="module")
def seen(work, tmp_path_factory):
    """What a scenario of qgis_desktop.py found, by its name."""
    qgis = Qgis(tmp_path_factory.mktemp("profile"))
    qgis.environment["TMPDIR"] = str(tmp_path_factory.mktemp("temporary"))
    found = qgis.desktop(Path(__file__).with_name("qgis_desktop.py"), work)

    def result(name):
        assert "error" not in found[name], found[name]["error"]
        return found[name]["result"]

    return result


def test_only_a_composite_is_offered_as_png(seen):
    filters = seen("raster_filters")
    assert "*.png" in filters["composite"] and "*.png" not in filters["pca"]
    assert "*.tif" in filters["pca"]


def test_untouched_forms_pass_no_defaults(seen):
    commands = seen("untouched_forms")
    assert commands.keys() == {*COMMANDS, "info", "run"}
    needed = {"clean": {"--impulses"}, "sequence": {"--curves"}, "features": {"--objects"}}
    needed["change"] = {"--after"}
    for name, (_, *options, _, _) in commands.items():
        expected = {"--output", *needed.get(name, ())} if name in COMMANDS else set()
        assert {option.split("=")[0] for option in options} == expected, name


def test_composite_is_drawn_with_its_own_values(seen, work, tmp_path):
    found = seen("dialog")
    assert "OUTPUT.tif" in found["layers"], found["log"]
    rspca("composite", work / "noisy.tif", "--colors=groups", "-o", tmp_path / "expected.tif")
    red, green, blue = read(tmp_path / "expected.tif")[:, 30].astype(int)
    opaque = 255 << 24 | red << 16 | green << 8 | blue
    assert found["layers"]["OUTPUT.tif"]["row"] == opaque.tolist()


def test_change_is_opaque_where_the_ground_changed_and_clear_elsewhere(seen, work):
    with rasterio.open(work / "change.tif") as change:
        row = change.read(1)[30] / float(change.tags()["RSPCA_THRESHOLD"])
    opacity = np.array(seen("change")["change.tif"]["row"]) >> 24
    assert set(opacity[row > 1]) == {255} and set(opacity[row < 0.8]) == {0}


def test_impulses_load_as_rings(seen):
    impulses = seen("dialog")["layers"]["IMPULSES.gpkg"]
    assert (impulses["count"], impulses["fill"]) == (25, 0)


def test_report_is_in_the_results_viewer(seen, work):
    assert seen("dialog")["reports"] == [str(work / "report.html")]
    assert "<html" in (work / "report.html").read_text()


def test_picked_bands_are_positions_whatever_the_sensor_calls_them(seen, tmp_path):
    rspca("pca", SENTINEL2, "--bands=B02,B03,B8A", "-o", tmp_path / "expected.tif")
    assert_same(seen("pickers")["output"], tmp_path / "expected.tif")


def test_progress_is_shown(seen):
    assert max(seen("pickers")["progress"]) == 100


def test_layers_selections_and_extents_become_areas(seen, work, tmp_path):
    extent = shapely.box(-34.913, -7.965, -34.9, -7.953).segmentize(1e-4)
    geopandas.GeoSeries([extent], crs=4326).to_file(tmp_path / "aoi.gpkg")
    areas = [
        f"--aoi={tmp_path / 'aoi.gpkg'}",
        f"--mask={write_boxes(tmp_path / 'mask.gpkg', (35, 35))}",
        f"--fit-on={write_boxes(tmp_path / 'fit.gpkg', (10, 10))}",
    ]
    rspca("pca", work / "noisy.tif", *areas, "-o", tmp_path / "expected.tif")
    assert_same(seen("areas"), tmp_path / "expected.tif")


def test_an_extent_on_a_scene_without_georeferencing_is_where_it_was_drawn(seen, tmp_path):
    rspca("pca", AVIRIS, "--components=1", "-o", tmp_path / "whole.tif")
    expected = read(tmp_path / "whole.tif")[:, 5:40, 10:30]
    np.testing.assert_allclose(read(seen("unplaced")), expected, atol=0.1)


def test_geopackage_rasters_and_archives_open(seen):
    table, archive = seen("delivery")
    assert "30 x 10 pixels" in table
    assert "41 x 41 pixels" in archive


def test_a_point_in_degrees_gives_a_loaded_table(seen):
    spectrum = pandas.read_csv(seen("point")["OUTPUT.csv"]["source"].split("|")[0])
    point = geopandas.GeoSeries([shapely.Point(-34.91, -7.96)], crs=4326).to_crs(31985)[0]
    np.testing.assert_allclose(spectrum[["x", "y"]], [[point.x, point.y]] * 6, atol=0.01, rtol=0)


def test_a_table_without_geometry_is_ranked(seen):
    ranks = pandas.read_csv(seen("table")).sort_values("rank")
    assert list(ranks["name"]) == ["high", "middle", "low"]


def test_a_model_chains_two_algorithms(seen, work, tmp_path):
    assert "model.tif" in seen("model")
    rspca("pca", work / "noisy.tif", "--components=2", "-o", tmp_path / "scores.tif")
    rspca("invert", tmp_path / "scores.tif", "-o", tmp_path / "expected.tif")
    assert_same(work / "model.tif", tmp_path / "expected.tif")


@pytest.mark.parametrize("method", ["guided", "plain"])
def test_batch_mode_runs_each_row(seen, work, tmp_path, method):
    found = seen("batch")
    assert {f"{method}.tif", f"{method}.impulses.gpkg"} <= found["layers"].keys(), found["log"]
    rspca("clean", work / "noisy.tif", "--method", method, "-o", tmp_path / "expected.tif")
    assert_same(work / f"{method}.tif", tmp_path / "expected.tif")


def test_impulses_lie_above_their_raster(seen):
    order = list(seen("batch")["layers"])
    assert order.index("plain.impulses.gpkg") < order.index("plain.tif")


def test_a_pipelines_outputs_are_loaded(seen):
    assert "scores.tif" in seen("pipeline")["layers"], seen("pipeline")["log"]


@pytest.mark.parametrize("scenario", ["cancel_by_signal", "cancel_as_on_windows"])
def test_cancel_stops_rspca_and_leaves_nothing(seen, scenario):
    found = seen(scenario)
    assert found["status"] == 128 + signal.SIGTERM
    assert found["staged"]
    assert found["left"] == []
