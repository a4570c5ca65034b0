"""What a raster declares about its bands: names, wavelengths, scaling and times."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rasterio.io import DatasetReader

from rspca.io.locations import time_in
from rspca.sources.source import Band
from rspca.sources.tags import written_by_rspca

_WAVELENGTH_KEYS = (
    "wavelength",
    "central_wavelength",
    "center_wavelength",
    "radiation_wavelength",
)
_UNIT_KEYS = ("wavelength_units", "wavelength_unit")
_FWHM_KEYS = ("fwhm", "bandwidth", "full_width_half_max")
_GAIN, _OFFSET = "data_reflectance_gain_values", "data_reflectance_offset_values"
_LISTED_KEYS = ("wavelength", "fwhm", "bbl", _GAIN, _OFFSET)  # one value per band, in a header
_NANOMETRES = {"nm|nano": 1.0, "[uµμ]m|micro": 1e3, "mm|milli": 1e6, "m$|met": 1e9, "angs": 0.1}
_AMOUNT, _UNIT = r"(\d+(?:\.\d+)?)", r"[ _]?(nm|nanomet|[uµμ]m|micro)"
_IN_NAME = re.compile(rf"(?<![\d.]){_AMOUNT}{_UNIT}", re.IGNORECASE)
_RANGE = re.compile(rf"{_AMOUNT} ?- ?{_AMOUNT}{_UNIT}\w*", re.IGNORECASE)


def number(text: object) -> float | None:
    """`text` as a finite number, if it is one."""
    try:
        value = float(str(text))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def nanometres_per(unit: str, values: Sequence[float]) -> float | None:
    """The size of a unit in nm; None if it is no length. Unstated, it is µm if all are under 30."""
    unit = unit.strip().lower()
    if unit in ("", "unknown"):
        return 1e3 if max(values, default=0) < 30 else 1.0
    return next((size for name, size in _NANOMETRES.items() if re.match(name, unit)), None)


def wavelength_in(name: str) -> float | None:
    """The wavelength that a name such as "band 1 (418.24 Nanometers)" states, in nm."""
    match = _IN_NAME.search(name)
    return (
        round(float(match[1]) * (nanometres_per(match[2], []) or 1), 6) or None if match else None
    )


def with_wavelength(band: Band, wavelength: float, fwhm: float | None = None) -> Band:
    """`band` at another wavelength, without the tags that gave the old one."""
    stale = (*_WAVELENGTH_KEYS, *_UNIT_KEYS, *_FWHM_KEYS)
    tags = {key: value for key, value in band.tags.items() if key.lower() not in stale}
    return replace(band, wavelength=wavelength, fwhm=fwhm, tags=tags)


def with_scaling(band: Band, scale: float, offset: float, unit: str | None = None) -> Band:
    """`band` with a product's scaling, unless its file has one: none is applied twice."""
    if (band.scale, band.offset) != (1, 0):
        return band
    return replace(band, scale=scale, offset=offset, unit=band.unit or unit)


def dataset_tags(dataset: DatasetReader) -> dict[str, str]:
    """The tags that an output keeps: the default domain, and an ENVI header's time."""
    # What describes single bands would go stale. So would "Point" beside control points, which
    # GDAL has moved to the pixels' corners, and would move again on writing.
    stale = (*_LISTED_KEYS, *_UNIT_KEYS, *["area_or_point"] * bool(dataset.gcps[0]))
    tags = {
        key: value
        for key, value in dataset.tags().items()
        if not re.fullmatch(r"Band_\d+", key) and key.lower() not in stale
    }
    acquired = _lowered(dataset.tags(ns="ENVI")).get("acquisition_time")
    return {**tags, "acquisition_time": acquired} if acquired else tags


def declared_bands(dataset: DatasetReader) -> tuple[tuple[Band, ...], str | None]:
    """Every band of a dataset, and where their wavelengths came from."""
    header = _lowered(dataset.tags()) | _lowered(dataset.tags(ns="ENVI"))
    ours = written_by_rspca(dataset.tags())
    names = _listed(header, "band_names", dataset.count) or dataset.descriptions
    lists = {key: _listed(header, key, dataset.count) for key in _LISTED_KEYS}
    camera = _camera_tags(dataset)
    declared = zip(
        names,
        dataset.scales,
        dataset.offsets,
        dataset.nodatavals,
        dataset.units,
        dataset.colorinterp,
        strict=True,
    )
    bands, facts = [], []
    for index, (name, scale, offset, nodata, unit, color) in enumerate(declared):
        tags = {
            key: value
            for key, value in dataset.tags(index + 1).items()
            if not key.startswith("STATISTICS_")
        }
        fact = {key: values[index] for key, values in lists.items() if values}
        fact |= camera | _lowered(tags) | _lowered(dataset.tags(index + 1, ns="ENVI"))
        time = fact.get("time") or time_in(name or "")
        name = (name or "").strip() or _first(fact, ("bandname", "common_name"))
        bad = number(fact.get("bbl")) == 0
        band = Band(
            name=name or f"band {index + 1}",
            scale=number(scale) or 1.0,
            offset=number(offset) or 0.0,
            nodata=nodata,
            unit=unit or None,
            color=color.name,
            tags=tags | ({"time": time} if time else {}) | ({"bbl": "0"} if bad else {}),
            described=bool(name),
            left_out="bbl" if bad else None,
        )
        bands.append(band if ours else _header_scaling(band, fact, header))
        facts.append(fact)
    own = "XMP" if camera else "ENVI header" if dataset.driver == "ENVI" else "band tags"
    # Each band takes its wavelength from the first of these that gives it one.
    places: tuple[tuple[str, Callable[[int], Mapping[str, str]]], ...] = (
        (own, facts.__getitem__),
        (own, lambda index: _in_words(facts[index].get("wavelength", ""), ranges=True)),
        ("IMAGERY metadata", lambda index: _imagery_tags(dataset, index + 1)),
        ("band names", lambda index: _in_words(bands[index].name)),
    )
    origin = None
    for place, facts_of in places:
        lacking = [index for index, band in enumerate(bands) if band.wavelength is None]
        placed = _placed([bands[index] for index in lacking], list(map(facts_of, lacking)), header)
        for index, band in zip(lacking, placed, strict=True):
            bands[index], origin = band, origin or (place if band.wavelength else None)
    return tuple(bands), origin


