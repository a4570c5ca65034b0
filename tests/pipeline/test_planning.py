"""What stages declare is what a run does."""

import json
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rspca
from tests.support import OLINDA, read, write_scene

ETM = (485, 560, 660, 835, 1650, 2220)
LAST = [
    {"pca": {"output": "@.tif", "components": 2}},
    {"pca": {"output": "@.tif", "method": "mnf"}},
    {"pca": {"loadings": "@.csv", "scale": "range"}},
    {"composite": {"output": "@.tif"}},
    {"composite": {"output": "@.tif", "float": True}},
    {"composite": {"output": "@.tif", "float": True, "stretch": [0, 100]}},
    {"composite": {"output": "@.tif", "float": True, "colors": "pca", "basis": "full"}},
    {"reconstruct": {"output": "@.tif"}},
    {"reconstruct": {"residual": "@.tif", "basis": "linear"}},
    {"spectrum": {"output": "@.csv", "at": [500100, 4199900], "basis": "quadratic"}},
    {"colorspace": {"output": "@.tif", "keep": 2}},
    {"features": {"objects": "area.gpkg", "output": "@.csv", "chips": "@.tif"}},
    {"features": {"objects": "area.gpkg", "basis_images": "@.tif"}},
]
FIRST = [
    [],
    ["detect"],
    ["detect", {"inpaint": {"output": "@.tif"}}],
    [{"detect": {"impulse_mask": "@.tif"}}, "inpaint"],
]
SHARED = [{"aoi": "area.gpkg"}, {"fit_on": "area.gpkg"}, {"report": "report.html"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planning")
    for name, top in (("a.tif", 0), ("b.tif", 60)):
        cube = read(OLINDA)[:, top : top + 48, : 48 + top // 10]
        write_scene(folder / name, cube, wavelengths=ETM)
    for name, gain in (("later.tif", 2), ("c.tif", 3)):
        write_scene(folder / name, read(folder / "a.tif") * np.float32(gain), wavelengths=ETM)
    boxes = [shapely.box(500030 + x, 4199700, 500200 + x, 4199950) for x in (0, 150)]
    geopandas.GeoDataFrame(geometry=boxes, crs="EPSG:32618").to_file(folder / "area.gpkg")
    return folder


def run(folder, stages, dry_run=False, **shared):
    numbered = [json.loads(json.dumps(one).replace("@", str(n))) for n, one in enumerate(stages)]
    content = {"output_dir": tempfile.mkdtemp(dir=folder), "stages": numbered, **shared}
    (folder / "p.yaml").write_text(json.dumps(content))
    return rspca.run(folder / "p.yaml", dry_run=dry_run)


@settings(max_examples=40)
@given(
    st.sampled_from(FIRST),
    st.sampled_from([[], ["refine"], ["refine", {"augment": {"basis": "full"}}]]),
    st.lists(st.sampled_from(LAST), max_size=4),
    st.lists(st.sampled_from(SHARED[:2]), max_size=2),
    st.booleans(),
)
@example([], [], [LAST[1]], [], False)
@example([], [], [LAST[12]] * 2, [], False)
@example(FIRST[2], ["refine"], [], SHARED[2:], False)
@example(["detect"], [], LAST[9:10], SHARED[1:], False)
def test_a_dry_run_gives_the_true_number_of_passes(folder, first, middle, last, options, batch):
    stages = [*first, "group_pca", *middle, *last]
    shared = {key: value for option in options for key, value in option.items()}
    if "aoi" in shared:
        stages.append({"composite": {}})
    shared |= {"inputs": ["a.tif", "b.tif"], "shared_model": True} if batch else {"input": "a.tif"}
    plan, facts = (run(folder, stages, dry, save_model="m.json", **shared) for dry in (True, False))
    for planned, done in zip(*(one.get("scenes", [one]) for one in (plan, facts)), strict=True):
        assert len(planned["passes"]) == done["passes"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_saved_model_keeps_channels_and_components_in_either_order(folder, order, tmp_path):
    pair = [{"composite": {"output": "c.tif"}}, {"pca": {"output": "p.tif", "scale": "std"}}]
    facts = run(folder, ["group_pca", "refine", *pair[::order]], input="a.tif", save_model="m.json")
    made = {Path(output).name: output for output in facts["outputs"]}
    again = [{"composite": {"output": "c.tif"}}, {"pca": {"output": "p.tif"}}]
    picture, scores = run(folder, again, input="a.tif", model=made["m.json"])["outputs"]
    np.testing.assert_allclose(read(picture), read(made["c.tif"]), atol=1)
    np.testing.assert_allclose(read(scores), read(made["p.tif"]), atol=1e-5)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("shared", [{}, *SHARED])
def test_a_dry_run_counts_the_passes_with_other_dates(folder, shared, batch):
    stages = [
        "destripe",
        {"inpaint": {"reference": "later.tif"}},
        {"normalize": {"to": "later.tif", "output": "@.tif"}},
        {"change": {"after": "later.tif", "output": "@.tif"}},
        LAST[0],
    ]
    scenes = {"inputs": ["a.tif", "c.tif"], "shared_model": True} if batch else {"input": "a.tif"}
    plan, facts = (run(folder, stages, dry, **scenes, **shared) for dry in (True, False))
    for planned, done in zip(*(one.get("scenes", [one]) for one in (plan, facts)), strict=True):
        assert len(planned["passes"]) == done["passes"]


@pytest.mark.parametrize("shared", [{}, SHARED[0], SHARED[1]])
def test_a_dry_run_counts_the_passes_that_find_stripes(folder, shared):
    stages = ["destripe", {"denoise": {"residual": "@.tif"}}, LAST[0]]
    plan, facts = (run(folder, stages, dry, input="a.tif", **shared) for dry in (True, False))
    assert len(plan["passes"]) == facts["passes"]
