from contextlib import nullcontext

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from rspca.pipeline.batch import run_pipeline
from rspca.pipeline.commands import COMMANDS
from tests.running import column, summary
from tests.support import SENTINEL2, read, write_scene


@pytest.mark.parametrize("kill", [False, True])
def test_a_cluster_gives_the_threaded_result(kill, tmp_path):
    cube = read(SENTINEL2)
    cube[2][np.random.default_rng(0).random(cube.shape[1:]) < 0.002] = 30_000
    scene = write_scene(tmp_path / "in.tif", cube)
    threaded = summary("reconstruct", scene, "-o", tmp_path / "threads.tif", "--block-size", 64)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        before = set(client.nthreads())
        blocks = iter(range(1000))

        def advance():
            if next(blocks) == 85 and kill:  # midway through the last of three passes
                next(iter(cluster.workers.values())).process.process._process.kill()

        def progress(label, total):
            return nullcontext(advance)

        options = {
            "output": tmp_path / "cluster.tif",
            "block_size": 64,
            "scheduler": cluster.scheduler_address,
        }
        facts = run_pipeline(COMMANDS["reconstruct"].pipeline(scene, options), progress)
        assert bool(before - set(client.nthreads())) == kill
    assert column(facts, "impulses") == column(threaded, "impulses") != [0] * 10
    assert_array_equal(read(tmp_path / "cluster.tif"), read(tmp_path / "threads.tif"))