def _in_words(text: str, ranges: bool = False) -> dict[str, str]:
    """The tags for a wavelength such as "865 nm", or the middle of one such as "620-670nm"."""
    if ranges and (span := _RANGE.fullmatch(text)):
        low, high = float(span[1]), float(span[2])
        return {
            "wavelength": f"{(low + high) / 2}",
            "fwhm": f"{high - low}",
            _UNIT_KEYS[0]: span[3],
        }
    return {"wavelength": str(wavelength_in(text)), _UNIT_KEYS[0]: "nm"}


def _placed(
    bands: Sequence[Band], facts: Sequence[Mapping[str, str]], header: Mapping[str, str]
) -> tuple[Band, ...]:
    centres = [
        next(filter(None, (number(fact[key]) for key in _WAVELENGTH_KEYS if key in fact)), None)
        for fact in facts
    ]
    known = [centre for centre in centres if centre]
    placed = []
    for band, fact, centre in zip(bands, facts, centres, strict=True):
        unit = _first(fact, _UNIT_KEYS) or _first(header, _UNIT_KEYS)
        if centre is not None and centre > 0:
            if size := nanometres_per(unit, known):
                width = number(_first(fact, _FWHM_KEYS))
                fwhm = round(width * size, 6) if width else None
                band = replace(band, wavelength=round(centre * size, 6), fwhm=fwhm)
            elif unit.lower() == "wavenumber":
                band = with_wavelength(band, 1e7 / centre)
        placed.append(band)
    return tuple(placed)


def _header_scaling(band: Band, fact: Mapping[str, str], header: Mapping[str, str]) -> Band:
    """Scaling that GDAL reports only as tags: ENVI's, and that of its Sentinel-2 driver."""
    if gain := number(fact.get(_GAIN)):
        return with_scaling(band, gain, number(fact.get(_OFFSET)) or 0.0)
    if steps := number(header.get("reflectance_scale_factor")):
        return with_scaling(band, 1 / steps, 0.0)
    steps = number(_first(header, ("boa_quantification_value", "quantification_value")))
    if steps and "solar_irradiance" in fact:
        offset = number(_first(fact, ("boa_add_offset", "radio_add_offset"))) or 0.0
        return with_scaling(band, 1 / steps, offset / steps)
    return band


def _camera_tags(dataset: DatasetReader) -> dict[str, str]:
    """What a drone camera writes into the XMP of each band's file."""
    if dataset.count != 1:
        return {}
    packet = "=".join(text for pair in dataset.tags(ns="xml:XMP").items() for text in pair)
    keys = {"BandName": "bandname", "CentralWavelength": "wavelength", "WavelengthFWHM": "fwhm"}
    found = re.findall(rf'Camera:({"|".join(keys)})(?:>\s*(?:<rdf:\w+>\s*)*|=")([^<"]*)', packet)
    return {keys[key]: value.strip() for key, value in found if value.strip()}


def _imagery_tags(dataset: DatasetReader, index: int) -> dict[str, str]:
    tags = dataset.tags(index, ns="IMAGERY")
    centre, width = tags.get("CENTRAL_WAVELENGTH_UM", ""), tags.get("FWHM_UM", "")
    return {"wavelength": centre, "fwhm": width, "wavelength_units": "um"}


def _listed(header: Mapping[str, str], key: str, count: int) -> list[str] | None:
    items = [item.strip() for item in header.get(key, "").strip("{}[] \n").split(",")]
    return items if len(items) == count and any(items) else None


def _first(tags: Mapping[str, str], keys: Sequence[str]) -> str:
    return next((tags[key] for key in keys if key in tags), "")


def _lowered(tags: Mapping[str, str]) -> dict[str, str]:
    return {key.lower(): value for key, value in tags.items()}
