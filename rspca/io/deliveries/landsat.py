"""Landsat deliveries of every collection: the sensor from the name, the scaling from the MTL."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rspca.errors import RspcaError
from rspca.io.archives import find_file, read_bytes, read_xml
from rspca.io.deliveries.bandfiles import BandFile, band_file, open_band_files, quality_files
from rspca.io.deliveries.delivery import RADIANCE, Delivery, Entry, holds_counts
from rspca.io.deliveries.layers import with_flags
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import Sensor, band_code, find_sensor
from rspca.io.locations import file_name, time_in
from rspca.io.raster.bands import number, with_scaling
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import Rule
from rspca.sources.source import Band

_MTL = re.compile(r"(.*?)[_.]?MTL\.(txt|xml)", re.IGNORECASE)
# Names from before 2012, in which band 1 is B10 and band 6 is B60, B61 or B62.
_EARLY_ID = re.compile(r"L([457])[12]?(\d{6}_\d{3}(\d{8}))", re.IGNORECASE)
_ID = re.compile(r"(?<![A-Z])L([COTEM])(?:0([1-57-9])_|([1-57-9])\d{13})", re.IGNORECASE)
_BQA = Rule(patterns=(1 << 4, 3 << 7, 3 << 11))  # Collection 1: cloud, confident shadow and cirrus
_EARLY_BQA = Rule(patterns=(3 << 14, 3 << 12))  # confident cloud and cirrus
_BQA_DEFECTS = Rule(patterns=(1 << 1, 1 << 2, 1 << 3))  # dropped or hidden; saturated bands
_GAP_MASK = re.compile(r"_GM(_B\d(_VCID_[12])?\.TIF)$", re.IGNORECASE)


def _band_file(location: str) -> BandFile | None:
    """A band file, with a name from before 2012 read as today's."""
    file = band_file(location)
    if file is None or not _EARLY_ID.match(file.prefix):
        return file
    label = {"B61": "B6_VCID_1", "B62": "B6_VCID_2"}.get(file.label, file.label.removesuffix("0"))
    return file._replace(prefix=_product_id(file.prefix), label=label)


def _match(location: str) -> object:
    file = _band_file(_GAP_MASK.sub(r"\1", location))
    return file.key if file else None


def _named_by(file: str, request: Request) -> list[str] | None:
    if not _MTL.fullmatch(file_name(file)):
        return None
    files = filter(None, map(_band_file, request.rasters_beside(file)))
    mtls = _mtls(request.beside(file))
    return [f.location for f in files if file in _own_mtls(f.prefix, mtls)]


def _open(locations: list[str], request: Request) -> Delivery | None:
    bands = [location for location in locations if not _GAP_MASK.search(location)] or locations
    files, beside = list(filter(None, map(_band_file, bands))), request.beside(bands[0])
    prefix = files[0].prefix
    mtl = min(_own_mtls(prefix, _mtls(beside)), key=lambda file: file[-3:].lower(), default=None)
    fields = _read_mtl(mtl) if mtl else {}
    sensor = _sensor_in(prefix) or _sensor_of(fields)
    if sensor is None or (delivery := open_band_files(files)) is None:
        return None
    delivery = _with_flags(delivery, files[0], request)
    names = " ".join(file_name(entry.raster.location) for entry in delivery.entries).upper()
    stated = fields.get("PROCESSING_LEVEL", "")
    # Collection 1 surface products come with the MTL of their Level-1 input, and fill of −9999.
    on_demand = re.search(r"_(SR|TOA)_BAND\d", names)
    surface = bool(re.search(r"_L2S[PR]_|SR_B|ST_B", names)) or stated.startswith("L2")
    entries = tuple(
        replace(entry, band=_scaled(entry, sensor, fields, surface)) for entry in delivery.entries
    )
    origin = file_name(mtl) if mtl and not on_demand else "the product's fixed values"
    if entries == delivery.entries:
        note = "Landsat values are used as stored: no MTL gives a scaling that applies to them."
        delivery = delivery.noting(note)
    early = _EARLY_ID.search(prefix)
    acquired = fields.get("DATE_ACQUIRED") or fields.get("ACQUISITION_DATE")
    return replace(
        delivery.reading(mtl),
        scaling_origin=origin,
        entries=entries,
        sensor=sensor,
        level="level-2" if surface else "level-1",
        time=time_in(acquired or (early[3] if early else prefix)),
        zero_is_fill=not on_demand,
    )


def _with_flags(delivery: Delivery, first: BandFile, request: Request) -> Delivery:
    """Clouds and defects from the QA layers, and from ETM+'s mask of each band's gaps."""
    others = (file for file in request.rasters_beside(first.location) if "QA" in file.upper())
    layers = quality_files(filter(None, map(_band_file, others)), first)
    delivery = with_flags(delivery, layers)
    if "BQA" in layers and not delivery.clouds:
        quality, early = layers["BQA"](), re.search(r"L[CO]8\d{13}", first.prefix)
        delivery = delivery.with_clouds(quality, _EARLY_BQA if early else _BQA)
        delivery = delivery if early else delivery.with_defects(quality, _BQA_DEFECTS)
    entries = list(delivery.entries)
    for place, entry in enumerate(entries):
        if mask := find_file(f"{first.folder}{first.prefix}_GM_{entry.band.name}.TIF"):
            entries[place] = entry.with_defects(RasterSource(mask), Rule(classes=(0,)))
    return replace(delivery, entries=tuple(entries))


