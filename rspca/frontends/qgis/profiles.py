"""Where QGIS keeps a user's profile, and the setting in it that enables a plugin."""

import os
import re
import shutil
import sys
from itertools import product
from pathlib import Path
from typing import NamedTuple

from rspca.errors import RspcaError
from rspca.files import Staging

GENERATIONS = ("QGIS3", "QGIS4")  # each has profiles of its own


class Profile(NamedTuple):
    plugins: Path
    settings: Path


def find_profiles(name: str | None = None) -> list[Profile]:
    """The named profile, or the one that QGIS starts, in each QGIS that has been used."""
    custom = os.environ.get("QGIS_CUSTOM_CONFIG_PATH")
    organisation = "qgis.org" if sys.platform == "darwin" else "QGIS"
    profiles = []
    for data, generation in product(_data_folders()[: 1 if custom else None], GENERATIONS):
        root = (Path(custom) if custom else data / "QGIS" / generation) / "profiles"
        folder = root / (name or _default_name(root))
        profiles.append(
            Profile(folder / "python" / "plugins", folder / organisation / f"{generation}.ini")
        )
    used = [profile for profile in profiles if profile.settings.exists()]
    if name and not used:
        raise RspcaError(f'QGIS has no profile "{name}". See Settings > User Profiles in QGIS.')
    return used or profiles[:1]


def _data_folders() -> list[Path]:
    home = Path.home()
    if sys.platform == "darwin":
        return [home / "Library" / "Application Support"]
    if sys.platform == "win32":
        return [Path(os.environ.get("APPDATA") or home / "AppData" / "Roaming")]
    flatpak = home / ".var" / "app" / "org.qgis.qgis" / "data"
    return [Path(os.environ.get("XDG_DATA_HOME") or home / ".local" / "share"), flatpak]


def _default_name(root: Path) -> str:
    try:
        text = (root / "profiles.ini").read_text("utf-8", "replace")
    except OSError:
        return "default"
    said = dict(re.findall(r"^(\w+)=(.+)$", text, re.MULTILINE))
    # Since 3.32 QGIS starts the profile used last, unless its policy is 1: the default one.
    last = None if said.get("selectionPolicy") == "1" else said.get("lastProfile")
    names = filter(None, (last, said.get("defaultProfile")))
    return next((name for name in names if (root / name).is_dir()), "default")


def enable(settings: Path, plugin: str) -> bool:
    """Switch a plugin on, and keep every other byte. False if that cannot be done safely."""
    file = settings.resolve()
    locked = file.with_name(file.name + ".lock").exists()  # QGIS is writing it
    if locked or (file.exists() and not os.access(file, os.W_OK)):
        return False
    try:
        before = file.read_bytes() if file.exists() else b""
        with Staging(overwrite=True) as staging:
            staged = staging.reserve(file)
            staged.touch()
            if file.exists():
                shutil.copymode(file, staged)  # it may hold passwords
            staged.write_bytes(_enabled(before, plugin.encode()))
            staging.commit()
    except (OSError, RspcaError):
        return False
    return True


def _enabled(text: bytes, plugin: bytes) -> bytes:
    """Edited as text, because configparser would alter Qt's own escapes and key cases."""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    entry = newline + plugin + b"=true"
    section = re.search(rb"(?ms)^\[PythonPlugins\](.*?)(?=^\[|\Z)", text)
    if section is None:
        return text + newline + b"[PythonPlugins]" + entry + newline
    others = re.sub(rb"\r?\n" + plugin + rb" *=[^\r\n]*", b"", section[1])
    return text[: section.start(1)] + entry + others + text[section.end(1) :]
