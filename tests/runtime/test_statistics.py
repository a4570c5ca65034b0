import numpy as np

from tests.running import column, refusal, summary
from tests.support import OLINDA, read, write_scene


def test_the_summary_counts_the_pixels_that_the_fit_lost_by_band(tmp_path):
    values = read(OLINDA)[:4, :60, :50]
    values[:, :, :10] = values[3, 20:30, 25:35] = values[1, 28:32, 25:30] = 0
    scene = write_scene(tmp_path / "a.tif", values, nodata=0)
    facts = summary("pca", scene, "-o", tmp_path / "b.tif", "--block-size", 16)
    assert (facts["pixels_used"], facts["pixels_lost"]) == (2290, 110)
    assert column(facts, "lost") == [0, 20, 0, 100]
    assert any("missing in band 4 (100), band 2 (20)." in note for note in facts["notes"])


def test_an_undeclared_extreme_inside_the_image_gets_a_message(tmp_path):
    values = read(OLINDA)[:4, :60, :50].astype(float)
    values[:, 20:30, 25:35] = np.finfo(float).min
    scene = write_scene(tmp_path / "a.tif", values)
    for command in ("pca", "composite"):
        assert "--nodata" in refusal(command, scene, "-o", tmp_path / "b.tif")
