import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rspca import Model, RspcaError, model
from tests import oracles
from tests.running import column, summary
from tests.support import ROOT, read

# Written by the release that introduced each format. Never regenerate them.
FORMATS = sorted((ROOT / "tests" / "formats").iterdir())
STORED = FORMATS[0] / "model.json"


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_what_users_stored_still_works(folder, tmp_path):
    assert Model.load(folder / "model.json") == Model.load(folder / "channels.tif")
    summary("run", folder / "pipeline.yaml", "--output-dir", tmp_path)
    summary("invert", folder / "channels.tif", "-o", tmp_path / "inverted.tif")
    summary(
        "reconstruct",
        folder / "scene.tif",
        "--model",
        folder / "model.json",
        "-o",
        tmp_path / "applied.tif",
    )
    for name in ("inverted", "applied"):
        assert_allclose(read(tmp_path / f"{name}.tif"), read(folder / "rebuilt.tif"), atol=1e-3)
    # The pipeline fits anew, so its channels may be another mix of the stored ones.
    stored, channels = (read(place / "channels.tif").astype(float) for place in (folder, tmp_path))
    assert_allclose(oracles.rebuild(stored, channels, "linear"), stored, atol=1e-3)
    expected = oracles.rebuild(read(folder / "scene.tif").astype(float), channels, "full")
    assert_allclose(read(tmp_path / "rebuilt.tif"), expected, atol=1e-3)


def test_a_stored_model_keeps_its_colours(tmp_path):
    scene, output = FORMATS[0] / "scene.tif", tmp_path / "out.tif"
    facts = summary("composite", scene, "--sensor", "landsat-etm", "--model", STORED, "-o", output)
    low, high = np.array(json.loads(STORED.read_text())["stretch"]).T[..., None, None]
    expected = (read(FORMATS[0] / "channels.tif") - low) / (high - low)
    assert_allclose(read(output), expected.clip(0, 1) * 255, atol=0.51)
    assert column(facts, "color") == ["blue", "green", "green", "red", "red", "red"]


@given(
    st.text(), st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=6, max_size=6)
)
def test_a_model_survives_its_file_exactly(tmp_path_factory, name, means):
    stored = Model.load(STORED)
    changed = stored.replace(
        means=means, bands=[stored.bands[0].model_copy(update={"name": name}), *stored.bands[1:]]
    )
    changed.save(file := tmp_path_factory.mktemp("model") / "model.json")
    assert Model.load(file) == changed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "Upgrade"),
        ({"means": [1]}, "damaged"),
        ({"means": [np.nan] * 6}, "damaged"),
        ({"format": 0}, "not an rspca"),
    ],
)
def test_a_damaged_model_is_refused(change, cause, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(RspcaError, match=cause):
        Model.load(tmp_path / "model.json")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(model.LARGEST_FILE + 1)
    with pytest.raises(RspcaError, match="too large"):
        Model.load(tmp_path / "model.json")


def test_a_notebook_shows_names_as_text():
    stored = Model.load(STORED)
    page = stored.replace(
        bands=[band.model_copy(update={"name": "<b>"}) for band in stored.bands]
    )._repr_html_()
    assert page.count("&lt;b&gt;") == 6 and "<b>" not in page
