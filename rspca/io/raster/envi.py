"""ENVI headers with lines too long for GDAL, which silently drops them and all that follows."""

import re
import uuid
from contextlib import suppress
from html import escape

from rasterio.io import MemoryFile

from rspca.errors import RspcaError
from rspca.io.archives import find_file, read_bytes

_LONGEST = 9000
_SELF_DESCRIBING = re.compile(r"\.(g?tiff?|jp2|vrt|png|jpe?g|nc4?|he?5|xml|til)$", re.IGNORECASE)


class Rewrapped:
    """A stand-in for an ENVI file, in GDAL's memory: its own data, and a header of short lines.

    GDAL finds a header by the data's name. So both get names in /vsisparse/, which reads a file
    that a few lines of XML describe. They last as long as this object does.
    """

    def __init__(self, data: str, header: str, text: bytes) -> None:
        self.header, folder = header, uuid.uuid4().hex
        pieces = rb"[^\n]{1,%d}(?:,|$)|[^\n]{%d}" % (_LONGEST - 1, _LONGEST)
        text = b"\n".join(re.findall(pieces, text, re.MULTILINE)) + b"\n"
        short = MemoryFile(text, dirname=folder, filename="text")
        self._files = [short] + [
            MemoryFile(_sparse(*content), dirname=folder, filename=name)
            for name, content in (("a.hdr", (short.name, len(text))), ("a.img", (data, 2**50)))
        ]
        self.location = f"/vsisparse/{self._files[-1].name}"


def rewrapped(data: str) -> Rewrapped | None:
    """The stand-in for a file whose header needs one."""
    if _SELF_DESCRIBING.search(data):
        return None
    bases = data, re.sub(r"\.\w+$", "", data)
    with suppress(RspcaError):
        if header := find_file(*(base + suffix for base in bases for suffix in (".hdr", ".HDR"))):
            text = read_bytes(header)
            if text.startswith(b"ENVI") and max(map(len, text.splitlines())) > _LONGEST:
                return Rewrapped(data, header, text)
    return None


def _sparse(file: str, size: int) -> bytes:
    return (
        f"<VSISparseFile><Length>{size}</Length><SubfileRegion><Filename>{escape(file)}</Filename>"
        "<DestinationOffset>0</DestinationOffset><SourceOffset>0</SourceOffset>"
        f"<RegionLength>{size}</RegionLength></SubfileRegion></VSISparseFile>"
    ).encode()
