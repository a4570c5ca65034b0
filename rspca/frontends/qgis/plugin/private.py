"""An environment of rspca's own in the QGIS profile, made from the wheel that the plugin carries.

Nothing is put into the Python that it is made from.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile

from . import process

OLDEST = (3, 11)
PIP = "https://bootstrap.pypa.io/pip/pip.pyz"  # for a Python without ensurepip, as on Debian
PIP_LINES = 100  # about as many as pip prints before it unpacks
READY = "ready"  # written last, so that a set-up which QGIS did not survive is never used
# A Python may start and still be unable to download, or to load what rspca needs.
PROBE = f"import ctypes, sqlite3, ssl, sys; sys.exit(sys.version_info < {OLDEST})"
FETCH = "import socket, sys, urllib.request as r; socket.setdefaulttimeout(30); "
FETCH += "r.urlretrieve(*sys.argv[1:])"
NO_PYTHON = (
    "It needs Python {}.{} or later, and none that it can use was found. Install Python from "
    "python.org or with your system's software manager, and try again.".format(*OLDEST)
)
NO_LIBRARIES = (
    "Its libraries could not be installed. Check the connection to the internet, any proxy, and "
    "the room on the disk, and try again."
)


def home() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "rspca")


def _wheel() -> Path:
    return next(Path(__file__).parent.glob("rspca-*.whl"))


def _folder() -> Path:
    """Named after the wheel, so that a newer plugin never runs an older rspca."""
    return home() / hashlib.sha256(_wheel().read_bytes()).hexdigest()[:8]


def _python(folder: Path) -> str:
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def program() -> str | None:
    folder = _folder()
    return shutil.which(_python(folder)) if (folder / READY).exists() else None


def set_up(feedback: QgsProcessingFeedback) -> str:
    """Make the environment and return its Python. An earlier one goes only if that succeeds."""
    lock = QLockFile(f"{home()}.lock")
    lock.setStaleLockTime(0)  # it is stale only once its process has ended
    if not lock.tryLock():
        raise process.Refusal(f"rspca is being set up already, or {home()} cannot be written.")
    folder = _folder()
    try:
        if not (program() and _succeeds(_python(folder), "-m", "rspca", "--version")):
            _make(folder, feedback)
        for earlier in set(home().glob("[0-9a-f]" * 8)) - {folder}:
            shutil.rmtree(earlier, ignore_errors=True)
    finally:
        lock.unlock()
    feedback.setProgress(100)
    return _python(folder)


def _make(folder: Path, feedback: QgsProcessingFeedback) -> None:
    try:
        feedback.setProgressText("Looking for Python")
        base = next((one for one in _pythons() if _makes_environment(one, folder)), None)
        if base is None:
            raise process.Refusal(NO_PYTHON)
        feedback.pushInfo(f"Using {base}.")
        _install(folder, feedback)
        (folder / READY).touch()
    except (process.Refusal, OSError) as error:
        raise process.Refusal(f"rspca was not set up, and nothing was kept. {error}") from None
    finally:
        if not (folder / READY).exists():
            shutil.rmtree(folder, ignore_errors=True)
            if home().exists() and not any(home().iterdir()):
                home().rmdir()


def _pythons() -> Iterator[Path]:
    """Where a Python may be, the best first. In QGIS, `sys.executable` is often QGIS itself."""
    own = Path(sys.base_prefix)
    if sys.platform == "win32":
        yield own / "python.exe"
        for root, pattern in (("LOCALAPPDATA", "Programs/Python/"), ("PROGRAMFILES", "")):
            yield from Path(os.environ.get(root, own)).glob(f"{pattern}Python3*/python.exe")
        return
    folders = [own / "bin", *map(Path, os.get_exec_path())]
    if sys.platform == "darwin":
        # A program started from the Dock has none of these on its PATH.
        folders += Path("/Library/Frameworks/Python.framework/Versions").glob("3.*/bin")
        folders += [Path("/opt/homebrew/bin"), Path("/usr/local/bin")]
        # The Python inside QGIS.app loads only libraries that QGIS has signed.
        folders = [one for one in folders if ".app/" not in one.as_posix()]
    yield from (one / "python{}.{}".format(*sys.version_info) for one in folders[:1])
    for folder in dict.fromkeys(folders):
        found = sorted(folder.glob("python3.[1-9][0-9]"))
        yield from (one for one in found if int(one.suffix[1:]) >= OLDEST[1])


def _makes_environment(base: Path, folder: Path) -> bool:
    shutil.rmtree(folder, ignore_errors=True)
    if not _succeeds(str(base), "-m", "venv", "--without-pip", str(folder)):
        return False
    bundle = os.environ.get("OSGEO4W_ROOT")
    if bundle and base.parent == Path(sys.base_prefix):
        # This Python keeps its OpenSSL and SQLite among QGIS's libraries.
        line = f"import os; os.add_dll_directory({str(Path(bundle, 'bin'))!a})\n"
        (folder / "Lib" / "site-packages" / "osgeo4w.pth").write_text(line)
    return _succeeds(_python(folder), "-c", PROBE)


def _succeeds(python: str, *arguments: str) -> bool:
    """For short steps, which are not interrupted. -I keeps the working folder from being read."""
    try:
        with process.start([python, "-I", *arguments], subprocess.DEVNULL) as started:
            return started.wait() == 0
    except OSError:
        return False


def _install(folder: Path, feedback: QgsProcessingFeedback) -> None:
    python, work = _python(folder), folder / "work"
    work.mkdir()
    heard = 0

    def hear(line: str) -> None:
        nonlocal heard
        if line.startswith("Installing collected"):
            feedback.setProgressText("Unpacking the libraries")
            feedback.setProgress(70)
        elif line.startswith(("Collecting", "Downloading", "Processing")):
            heard += 1
            feedback.pushConsoleInfo(line)
            feedback.setProgress(5 + 60 * min(heard / PIP_LINES, 1))

    def step(*arguments: str) -> None:
        # Downloads go inside the folder, and so go with it.
        status, _, said = process.call([python, "-I", *arguments], feedback, hear, TMPDIR=str(work))
        if status:
            errors = re.findall(r"(?m)^ERROR: (.*)", said) or said.strip().splitlines()
            raise process.Refusal("\n".join([NO_LIBRARIES, *errors[-1:]]))

    feedback.setProgressText("Downloading the libraries")
    pip = ["-m", "pip"]
    if not _succeeds(python, "-m", "ensurepip"):
        pip = [str(work / "pip.pyz")]
        step("-c", FETCH, PIP, *pip)
    # The user's settings may name an index or a proxy, but not another place to install to.
    only_here = ["--no-user", "--target=", "--no-cache-dir"]
    unattended = ["--only-binary=:all:", "--no-input", "--retries=2", "--disable-pip-version-check"]
    step(*pip, "install", *only_here, *unattended, str(_wheel()))
    feedback.setProgressText("Checking that rspca runs")
    feedback.setProgress(95)
    step("-c", "import rspca.pipeline.runner")
    shutil.rmtree(work)
