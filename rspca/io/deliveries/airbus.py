"""Pleiades, Pleiades Neo, SPOT 6 and SPOT 7: tiles that GDAL joins from a DIMAP 2 file.

Radiance or reflectance is DN / GAIN + BIAS.
"""

import re
from dataclasses import replace
from xml.etree.ElementTree import Element

from rspca.io.archives import read_xml
from rspca.io.deliveries.delivery import RADIANCE, Delivery, Entry
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import color_in
from rspca.io.folders import DEPTH
from rspca.io.locations import file_name, folder_of, stem, time_in
from rspca.io.raster.bands import nanometres_per, number, with_wavelength
from rspca.io.raster.dataset import RasterSource

_TILE = re.compile(r"_R\d+C\d+\.\w+$")
_DIM = re.compile(r"DIM_.*\.XML", re.IGNORECASE)
_NAMES = {"B0": "Blue", "B1": "Green", "B2": "Red", "B3": "NIR", "P": "Pan", "PAN": "Pan"}
_NAMES |= {"DB": "Deep blue", "B": "Blue", "G": "Green", "R": "Red", "RE": "Red edge"}


def _tiles(element: Element) -> list[str]:
    return [file_name(path.get("href", "")) for path in element.iter("DATA_FILE_PATH")]


def _named_by(file: str, request: Request) -> list[str] | None:
    if re.fullmatch(r"VOL_.*\.XML|SPOT_(LIST|PROD)\.XML", file_name(file), re.I):
        return request.listing(folder_of(file), DEPTH)
    if not _DIM.fullmatch(file_name(file)):
        return None
    tiles = _tiles(read_xml(file))
    return request.tiles(file, tiles) if tiles and all(map(_TILE.search, tiles)) else None


def _open(files: list[str], request: Request) -> Delivery | None:
    names = set(map(file_name, files))
    mains = (file for file in request.beside(files[0]) if _DIM.fullmatch(file_name(file)))
    roots = ((file, read_xml(file)) for file in mains)
    main, root = next((pair for pair in roots if names <= set(_tiles(pair[1]))), ("", None))
    if root is None:
        return None
    # Pleiades Neo has two sets of tiles, of three bands each. A single tile is read alone.
    sets = root.findall(".//Data_Files")
    alone = len(files) == 1 and len(_tiles(root)) > 1
    sets = [each for each in sets if not alone or names <= set(_tiles(each))]
    files = files if alone else request.tiles(main, _tiles(root))
    delivery = Delivery.of(RasterSource(files[0] if alone else main))
    if alone:
        delivery = delivery.noting(f"This is one tile; {file_name(main)} names the whole scene.")
    # Bands are stored in the order of display: red first.
    labels = [label.text for each in sets for label in each.iterfind(".//Band_Display_Order/*")]
    labels = labels or [label.text for label in root.iterfind(".//Band_Display_Order/*")]
    labels = labels or [label.text for label in root.iterfind(".//Band_Spectral_Range/BAND_ID")]
    distinct = [label for label in dict.fromkeys(labels) if label]
    entries = delivery.entries
    if len(distinct) == len(entries):
        entries = tuple(_described(*pair, root) for pair in zip(entries, distinct, strict=True))
    special = {
        value.findtext("SPECIAL_VALUE_TEXT"): number(value.findtext("SPECIAL_VALUE_COUNT"))
        for value in root.iter("Special_Value")
    }
    acquired = f"{root.findtext('.//IMAGING_DATE')}T{root.findtext('.//IMAGING_TIME')}"
    return replace(
        delivery.reading(main, *files),
        name=re.sub("^(DIM|IMG)_", "", delivery.name),
        entries=tuple(
            entry.filled_with(special.get("NODATA")).saturating_at(special.get("SATURATED"))
            for entry in entries
        ),
        time=time_in(acquired) or time_in(stem(main)),
        wavelength_origin=file_name(main),
        scaling_origin=file_name(main),
    )


def _described(entry: Entry, label: str, root: Element) -> Entry:
    def measured(kind: str, field: str) -> float | None:
        own = (each for each in root.iter(kind) if each.findtext("BAND_ID") == label)
        return next((number(each.findtext(f".//{field}")) for each in own), None)

    processing = root.findtext(".//RADIOMETRIC_PROCESSING")
    kind = "Band_Reflectance" if processing == "REFLECTANCE" else "Band_Radiance"
    if processing not in ("DISPLAY", "SEAMLESS") and (gain := measured(kind, "GAIN")):
        unit = RADIANCE if kind == "Band_Radiance" else None
        entry = entry.scaled(1 / gain, measured(kind, "BIAS"), unit)
    band = replace(entry.band, name=_NAMES.get(label, label), described=True)
    low, high = (measured("Band_Spectral_Range", end) for end in ("MIN", "MAX"))
    if low and high:
        size = nanometres_per("", [low, high]) or 1.0
        band = with_wavelength(
            band, round((low + high) / 2 * size, 3), round((high - low) * size, 3)
        )
    elif color := color_in(band.name):
        band = replace(band, wavelength=color.wavelength)
    return replace(entry, band=band)


READER = Reader(lambda file: folder_of(file) if _TILE.search(file) else None, _open, _named_by)
