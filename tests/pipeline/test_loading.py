import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from rspca.io.raster.dataset import RasterSource
from rspca.pipeline.loading import load_pipeline
from rspca.pipeline.schema import build_pipeline
from tests.running import invoke, refusal, summary
from tests.support import OLINDA

HEAD = f"input: {json.dumps(str(OLINDA))}\n"
PCA = "stages:\n  - pca: {output: out.tif}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "stages:\n  - pca:\n      output: out.tif\n      componets: 3\n",
            ["line 5", '"components"'],
        ),
        (PCA + "reprot: a.html\n", ["line 4", '"report"']),
        ("stages: [group-pca]\n", ["line 2", '"group_pca"']),
        (PCA + "workers: 1\nworkers: 2\n", ["line 5", "repeats", "workers"]),
        (
            "stages:\n  - pca: {output: out.tif, noise: regression}\n",
            ["line 3", "only with method mnf"],
        ),
        (
            "stages: [refine, group_pca, {composite: {output: o.tif}}]\n",
            ["refine", "after group_pca"],
        ),
        ("stages: [{composite: {output: o.tif}}]\n", ["needs the stage group_pca"]),
        (
            "stages: [detect, {inpaint: {output: o.tif}}]\nfit_on: a.gpkg\n",
            ["line 3", "cannot apply"],
        ),
        ("stages:\n  - pca:\n    output: out.tif\n", ["line 3", "indented"]),
        ("sensor:\xa0landsat-7\n" + PCA, ["no-break spaces"]),
        (PCA + "version: 2\n", ["line 4", "version"]),
        (PCA + "extends: pipeline.yaml\n", ["loop"]),
        pytest.param(PCA + BOMB, ["expands"], id="aliases"),
        pytest.param(PCA + "# " + "x" * 10**6, ["limit of 1 MB"], id="large"),
        (PCA + "bands: !!python/object/apply:os.getcwd []\n", ["line 4", "not valid YAML"]),
    ],
)
def test_mistakes_are_refused_before_any_pixel_is_read(text, words, tmp_path, monkeypatch):
    monkeypatch.delattr(RasterSource, "read")
    (tmp_path / "pipeline.yaml").write_text(HEAD + text)
    message = refusal("run", tmp_path / "pipeline.yaml")
    assert all(word in message for word in words), message
    assert [file.name for file in tmp_path.iterdir()] == ["pipeline.yaml"]


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.yaml").write_text("mask: lake.gpkg\nworkers: 3\nmemory: 1GB\n")
    (tmp_path / "b.yaml").write_text("extends: base/a.yaml\nworkers: 1\ninput: in.tif\n" + PCA)
    pipeline = load_pipeline(tmp_path / "b.yaml")
    assert (pipeline.mask, pipeline.input) == (
        str(tmp_path / "base/lake.gpkg"),
        (str(tmp_path / "in.tif"),),
    )
    assert (pipeline.workers, pipeline.memory) == (1, 10**9)


def test_windows_text_reads_the_same(tmp_path):
    (tmp_path / "a.yaml").write_text(HEAD + PCA)
    (tmp_path / "b.yaml").write_text(HEAD + PCA, encoding="utf-8-sig", newline="\r\n")
    assert load_pipeline(tmp_path / "a.yaml") == load_pipeline(tmp_path / "b.yaml")


@given(
    bands=st.lists(
        st.sampled_from(["no", "1e3", "007", "红 edge", "a: b", "#4", "B8A"]), min_size=1
    ),
    components=st.sampled_from([1, 12, "99.5%", "pareto", "all"]),
    gate=st.floats(1e-9, 1e9),
    whiten=st.booleans(),
    nodata=st.sampled_from([None, "none", -3.4e38, 0]),
)
def test_settings_survive_yaml(tmp_path_factory, bands, components, gate, whiten, nodata):
    folder = tmp_path_factory.mktemp("yaml")
    stages = [
        {"detect": {"gate": gate}},
        "inpaint",
        {"pca": {"output": "o.tif", "components": components, "whiten": whiten}},
    ]
    pipeline = build_pipeline(
        {"input": OLINDA, "output_dir": folder, "bands": bands, "nodata": nodata, "stages": stages}
    )
    YAML().dump(pipeline.chosen(), folder / "pipeline.yaml")
    assert load_pipeline(folder / "pipeline.yaml") == pipeline


def test_init_prints_a_pipeline_that_runs(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(invoke("init", OLINDA).stdout)
    plan = summary("run", tmp_path / "pipeline.yaml", "--dry-run")
    assert len(list(tmp_path.iterdir())) == 1
    facts = summary("run", tmp_path / "pipeline.yaml")
    assert facts["outputs"] == plan["outputs"] and facts["passes"] == len(plan["passes"])
    assert (tmp_path / "olinda_rspca" / "composite.tif").exists()
