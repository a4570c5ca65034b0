import subprocess
import sys

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from rasterio.rio.main import main_group

from tests.running import column, invoke, refusal, summary
from tests.support import OLINDA, SENTINEL2, read, write_scene


def test_unusable_scenes_get_one_message(tmp_path):
    (tmp_path / "text.tif").write_text("not a raster")
    write_scene(tmp_path / "two.tif", read(OLINDA)[:2])
    write_scene(tmp_path / "empty.tif", np.zeros((4, 9, 9), "uint8"), nodata=0)
    causes = {
        "absent": "does not exist",
        "text": "Cannot open",
        "two": "3 bands",
        "empty": "no valid pixel",
    }
    for name, cause in causes.items():
        assert cause in refusal(
            "composite", tmp_path / f"{name}.tif", "-o", tmp_path / "new/out.tif"
        )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("composite --bands B9", "B9"),
        ("composite --ir 9", "9"),
        ("composite --rgb 1,2,3", "only with colors pca"),
        ("composite --no-clean --gate 2", "--gate: cannot apply"),
        ("composite --colors pca --ir 4", "--ir: cannot apply"),
        ("pca --components 7", "has 6"),
        ("pca --components 0", "--components"),
        ("pca --bands 1 --bands 2", "more than once"),
        ("pca --memory 20MB", "This run needs"),
        ("pca --model nowhere.json", "nowhere.json"),
    ],
)
def test_options_that_cannot_work_get_one_message(words, cause, tmp_path):
    assert cause in refusal(*words.split(), OLINDA, "-o", tmp_path / "out.tif")


def test_values_may_be_negative(tmp_path):
    cube = read(OLINDA).astype("int16")
    cube[:, :10] = -9999
    scene = write_scene(tmp_path / "in.tif", cube, transform=rasterio.Affine(1, 0, -500, 0, -1, 0))
    facts = summary(
        "spectrum", scene, "-o", tmp_path / "out.csv", "--nodata", -9999, "--at", -400, -50
    )
    assert facts["pixels_used"] == 342 * 349


def test_info_describes_the_bands():
    facts = summary("info", SENTINEL2)
    assert column(facts, "wavelength")[:4] == [490, 560, 665, 705]
    assert column(facts, "group")[:4] == ["ultraviolet", "visible", "visible", "infrared"]
    assert "B8A" in invoke("info", SENTINEL2).stdout


def test_pca_prints_shares_and_signed_loadings_unless_quiet(tmp_path):
    facts = summary("pca", OLINDA, "-o", tmp_path / "a.tif")
    shown = invoke("pca", OLINDA, "-o", tmp_path / "b.tif").stdout
    assert f"{facts['eigenvalues'][0] / sum(facts['eigenvalues']):.2%}" in shown
    assert all(f"{value:+.3f}" in shown for value in facts["loadings"][1])
    assert invoke("pca", OLINDA, "-o", tmp_path / "c.tif", "--quiet").output == ""


def test_any_code_page_takes_the_output(tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA)[:1], names=["Łódź"])
    result = CliRunner(charset="cp1252").invoke(main_group, ["rspca", "info", str(scene)])
    assert result.exit_code == 0 and "\\u0141ód\\u017a" in result.stdout


@pytest.mark.parametrize("name", ["mine.yaml", "elsewhere/mine.yaml"])
def test_init_writes_a_pipeline_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene("Łódź.tif", read(OLINDA))
    assert invoke("init", "Łódź.tif", "-o", name).exit_code == 0
    assert summary("run", name, "--dry-run")["scene"] == "Łódź"
    assert "--overwrite" in refusal("init", "Łódź.tif", "-o", name)
    assert "also an input" in refusal("init", "Łódź.tif", "-o", "Łódź.tif", "--overwrite")


def test_help_loads_no_heavy_library():
    words = [sys.executable, "-X", "importtime", "-m", "rspca", "composite", "--help"]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.split("|")[-1].strip() for line in lines}
    assert "click" in loaded and not loaded & {"numpy", "rasterio", "dask", "scipy", "rich"}


def test_rio_runs_the_same_commands(tmp_path):
    summary("composite", OLINDA, "-o", tmp_path / "a.tif")
    words = ["rspca", "composite", str(OLINDA), "-o", str(tmp_path / "b.tif")]
    assert CliRunner().invoke(main_group, words).exit_code == 0
    assert_array_equal(read(tmp_path / "a.tif"), read(tmp_path / "b.tif"))
