"""EnMAP and DESIS, which DLR delivers alike: wavelengths, gains and offsets are in METADATA.XML."""

import re
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.archives import read_xml
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Reader, Request, same_start
from rspca.io.folders import rasters_among
from rspca.io.locations import file_name, folder_of, stem, time_in
from rspca.io.raster.bands import number, with_wavelength
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import Rule
from rspca.sources.tags import written_by_rspca

_METADATA = r"(.*?)-?METADATA\.XML"
_IMAGE = re.compile(r"(.*?)-?SPECTRAL_IMAGE(_VNIR|_SWIR)?(_COG)?\.\w+", re.IGNORECASE)
_QUALITY = re.compile(r"QL_QUALITY[_-](\w+?)(_VNIR|_SWIR)?(_COG)?\.\w+$", re.IGNORECASE)
_SATURATED = Rule(patterns=(1 << 4, 1 << 5))  # in EnMAP's test flags: SWIR, VNIR
_DESIS_CLOUDS = (0, 5, 6)  # layers of QL_QUALITY-2: shadow, cloud over land, cloud over water


def _match(file: str) -> tuple[str, str] | None:
    image = _IMAGE.fullmatch(file_name(file))
    return (folder_of(file), image[1]) if image else None


def _open(images: list[str], request: Request) -> Delivery:
    """The delivery of one spectral image, or of the two of EnMAP's Level 1B."""
    # The VNIR bands come first in the metadata.
    images = sorted(images, key=lambda image: "_SWIR" in file_name(image).upper())
    parts = [Delivery.of(RasterSource(image)) for image in images]
    entries = tuple(entry for part in parts for entry in part.entries)
    prefix = _IMAGE.sub(r"\1", file_name(images[0]))
    name = prefix or stem(images[0])
    delivery = replace(parts[0], name=name, entries=entries, time=time_in(prefix))
    own = [file for file in request.beside(images[0]) if file_name(file).startswith(prefix)]
    metadata = next((f for f in own if re.fullmatch(_METADATA, file_name(f), re.I)), None)
    if metadata is None or written_by_rspca(entries[0].raster.layout.tags):
        return delivery.noting(f"No METADATA.XML applies to {name}; values are used as stored.")
    delivery = _with_metadata(delivery, metadata, images)
    if len(images) > 1:
        note = "The VNIR and SWIR images of Level 1B are not co-registered; prefer L1C or L2A."
        delivery = delivery.noting(note)
    for file in rasters_among(own):
        layer = found[1].upper() if (found := _QUALITY.search(file)) else None
        if layer in ("CLOUD", "CLOUDSHADOW", "CIRRUS"):
            delivery = delivery.with_clouds(RasterSource(file))
        elif layer == "TESTFLAGS":
            delivery = delivery.with_defects(RasterSource(file), _SATURATED)
        elif layer == "2" and len((flags := RasterSource(file)).layout.bands) > max(_DESIS_CLOUDS):
            delivery = delivery.with_clouds(flags.select(_DESIS_CLOUDS))
    return delivery


def _with_metadata(delivery: Delivery, metadata: str, images: list[str]) -> Delivery:
    root, count = read_xml(metadata), len(delivery.entries)
    # The two missions spell the fields alike but for case and the band's width.
    rows = [
        {field.tag.lower(): number(field.text) for field in band}
        for band in root.iterfind(".//bandCharacterisation/*[wavelengthCenterOfBand]")
    ]
    if len(images) == 1 and (half := re.search("_(VNIR|SWIR)", file_name(images[0]).upper())):
        rows = rows[:count] if half[1] == "VNIR" else rows[-count:]
    rows = [row for row in rows if row["wavelengthcenterofband"]]
    if len(rows) != count:
        raise RspcaError(
            f"{metadata} gives the wavelengths of {len(rows)} bands, but the image has {count}. "
            "Fetch the delivery again, or move that file away."
        )
    background = number(root.findtext(".//backgroundValue"))
    bands = []
    for position, (entry, row) in enumerate(zip(delivery.entries, rows, strict=True), 1):
        entry = entry.scaled(row.get("gainofband"), row.get("offsetofband")).filled_with(background)
        width = row.get("fwhmofband") or row.get("wavelengthwidthofband")
        band = with_wavelength(entry.band, row["wavelengthcenterofband"] or 0.0, width)
        bands.append(band if band.described else replace(band, name=f"band {position}"))
    level = re.search(r"L(\d)[A-C]", f"{root.findtext('.//level')} {delivery.name}")
    return replace(
        delivery.with_bands(bands).reading(metadata),
        wavelength_origin="METADATA.XML",
        scaling_origin=file_name(metadata),
        level=f"level-{level[1]}" if level else None,
    )


READER = Reader(_match, _open, same_start(_METADATA))
