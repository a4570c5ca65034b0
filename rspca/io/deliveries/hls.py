"""Harmonized Landsat and Sentinel-2 (HLS) granules, whose scaling and fill are fixed."""

from __future__ import annotations

import re
from dataclasses import replace

from rspca.io.deliveries.bandfiles import band_file, labelled, open_band_files, quality_files
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.layers import with_flags
from rspca.io.deliveries.reader import Reader, Request, same_start
from rspca.io.deliveries.sensors import find_sensor

_GRANULE = r"HLS\.[LS]30\.T\w{5}\.\d{7}(?:T\d{6})?\.v\d\.\d"


def _match(location: str) -> object:
    file = band_file(location)
    return file.key if file and re.match(r"HLS\.[LS]30", file.prefix, re.I) else None


def _open(locations: list[str], request: Request) -> Delivery | None:
    files = labelled(locations)
    if (delivery := open_band_files(files)) is None:
        return None
    # Landsat's bands keep their numbers, but are spelt as Sentinel-2's.
    sensor = find_sensor("landsat-oli" if files[0].prefix[4] in "Ll" else "sentinel-2")
    bands = []
    for entry in delivery.entries:
        if row := sensor.band(entry.band.name):
            thermal = row.left_out == "thermal"
            entry = entry.scaled(0.01, unit="°C") if thermal else entry.scaled(1e-4)
            entry = entry.filled_with(-9999)
        bands.append(entry.band)
    layers = quality_files(labelled(request.rasters_beside(locations[0])), files[0])
    return replace(
        with_flags(delivery, {name.title(): layer for name, layer in layers.items()}),
        sensor=sensor,
        level="level-2",
        scaling_origin="the product's fixed values",
        zero_is_fill=False,
    ).with_bands(bands)


READER = Reader(_match, _open, same_start(rf"({_GRANULE})[._](?:cmr\.xml|stac\.json)"))