def _read_mtl(location: str) -> dict[str, str]:
    """The fields of an MTL file. Level 2 repeats keys with Level-1 values, which are dropped."""
    if location.lower().endswith(".xml"):
        rows = [
            (group.tag, item.tag, item.text or "") for group in read_xml(location) for item in group
        ]
    else:
        text = read_bytes(location).decode("latin-1")
        rows, group = [], ""
        for key, value in re.findall(
            r'^[ \t]*(\w+)[ \t]*=[ \t]*"?([^"\r\n\0]*)', text, re.MULTILINE
        ):
            group = value if key == "GROUP" else group
            rows.append((group, key, value.strip()))
        opened, closed = (sum(row[1] == key for row in rows) for key in ("GROUP", "END_GROUP"))
        if not rows or opened > closed:
            raise RspcaError(f"{location} is not a complete MTL file. Fetch it again.")
    surface = any(group.startswith("LEVEL2_") for group, _, _ in rows)
    return {
        key: value
        for group, key, value in reversed(rows)
        if not (surface and group.startswith("LEVEL1_"))
    }


def _mtls(files: Sequence[str]) -> dict[str, str]:
    """The MTL files, each with the product that its name gives."""
    matches = ((file, _MTL.fullmatch(file_name(file))) for file in files if "MTL" in file.upper())
    return {file: _product_id(match[1].upper()) for file, match in matches if match}


def _own_mtls(prefix: str, mtls: Mapping[str, str]) -> list[str]:
    own = [file for file, name in mtls.items() if name and name in prefix.upper()]
    if own or len(set(mtls.values())) != 1:
        return own
    # Renamed files belong to the folder's only MTL, unless their names tell of another scene.
    return [file for file, name in mtls.items() if not (_sensor_in(prefix) and _sensor_in(name))]


def _product_id(prefix: str) -> str:
    """One name for all files of a delivery: early ETM+ names start L71 or L72, by band."""
    return _EARLY_ID.sub(r"L\1\2", prefix)


def _sensor_in(name: str) -> Sensor | None:
    if match := _ID.search(name):
        return _sensor(match[1].upper() == "M", int(match[2] or match[3]))
    early = _EARLY_ID.search(name)
    return _sensor(False, int(early[1])) if early else None


def _sensor_of(fields: Mapping[str, str]) -> Sensor | None:
    match = re.fullmatch(r"landsat_?([1-57-9])", fields.get("SPACECRAFT_ID", "").lower())
    return _sensor(fields.get("SENSOR_ID") == "MSS", int(match[1])) if match else None


def _sensor(mss: bool, satellite: int) -> Sensor:
    return find_sensor("landsat-mss" if mss and satellite > 3 else f"landsat-{satellite}")


def _scaled(entry: Entry, sensor: Sensor, fields: Mapping[str, str], surface: bool) -> Band:
    band, known = entry.band, sensor.band(entry.band.name)
    if known is None or not holds_counts(entry):
        return band
    key, name = (band_code(band.name) or "")[1:], file_name(entry.raster.location).upper()
    thermal = known.left_out == "thermal"

    def scaling(kind: str, key: str) -> tuple[float, float] | None:
        scale, offset = (
            number(fields.get(f"{kind}_{part}_BAND_{key}")) for part in ("MULT", "ADD")
        )
        return (scale, offset) if scale and offset is not None else None

    if re.search(r"_(SR|TOA|BT)_BAND\d", name):
        return with_scaling(band, 0.1, 0.0, "K") if thermal else with_scaling(band, 1e-4, 0.0)
    if surface:
        # Collection 2 has one scaling for all scenes, so files without their MTL get it too.
        fixed = entry.raster.layout.dtype == "uint16" and re.search(r"_S[RT]_B\d", name)
        if thermal:
            found = scaling("TEMPERATURE", f"ST_B{key}") or (fixed and (0.00341802, 149.0))
        else:
            found = scaling("REFLECTANCE", key) or (fixed and (2.75e-5, -0.2))
        return with_scaling(band, *found, "K" if thermal else None) if found else band
    if found := scaling("REFLECTANCE", key):
        return with_scaling(band, *found)
    found = scaling("RADIANCE", key) or _early_radiance(fields, key.replace("_VCID_", ""))
    return with_scaling(band, *found, RADIANCE) if found else band


def _early_radiance(fields: Mapping[str, str], key: str) -> tuple[float, float] | None:
    names = ("LMIN", "LMAX", "QCALMIN", "QCALMAX")
    low, high, first, last = (number(fields.get(f"{name}_BAND{key}")) for name in names)
    if low is None or high is None or first is None or last is None or first == last:
        return None
    scale = (high - low) / (last - first)
    return scale, low - scale * first


READER = Reader(_match, _open, _named_by)
