"""Real, headless QGIS with the plugin in a profile of its own.

RSPCA_QGIS_PROCESS names the `qgis_process` command; the desktop program is the one beside it.
RSPCA_REQUIRE_QGIS makes a missing QGIS a failure instead of a skip.
"""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from click.testing import CliRunner

from rspca.frontends.cli import main
from tests.support import OLINDA, read, write_scene

WAIT = 240  # seconds


def rspca(*arguments, **environment):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=environment)
    assert result.exit_code == 0, result.output
    return result.stdout


def lacking(program):
    (pytest.fail if os.environ.get("RSPCA_REQUIRE_QGIS") else pytest.skip)(f"{program} not found")


@contextmanager
def display():
    """An X display of its own, without which QGIS Desktop does not start."""
    if not shutil.which("Xvfb"):
        lacking("Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
        finally:
            server.terminate()


class Qgis:
    def __init__(self, folder, installed=True):
        # Debian's wrapper script is broken, and the program behind it works.
        found = shutil.which("qgis_process.bin") or shutil.which("qgis_process")
        self.command = shlex.split(os.environ.get("RSPCA_QGIS_PROCESS", "")) or [found]
        if self.command == [None]:
            lacking("QGIS")
        self.command[0] = shutil.which(self.command[0])
        self.folder = folder
        self.environment = os.environ | {
            "QGIS_CUSTOM_CONFIG_PATH": str(folder),
            "QT_QPA_PLATFORM": "offscreen",
            # A virtual environment on PATH would be taken for QGIS's own Python.
            "PATH": os.pathsep.join([str(Path(self.command[0]).parent), os.defpath]),
        }
        if installed:
            rspca("qgis", "install", QGIS_CUSTOM_CONFIG_PATH=str(folder))

    def call(self, command, **environment):
        environment = self.environment | environment
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=WAIT, check=False
        )

    def attempt(self, algorithm, **parameters):
        pairs = [
            f"{name}={item}"
            for name, value in parameters.items()
            for item in (value if isinstance(value, list) else [value])
        ]
        return self.call([*self.command, "run", algorithm, "--", *pairs])

    def run(self, algorithm, **parameters):
        done = self.attempt(algorithm, **parameters)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def desktop(self, script, work):
        """Run a script in QGIS Desktop, and return what it left in `found.json`."""
        *launcher, program = self.command
        program = Path(program).with_name(Path(program).name.replace("_process", ""))
        options = ["--nologo", "--noversioncheck", "--profiles-path", self.folder, "--code", script]
        with display() as screen:
            done = self.call([*launcher, program, *options], RSPCA_TEST_FOLDER=str(work), **screen)
        assert (work / "found.json").exists(), done.stdout + done.stderr
        return json.loads((work / "found.json").read_text())


def write_noisy(path):
    """A corner of Olinda with planted impulses. Its sixth band is B7, so that 7 is no position."""
    values = read(OLINDA)[:, :96, :96]
    values[2, 10:90:16, 12:90:16] = 255
    with rasterio.open(OLINDA) as olinda:
        place = {"crs": olinda.crs, "transform": olinda.transform, "names": olinda.descriptions}
    return write_scene(path, values, wavelengths=(485, 560, 660, 835, 1650, 2220), **place)


def write_boxes(path, *corners, layer=None):
    """Squares of 20 pixels on that scene, by the column and row of their corners."""
    with rasterio.open(OLINDA) as olinda:
        place, crs = olinda.transform, olinda.crs
    boxes = [shapely.box(*place * (x, y + 20), *place * (x + 20, y)) for x, y in corners]
    geopandas.GeoDataFrame(geometry=boxes, crs=crs).to_file(path, layer=layer)
    return path


def assert_same(found, expected):
    found, expected = Path(found), Path(expected)
    if expected.suffix == ".tif":
        with rasterio.open(found) as one, rasterio.open(expected) as other:
            assert (one.crs, one.transform, one.dtypes) == (
                other.crs,
                other.transform,
                other.dtypes,
            )
            np.testing.assert_array_equal(one.read(), other.read())
            np.testing.assert_array_equal(one.read_masks(), other.read_masks())
    elif expected.suffix == ".gpkg":
        table = geopandas.read_file(expected)
        assert len(table)
        assert geopandas.read_file(found).equals(table)
    else:
        assert found.read_text() == expected.read_text()
