import json
import subprocess
import time
from contextlib import nullcontext

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from rspca.engine.processes import Processes
from rspca.pipeline import members, parcels
from rspca.pipeline.batch import BatchError, run_pipeline
from rspca.pipeline.loading import load_pipeline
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
    while process.poll() is None and len(list(tmp_path.glob("out/s*.tif"))) <= 30:
        time.sleep(0.002)
    process.kill()
    process.wait()
    skipped = [
        one.get("skipped", False)
        for one in summary("run", tmp_path / "batch.yaml", "--resume", "--workers", 1)["scenes"]
    ]
    assert 30 < sum(skipped) < 100
    summary("run", tmp_path / "batch.yaml", "--output-dir", tmp_path / "again", "--workers", 1)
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


@pytest.mark.parametrize("where", ["processes", "cluster"])
def test_workers_give_what_one_process_gives(where, batch, tmp_path, request, monkeypatch):
    """With a bad scene, a large one, a killed worker, relative paths, and then a resumed run."""
    files, pipeline = batch(12), "batch.yaml"
    files[3].write_bytes(b"II*\0 cut short")
    write_scene(files[5], read(OLINDA))
    monkeypatch.chdir(tmp_path)
    with (tmp_path / pipeline).open("a") as file:
        file.write("shared_model: true\nsave_model: model.json\n")
    for limit in ("LARGEST_HERE", "LARGEST_ON_A_CLUSTER"):
        monkeypatch.setattr(parcels, limit, 500_000)
    options, started, start = {"workers": 2}, [], Processes._start
    monkeypatch.setattr(
        Processes, "_start", lambda self: started.append(start(self)) or started[-1]
    )
    if where == "cluster":
        cluster = request.getfixturevalue("cluster")
        options = {"scheduler": cluster.scheduler_address}
        started = [worker.process.process._process for worker in cluster.workers.values()]
    here, run_here = [], members.run_here
    monkeypatch.setattr(members, "run_here", lambda *a: here.append(a[0].input) or run_here(*a))

    def run(kill=False, **options):
        scenes = iter(range(12))

        def advance():
            if next(scenes) == 2 and kill:
                started[0].kill()

        with pytest.raises(BatchError, match="1 of 12 scenes failed:\n  s3") as error:
            run_pipeline(load_pipeline(pipeline, **options), lambda *_: nullcontext(advance))
        return error.value.summary

    found = run(kill=True, **options)
    assert here == [("in/s0.tif",), ("in/s5.tif",)]  # the one that fits, and the large one
    expected = run(workers=1, output_dir="alone")
    assert [one["bands"] for one in found["scenes"]] == [one["bands"] for one in expected["scenes"]]
    assert (
        len({frozenset(f.name for f in (tmp_path / one).iterdir()) for one in ("out", "alone")})
        == 1
    )
    for file in (tmp_path / "alone").glob("*.tif"):
        assert_allclose(read(tmp_path / "out" / file.name), read(file), atol=1e-4)
    (tmp_path / "out/s7.tif").unlink()
    again = run(resume=True, **options)["scenes"]
    assert [one["scene"] for one in again if "skipped" not in one] == ["s7"]


def test_resume_notices_a_changed_sidecar(batch, tmp_path):
    batch(1)
    area = geopandas.GeoSeries([shapely.box(500_000, 4_199_000, 501_000, 4_200_000)], crs=32618)
    area.to_file(tmp_path / "area.shp")
    with (pipeline := tmp_path / "batch.yaml").open("a") as file:
        file.write("fit_on: area.shp\nresume: true\noverwrite: true\n")
    assert ["skipped" in summary("run", pipeline)["scenes"][0] for _ in "12"] == [False, True]
    (tmp_path / "area.prj").write_text(rasterio.CRS.from_epsg(26918).to_wkt())
    assert "skipped" not in summary("run", pipeline)["scenes"][0]


def test_resume_notices_a_changed_url(server, tmp_path):
    cube = read(OLINDA)
    write_scene(tmp_path / "in.tif", cube)
    (pipeline := tmp_path / "one.yaml").write_text(
        f"input: http://{server}/in.tif\nresume: true\noverwrite: true\n"
        "stages: [pca: {output: o.tif}]"
    )
    assert ["skipped" in summary("run", pipeline) for _ in "12"] == [False, True]
    cube[0, 0, 0] += 1
    write_scene(tmp_path / "in.tif", cube)
    assert "skipped" not in summary("run", pipeline)
