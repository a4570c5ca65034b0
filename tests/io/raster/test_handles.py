"""Servers that fail."""

import signal
import subprocess
import sys
import time

import pytest
from numpy.testing import assert_array_equal

from tests.running import RSPCA, refusal, summary
from tests.support import SENTINEL2, read, write_scene


@pytest.fixture
def url(server, tmp_path):
    write_scene(tmp_path / "in.tif", read(SENTINEL2)[:4], tiled=True)
    return f"http://{server}/in.tif"


@pytest.mark.parametrize("fault", ["drop", "stall"])
@pytest.mark.parametrize("driver", ["GTiff", "COG"])  # the header's end fails, or the pixels
def test_a_broken_transfer_is_tried_again(fault, driver, url, tmp_path, monkeypatch):
    write_scene(tmp_path / "in.tif", read(SENTINEL2)[:4], driver=driver)
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    (tmp_path / fault).write_text("2" if fault == "drop" else "1")
    summary("pca", url, "-o", tmp_path / "remote.tif", "--workers", 1)
    assert (tmp_path / fault).read_text() == "0"
    summary("pca", tmp_path / "in.tif", "-o", tmp_path / "local.tif")
    assert_array_equal(read(tmp_path / "remote.tif"), read(tmp_path / "local.tif"))


def test_a_server_that_keeps_failing_gets_one_message(url, tmp_path):
    (tmp_path / "drop").write_text("1000")
    assert "in.tif" in refusal("pca", url, "-o", tmp_path / "out" / "out.tif")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_signal_ends_a_run_while_the_server_stalls(url, tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "600")
    (stall := tmp_path / "stall").write_text("1000")
    with subprocess.Popen([*RSPCA, "pca", url, "-o", tmp_path / "out.tif"]) as process:
        while process.poll() is None and stall.read_text() == "1000":
            time.sleep(0.02)
        process.terminate()
        assert process.wait(50) == 128 + signal.SIGTERM  # the server hangs for longer
    assert not list(tmp_path.glob(".rspca-*"))
