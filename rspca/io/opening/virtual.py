"""A VRT's bands, with what the files behind them say and the VRT itself does not."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

from rspca.errors import RspcaError
from rspca.io.archives import read_xml
from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.locations import folder_of, is_path
from rspca.io.raster.bands import with_wavelength
from rspca.sources.geometry import same_grid

_RESCALED = ("ScaleOffset", "ScaleRatio", "LUT", "Exponent", "ColorTableComponent")


def with_sources(vrt: Delivery, opened: Callable[[list[str]], list[Delivery]]) -> Delivery:
    """`opened` describes the files that the bands come from, as if the user had named them."""
    # A file that cannot be opened is reported when its pixels are read.
    with suppress(RspcaError):
        raster = vrt.entries[0].raster
        bands = read_xml(raster.location).findall("VRTRasterBand")
        origins = [_origin(band, folder_of(raster.location)) for band in bands]
        files = list(dict.fromkeys(origin[0] for origin in origins if origin))
        if len(bands) == len(vrt.entries) and files:
            return _merged(vrt, bands, origins, opened(files))
    return vrt


def _origin(band: Element, folder: str) -> tuple[str, int] | None:
    """The file and the band, from 0, of the first source of a band that computes nothing."""
    file, position = band.find("*/SourceFilename"), band.findtext("*/SourceBand", "1")
    if file is None or not file.text or band.get("subClass") or not position.isdecimal():
        return None
    location = folder + file.text if file.get("relativeToVRT") == "1" else file.text
    return os.path.abspath(location) if is_path(location) else location, int(position) - 1  # noqa: PTH100


def _merged(
    vrt: Delivery,
    bands: list[Element],
    origins: list[tuple[str, int] | None],
    found: list[Delivery],
) -> Delivery:
    known = {(e.raster.location, e.index): e for delivery in found for e in delivery.entries}
    entries, unchanged, aligned = [], [], False
    for entry, band, origin in zip(vrt.entries, bands, origins, strict=True):
        source = known.get(origin) if origin else None
        rescaled = any(band.find(f"*/{tag}") is not None for tag in _RESCALED)
        # The scenes of a mosaic may each have a scaling of their own.
        unchanged.append(
            bool(source) and not rescaled and len(band.findall("*/SourceFilename")) == 1
        )
        if source and unchanged[-1]:
            entry = _with_values(entry, source)
            aligned |= same_grid(entry.raster.layout.grid, source.raster.layout.grid)
        entries.append(_with_light(entry, source) if source else entry)
    vrt = replace(vrt, entries=tuple(entries)).reading(*(f for each in found for f in each.files))
    origin_of = next(filter(None, (each.wavelength_origin for each in found)), None)
    vrt = replace(vrt, wavelength_origin=vrt.wavelength_origin or origin_of)
    if len(found) > 1 or not all(unchanged):
        return vrt
    (one,) = found
    return replace(
        vrt,
        sensor=one.sensor,
        level=vrt.level or one.level,
        time=vrt.time or one.time,
        scaling_origin=one.scaling_origin,
        zero_is_fill=one.zero_is_fill,
        clouds=one.clouds if aligned else (),
    )


def _with_light(entry: Entry, source: Entry) -> Entry:
    band, other = entry.band, source.band
    if other.described and not band.described:
        band = replace(band, name=other.name, described=True)
    if other.wavelength and not band.wavelength:
        band = with_wavelength(band, other.wavelength, other.fwhm)
    if "time" in other.tags:
        band = replace(band, tags={"time": other.tags["time"], **band.tags})
    left_out = None if other.left_out == "alpha" else other.left_out
    return replace(entry, band=replace(band, left_out=band.left_out or left_out))


def _with_values(entry: Entry, source: Entry) -> Entry:
    """Scaling, saturation and defects, which hold only where the VRT passes values on unchanged."""
    band = source.band
    if (entry.band.scale, entry.band.offset) == (1, 0):
        entry = entry.but(scale=band.scale, offset=band.offset, unit=entry.band.unit or band.unit)
    entry = entry.but(saturated=band.saturated)
    if same_grid(entry.raster.layout.grid, source.raster.layout.grid):
        return replace(entry, defects=source.defects)
    return entry
