"""The files in a folder or an archive, named as GDAL opens them."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from rspca.errors import RspcaError
from rspca.io.arrays.formats import zarr_root
from rspca.io.locations import file_name, in_name_order, is_path
from rspca.sources.limits import MAX_FILES, MAX_METADATA_BYTES

_RASTER = re.compile(
    r"\.(tiff?|g(eo)?tiff?|jp2|j2k|vrt|img|bsq|bil|bip|nc4?|h5|he5|hdf|png|jpe?g|bmp|asc|ntf"
    r"|zarr|zarr\.zip)$",
    re.IGNORECASE,
)
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.gz|tgz)$", re.IGNORECASE)
_MEMBER = re.compile(r"/vsi(zip|tar)/(.+?\.(?:zip|tar|tar\.gz|tgz))/(.*)", re.IGNORECASE)
DEPTH = 6  # a folder of Sentinel-2 deliveries has its images this far down


def is_container(location: str) -> bool:
    if not is_path(location) or zarr_root(location) is not None:
        return False
    path = Path(location)
    return path.is_dir() or (path.is_file() and _ARCHIVE.search(location) is not None)


def contents(location: str, depth: int = DEPTH) -> list[str]:
    """The files of an archive or folder. Only a folder without rasters is searched further."""
    path = Path(location).absolute()
    with _failures(location):
        found = list(islice(_walk(path, depth) if path.is_dir() else _members(path), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise RspcaError(f"{location} holds over {MAX_FILES:,} files. Name the scene's own folder.")
    return in_name_order(found)


def files_in(folder: str, depth: int) -> list[str]:
    """The files of a folder on disk or inside an archive; none if it cannot be listed."""
    with suppress(RspcaError):
        if member := _MEMBER.fullmatch(folder):
            inside = (file for file in contents(member[2]) if file.startswith(folder))
            return [file for file in inside if file.count("/", len(folder)) <= depth]
        return contents(folder, depth) if is_path(folder) else []
    return []


def _walk(folder: Path, depth: int) -> Iterator[str]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    files = [entry.path for entry in visible if entry.is_file() or entry.name.endswith(".zarr")]
    yield from files
    safe = any(entry.name == "GRANULE" for entry in visible)
    if depth and (safe or not rasters_among(files)):
        folders = [entry.path for entry in visible if entry.is_dir()]
        # An archive beside its unpacked folder is the same delivery.
        packed = [] if folders else [file for file in files if _ARCHIVE.search(file)]
        for inner in folders + packed:
            yield from _walk(Path(inner), depth - 1) if folders else _members(Path(inner))


def _members(archive: Path) -> list[str]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            kind, names = "zip", [item.filename for item in zipped.infolist() if not item.is_dir()]
    else:
        with tarfile.open(archive) as tarred:
            kind, names = (
                "tar",
                [item.name for item in islice(tarred, MAX_FILES + 1) if item.isfile()],
            )
    visible = (name.removeprefix("./") for name in names if not file_name(name).startswith("."))
    return [f"/vsi{kind}/{archive.as_posix()}/{name}" for name in visible]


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


def read_bytes(location: str) -> bytes:
    """A metadata file from `contents`."""
    member, most = _MEMBER.fullmatch(location), MAX_METADATA_BYTES + 1
    with _failures(location):
        if member is None:
            with Path(location).open("rb") as file:
                data = file.read(most)
        elif member[1] == "zip":
            with zipfile.ZipFile(member[2]) as zipped, zipped.open(member[3]) as stream:
                data = stream.read(most)
        else:
            with tarfile.open(member[2]) as tarred:
                item = next(item for item in tarred if item.name.removeprefix("./") == member[3])
                extracted = tarred.extractfile(item)
                data = extracted.read(most) if extracted else b""
    if len(data) == most:
        raise RspcaError(f"{location} is too large to be product metadata. Fetch it again.")
    return data


def read_xml(location: str) -> ElementTree.Element:
    """An XML file's root, with the namespaces taken off its tags."""
    data = read_bytes(location)
    with _failures(location):
        if b"<!ENTITY" in data:
            raise ValueError("product metadata declares no XML entities")
        root = ElementTree.fromstring(data)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


@contextmanager
def _failures(location: str) -> Iterator[None]:
    archives = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)
    try:
        yield
    except (OSError, ValueError, ElementTree.ParseError, *archives) as error:
        reason = str(error).partition("\n")[0].rstrip(".:")
        raise RspcaError(
            f"Cannot read {location}: {reason}. Check that it is complete and readable."
        ) from None
