"""PlanetScope scenes and tiles of 4 or 8 bands, with their usable data mask."""

import re

from rspca.io.archives import read_xml
from rspca.io.deliveries.delivery import RADIANCE, Delivery
from rspca.io.deliveries.reader import Reader, Request, same_start
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.locations import file_name, folder_of, time_in
from rspca.io.raster.bands import number
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import Rule
from rspca.sources.tags import written_by_rspca

# A scene's date and time or a tile's number and date, and then the satellite.
_ITEM = r"(?:\d{8}_\d{6}(?:_\d\d?)?|\d+_\d{7}_\d{4}-\d\d-\d\d)_[0-9a-f]{4}"
_FILE = re.compile(rf"({_ITEM})_(\w+)\.tiff?", re.IGNORECASE)
_CLOUD_LAYERS = (2, 4, 5)  # of a UDM2: shadow, heavy haze, cloud
# The older UDM, which is also a UDM2's last layer.
_CLOUD_BIT = Rule(patterns=(1 << 1,))
_SUSPECT_BITS = Rule(patterns=tuple(1 << bit for bit in range(2, 8)))


def _match(file: str) -> tuple[str, str] | None:
    found = _FILE.fullmatch(file_name(file))
    return (folder_of(file), found[1]) if found else None


def _words(file: str) -> set[str]:
    return set(re.split(r"[_.]", file_name(file).lower()))


def _open(files: list[str], request: Request) -> Delivery | None:
    images = [
        file
        for file in files
        if _words(file) & {"analyticms", "analytic", "bgrn"} and not _words(file) & {"udm", "udm2"}
    ]
    rasters = (RasterSource(file) for file in sorted(images, key=_rank))
    raster = next((each for each in rasters if not written_by_rspca(each.layout.tags)), None)
    if raster is None or len(raster.layout.bands) not in (4, 8):
        return None
    item, words = _FILE.sub(r"\1", file_name(raster.location)), _words(raster.location)
    own = [f for f in request.beside(files[0]) if file_name(f).startswith(f"{item}_")]
    # An order may hold the 4-band and the 8-band product, or the whole scene and a clip.
    own.sort(key=lambda file: len((_words(file) ^ words) & {"8b", "clip", "1b"}))
    metadata = next((file for file in own if {"metadata", "xml"} <= _words(file)), None)
    root = read_xml(metadata) if metadata else None
    instrument = None if root is None else root.findtext(".//Instrument/shortName")
    count = len(raster.layout.bands)
    first = instrument == "PS2" if instrument else item[-4] != "2"  # SuperDoves count from 2000
    sensor = find_sensor("planetscope-ps2" if first and count == 4 else "planetscope")
    found = () if root is None else root.iterfind(".//bandSpecificMetadata/reflectanceCoefficient")
    scales, unit, origin = [number(each.text) for each in found], None, file_name(metadata or "")
    if words & {"sr", "toar"}:
        scales, origin = [1e-4] * count, "the product's fixed values"
    elif "dn" in words:
        scales, origin = [None] * count, ""
    elif len(scales) != count:
        scales, unit, origin = [0.01] * count, RADIANCE, "the product's fixed values"
    rows = zip(Delivery.of(raster).entries, sensor.layout(count, item), scales, strict=True)
    delivery = Delivery(
        name=item,
        entries=tuple(e.scaled(scale, unit=unit).named_as(row) for e, row, scale in rows),
        sensor=sensor,
        time=time_in(item),
        level="level-2" if "sr" in words else "level-1",
        scaling_origin=origin or None,
        zero_is_fill=True,
    ).reading(metadata)
    if len(images) > 1:
        delivery = delivery.noting(
            f"Of the images of {item}, {file_name(raster.location)} is read."
        )
    masks = [f for kind in ("udm2", "udm") for f in own if _match(f) and kind in _words(f)]
    return _with_mask(delivery, RasterSource(masks[0])) if masks else delivery


def _rank(file: str) -> list[bool]:
    """Surface reflectance first, then eight bands, then the orthorectified product."""
    return [word not in _words(file) for word in ("sr", "8b", "3b")]


def _with_mask(delivery: Delivery, mask: RasterSource) -> Delivery:
    count = len(mask.layout.bands)
    bits = mask.select([count - 1])
    delivery = delivery.with_defects(bits, _SUSPECT_BITS)
    if count == 8:
        return delivery.with_clouds(mask.select(_CLOUD_LAYERS))
    return delivery.with_clouds(bits, _CLOUD_BIT)


READER = Reader(_match, _open, same_start(rf"({_ITEM}_).*\.(?:xml|json)"))
