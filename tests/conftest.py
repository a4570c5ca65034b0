import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import ROOT

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scenes():
    """The folder of real scenes that are too large, or not ours, to ship."""
    if "RSPCA_SCENES" not in os.environ:
        pytest.skip("RSPCA_SCENES is not set")
    return Path(os.environ["RSPCA_SCENES"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a server of `tmp_path`, in a process of its own: GDAL may hold the GIL."""
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    command = [sys.executable, "-u", ROOT / "tests" / "io" / "range_server.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"
        process.terminate()


@pytest.fixture(scope="session")
def cluster():
    """A dask cluster of two processes on this machine."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster
