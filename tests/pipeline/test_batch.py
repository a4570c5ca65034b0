import json
import subprocess
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.running import RSPCA, invoke, summary
from tests.support import OLINDA, read, write_scene


@pytest.fixture
def batch(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "batch.yaml").write_text(
        "inputs: in/*.tif\noutput_dir: out\nstages: [pca: {output: '{name}.tif', components: 2}]\n"
    )
    cube = read(OLINDA)
    return lambda count: [
        write_scene(tmp_path / f"in/s{n}.tif", cube[:, 3 * n : 3 * n + 40]) for n in range(count)
    ]


def test_a_bad_scene_is_named_and_does_not_stop_the_rest(batch, tmp_path):
    batch(3)[1].write_bytes(b"II*\0 cut short")
    result = invoke("run", tmp_path / "batch.yaml", "--json")
    assert result.exit_code == 2 and "s1" in result.stderr
    assert [one["scene"] for one in json.loads(result.stdout)["failed"]] == ["s1"]
    assert sorted(file.name for file in (tmp_path / "out").glob("*.tif")) == ["s0.tif", "s2.tif"]


def test_a_shared_model_is_that_of_all_pixels_together(batch, tmp_path):
    together = np.concatenate([read(file) for file in batch(3)], axis=1)
    with (tmp_path / "batch.yaml").open("a") as file:
        file.write("shared_model: true\n")
    summary("run", tmp_path / "batch.yaml")
    summary("pca", write_scene(tmp_path / "all.tif", together), "-o", tmp_path / "whole.tif")
    parts = np.concatenate([read(tmp_path / f"out/s{n}.tif") for n in range(3)], axis=1)
    assert_allclose(parts, read(tmp_path / "whole.tif")[:2], atol=1e-3)


def test_a_batch_killed_halfway_resumes_to_the_same_outputs(batch, tmp_path):
    batch(100)
    process = subprocess.Popen([*RSPCA, "run", tmp_path / "batch.yaml"])
    while process.poll() is None and not (tmp_path / "out/s30.tif").exists():
        time.sleep(0.002)
    process.kill()
    process.wait()
    skipped = [
        one.get("skipped", False)
        for one in summary("run", tmp_path / "batch.yaml", "--resume")["scenes"]
    ]
    assert 30 < sum(skipped) < 100
    summary("run", tmp_path / "batch.yaml", "--output-dir", tmp_path / "again")
    for n in range(100):
        assert_array_equal(read(tmp_path / f"out/s{n}.tif"), read(tmp_path / f"again/s{n}.tif"))


def test_resume_does_again_what_has_changed(batch, tmp_path):
    files, pipeline = batch(2), tmp_path / "batch.yaml"

    def skipped(*options):
        return [
            "skipped" in one for one in summary("run", pipeline, "--resume", *options)["scenes"]
        ]

    assert (skipped(), skipped()) == ([False, False], [True, True])
    write_scene(files[1], read(OLINDA))
    assert invoke("run", pipeline, "--resume").exit_code == 2
    assert skipped("--overwrite") == [True, False]
    pipeline.write_text(pipeline.read_text().replace("2}", "3}"))
    assert skipped("--overwrite") == [False, False]
