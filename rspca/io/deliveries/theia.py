"""Sentinel-2 from Theia's MAJA and WASP processors: band files, and a folder of masks."""

import re
from dataclasses import replace

from rspca.io.archives import find_file
from rspca.io.deliveries.bandfiles import labelled, open_band_files
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Reader, Request, same_start
from rspca.io.deliveries.sensors import band_code, find_sensor
from rspca.io.locations import file_name, folder_of
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import Rule

_PRODUCT = r"SENTINEL2[A-DX]_\d{8}-\d{6}-\d{3}_L[23]A_\w+_V\d+-\d+"
_BAND = re.compile(rf"({_PRODUCT})_(?:FRE|SRE|FRC)_B\d+A?\.tif", re.IGNORECASE)
# The bands of each resolution, in the order of their bits in its saturation mask.
_GROUPS = {"R1": ("B2", "B3", "B4", "B8"), "R2": ("B5", "B6", "B7", "B8A", "B11", "B12")}


def _match(file: str) -> tuple[str, str] | None:
    band = _BAND.fullmatch(file_name(file))
    return (folder_of(file), band[1]) if band else None


def _open(locations: list[str], request: Request) -> Delivery | None:
    # Each band comes twice. FRE, which is corrected for slopes, sorts before SRE.
    if (delivery := open_band_files(labelled(sorted(locations)))) is None:
        return None
    name = _BAND.sub(r"\1", file_name(locations[0]))

    def mask(label: str) -> RasterSource | None:
        file = find_file(f"{folder_of(locations[0])}MASKS/{name}_{label}.tif")
        return RasterSource(file) if file else None

    entries = [entry.scaled(1e-4).filled_with(-10000) for entry in delivery.entries]
    for group, codes in _GROUPS.items():
        if saturation := mask(f"SAT_{group}"):
            for place, entry in enumerate(entries):
                if (code := band_code(entry.band.name)) in codes:
                    rule = Rule(patterns=(1 << codes.index(code),))
                    entries[place] = entry.with_defects(saturation, rule)
    if clouds := mask("CLM_R1") or mask("CLM_R2"):
        delivery = delivery.with_clouds(clouds)
    elif classes := mask("FLG_R1"):
        delivery = delivery.with_clouds(classes, Rule(classes=(1,)))
    return replace(
        delivery,
        name=name,
        entries=tuple(entries),
        sensor=find_sensor("sentinel-2"),
        level="level-2",
        scaling_origin="the product's fixed values",
        zero_is_fill=False,
    )


READER = Reader(_match, _open, same_start(rf"({_PRODUCT})_MTD_ALL\.xml"))
