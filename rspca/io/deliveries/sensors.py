"""Sensor tables, and the names by which bands are known.

`sensors.json` holds:

- "sensors": each one's bands as [name, centre, FWHM, why it is left out], in nm; the layouts of
  its usual stacks besides the whole table; and its signs, which are sets of names that only it
  has, where "-B10" means that there is no B10;
- "colors": the names of spectral regions, as [from, centre, to, why it is left out].
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from rspca.errors import RspcaError, did_you_mean, listed
from rspca.io.raster.bands import nanometres_per, number
from rspca.sources.source import Band

_TABLES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
_COLORS = {name: row for names, row in _TABLES["colors"].items() for name in names.split("|")}
_CODE = re.compile(r"(?:S[RT]_)?B0*(\d{1,3}[ABN]?(?:_VCID_[12])?)(?![^\W_])", re.IGNORECASE)


@dataclass(frozen=True)
class Sensor:
    name: str
    bands: tuple[Band, ...]
    layouts: tuple[tuple[str, ...], ...] = ()
    zero_is_fill: bool = False

    @property
    def numbered(self) -> bool:
        """Whether its bands are known by labels such as B4, and not by their colours."""
        return all(band_code(band.name) for band in self.bands)

    def band(self, name: str) -> Band | None:
        """The table's band of this name, however it is spelt: B4, b04, SR_B4, "B4 red"."""
        return self._by_key.get(band_code(name) or folded(name))

    @cached_property
    def _by_key(self) -> dict[str, Band]:
        return {band_code(band.name) or folded(band.name): band for band in self.bands}

    def layout(self, count: int, where: str) -> list[Band]:
        """The bands of an unnamed stack of this size."""
        usual = (*self.layouts, tuple(band.name for band in self.bands))
        fitting = [names for names in usual if len(names) == count]
        if len(fitting) == 1:
            by_name = {folded(band.name): band for band in self.bands}
            return [by_name[folded(name)] for name in fitting[0]]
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
    return _built_in(sensor) if isinstance(sensor, str) else _custom(sensor)


@cache
def _built_in(sensor: str) -> Sensor:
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
    """The sensor that bands belong to, where their labels and wavelengths leave no doubt.

    Only bands with labels such as B4 must be the sensor's. Other layers may be among its signs.
    """
    coded = [band for band in bands if band_code(band.name)]
    if not coded:
        return None
    placed = [band for band in coded if band.wavelength]
    names = {name for band in bands for name in (band.name.upper(), band_code(band.name))}
    fitting = []
    for name, table in _TABLES["sensors"].items():
        signed = any(
            all((word.lstrip("-") in names) != word.startswith("-") for word in sign.split())
            for sign in table.get("signs", ())
        )
        if signed or len(placed) >= 3:
            sensor = find_sensor(name)
            if all(sensor.band(band.name) for band in coded) and _mismatch(sensor, placed) < 0.02:
                fitting.append(sensor)
    return min(fitting, key=lambda sensor: _mismatch(sensor, placed), default=None)


def _mismatch(sensor: Sensor, bands: Sequence[Band]) -> float:
    """The largest relative difference between a band's wavelength and the table's."""
    pairs = ((band.wavelength, (sensor.band(band.name) or band).wavelength) for band in bands)
    return max(abs((own or 0) / (nominal or 1) - 1) for own, nominal in pairs) if bands else 0.0


@lru_cache(maxsize=8192)  # each tile of a mosaic has the same names
def folded(name: str) -> str:
    """A name without case, spaces or punctuation, in any script."""
    return re.sub(r"[\s_\-+/()]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=8192)
def band_code(name: str) -> str | None:
    """The sensor's own label that starts a name, spelt one way: "B4" for "sr_b04 red"."""
    match = _CODE.match(name.strip())
    return f"B{match[1].upper()}" if match else None


def color_range(name: str) -> tuple[float, float, float] | None:
    """(from, centre, to) in nm of a colour such as "nir"."""
    span = _COLORS.get(folded(name))
    return (float(span[0]), float(span[1]), float(span[2])) if span else None


def color_in(name: str) -> Band | None:
    """The nominal band of the colour that ends a name, as in "field_red_edge"."""
    words = re.split(r"[\s_.-]+", name)
    rows = (_COLORS.get(folded("".join(words[-count:]))) for count in (3, 2, 1))
    row = next(filter(None, rows), None)
    return Band(name, float(row[1]), left_out=row[3] if len(row) > 3 else None) if row else None
