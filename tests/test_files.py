"""Outputs appear whole or not at all."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from rspca.errors import RspcaError
from rspca.files import Staging
from tests.running import RSPCA, refusal, summary
from tests.support import OLINDA, ROOT, read, write_scene

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def test_an_output_is_replaced_only_on_overwrite(tmp_path):
    (out := tmp_path / "out.tif").write_text("older")
    (tmp_path / "out.tif.aux.xml").write_text("statistics of the older file")
    assert "--overwrite" in refusal("pca", OLINDA, "-o", out)
    assert out.read_text() == "older"
    summary("pca", OLINDA, "-o", out, "--overwrite")
    assert list(tmp_path.iterdir()) == [out] and len(read(out)) == 6


def test_an_input_is_never_an_output(tmp_path):
    delivery = shutil.copytree(ROOT / "sample_scenes/landsat8", tmp_path / "delivery")
    band = next(delivery.glob("*B4.TIF"))
    (tmp_path / "link.tif").hardlink_to(band)
    summary("pca", delivery, "-o", tmp_path / "model.tif")
    for words in (
        (band,),
        (tmp_path / "link.tif",),
        (tmp_path / "model.tif", "--model", tmp_path / "model.tif"),
    ):
        assert "also an input" in refusal("pca", delivery, "--overwrite", "-o", *words)


def test_a_folder_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write" in refusal("pca", OLINDA, "-o", tmp_path / "file" / "out.tif")


@pytest.mark.parametrize("locked", ["a.tif", "a.tif.ovr", "b.json", "c.csv"])
def test_a_locked_file_is_named_and_leaves_all_the_older_ones(locked, tmp_path, monkeypatch):
    older = {tmp_path / name: name for name in ("a.tif", "a.tif.ovr", "b.json", "c.csv")}
    for file, text in older.items():
        file.write_text(text)

    def as_on_windows(move):
        def moved(file, target):
            if locked in (file.name, target.name):
                raise PermissionError(13, "Access is denied")
            return move(file, target)

        return moved

    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, as_on_windows(getattr(Path, name)))
    with Staging(overwrite=True) as staging:
        for name in ("new.tif", "a.tif", "b.json", "c.csv"):
            staging.reserve(tmp_path / name).write_text("newer")
        with pytest.raises(RspcaError, match=f"{locked}: Access is denied"):
            staging.commit()
    assert {file: file.read_text() for file in tmp_path.iterdir()} == older


def test_outputs_are_made_in_a_folder_with_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with Staging(overwrite=False) as staging:
        folder = staging.reserve(tmp_path / "out.tif").parent
        assert folder.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_run_leaves_the_older_output(name, tmp_path):
    scene = write_scene(tmp_path / "in.tif", np.tile(read(OLINDA), (1, 4, 4)))
    (out := tmp_path / "out.tif").write_text("older")
    process = subprocess.Popen(
        [*RSPCA, "pca", scene, "-o", out, "--overwrite", "--block-size", "16"],
        preexec_fn=lambda: [
            signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
        ],
    )
    while process.poll() is None and not any(
        file.stat().st_size > 10**6 for file in tmp_path.glob(".*/*")
    ):
        time.sleep(0.005)
    process.send_signal(getattr(signal, name))
    assert process.wait() != 0
    assert out.read_text() == "older"
    assert set(tmp_path.glob("[!.]*" if name == "SIGKILL" else "*")) == {scene, out}


@posix
@pytest.mark.parametrize(
    "words",
    ["pca", "pca --cog", "pca --compress zstd", "composite --no-clean --compress none", "clean"],
)
@pytest.mark.parametrize("share", [0.3, 0.999])
def test_a_full_disk_leaves_the_older_output(words, share, tmp_path):
    import resource

    summary(*words.split(), OLINDA, "-o", tmp_path / "whole" / "out.tif")
    limit = int((tmp_path / "whole" / "out.tif").stat().st_size * share)
    (out := tmp_path / "out.tif").write_text("older")
    result = subprocess.run(
        [*RSPCA, *words.split(), OLINDA, "-o", out, "--overwrite"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    assert out.read_text() == "older" and set(tmp_path.iterdir()) == {out, tmp_path / "whole"}
