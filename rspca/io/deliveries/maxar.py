"""WorldView, GeoEye and QuickBird: an image or its tiles, described by an IMD file.

Radiance is DN × absCalFactor / effectiveBandwidth. GDAL joins the tiles from the TIL file.
"""

import re
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.archives import find_file, read_bytes
from rspca.io.deliveries.delivery import RADIANCE, Delivery
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.locations import file_name, time_in
from rspca.io.raster.bands import number
from rspca.io.raster.dataset import RasterSource
from rspca.sources.tags import written_by_rspca

_NAMES = {"P": "Pan", "C": "Coastal", "B": "Blue", "G": "Green", "Y": "Yellow", "R": "Red"}
_NAMES |= {"RE": "Red edge", "N": "NIR1", "N2": "NIR2"} | {f"S{n}": f"SWIR{n}" for n in range(1, 9)}


def _base(file: str) -> str:
    """The path without its suffix or the tile's row and column, which all files share."""
    return re.sub(r"_R\d+C\d+(?=[^/\\]*$)|\.\w+$", "", file)


def _sidecar(file: str, suffix: str) -> str | None:
    return find_file(_base(file) + suffix, _base(file) + suffix.lower())


def _match(file: str) -> str | None:
    return _base(file) if file.lower().endswith((".tif", ".tiff", ".ntf", ".jp2")) else None


def _tiles(main: str, request: Request) -> list[str]:
    text = read_bytes(main).decode("latin-1")
    return request.tiles(main, re.findall(r'\bfilename\s*=\s*"?([^";\r\n]+)', text))


def _named_by(file: str, request: Request) -> list[str] | None:
    if file.lower().endswith((".imd", ".til", ".xml")) and _sidecar(file, ".IMD"):
        if main := _sidecar(file, ".TIL"):
            return _tiles(main, request)
        return [other for other in request.beside(file) if _match(other) == _base(file)]
    return None


def _open(files: list[str], request: Request) -> Delivery | None:
    if (metadata := _sidecar(files[0], ".IMD")) is None:
        return None
    tiles = _sidecar(files[0], ".TIL") if len(files) > 1 else files[0]
    if tiles is None:
        raise RspcaError(f"{metadata} has no TIL file beside it to join its tiles. Name one tile.")
    text = read_bytes(metadata).decode("latin-1")
    groups = re.findall(r"BEGIN_GROUP\s*=\s*BAND_(\w+)(.*?)END_GROUP", text, re.DOTALL)
    files = _tiles(tiles, request) if len(files) > 1 else files
    raster = RasterSource(tiles)
    if len(files) > 1:
        # The first tile's own georeferencing is surer than the corner that GDAL takes from the IMD.
        grid = replace(raster.layout.grid, transform=RasterSource(files[0]).layout.grid.transform)
        raster.layout = replace(raster.layout, grid=grid)
    if len(groups) != len(raster.layout.bands) or written_by_rspca(raster.layout.tags):
        return None
    # "On" means stretched for display, after which the factors no longer hold.
    enhancement = (_field(text, "radiometricEnhancement") or "Off").upper()
    delivery, sensor, entries = Delivery.of(raster), find_sensor("worldview"), []
    for entry, (label, group) in zip(delivery.entries, groups, strict=True):
        factor, width = (
            number(_field(group, key)) for key in ("absCalFactor", "effectiveBandwidth")
        )
        if enhancement == "ACOMP":
            entry = entry.scaled(1e-4)
        elif enhancement == "OFF" and factor and width and min(factor, width) > 0:
            entry = entry.scaled(factor / width, unit=RADIANCE)
        row = sensor.band(_NAMES.get(label, label))
        entries.append(entry.named_as(row) if row else entry.but(name=label, described=True))
    acquired = _field(text, "firstLineTime") or _field(text, "earliestAcqTime")
    return replace(
        delivery.reading(metadata, *files),
        entries=tuple(entries),
        sensor=sensor,
        time=time_in(acquired or ""),
        level="level-2" if enhancement == "ACOMP" else "level-1",
        scaling_origin=file_name(metadata),
        zero_is_fill=True,
    )


def _field(text: str, key: str) -> str | None:
    found = re.search(rf'\b{key}\s*=\s*"?([^";\r\n]*)', text)
    return found[1] if found else None


READER = Reader(_match, _open, _named_by)
