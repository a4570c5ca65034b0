"""Split bands into three groups: the longest waves, the middle ones and the shortest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.pca import spreads

# The groups' keys in models and summaries. Other waves often stand in, so people see the colours.
NAMES = ("infrared", "visible", "ultraviolet")
COLORS = ("red", "green", "blue")
COLOR_OF: dict[str | None, str] = dict(zip(NAMES, COLORS, strict=True))
COLOR_WAVELENGTHS = {"red": 650.0, "green": 550.0, "blue": 470.0, "nir": 840.0}
USUAL_STACK = (470.0, 550.0, 650.0, 840.0, 1650.0, 2200.0)  # nm, of four to six unknown bands


class Grouping(NamedTuple):
    groups: tuple[list[int], ...]  # band indices, in the order of NAMES
    rule: str  # how they were chosen, as a sentence for the user
    wavelengths: dict[int, float]  # by band index, known or assumed; empty if there are none


def group_bands(
    wavelengths: Sequence[float | None],
    colors: Sequence[str],
    usable: Sequence[int],
    covariance: Array | None = None,
) -> Grouping:
    """Choose the bands that start the red, green and blue channels.

    `wavelengths` (nm, or None) and `colors` (GDAL's colour interpretation) have one entry for each
    band. Only the `usable` indices, at least three, are grouped. Wavelengths decide if three are
    known, then colours, and else the order in the file, helped by the bands' `covariance`.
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
            return _by_wavelength(nominal)._replace(rule=rule)
    return _by_order(list(usable), len(colors), covariance)


def _by_wavelength(bands: dict[int, float]) -> Grouping:
    short = 400 if min(bands.values()) < 400 else 500
    has_infrared = max(bands.values()) > 700
    long = [band for band, nm in bands.items() if (nm > 700 if has_infrared else nm >= 600)]
    blue = [band for band, nm in bands.items() if nm < short]
    middle = [band for band in bands if band not in long and band not in blue]
    if long and middle and blue:
        red = "above 700" if has_infrared else "from 600"
        rule = f"Bands are grouped by wavelength: red {red} nm, blue below {short} nm."
        return Grouping((long, middle, blue), rule, bands)
    rule = "One wavelength range is empty, so the bands are split into thirds by wavelength."
    return Grouping(_thirds(sorted(bands, key=bands.__getitem__)), rule, bands)


def _by_order(bands: list[int], count: int, covariance: Array | None) -> Grouping:
    """Group `bands`, out of `count` in the file, as if their wavelengths rose."""
    assumed: Sequence[float] = ()
    how = "and split into thirds"
    if 4 <= len(bands) == count <= 6:
        assumed, how = USUAL_STACK[:count], "as blue, green, red and then infrared"
    if len(bands) == 5 or len(bands) > 6:  # sensors with these counts differ in their order
        if covariance is None:
            how += " unless the pixels show where the infrared starts"
        elif found := _from_red_edge(covariance[np.ix_(bands, bands)]):
            assumed, how = found, f"with the first {sum(nm < 700 for nm in found)} as visible"
    rule = (
        f"Warning: the bands have no wavelengths, so file order is taken as rising wavelength, "
        f"{how}. Give sensor, wavelengths or the groups if that is wrong."
    )
    if not assumed:
        return Grouping(_thirds(bands), rule, {})
    return _by_wavelength(dict(zip(bands, assumed, strict=True)))._replace(rule=rule)


def _from_red_edge(covariance: Array) -> list[float]:
    """Rough wavelengths for bands in rising order, or none if they show no near infrared.

    Leaves and water make the near infrared the band that is least like the visible ones.
    """
    likeness = covariance / np.outer(spreads(covariance), spreads(covariance))
    count, visible = len(likeness), len(likeness) // 10  # the very first bands are often noise
    infrared = visible + likeness[visible, visible:].argmin()
    edge = visible + (likeness[infrared] > likeness[visible])[visible:].argmax()
    if edge < 3 or likeness[visible, infrared] > 0.7:
        return []
    end = infrared + np.append(likeness[infrared, infrared:] < 0.85, True).argmax()
    return [*np.linspace(450, 680, edge).tolist(), *[840] * (end - edge), *[1650] * (count - end)]


def _thirds(rising: list[int]) -> tuple[list[int], ...]:
    first, second = len(rising) // 3, 2 * len(rising) // 3
    return rising[second:], rising[first:second], rising[:first]
