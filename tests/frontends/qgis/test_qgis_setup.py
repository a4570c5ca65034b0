"""From the ZIP to a working rspca in a fresh profile, with no rspca in sight and no network."""

import io
import json
import os
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from rspca.frontends.qgis import bundle, wheel
from tests.frontends.qgis.qgis_support import Qgis
from tests.support import OLINDA

LIBRARIES = [folder for folder in sys.path if Path(folder).is_absolute()]


def write_zip(path):
    """As if made on another machine. Its wheel borrows this Python's libraries."""
    files = bundle.plugin_files()
    description = json.loads(files[bundle.DESCRIPTION]) | {"package": str(path.with_name("gone"))}
    carried = io.BytesIO(files[wheel.NAME])
    with zipfile.ZipFile(carried, "a") as archive:
        archive.writestr("borrowed.pth", "\n".join(LIBRARIES))
    files |= {bundle.DESCRIPTION: json.dumps(description), wheel.NAME: carried.getvalue()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{bundle.PLUGIN}/{name}", content)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    qgis = Qgis(tmp_path_factory.mktemp("profile"), installed=False)
    work = tmp_path_factory.mktemp("work")
    write_zip(work / "plugin.zip")
    (work / "pip").symlink_to(Path(pytest.importorskip("pip").__file__).parent)
    (work / "pip.pyz").write_text(
        f"import runpy, sys; sys.path.append({str(work)!r}); "
        "runpy.run_module('pip', run_name='__main__')"
    )
    qgis.environment = {
        name: value for name, value in qgis.environment.items() if not name.startswith("PIP_")
    } | {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "no_proxy": "127.0.0.1"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        index = f"http://127.0.0.1:{silent.getsockname()[1]}"
        plan = {
            "python": sys._base_executable,
            "pip": (work / "pip.pyz").as_uri(),
            "stalled": {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": index, "PIP_TIMEOUT": "600"},
            "online": {"PIP_NO_DEPS": "1", "PIP_TARGET": str(work / "elsewhere")},
            "algorithm": ["rspca:info", {"INPUT": str(OLINDA)}],
        }
        (work / "plan.json").write_text(json.dumps(plan))
        found = qgis.desktop(Path(__file__).with_name("qgis_newcomer.py"), work)
    assert "error" not in found, found["error"]
    return found | {"profile": qgis.folder, "work": work}


def test_it_asks_first(seen):
    assert "Set up rspca" in seen["before"]
    (question,) = seen["declined"]["boxes"]
    assert str(seen["profile"]) in question
    assert (seen["declined"]["progress"], seen["declined"]["left"]) == ([], [])


def test_without_a_network_it_says_so_and_leaves_nothing(seen):
    _, message = seen["offline"]["boxes"]
    assert "Check the connection to the internet" in message
    assert "No matching distribution" in message
    assert seen["offline"]["left"] == []


def test_cancel_ends_a_stalled_download_and_leaves_nothing(seen):
    assert (len(seen["cancelled"]["boxes"]), seen["cancelled"]["left"]) == (1, [])


def test_afterwards_algorithms_run_from_the_profile(seen):
    assert len(seen["done"]["boxes"]) == 1, seen["done"]["boxes"]
    assert max(seen["done"]["progress"]) >= 70
    assert "349 x 352 pixels" in seen["after"]["TEXT"]
    assert Path(seen["program"]).is_relative_to(seen["profile"])
    assert not (seen["work"] / "elsewhere").exists()
