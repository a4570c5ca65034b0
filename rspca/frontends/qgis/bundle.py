"""The files of the plugin, as a folder or as a ZIP archive."""

import json
import sys
import tempfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from rspca._version import __version__
from rspca.errors import RspcaError
from rspca.files import Staging
from rspca.frontends.qgis import wheel
from rspca.frontends.qgis.forms import forms

PLUGIN = "rspca_qgis"  # not "rspca", which would hide the library from QGIS's Python console
DESCRIPTION = "description.json"
METADATA = f"""\
[general]
name=rspca
description=Principal components, colour composites and repairs for multiband rasters of any size
about=Adds the commands of rspca to the Processing toolbox. rspca runs in a process of its own.
    If none is installed, Plugins > rspca > Set up rspca downloads its libraries (about 300 MB)
    into the user profile. That needs Python 3.11 or later, and leaves QGIS's Python as it is.
version={__version__}
author=The rspca contributors
license=Apache-2.0
tags=raster,remote sensing,pca,mnf,hyperspectral,landsat,sentinel,composite,noise,gap filling
qgisMinimumVersion=3.22
qgisMaximumVersion=4.99
supportsQt6=True
hasProcessingProvider=yes
category=Raster
icon=icon.svg
experimental=False
deprecated=False
server=False
"""


def plugin_files() -> dict[str, bytes]:
    source = Path(__file__).with_name("plugin")
    files = {file.name: file.read_bytes() for file in (*source.glob("*.py"), source / "icon.svg")}
    description = {
        "version": __version__,
        "program": sys.executable,
        "package": str(wheel.PACKAGE),
        "forms": forms(),
    }
    texts = {
        DESCRIPTION: json.dumps(description, indent=1),
        "metadata.txt": METADATA,
        "LICENSE": distribution("rspca").read_text("licenses/LICENSE") or "",
    }
    files[wheel.NAME] = wheel.wheel()
    return files | {name: text.encode() for name, text in texts.items()}


def write_zip(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".zip":
        raise RspcaError(f"{path} must end in .zip for QGIS to install it.")
    try:
        with Staging(overwrite=overwrite) as staging:
            with zipfile.ZipFile(staging.reserve(path), "w", zipfile.ZIP_DEFLATED) as archive:
                for name, content in sorted(plugin_files().items()):
                    archive.writestr(f"{PLUGIN}/{name}", content)
            staging.commit()
    except OSError as error:
        raise RspcaError(f"Cannot write {path}: {error.strerror}.") from None


def write_folder(plugins: Path) -> Path:
    """Put the plugin among `plugins`, in place of any earlier version."""
    target = plugins / PLUGIN
    if target.exists() and not (target / DESCRIPTION).is_file():
        raise RspcaError(f"{target} is not a plugin that rspca installed. Move it away.")
    try:
        plugins.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rspca-", dir=plugins) as work:
            new = Path(work, "new")
            new.mkdir()
            for name, content in plugin_files().items():
                (new / name).write_bytes(content)
            if target.exists():
                target.rename(Path(work, "old"))
            new.rename(target)
    except OSError as error:
        raise RspcaError(f"Cannot write {target}: {error.strerror}.") from None
    return target
