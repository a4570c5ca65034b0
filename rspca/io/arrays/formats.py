"""Telling NetCDF, HDF5 and Zarr from other files, without loading their libraries."""

import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from rspca.errors import RspcaError, did_you_mean
from rspca.io.locations import file_name, is_path

SUFFIXES = (".nc", ".nc4", ".cdf", ".h5", ".he5", ".hdf5")
_READ_BY_GDAL = (".kea", ".bag")  # rasters of their own kind, kept in HDF5
_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")
_GDAL_NAME = re.compile(
    r'(?:netcdf|hdf5|zarr):(?:"(.+)"|((?:\w:|\w+://)?[^:]+))(?::/*(.*))?', re.IGNORECASE
)


def split_variable(location: str) -> tuple[str, str | None]:
    """The file and the variable in GDAL's NETCDF:"file":variable, HDF5:… and ZARR:… forms."""
    if is_path(location):
        path = Path(location)  # a Zarr array's folder has its coordinates beside it
        inner = path.is_dir() and zarr_root(location) == zarr_root(str(path.parent)) == ""
        return (str(path.parent), path.name) if inner else (location, None)
    match = _GDAL_NAME.fullmatch(location)
    return (match[1] or match[2], match[3] or None) if match else (location, None)


def is_store(location: str) -> bool:
    """Whether this is NetCDF, HDF5 or Zarr: by its content, or its suffix if it is far away."""
    return bool(format_of(location)) if is_path(location) else has_suffix(location)


def has_suffix(location: str) -> bool:
    name = file_name(location).lower()
    return (name.removesuffix(".gz") if "/vsigzip/" in location else name).endswith(SUFFIXES)


def format_of(path: str) -> str | None:
    """What a local file or folder holds: "NetCDF-3", "HDF5" (as NetCDF-4 is), "Zarr" or None."""
    if zarr_root(path) is not None:
        return "Zarr"
    with suppress(OSError), Path(path).open("rb") as file:
        head = file.read(520)
        if head[:4] in (b"CDF\x01", b"CDF\x02"):
            return "NetCDF-3"
        # MATLAB puts 512 bytes of its own in front.
        if b"\x89HDF" in (head[:4], head[512:516]) and not path.lower().endswith(_READ_BY_GDAL):
            return "HDF5"
    return None


def zarr_root(path: str) -> str | None:
    """Where a Zarr store starts inside a folder or a zip file: "" at its top, None if nowhere."""
    if Path(path).is_dir():
        return "" if any((Path(path) / name).is_file() for name in _ZARR_FILES) else None
    if path.lower().endswith(".zip"):
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as zipped:
            parts = (name.rpartition("/") for name in zipped.namelist())
            return min((at for at, _, name in parts if name in _ZARR_FILES), key=len, default=None)
    return None


def find_variable(variables: Collection[str], wanted: str, shown: str) -> str:
    """The variable that `wanted` names: exactly, in any letter case, or without its group."""

    def folded(name: str) -> str:
        return name.casefold().replace(" ", "_")  # as GDAL spells it

    wanted = wanted.strip().strip("/")
    for key in (str, folded, lambda name: folded(name).rpartition("/")[2]):
        found = [name for name in variables if key(name) == key(wanted)]
        if len(found) == 1:
            return found[0]
    raise RspcaError(
        f'{shown} has no variable "{wanted}". {did_you_mean(wanted, found or variables)}'
    )
