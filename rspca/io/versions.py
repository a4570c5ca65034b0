"""Telling whether an input is still the one that was read before."""

import zlib
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from rspca.errors import RspcaError
from rspca.files import file_state
from rspca.io.areas import area_files
from rspca.io.locations import is_remote
from rspca.io.raster.handles import PATIENCE, Handles, files_behind


def version_of(location: str | Path) -> list[Any]:
    """Plain values that change when a file or URL does, or a sidecar, or what a VRT refers to."""
    names = files_behind([str(location)])
    remote = [(*_headers(name), *_fingerprint(name)) for name in names if is_remote(name)]
    return [*map(file_state, area_files(str(location))), *remote]


def _headers(location: str) -> list[str | None]:
    """What a web server says of the file. A signed URL allows no HEAD, so one byte is asked for."""
    url = location.removeprefix("/vsicurl/")
    if url.startswith(("http://", "https://")):
        request = Request(url, headers={"Range": "bytes=0-0"})
        with suppress(OSError, HTTPException, ValueError), urlopen(request, None, PATIENCE) as said:
            return [said.headers[key] for key in ("ETag", "Last-Modified", "Content-Range")]
    return []


def _fingerprint(location: str) -> list[Any]:
    """What GDAL can tell, with its own credentials, of a raster in any store.

    In a compressed TIFF, the place of the last block depends on every block before it.
    """
    with suppress(RspcaError), Handles(location).borrow() as dataset:
        facts = [dataset.shape, dataset.transform[:6], dataset.dtypes, dataset.tags()]
        if band := dataset.count:
            (rows, columns), (height, width) = dataset.block_shapes[-1], dataset.shape
            last = f"BLOCK_OFFSET_{(width - 1) // columns}_{(height - 1) // rows}"
            centre = dataset.block_window(band, height // 2 // rows, width // 2 // columns)
            facts += [dataset.get_tag_item(last, "TIFF", band)]
            facts += [zlib.crc32(dataset.read(band, window=centre).tobytes())]
        return facts
    return []
