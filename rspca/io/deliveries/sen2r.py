"""Sentinel-2 as the R package sen2r saves it: one unnamed stack, with either B8 or B8A."""

import re
from dataclasses import replace
from functools import partial

from rspca.io.archives import find_file
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.layers import with_flags
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.locations import file_name, folder_of, time_in
from rspca.io.raster.dataset import RasterSource

_NAME = re.compile(r"(S2[A-D](?:1C|2A)_\d{8}_\d{3}_[^_]*)_(BOA|TOA)_(\d\d)(\.\w+)")


def _open(files: list[str], request: Request) -> Delivery | None:
    (file,) = files
    start, kind, metres, suffix = _NAME.findall(file_name(file))[0]
    delivery = Delivery.of(RasterSource(file))
    grid = delivery.entries[0].raster.layout.grid
    size = abs(grid.affine.a) if grid.crs and grid.crs.is_projected else int(metres)
    absent = {"B8A" if size < 20 else "B08", "B10" if kind == "BOA" else None}
    sensor = find_sensor("sentinel-2")
    names = [band.name for band in sensor.bands if band.name not in absent]
    if len(names) != len(delivery.entries):
        return None
    pairs = zip(delivery.entries, names, strict=True)
    entries = tuple(entry.scaled(1e-4).but(name=name, described=True) for entry, name in pairs)
    # Each kind of output is in a folder of its own, unless the user chose one folder for all.
    folders = folder_of(file), re.sub(rf"{kind}(?=[/\\]$)", "SCL", folder_of(file))
    classes = find_file(*(f"{folder}{start}_SCL_{metres}{suffix}" for folder in folders))
    delivery = replace(
        delivery,
        entries=entries,
        sensor=sensor,
        time=time_in(start),
        level="level-2" if kind == "BOA" else "level-1",
        scaling_origin="the product's fixed values",
    )
    return with_flags(delivery, {"SCL": partial(RasterSource, classes)} if classes else {})


READER = Reader(lambda file: file if _NAME.fullmatch(file_name(file)) else None, _open)
