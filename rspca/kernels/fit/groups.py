"""Split bands into the infrared, visible and ultraviolet groups."""

from collections.abc import Sequence
from typing import NamedTuple

NAMES = ("infrared", "visible", "ultraviolet")
COLOR_WAVELENGTHS = {"red": 650.0, "green": 550.0, "blue": 470.0, "nir": 840.0}


class Grouping(NamedTuple):
    groups: tuple[list[int], ...]  # band indices, in the order of NAMES
    rule: str  # how they were chosen, as a sentence for the user


def group_bands(
    wavelengths: Sequence[float | None], colors: Sequence[str], usable: Sequence[int]
) -> Grouping:
    """Choose the bands that start the red, green and blue channels.

    `wavelengths` (nm, or None) and `colors` (GDAL's colour interpretation) have one entry for each
    band. Only the `usable` indices, at least three, are grouped. Wavelengths decide if three are
    known, then colours, and else the order in the file.
    """
    known = {band: nm for band in usable if (nm := wavelengths[band]) is not None}
    if len(known) >= 3:
        return _by_wavelength(known)

    nominal = {
        band: COLOR_WAVELENGTHS[colors[band]]
        for band in usable
        if colors[band] in COLOR_WAVELENGTHS
    }
    if {"red", "green", "blue"} <= {colors[band] for band in nominal}:
        if len(colors) == 4 and 3 in usable:
            nominal.setdefault(3, COLOR_WAVELENGTHS["nir"])
        if len(nominal) == len(usable):
            rule = "Bands are grouped by their colour interpretation."
            return Grouping(_by_wavelength(nominal).groups, rule)

    bands = list(usable)
    # Nearly every stack of four to six bands is blue, green, red and then infrared.
    usual = 4 <= len(bands) == len(colors) <= 6
    split = "as blue, green, red and then infrared" if usual else "and split into thirds"
    rule = (
        f"Warning: the bands have no wavelengths, so file order is taken as rising wavelength, "
        f"{split}. Give sensor, wavelengths or the groups if that is wrong."
    )
    return Grouping((bands[3:], bands[1:3], bands[:1]) if usual else _thirds(bands), rule)


def _by_wavelength(bands: dict[int, float]) -> Grouping:
    short = 400 if min(bands.values()) < 400 else 500
    has_infrared = max(bands.values()) > 700
    long = [band for band, nm in bands.items() if (nm > 700 if has_infrared else nm >= 600)]
    blue = [band for band, nm in bands.items() if nm < short]
    middle = [band for band in bands if band not in long and band not in blue]
    if long and middle and blue:
        red = "above 700" if has_infrared else "from 600"
        rule = f"Bands are grouped by wavelength: red {red} nm, blue below {short} nm."
        return Grouping((long, middle, blue), rule)
    rule = "One wavelength range is empty, so the bands are split into thirds by wavelength."
    return Grouping(_thirds(sorted(bands, key=bands.__getitem__)), rule)


def _thirds(rising: list[int]) -> tuple[list[int], ...]:
    first, second = len(rising) // 3, 2 * len(rising) // 3
    return rising[second:], rising[first:second], rising[:first]
