"""Sentinel-2 deliveries, L1C and L2A: reflectance is (DN + offset) / quantification."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.deliveries.delivery import Product, holds_counts
from rspca.io.deliveries.sensors import find_sensor, recognise
from rspca.io.folders import read_xml
from rspca.io.locations import file_name, folder_of, local_file, stem, time_in
from rspca.io.raster.bands import number, with_scaling

MTD = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL(1C|2A).*\.xml", re.IGNORECASE)
_NAME = re.compile(r"(^|_)T\d\d[A-Z]{3}_\d{8}T|^S2[A-D]?(_|$)|sentinel.?2", re.IGNORECASE)


def delivery_folder(location: str) -> str:
    """The folder of a file's delivery: for an image inside a SAFE, the SAFE."""
    return re.sub(r"(?<![^/\\])GRANULE[/\\].*", "", folder_of(location))


def describe(product: Product, prefix: str, beside: Sequence[str]) -> Product | None:
    """A product of band files with what its MTD says; None if they are not Sentinel-2's."""
    sensor, folder = find_sensor("sentinel-2"), delivery_folder(product.entries[0].raster.location)
    mtd = next(
        (
            f
            for f in beside
            if "MTD" in f and folder_of(f) == folder and MTD.fullmatch(file_name(f))
        ),
        None,
    )
    measured = [band for band in product.bands if band.left_out != "quality"]
    if not (mtd or _NAME.search(prefix) or recognise(measured) == sensor):
        return None
    # Harmonised Landsat and Sentinel-2 files have these names, but signed values and own fill.
    unsigned = all(entry.raster.layout.dtype.kind == "u" for entry in product.entries)
    product = replace(product, sensor=sensor, zero_is_fill=unsigned)
    if mtd is None:
        return product.noting(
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
    for entry in product.entries:
        band, known = entry.band, sensor.band(entry.band.name)
        if known and holds_counts(entry):
            offset = offsets.get(str(sensor.bands.index(known))) or 0.0
            band = with_scaling(band, 1 / steps, offset / steps)
        bands.append(band)
    file = local_file(mtd)
    return replace(
        product.with_bands(bands).noting(f"Scale and offset come from {file_name(mtd)}."),
        name=stem(folder) if folder.upper().rstrip("/\\").endswith(".SAFE") else product.name,
        level="level-2" if "L2A" in file_name(mtd).upper() else "level-1",
        time=time_in(root.findtext(".//PRODUCT_START_TIME") or "") or product.time,
        files=(*product.files, file) if file else product.files,
    )
