"""Every algorithm through `qgis_process`, against the command line."""

import pytest

from rspca.frontends.qgis.forms import forms
from tests.frontends.qgis.qgis_support import Qgis, assert_same, rspca, write_boxes, write_noisy
from tests.support import OLINDA, ROOT, read, write_scene

SAMPLES = ROOT / "sample_scenes"
PIPELINE = "input: nowhere.tif\nstages:\n  - pca: {output: scores.tif, components: 2}\n"

# The input, the output's name, and options. Names of the fixture's files stand for their paths.
CASES = {
    "composite": ("noisy.tif", "out.tif", {"colors": "pca", "rgb": "2,-1,3", "aoi": "boxes.gpkg"}),
    "pca": (SAMPLES / "landsat8", "out.tif", {"components": "99%", "bands": "450-900nm"}),
    "destripe": ("noisy.tif", "out.tif", {"along": "rows"}),
    "denoise": ("noisy.tif", "out.tif", {"along": "columns"}),
    "clean": ("noisy.tif", "out.tif", {"threshold": "6.5"}),
    "fill": ("noisy.tif", "out.tif", {"holes": "boxes.gpkg", "max_gap": 0, "reference": OLINDA}),
    "change": (
        SAMPLES / "taizhou/2000.tif",
        "out.tif",
        {"after": SAMPLES / "taizhou/2003.tif", "threshold": "7.5"},
    ),
    "mosaic": (SAMPLES / "seam", "out.tif", {"balance": True}),
    "reconstruct": ("noisy.tif", "out.tif", {"basis": "linear", "no_clean": True}),
    "invert": ("scores.tif", "out.tif", {"keep": "1-2"}),
    "spectrum": ("noisy.tif", "out.csv", {"at": "289500,9120000", "no_clean": True}),
    "colorspace": ("rgb.tif", "out.tif", {"space": "ycrcb"}),
    "sequence": (SAMPLES / "climate_1999.nc", "out.tif", {"variable": "tas", "components": 2}),
    "features": ("noisy.tif", "out.gpkg", {"objects": "boxes.gpkg", "rank": 2}),
    "rank": (SAMPLES / "counties.gpkg", "out.gpkg", {"columns": "BIR74,SID74,NWBIR74"}),
}


@pytest.fixture(scope="module")
def qgis(tmp_path_factory):
    return Qgis(tmp_path_factory.mktemp("profile"))


@pytest.fixture(scope="module")
def files(qgis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs") / """it's a "folder" $HOME é"""
    folder.mkdir()
    noisy = write_noisy(folder / "noisy.tif")
    write_scene(folder / "rgb.tif", read(noisy)[:3])
    write_boxes(folder / "boxes.gpkg", (5, 5), (40, 30), (60, 70))
    rspca("pca", noisy, "-o", folder / "scores.tif")
    (folder / "pipeline.yaml").write_text(PIPELINE)
    return {file.name: file for file in folder.iterdir()}


def as_options(options):
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name == "at":
            yield from (flag, *value.split(","))
        else:
            yield flag if value is True else f"{flag}={value}"


def test_every_algorithm_has_a_case():
    assert {form["name"] for form in forms()} == {*CASES, "info", "run"}


@pytest.mark.parametrize("command", CASES)
def test_algorithm_equals_its_command(qgis, files, tmp_path, command):
    scene, name, options = CASES[command]
    scene = files.get(scene, scene)
    options = {key: files.get(value, value) for key, value in options.items()}
    found, expected = tmp_path / """Q's "own" folder""", tmp_path / "expected"
    found.mkdir()
    rspca(command, scene, "-o", expected / name, *as_options(options))
    parameters = {key.upper(): value for key, value in options.items()}
    qgis.run(f"rspca:{command}", INPUT=scene, OUTPUT=found / name, **parameters)
    for file in expected.iterdir():
        assert_same(found / file.name, file)


def test_run_equals_its_command(qgis, files, tmp_path):
    pipeline, scene = files["pipeline.yaml"], files["noisy.tif"]
    rspca("run", pipeline, "--input", scene, "--output-dir", tmp_path / "expected")
    qgis.run("rspca:run", INPUT=pipeline, SCENE=scene, OUTPUT=tmp_path / "found")
    assert_same(tmp_path / "found" / "scores.tif", tmp_path / "expected" / "scores.tif")


def test_info_on_several_files_equals_its_command(qgis, tmp_path):
    bands = sorted(SAMPLES.glob("landsat8/*_B[2-4].TIF"))
    qgis.run("rspca:info", INPUT_FILES=bands, OUTPUT=tmp_path / "info.json")
    assert (tmp_path / "info.json").read_text() == rspca("info", *bands, "--json")


def test_an_existing_output_is_kept_with_one_message(qgis, files, tmp_path):
    output = tmp_path / "taken.tif"
    output.write_text("mine")
    done = qgis.attempt("rspca:pca", INPUT=files["noisy.tif"], OUTPUT=output)
    assert done.returncode != 0
    assert "already exists" in done.stderr
    assert "(OVERWRITE)" in done.stderr
    assert "Traceback" not in done.stderr
    assert output.read_text() == "mine"


def test_without_rspca_it_loads_and_says_what_to_do(tmp_path):
    qgis = Qgis(tmp_path)
    with next(tmp_path.rglob("QGIS3.ini")).open("a") as settings:
        settings.write(f"[Processing]\nConfiguration\\RSPCA_PROGRAM={tmp_path.as_posix()}/gone\n")
    done = qgis.attempt("rspca:info", INPUT=SAMPLES / "olinda.tif")
    assert done.returncode != 0
    assert "rspca was not found" in done.stderr
    assert "rspca qgis install" in done.stderr
