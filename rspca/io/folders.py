"""The files in a folder or an archive, named as GDAL opens them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rspca.errors import RspcaError
from rspca.io.archives import MEMBER, members, reading
from rspca.io.arrays.formats import zarr_root
from rspca.io.locations import file_name, in_name_order, is_path, stem
from rspca.sources.limits import MAX_FILES

_RASTER = re.compile(
    r"\.(tiff?|g(eo)?tiff?|jp2|j2k|vrt|img|bsq|bil|bip|nc4?|h5|he5|hdf|png|jpe?g|bmp|asc|ntf"
    r"|zarr|zarr\.zip)$",
    re.IGNORECASE,
)
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.gz|tgz)$", re.IGNORECASE)
_PREVIEW = re.compile(
    r"(?<![a-z])(preview|thumb(nail)?|browse|quicklook|TCI|PVI|QKL)(?![a-z])"
    r"|(^|-)QL(_|$)|_VER$",
    re.IGNORECASE,
)
_DECORATION = re.compile(r"(LAYOUT|LOGO|^ICON_.*)\.(JPG|PNG)$")
DEPTH = 6  # a folder of Sentinel-2 deliveries has its images this far down


def is_container(location: str) -> bool:
    if not is_path(location) or zarr_root(location) is not None:
        return False
    path = Path(location)
    return path.is_dir() or (path.is_file() and _ARCHIVE.search(location) is not None)


def is_preview(file: str) -> bool:
    """Whether a file's name says that it is a picture for people to look at."""
    return bool(_PREVIEW.search(stem(file)) or _DECORATION.search(file_name(file)))


def contents(location: str, depth: int = DEPTH) -> list[str]:
    """The files of an archive or folder. Only a folder without rasters is searched further."""
    path = Path(location).absolute()
    with reading(location):
        found = list(islice(_walk(path, depth) if path.is_dir() else _packed(path), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise RspcaError(f"{location} holds over {MAX_FILES:,} files. Name the scene's own folder.")
    return in_name_order(found)


def files_in(folder: str, depth: int) -> list[str]:
    """The files of a folder on disk or inside an archive; none if it cannot be listed."""
    with suppress(RspcaError):
        if member := MEMBER.fullmatch(folder):
            inside = (file for file in members(member[2]) if file.startswith(folder))
            return [file for file in inside if file.count("/", len(folder)) <= depth]
        return contents(folder, depth) if is_path(folder) else []
    return []


def _walk(folder: Path, depth: int) -> Iterator[str]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    files = [entry.path for entry in visible if entry.is_file() or entry.name.endswith(".zarr")]
    yield from files
    safe = any(entry.name == "GRANULE" for entry in visible)
    if depth and (safe or all(map(is_preview, rasters_among(files)))):
        folders = [entry.path for entry in visible if entry.is_dir()]
        # An archive beside its unpacked folder is the same delivery.
        packed = [] if folders else [file for file in files if _ARCHIVE.search(file)]
        for inner in folders + packed:
            yield from _walk(Path(inner), depth - 1) if folders else _packed(Path(inner))


def _packed(archive: Path) -> Iterator[str]:
    """The files of an archive and, if it holds no raster, those of the archives in it."""
    files = list(members(archive.as_posix()))
    yield from files
    if all(map(is_preview, rasters_among(files))):
        for inner in filter(_ARCHIVE.search, files):
            yield from members(inner)


def rasters_among(files: Sequence[str]) -> list[str]:
    """The files that are rasters by their suffix, or by an ENVI header beside them."""
    headers = {file[:-4] for file in files if file.lower().endswith(".hdr")}
    return [
        file
        for file in files
        if _RASTER.search(file)
        or file in headers
        or re.sub(r"\.(dat|raw|bin|envi)$", "", file) in headers
    ]
