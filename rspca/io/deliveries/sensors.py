"""Sensor tables, and the names by which bands are known.

`sensors.json` holds:

- "sensors": each one's bands as [name, centre, FWHM, why it is left out], in nm, and the layouts
  of its usual stacks besides the whole table;
- "quality": patterns for the names of layers that describe pixels instead of measuring light;
- "clouds": the classes or bits that mean cloud in such layers, the best layer first;
- "colors": the names of spectral regions, each as [from, centre, to] in nm.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rspca.errors import RspcaError, did_you_mean, listed
from rspca.io.raster.bands import nanometres_per, number
from rspca.sources.flags import Rule
from rspca.sources.source import Band

_TABLES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
QUALITY = "|".join(_TABLES["quality"])
CLOUD_RULES = {
    name: Rule(
        tuple(rule.get("classes", {}).values()),
        tuple(sum(1 << bit for bit in bits) for bits in rule.get("bits", {}).values()),
    )
    for name, rule in _TABLES["clouds"].items()
}
_CODE = re.compile(r"(?:S[RT]_)?B0*(\d{1,3}A?(?:_VCID_[12])?)(?![^\W_])", re.IGNORECASE)


@dataclass(frozen=True)
class Sensor:
    name: str
    bands: tuple[Band, ...]
    layouts: tuple[tuple[str, ...], ...] = ()
    zero_is_fill: bool = False

    def band(self, name: str) -> Band | None:
        """The table's band of this name, however it is spelt: B4, b04, SR_B4, "B4 red"."""
        by_key = {band_code(band.name) or folded(band.name): band for band in self.bands}
        return by_key.get(band_code(name) or folded(name))

    def layout(self, count: int, where: str) -> list[Band]:
        """The bands of an unnamed stack of this size."""
        usual = (*self.layouts, tuple(band.name for band in self.bands))
        fitting = [names for names in usual if len(names) == count]
        if len(fitting) == 1:
            by_name = {band.name: band for band in self.bands}
            return [by_name[name] for name in fitting[0]]
        sizes = listed(sorted({len(names) for names in usual}))
        problem = (
            f"could be {' or '.join(' '.join(names) for names in fitting)}"
            if fitting
            else f"match no usual stack of {self.name} ({sizes} bands)"
        )
        raise RspcaError(f"The {count} bands of {where} {problem}. Give --wavelengths instead.")


def sensor_names() -> list[str]:
    return list(_TABLES["sensors"])


def find_sensor(sensor: str | Sequence[Mapping[str, Any]]) -> Sensor:
    """A built-in table by name or alias, or a custom one from its rows."""
    if not isinstance(sensor, str):
        return _custom(sensor)
    for name, table in _TABLES["sensors"].items():
        if folded(sensor) in map(folded, [name, *table["aliases"]]):
            bands = tuple(
                Band(label, float(centre), float(fwhm), left_out=reason[0] if reason else None)
                for label, centre, fwhm, *reason in table["bands"]
            )
            layouts = tuple(tuple(layout.split()) for layout in table["layouts"])
            return Sensor(name, bands, layouts, table.get("zero_is_fill", False))
    raise RspcaError(f'There is no sensor "{sensor}". {did_you_mean(sensor, sensor_names())}')


def _custom(rows: Sequence[Mapping[str, Any]]) -> Sensor:
    names = [str(row.get("name") or "") for row in rows]
    if not names or not all(names) or len(set(map(folded, names))) < len(names):
        raise RspcaError("Give every band of a custom sensor a name of its own.")
    size = wavelength_unit([row.get("wavelength") for row in rows])
    bands = (
        Band(
            name,
            round(float(row["wavelength"]) * size, 6),
            (number(row.get("fwhm")) or 0) * size or None,
        )
        for name, row in zip(names, rows, strict=True)
    )
    return Sensor("the custom sensor", tuple(bands))


def wavelength_unit(wavelengths: Sequence[Any]) -> float:
    """The unit, in nm, of wavelengths that the user gave."""
    values = [number(wavelength) or 0 for wavelength in wavelengths]
    if not values or min(values) <= 0 or min(values) < 30 <= max(values):
        raise RspcaError(
            f"Cannot use the wavelengths {listed(wavelengths)}. "
            "Give positive numbers, all in nm or all in µm."
        )
    return nanometres_per("", values) or 1.0


def recognise(bands: Sequence[Band]) -> Sensor | None:
    """The sensor that bands belong to, where their names and wavelengths leave no doubt."""
    codes = {band_code(band.name) for band in bands}
    if None in codes or len(codes) < len(bands):
        return None
    fitting = [
        sensor
        for sensor in map(find_sensor, sensor_names())
        if all(sensor.band(band.name) for band in bands)
    ]
    if len(bands) >= 3 and all(band.wavelength for band in bands):
        errors = {sensor.name: _mismatch(sensor, bands) for sensor in fitting}
        return min(
            (s for s in fitting if errors[s.name] < 0.02),
            key=lambda s: errors[s.name],
            default=None,
        )
    if any(band.wavelength for band in bands):
        return None
    names = {band.name.upper() for band in bands}
    guess = None
    if (
        "B8A" in codes
        or {"B02", "B03", "B04", "B08"} <= names
        or ("B12" in codes and "B10" not in codes)
    ):
        guess = "sentinel-2"
    elif "SR_B6" in names or "ST_B10" in names:
        guess = "landsat-oli"
    elif "B6_VCID_1" in codes or "ST_B6" in names or {f"SR_B{n}" for n in "123457"} <= names:
        guess = "landsat-etm"
    return next((sensor for sensor in fitting if sensor.name == guess), None)


def _mismatch(sensor: Sensor, bands: Sequence[Band]) -> float:
    pairs = ((band.wavelength, (sensor.band(band.name) or band).wavelength) for band in bands)
    return max(abs((own or 0) / (nominal or 1) - 1) for own, nominal in pairs)


def folded(name: str) -> str:
    """A name without case, spaces or punctuation, in any script."""
    return re.sub(r"[\s_\-+/()]+", "", unicodedata.normalize("NFKC", name).casefold())


def band_code(name: str) -> str | None:
    """The sensor's own label that starts a name, spelt one way: "B4" for "sr_b04 red"."""
    match = _CODE.match(name.strip())
    return f"B{match[1].upper()}" if match else None


def is_quality(name: str) -> bool:
    return re.fullmatch(QUALITY, name, re.IGNORECASE) is not None


def color_range(name: str) -> tuple[float, float, float] | None:
    """(from, centre, to) in nm of a colour such as "nir"."""
    span = _TABLES["colors"].get(folded(name))
    return (float(span[0]), float(span[1]), float(span[2])) if span else None


def color_in(name: str) -> float | None:
    """The nominal wavelength of the colour that ends a name, as in "field_red_edge"."""
    words = re.split(r"[\s_.-]+", name)
    spans = (color_range("".join(words[-count:])) for count in (3, 2, 1))
    return next((span[1] for span in spans if span), None)
