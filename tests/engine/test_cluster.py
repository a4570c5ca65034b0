import logging
from contextlib import nullcontext

import dask
import pytest
from distributed import LocalCluster

from rspca.engine import cluster
from rspca.errors import RspcaError
from rspca.pipeline.batch import run_pipeline
from rspca.pipeline.commands import COMMANDS
from tests.support import OLINDA


@pytest.mark.parametrize(("lost", "said"), [("scheduler", "Lost the"), ("workers", "no workers")])
def test_a_lost_cluster_ends_the_run_with_one_message(lost, said, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 2)
    local = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    brief = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with brief, LocalCluster(n_workers=1, silence_logs=logging.CRITICAL, **local) as own:
        blocks = iter(range(1000))

        def advance():
            if next(blocks) == 3:
                own.scale(0) if lost == "workers" else own.sync(own.scheduler.close)

        options = {"block_size": 16, "scheduler": own.scheduler_address}
        pipeline = COMMANDS["pca"].pipeline(OLINDA, {"output": tmp_path / "out.tif", **options})
        with pytest.raises(RspcaError, match=said):
            run_pipeline(pipeline, lambda *_: nullcontext(advance))
    assert not list(tmp_path.iterdir())
