"""ASTER as GeoTIFF: a file for each band, or one for each of its three telescopes.

Level 1 is radiance, (DN − 1) × a coefficient that depends on the gain set for each band.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from rspca.io.archives import read_bytes
from rspca.io.deliveries.delivery import RADIANCE, Delivery, Entry
from rspca.io.deliveries.reader import Reader, Request, same_start
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.locations import file_name, folder_of, time_in
from rspca.io.raster.dataset import RasterSource
from rspca.sources.tags import written_by_rspca

_GRANULE = r"AST_\w+?_\d{17}_\d{14}(?:_\d+)?"
_FILE = re.compile(
    rf"({_GRANULE})(?:.*?(?:[_.]B|Band|ImageData)0?(\d+[NB]?)|[_.-](VNIR|SWIR|TIR))\.tiff?", re.I
)
_TELESCOPES = {"VNIR": "1 2 3N", "SWIR": "4 5 6 7 8 9", "TIR": "10 11 12 13 14"}
# W/(m2 sr um) for each count, from the ASTER User Handbook.
_GAINS = ("HGH", "NOR", "LO1", "LO2")
_COEFFICIENTS = {
    "1": (0.676, 1.688, 2.25),
    "2": (0.708, 1.415, 1.89),
    "3N": (0.423, 0.862, 1.15),
    "3B": (0.423, 0.862, 1.15),
    "4": (0.1087, 0.2174, 0.290, 0.290),
    "5": (0.0348, 0.0696, 0.0925, 0.409),
    "6": (0.0313, 0.0625, 0.0830, 0.390),
    "7": (0.0299, 0.0597, 0.0795, 0.332),
    "8": (0.0209, 0.0417, 0.0556, 0.245),
    "9": (0.0159, 0.0318, 0.0424, 0.265),
}
_THERMAL = {"10": 0.006822, "11": 0.006780, "12": 0.006590, "13": 0.005693, "14": 0.005225}


def _match(file: str) -> tuple[str, str] | None:
    found = _FILE.fullmatch(file_name(file))
    return (folder_of(file), found[1]) if found else None


def _open(files: list[str], request: Request) -> Delivery | None:
    entries: dict[str, Entry] = {}
    parts = [(file, *_FILE.findall(file_name(file))[0]) for file in files]
    name = parts[0][1]
    # Beside files of single bands, those named after a telescope are previews.
    for file, _, number, telescope in [part for part in parts if part[2]] or parts:
        numbers = [number.upper()] if number else _TELESCOPES[telescope.upper()].split()
        own = Delivery.of(raster := RasterSource(file)).entries
        if len(own) != len(numbers) or written_by_rspca(raster.layout.tags):
            return None
        for number, entry in zip(numbers, own, strict=True):
            number = "3N" if number == "3" else number
            entries[number] = entry.but(name=f"B{number}", described=True)
    month, day, year, clock = re.findall(r"_\d{3}(\d\d)(\d\d)(\d{4})(\d{6})_", name)[0]
    delivery = Delivery(
        name=name,
        entries=tuple(entries.values()),
        sensor=find_sensor("aster"),
        time=time_in(f"{year}{month}{day}T{clock}"),
        level="level-1" if name.upper().startswith("AST_L1") else "level-2",
        loose=True,
        zero_is_fill=True,
    )
    if re.match("AST_0[57]", name, re.I):  # emissivity and surface reflectance
        bands = [entry.scaled(1e-3).band for entry in delivery.entries]
        return replace(delivery.with_bands(bands), scaling_origin="the product's fixed values")
    if delivery.level == "level-1":
        return _as_radiance(delivery, request.beside(files[0]))
    return delivery


def _as_radiance(delivery: Delivery, beside: Sequence[str]) -> Delivery:
    """The gains, such as "01 HGH, 3N NOR", are in the files' tags or the granule's metadata."""
    own = (file for file in beside if file_name(file).startswith(delivery.name))
    sidecars = [file for file in own if file.lower().endswith((".xml", ".json", ".met"))]
    texts = [read_bytes(file).decode("latin-1") for file in sidecars]
    texts += [text for entry in delivery.entries for text in entry.raster.layout.tags.values()]
    steps = dict(_THERMAL)
    for number, gain in re.findall(r'\b0?(\d[NB]?)[ ,"]+(HGH|NOR|LO[12W])\b', "\n".join(texts)):
        table = dict(zip(_GAINS, _COEFFICIENTS.get(number, ()), strict=False))
        steps[number] = table.get(gain.replace("LOW", "LO1"), 0.0)
    entries = [
        e.saturating_at(4095 if e.band.name[1:] in _THERMAL else 255) for e in delivery.entries
    ]
    delivery = replace(delivery.reading(*sidecars), entries=tuple(entries))
    found = [steps.get(band.name[1:], 0.0) for band in delivery.bands]
    if not all(found):
        return delivery.noting("ASTER values are used as stored: no metadata gives their gains.")
    pairs = zip(entries, found, strict=True)
    bands = [entry.scaled(step, -step, RADIANCE).band for entry, step in pairs]
    return replace(delivery.with_bands(bands), scaling_origin="the granule's gains")


READER = Reader(_match, _open, same_start(rf"({_GRANULE}).*\.(?:xml|json|met)"))
