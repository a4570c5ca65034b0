"""The benchmarks need nothing but a clone, and their peers do the same job."""

import subprocess
import sys

import numpy as np
import rasterio

from benchmarks import scenes
from benchmarks.cases import SECTIONS
from tests.running import summary
from tests.support import ROOT, read


def test_every_case_has_a_scene():
    assert {case.scene for cases in SECTIONS.values() for case in cases} <= scenes.MAKERS.keys()


def test_the_numpy_peer_agrees_with_rspca_on_a_scene_made_from_the_samples(tmp_path):
    scene, theirs, ours = (tmp_path / name for name in ("scene.tif", "theirs.tif", "ours.tif"))
    scenes.standard("ms", 600, None, scene)
    with rasterio.open(scene) as made:
        assert (made.descriptions[0], round((made.read(1) == 0).mean(), 2)) == ("B02", 0.1)
    peer = [sys.executable, ROOT / "benchmarks" / "baselines.py", "numpy", scene, theirs]
    subprocess.run(peer, check=True)
    summary("pca", scene, "-o", ours, "--components", 3)
    np.testing.assert_allclose(np.abs(read(theirs)), np.abs(read(ours)), atol=0.5)
