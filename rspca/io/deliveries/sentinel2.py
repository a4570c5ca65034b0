"""Sentinel-2 deliveries, L1C and L2A: reflectance is (DN + offset) / quantification."""

import re
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.archives import find_file, read_xml
from rspca.io.deliveries.bandfiles import BandFile, labelled, open_band_files, quality_files
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.layers import with_flags
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import find_sensor, recognise
from rspca.io.folders import DEPTH, rasters_among
from rspca.io.locations import file_name, folder_of, stem, time_in
from rspca.io.raster.bands import number
from rspca.io.raster.dataset import RasterSource
from rspca.sources.source import Band

_MTD = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL(1C|2A).*\.xml", re.IGNORECASE)
_NAME = re.compile(r"(^|_)T\d\d[A-Z]{3}_\d{8}T|^S2[A-D]?(_|$)|sentinel.?2", re.IGNORECASE)
_OTHER_MAINS = ("manifest.safe", "mtd_tl.xml")
_SATURATED = 65535


def _band_files(locations: list[str]) -> list[BandFile]:
    """The band files among these. One inside a SAFE has the SAFE as its folder."""
    inner = r"(?<![^/\\])GRANULE[/\\].*"
    return [file._replace(folder=re.sub(inner, "", file.folder)) for file in labelled(locations)]


def _named_by(file: str, request: Request) -> list[str] | None:
    main = _MTD.fullmatch(file_name(file)) or file_name(file).lower() in _OTHER_MAINS
    return request.listing(folder_of(file), DEPTH) if main else None


def _open(locations: list[str], request: Request) -> Delivery | None:
    sensor, files = find_sensor("sentinel-2"), _band_files(locations)
    folder = files[0].folder
    mtds = (f for f in request.listing(folder, 0) if "MTD" in f and _MTD.fullmatch(file_name(f)))
    mtd = next(mtds, None)
    labels = [Band(file.label) for file in files]
    known = mtd or _NAME.search(files[0].prefix) or recognise(labels) == sensor
    if not known or (delivery := open_band_files(files)) is None:
        return None
    rasters = rasters_among(request.listing(folder, DEPTH))
    classes = _band_files([file for file in rasters if "SCL" in file])
    delivery = with_flags(delivery, quality_files(classes, files[0]))
    # Level 1C has its clouds and cirrus in two layers of one mask, since baseline 04.00.
    granule = files[0].location.rpartition("IMG_DATA")[0]
    mask = find_file(f"{granule}QI_DATA/MSK_CLASSI_B00.jp2") if granule else None
    if mask and not delivery.clouds and len((flags := RasterSource(mask)).layout.bands) == 3:
        delivery = delivery.with_clouds(flags.select([0, 1]))
    # Files of other types have been through other hands, and have their own fill.
    unsigned = all(entry.raster.layout.dtype.kind == "u" for entry in delivery.entries)
    entries = tuple(entry.saturating_at(_SATURATED) for entry in delivery.entries)
    delivery = replace(delivery, entries=entries, sensor=sensor, zero_is_fill=unsigned)
    if mtd is None:
        return delivery.noting(
            "Sentinel-2 values are used as stored: without MTD_MSIL1C.xml or MTD_MSIL2A.xml, "
            "their scale and offset are unknown."
        )
    root = read_xml(mtd)
    found = (root.findtext(f".//{kind}QUANTIFICATION_VALUE") for kind in ("BOA_", "L2A_BOA_", ""))
    steps = number(next(filter(None, found), None))
    offsets = {
        item.get("band_id"): number(item.text)
        for item in root.iter()
        if item.tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
    }
    if not steps or None in offsets.values():
        raise RspcaError(f"{mtd} has no usable quantification value or offsets. Fetch it again.")
    bands = []
    for entry in delivery.entries:
        if row := sensor.band(entry.band.name):
            offset = offsets.get(str(sensor.bands.index(row))) or 0.0
            entry = entry.scaled(1 / steps, offset / steps)
        bands.append(entry.band)
    return replace(
        delivery.with_bands(bands),
        scaling_origin=file_name(mtd),
        name=stem(folder) if folder.upper().rstrip("/\\").endswith(".SAFE") else delivery.name,
        level="level-2" if "L2A" in file_name(mtd).upper() else "level-1",
        time=time_in(root.findtext(".//PRODUCT_START_TIME") or "") or delivery.time,
    ).reading(mtd)


READER = Reader(lambda file: next((f.key for f in _band_files([file])), None), _open, _named_by)
