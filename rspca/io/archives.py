"""Single files, on disk or inside archives: whether they exist, and what they hold."""

import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from rspca.errors import RspcaError
from rspca.io.locations import file_name, in_name_order, is_path, local_file
from rspca.sources.limits import MAX_FILES, MAX_METADATA_BYTES

# A file in an archive, which may itself be in one: /vsizip/{/vsitar/a.tar/b.zip}/c.tif.
MEMBER = re.compile(r"/vsi(zip|tar)/\{?(.+\.(?:zip|tar|tar\.gz|tgz))\}?/(.*)", re.IGNORECASE)


def find_file(*candidates: str) -> str | None:
    """The first of these that exists, on disk or in an archive. No folder is listed for it."""
    for file in candidates:
        with suppress(OSError, RspcaError):
            member = MEMBER.fullmatch(file) if file.startswith("/vsi") else None
            if file in members(member[2]) if member else is_path(file) and Path(file).is_file():
                return file
    return None


def gdal_name(location: str) -> str:
    """`location`, unless it is in a tar under a long name that GDAL cannot read."""
    member = MEMBER.fullmatch(location) if "/vsitar/" in location else None
    with suppress(RspcaError):
        return members(member[2]).get(location, location) if member else location
    return location


def members(archive: str) -> dict[str, str]:
    """The files of an archive, each with its `gdal_name`."""
    with reading(archive):
        status = (local_file(archive) or Path(archive)).stat()
        return _listed(archive, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=64)
def _listed(archive: str, *stamp: int) -> dict[str, str]:
    """Kept while the file's size and time stay: listing a .tar.gz means unpacking all of it."""
    outer, spans = gdal_name(archive), {}
    with _archive(archive) as opened:
        if isinstance(opened, zipfile.ZipFile):
            kind, names = "zip", [item.filename for item in opened.infolist() if not item.is_dir()]
        else:
            items = [item for item in islice(opened, MAX_FILES + 1) if item.isfile()]
            kind, names = "tar", [item.name for item in items]
            # GDAL does not know the names in PAX headers, so it is given those files' bytes.
            plain = outer if archive.lower().endswith(".tar") else f"/vsigzip/{outer}"
            spans = {
                item.name: f"/vsisubfile/{item.offset_data}_{item.size},{plain}"
                for item in items
                if "path" in item.pax_headers
            }
    form = f"/vsi{kind}/{{%s}}/%s" if archive.startswith("/vsi") else f"/vsi{kind}/%s/%s"
    files = {
        form % (archive, inner): spans.get(name, form % (outer, inner))
        for name in names
        if not file_name(inner := name.removeprefix("./")).startswith(".")
    }
    return {file: files[file] for file in in_name_order(list(files))}


@contextmanager
def _archive(location: str) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    with _stream(location) as stream, ExitStack() as stack:
        if location.startswith("/vsi"):
            # Each step back in a packed stream would unpack it again from its start.
            shutil.copyfileobj(stream, stream := stack.enter_context(tempfile.TemporaryFile()))
            stream.seek(0)
        zipped = location.lower().endswith(".zip")
        with zipfile.ZipFile(stream) if zipped else tarfile.open(fileobj=stream) as opened:
            yield opened


@contextmanager
def _stream(location: str) -> Iterator[IO[bytes]]:
    if (member := MEMBER.fullmatch(location)) is None:
        with Path(location).open("rb") as file:
            yield file
        return
    with _archive(member[2]) as opened:
        names = member[3], f"./{member[3]}"
        if isinstance(opened, zipfile.ZipFile):
            found = (opened.open(name) for name in opened.namelist() if name in names)
        else:
            files = (opened.extractfile(item) for item in opened if item.name in names)
            found = (file for file in files if file)
        if (stream := next(found, None)) is None:
            raise ValueError("the archive holds no such file")
        with stream:
            yield stream


def extract(location: str, target: Path) -> None:
    """Copy a file out of its archive."""
    with reading(location), _stream(location) as stream, target.open("wb") as file:
        shutil.copyfileobj(stream, file)


def read_bytes(location: str) -> bytes:
    """A metadata file from `contents`."""
    with reading(location), _stream(location) as stream:
        data = stream.read(MAX_METADATA_BYTES + 1)
    if len(data) > MAX_METADATA_BYTES:
        raise RspcaError(f"{location} is too large to be product metadata. Fetch it again.")
    return data


def read_xml(location: str) -> ElementTree.Element:
    """An XML file's root, with the namespaces taken off its tags."""
    data = read_bytes(location)
    with reading(location):
        if b"<!ENTITY" in data:
            raise ValueError("product metadata declares no XML entities")
        root = ElementTree.fromstring(data)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Turn whatever goes wrong while `location` is read into one message."""
    archives = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)
    try:
        yield
    except (OSError, ValueError, LookupError, ElementTree.ParseError, *archives) as error:
        reason = str(error).partition("\n")[0].rstrip(".:")
        raise RspcaError(
            f"Cannot read {location}: {reason}. Check that it is complete and readable."
        ) from None
