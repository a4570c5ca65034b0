import json

import numpy as np
import pytest
from pydantic import Field

import rspca
from rspca.errors import RspcaError
from rspca.settings.fields import SceneFile
from rspca.stages.base import Stage
from rspca.stages.catalog import STAGES
from tests.runtime.halve import Halve
from tests.support import OLINDA, read, write_scene


class Peek(Stage):
    """Report the mean of a further scene."""

    name = "peek"
    other: SceneFile = Field(None)

    def apply(self, run):
        (scene,) = run.scenes.further(self)
        run.results.summary["mean"] = float(scene.source.read(scene.grid.window).values.mean())


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setitem(STAGES, "halve", Halve)
    monkeypatch.setitem(STAGES, "peek", Peek)
    cube = read(OLINDA)[:, :160, :80].astype("float32")
    write_scene(tmp_path / "a.tif", cube[:, :80])
    write_scene(tmp_path / "b.tif", cube[:, 80:])
    write_scene(tmp_path / "area.tif", np.tri(80, dtype="uint8")[None])

    def run(stages, **shared):
        (tmp_path / "p.yaml").write_text(json.dumps({"stages": stages, **shared}))
        facts = rspca.run(tmp_path / "p.yaml", overwrite=True)
        return facts.get("scenes", [facts])[-1]

    return run


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("fit_on", [None, "area.tif"])
@pytest.mark.parametrize(
    "scenes", [{"input": "a.tif"}, {"inputs": ["a.tif", "b.tif"], "shared_model": True}]
)
def test_a_correction_reaches_every_scene_that_is_fitted(run, scenes, fit_on, position):
    stages = ["detect", "inpaint", {"pca": {"output": "out.tif"}}]
    plain = run(stages, fit_on=fit_on, **scenes)
    stages.insert(position, "halve")
    halved = run(stages, fit_on=fit_on, **scenes)
    np.testing.assert_allclose(halved["eigenvalues"], np.divide(plain["eigenvalues"], 4), rtol=1e-3)
    assert all(band["noise_ratio"] > 1 for band in halved["bands"])


def test_a_further_scene_is_corrected_and_guarded_like_the_input(run, tmp_path):
    peek = {"peek": {"other": "b.tif"}}
    facts = run(["halve", peek, {"pca": {}}], input="a.tif", save_model="m.json")
    assert facts["mean"] == pytest.approx(read(tmp_path / "b.tif").mean() / 2)
    with pytest.raises(RspcaError, match="also an input"):
        run([{"halve": {"output": "b.tif"}}, peek], input="a.tif", report="r.html")
