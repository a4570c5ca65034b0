"""The pages of a TIFF, as cameras and ImageJ write a stack of frames."""

import struct
from contextlib import suppress
from pathlib import Path

from rspca.io.locations import is_path
from rspca.io.raster.dataset import RasterSource


def later_pages(first: RasterSource) -> list[RasterSource]:
    """The pages after the first. Overviews and masks are not pages."""
    names = first.pages[1:]
    if names and is_path(first.location):
        # To open a page by its number, GDAL reads all that come before it.
        numbers = [int(name.split(":")[1]) for name in names]
        with suppress(OSError, struct.error):
            offsets = _offsets(Path(first.location), max(numbers))
            names = [f"GTIFF_DIR:off:{offsets[number - 1]}:{first.location}" for number in numbers]
    return [RasterSource(name) for name in names]


def _offsets(path: Path, count: int) -> list[int]:
    """Where the first `count` directories start. Each ends with the place of the next."""
    with path.open("rb") as file:
        order = "<" if file.read(2) == b"II" else ">"

        def take(code: str) -> int:
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        big = take("H") == 43  # BigTIFF
        offsets = [take("4xQ" if big else "I")]
        while len(offsets) < count:
            file.seek(offsets[-1])
            file.seek(take("Q") * 20 if big else take("H") * 12, 1)
            offsets.append(take("Q" if big else "I"))
    return offsets
