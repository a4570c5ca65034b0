"""BEAM-DIMAP, as SNAP saves any sensor: NAME.dim, and an ENVI file for each band in NAME.data."""

import re
from dataclasses import replace
from xml.etree.ElementTree import Element

from rspca.io.archives import find_file, read_xml
from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.locations import file_name, folder_of, stem, time_in
from rspca.io.raster.bands import number, with_scaling, with_wavelength
from rspca.io.raster.dataset import RasterSource

_IMAGE = re.compile(r"(.*)\.data[/\\][^/\\]+\.img")


def _named_by(file: str, request: Request) -> list[str] | None:
    return request.listing(f"{file[:-4]}.data/", 0) if file.endswith(".dim") else None


def _open(files: list[str], request: Request) -> Delivery | None:
    rasters = [RasterSource(file) for file in files]
    if any(len(raster.layout.bands) > 1 for raster in rasters):
        return None
    header = find_file(_IMAGE.sub(r"\1.dim", files[0]))
    found = read_xml(header).iter("Spectral_Band_Info") if header else ()
    facts = {info.findtext("BAND_NAME"): info for info in found}
    entries = [_entry(raster, facts.get(stem(raster.location))) for raster in rasters]
    if any(number(info.findtext("BAND_WAVELEN")) for info in facts.values()):
        # SNAP gives every spectral band its wavelength.
        entries = [e if e.band.wavelength else e.but(left_out="ancillary") for e in entries]
    name = stem(folder_of(files[0]))
    return Delivery(
        name=name,
        entries=tuple(entries),
        time=time_in(name),
        wavelength_origin=file_name(header) if header else rasters[0].wavelength_origin,
        loose=True,
    ).reading(header)


def _entry(raster: RasterSource, info: Element | None) -> Entry:
    band = replace(raster.layout.bands[0], name=stem(raster.location), described=True)
    if info is None:
        return Entry(band, raster)
    centre, width, scale, offset = (
        number(info.findtext(key))
        for key in ("BAND_WAVELEN", "BANDWIDTH", "SCALING_FACTOR", "SCALING_OFFSET")
    )
    band = with_scaling(band, scale or 1.0, offset or 0.0)
    if centre:
        band = with_wavelength(band, centre, width or None)
    if info.findtext("NO_DATA_VALUE_USED") == "true":
        band = replace(band, nodata=number(info.findtext("NO_DATA_VALUE")))
    return Entry(band, raster)


READER = Reader(lambda file: (image := _IMAGE.fullmatch(file)) and image[1], _open, _named_by)
