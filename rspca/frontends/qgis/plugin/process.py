"""Run rspca in a process of its own, with progress and a way to stop it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QThread

NOT_FOUND = (
    "rspca was not found. Install it outside QGIS and run 'rspca qgis install', or give its path "
    "under Settings > Options > Processing > Providers > rspca."
)
HAS_SIGNALS = os.name != "nt"
PATIENCE = 20  # seconds that rspca has to clean up before it is killed
PROGRESS = re.compile(r"progress: (\d+) (.*)")
# These point at QGIS's own Python, GDAL and PROJ. Proxies and cloud credentials pass through.
OF_QGIS = re.compile(
    r"(PYTHON|QT_|QGIS_|DYLD_|CONDA_).*|LD_LIBRARY_PATH|VIRTUAL_ENV|__PYVENV_LAUNCHER__"
    r"|GDAL_(DATA|DRIVER_PATH|PAM_PROXY_DIR)|GEOTIFF_CSV|PROJ_(LIB|DATA)|HDF5_PLUGIN_PATH"
)


class Refusal(Exception):
    """Something that the user can fix, in the words of the command line."""


class Cancelled(Exception):
    """The user stopped the run."""


def find_program(chosen: str, recorded: str) -> str | None:
    """A path that the user chose is never passed over for another rspca."""
    if chosen:
        return shutil.which(str(Path(chosen).expanduser()))
    return shutil.which(recorded) or shutil.which("rspca")


def environment(program: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not OF_QGIS.fullmatch(name)}
    folders = [str(Path(program).parent), *filter(None, kept.get("PATH", "").split(os.pathsep))]
    bundle = kept.get("OSGEO4W_ROOT")
    if bundle:  # Windows looks for libraries along PATH
        folders[1:] = [one for one in folders[1:] if Path(bundle) not in Path(one).parents]
    own = {"RSPCA_PROGRESS": "lines", "PYTHONIOENCODING": "utf-8"}
    return {**kept, **own, "PATH": os.pathsep.join(folders)}


def run(program: str | None, arguments: Sequence[str], feedback: QgsProcessingFeedback) -> str:
    """Returns standard output. Messages go to the log."""
    if program is None:
        raise QgsProcessingException(NOT_FOUND)
    # Files rather than pipes: they never fill up, and reading them never blocks.
    with tempfile.TemporaryDirectory(prefix="rspca-") as folder:
        out, err, stop = (Path(folder, name) for name in ("out", "err", "stop"))
        with out.open("wb") as stdout, err.open("wb") as stderr, err.open("rb") as lines:
            process = _start(program, arguments, stop, stdout, stderr)
            try:
                _follow(process, lines, feedback)
            finally:
                _stop(process, stop)
        printed, said = (file.read_text("utf-8", "replace") for file in (out, err))
    if process.returncode and feedback.isCanceled():
        raise Cancelled
    messages = "\n".join(line for line in said.splitlines() if not PROGRESS.fullmatch(line))
    _conclude(process.returncode, messages, feedback)
    return printed


def _start(
    program: str, arguments: Sequence[str], stop: Path, stdout: IO[bytes], stderr: IO[bytes]
) -> subprocess.Popen[bytes]:
    # -P keeps a folder named rspca in the working folder from being imported.
    module = ["-P", "-m", "rspca"] if Path(program).name.lower().startswith("python") else []
    stoppable = [] if HAS_SIGNALS else ["qgis", "stoppable", str(stop)]
    try:
        return subprocess.Popen(
            [program, *module, *stoppable, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=environment(program),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(f"{program}: {error.strerror}. {NOT_FOUND}") from None


def _follow(
    process: subprocess.Popen[bytes], lines: IO[bytes], feedback: QgsProcessingFeedback
) -> None:
    label, unfinished, running = "", b"", True
    while running and not feedback.isCanceled():
        _pause()
        running = process.poll() is None
        *whole, unfinished = (unfinished + lines.read()).split(b"\n")
        found = (PROGRESS.fullmatch(line.decode("utf-8", "replace").strip()) for line in whole)
        for progress in filter(None, found):
            if progress[2] != label:
                label = progress[2]
                feedback.setProgressText(label)
            feedback.setProgress(int(progress[1]))


def _pause() -> None:
    # Batch mode and qgis_process run on the main thread, where Cancel arrives as an event.
    if QThread.currentThread() == QCoreApplication.instance().thread():
        QCoreApplication.processEvents()
    time.sleep(0.03)


def _stop(process: subprocess.Popen[bytes], stop: Path) -> None:
    if process.poll() is not None:
        return
    if HAS_SIGNALS:
        process.terminate()
    else:
        stop.touch()
    try:
        process.wait(PATIENCE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _conclude(status: int, messages: str, feedback: QgsProcessingFeedback) -> None:
    if re.search(r"No module named '?rspca'?$|Unknown option: -P", messages, re.MULTILINE):
        raise QgsProcessingException(NOT_FOUND)
    if status not in (0, 2):
        raise QgsProcessingException(f"rspca failed with exit status {status}.\n{messages}")
    notes, *problem = re.split(r"(?m)^Error: ", messages, maxsplit=1)
    for note in filter(None, notes.splitlines()):
        feedback.pushInfo(note)
    if status:
        raise Refusal(problem[0] if problem else notes)
