"""Run rspca or pip in a process of its own, with progress and a way to stop it."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QThread

NOT_FOUND = (
    "rspca was not found. Choose Plugins > rspca > Set up rspca, or run the algorithm rspca:setup. "
    "To use an rspca that you have installed, run 'rspca qgis install', or give its path under "
    "Settings > Options > Processing > Providers > rspca."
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


@contextmanager
def for_processing(reworded: Callable[[str], str] = str) -> Iterator[None]:
    """Inside, a refusal or Cancel ends an algorithm with one message."""
    try:
        yield
    except Refusal as refusal:
        raise QgsProcessingException(reworded(str(refusal))) from None
    except Cancelled:
        raise QgsProcessingException("Cancelled.") from None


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
    # -P keeps a folder named rspca in the working folder from being imported.
    module = ["-P", "-m", "rspca"] if Path(program).name.lower().startswith("python") else []
    label = ""

    def hear(line: str) -> None:
        nonlocal label
        progress = PROGRESS.fullmatch(line)
        if progress:
            if progress[2] != label:
                label = progress[2]
                feedback.setProgressText(label)
            feedback.setProgress(int(progress[1]))

    with tempfile.TemporaryDirectory(prefix="rspca-") as folder:
        stop = None if HAS_SIGNALS else Path(folder, "stop")
        stoppable = ["qgis", "stoppable", str(stop)] if stop else []
        try:
            command = [program, *module, *stoppable, *arguments]
            status, printed, said = call(command, feedback, hear, stop)
        except OSError as error:
            raise QgsProcessingException(f"{program}: {error.strerror}. {NOT_FOUND}") from None
    messages = "\n".join(line for line in said.splitlines() if not PROGRESS.fullmatch(line))
    _conclude(status, messages, feedback)
    return printed


def call(
    command: Sequence[str],
    feedback: QgsProcessingFeedback,
    hear: Callable[[str], None],
    stop: Path | None = None,
    **variables: str,
) -> tuple[int, str, str]:
    """A program's status, standard output and standard error. `hear` gets each line of both.

    Cancel ends it with a signal, or by making the file `stop` if it watches for one.
    """
    # Files rather than pipes: they never fill up, and reading them never blocks.
    with tempfile.TemporaryDirectory(prefix="rspca-") as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = start(command, stdout, stderr, **variables)
        try:
            with out.open("rb") as printing, err.open("rb") as saying:
                _follow(process, [printing, saying], hear, feedback)
        finally:
            _stop(process, stop)
        printed, said = (file.read_text("utf-8", "replace") for file in (out, err))
    if process.returncode and feedback.isCanceled():
        raise Cancelled
    return process.returncode, printed, said


def start(
    command: Sequence[str], stdout: Any, stderr: Any = subprocess.STDOUT, **variables: str
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        env={**environment(command[0]), **variables},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _follow(
    process: subprocess.Popen[bytes],
    files: Sequence[IO[bytes]],
    hear: Callable[[str], None],
    feedback: QgsProcessingFeedback,
) -> None:
    unfinished, running = dict.fromkeys(files, b""), True
    while running and not feedback.isCanceled():
        _pause()
        running = process.poll() is None
        for file in files:
            *whole, unfinished[file] = (unfinished[file] + file.read()).split(b"\n")
            for line in whole:
                hear(line.decode("utf-8", "replace").strip())


def _pause() -> None:
    # Batch mode and qgis_process run on the main thread, where Cancel arrives as an event.
    if QThread.currentThread() == QCoreApplication.instance().thread():
        QCoreApplication.processEvents()
    time.sleep(0.03)


def _stop(process: subprocess.Popen[bytes], stop: Path | None) -> None:
    if process.poll() is not None:
        return
    if stop is None:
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
