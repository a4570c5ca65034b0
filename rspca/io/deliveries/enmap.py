"""EnMAP deliveries: wavelengths, widths, gains and offsets are only in METADATA.XML."""

import re
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.deliveries.delivery import Delivery, holds_counts
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.folders import rasters_among, read_xml
from rspca.io.locations import file_name, folder_of, stem, time_in
from rspca.io.raster.bands import number, with_scaling, with_wavelength
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import Flags
from rspca.sources.tags import written_by_rspca

_METADATA = re.compile(r"(.*?)-?METADATA\.XML", re.IGNORECASE)
_IMAGE = re.compile(r"(.*?)-?SPECTRAL_IMAGE(_VNIR|_SWIR)?(_COG)?\.\w+", re.IGNORECASE)
_CLOUDS = re.compile(r"QL_QUALITY_(CLOUD|CLOUDSHADOW|CIRRUS)(_COG)?\.\w+$", re.IGNORECASE)
_FIELDS = ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")


def _match(file: str) -> tuple[str, str] | None:
    image = _IMAGE.fullmatch(file_name(file))
    return (folder_of(file), image[1]) if image else None


def _named_by(file: str, request: Request) -> list[str] | None:
    main = _METADATA.fullmatch(file_name(file))
    return [f for f in request.beside(file) if file_name(f).startswith(main[1])] if main else None


def _open(images: list[str], request: Request) -> Delivery:
    """The delivery of one spectral image, or of Level 1B's two."""
    # The VNIR bands come first in the metadata.
    images = sorted(images, key=lambda image: "_SWIR" in file_name(image).upper())
    parts = [Delivery.of(RasterSource(image)) for image in images]
    entries = [entry for part in parts for entry in part.entries]
    prefix = _IMAGE.sub(r"\1", file_name(images[0]))
    name = prefix or stem(images[0])
    delivery = replace(parts[0], name=name, entries=tuple(entries), time=time_in(prefix))
    own = [file for file in request.beside(images[0]) if file_name(file).startswith(prefix)]
    metadata = next((file for file in own if _METADATA.fullmatch(file_name(file))), None)
    if metadata is None or written_by_rspca(entries[0].raster.layout.tags):
        return delivery.noting("No METADATA.XML applies, so EnMAP values are used as stored.")
    root = read_xml(metadata)
    rows = [
        [number(band.findtext(field)) for field in _FIELDS]
        for band in root.iterfind(".//bandCharacterisation/bandID")
    ]
    if len(images) == 1 and (half := re.search("_(VNIR|SWIR)", file_name(images[0]).upper())):
        rows = rows[: len(entries)] if half[1] == "VNIR" else rows[-len(entries) :]
    if len(rows) != len(entries) or not all(row[0] for row in rows):
        raise RspcaError(
            f"{metadata} gives the wavelengths of {sum(bool(row[0]) for row in rows)} bands, but "
            f"the image has {len(entries)}. Fetch the delivery again, or move that file away."
        )
    background = number(root.findtext(".//backgroundValue"))
    bands = []
    for position, (entry, (centre, fwhm, gain, offset)) in enumerate(
        zip(entries, rows, strict=True), 1
    ):
        band = with_wavelength(entry.band, centre or 0.0, fwhm)
        if gain and holds_counts(entry):
            band = with_scaling(band, gain, offset or 0.0)
        band = replace(band, name=band.name if band.described else f"band {position}")
        bands.append(replace(band, nodata=background) if band.nodata is None else band)
    clouds = [RasterSource(file) for file in rasters_among(own) if _CLOUDS.search(file)]
    level = re.search(r"L(\d)[A-C]", f"{root.findtext('.//level')} {prefix}")
    notes = [f"Scale and offset come from {file_name(metadata)}."]
    if len(images) > 1:
        notes.append(
            "The VNIR and SWIR images of Level 1B are not co-registered; prefer L1C or L2A."
        )
    return replace(
        delivery.with_bands(bands).noting(*notes),
        wavelength_origin="METADATA.XML",
        level=f"level-{level[1]}" if level else None,
        clouds=tuple(map(Flags, clouds)),
    ).reading(metadata, *(file for raster in clouds for file in raster.files))


READER = Reader(_match, _open, _named_by)
