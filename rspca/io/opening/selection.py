"""Which bands the user means by "4", "2-5", "B8A", "nir" or "700-2500nm"."""

import re
import unicodedata
from collections.abc import Sequence

from rspca.errors import RspcaError, did_you_mean, listed
from rspca.io.deliveries.sensors import band_code, color_range, folded
from rspca.io.raster.bands import nanometres_per
from rspca.sources.scene import Scene
from rspca.sources.source import Band

_NUMBER, _UNIT = r"(\d*\.?\d+)", r"\s*(nm|[uμ]m)"
_WAVELENGTHS = re.compile(rf"{_NUMBER}(?:(?:{_UNIT})?\s*[-–]\s*{_NUMBER})?{_UNIT}")
_UNUSABLE = ("empty", "alpha")


def choose_bands(catalog: Sequence[Band], items: Sequence[str], scene: str) -> list[int]:
    """Positions in `catalog`, from 0, of the bands to use. Naming a left-out band brings it in."""
    chosen = []
    for item, found, kind in _matches(catalog, items, scene):
        skipped = (*_UNUSABLE, "bbl") if kind == "span" else _UNUSABLE
        usable = [index for index in found if catalog[index].left_out not in skipped]
        if kind == "wavelengths":
            usable = [index for index in usable if not catalog[index].left_out] or usable
        if not usable:
            raise RspcaError(f"{_left_out(item, catalog[found[0]], scene)} Choose other bands.")
        chosen += usable
    return list(dict.fromkeys(chosen))


def used_bands(catalog: Sequence[Band], items: Sequence[str], scene: str) -> list[int]:
    """Positions in `catalog`, from 0, of bands in use. A range passes over the others."""
    chosen = []
    for item, found, _ in _matches(catalog, items, scene):
        used = [index for index in found if not catalog[index].left_out]
        if not used:
            band = catalog[found[0]]
            advice = "Choose other bands." if band.left_out in _UNUSABLE else "Add it to --bands."
            raise RspcaError(f"{_left_out(item, band, scene)} {advice}")
        chosen += used
    return list(dict.fromkeys(chosen))


def _left_out(item: str, band: Band, scene: str) -> str:
    return f'"{item}" is {band.name} of {scene}, which is left out ({band.left_out}).'


def _matches(
    catalog: Sequence[Band], items: Sequence[str], scene: str
) -> list[tuple[str, list[int], str]]:
    names = {band.name for band in catalog}
    texts = [items] if isinstance(items, str) else [str(item) for item in items]
    parts = [
        part.strip() for text in texts for part in ([text] if text in names else text.split(","))
    ]
    if not any(parts):
        raise RspcaError(f"No band of {scene} is named. Give positions, names or wavelengths.")
    return [(part, *_match(catalog, part, scene)) for part in parts if part]


def _match(catalog: Sequence[Band], item: str, scene: str) -> tuple[list[int], str]:
    text = unicodedata.normalize("NFKC", item).lower()
    if text.isdecimal():
        return [_position(catalog, item, scene)], "one"
    exact = [index for index, band in enumerate(catalog) if item in (band.name, band.shared_name)]
    if exact:
        return _distinct(catalog, exact, item, scene), "one"
    if span := re.fullmatch(r"(\d+)\s*[-–]\s*(\d+)", text):
        return _span(_position(catalog, span[1], scene), _position(catalog, span[2], scene)), "span"
    if not text.startswith("-") and (found := _named(catalog, item)):
        return _distinct(catalog, found, item, scene), "one"
    if span := _WAVELENGTHS.fullmatch(text):
        return _by_wavelength(catalog, span, item, scene), "wavelengths"
    if (color := color_range(item)) and (found := _nearest(catalog, *color)):
        return found, "wavelengths"
    ends = [_named(catalog, end) for end in item.split("-")]
    if len(ends) == 2 and all(len(end) == 1 for end in ends):
        return _span(ends[0][0], ends[1][0]), "span"
    hint = did_you_mean(item, [band.name for band in catalog])
    raise RspcaError(f'There is no band "{item}" in {scene}. {hint}')


def _span(first: int, last: int) -> list[int]:
    step = 1 if first <= last else -1
    return list(range(first, last + step, step))


def _position(catalog: Sequence[Band], digits: str, scene: str) -> int:
    position = int(digits[:18])
    here = catalog[position - 1] if 1 <= position <= len(catalog) else None
    own = [band for band in catalog if band_code(band.name) == f"B{position}"]
    if own and here not in own:
        there = f"position {position} is {here.name}" if here else f"it has {len(catalog)} bands"
        options = f"{own[0].name} or {here.name}" if here else own[0].name
        raise RspcaError(
            f"Band {position} is ambiguous in {scene}: {there}, while the sensor's band "
            f"{position} is {own[0].name}. Write its name: {options}."
        )
    if here is None:
        raise RspcaError(
            f"There is no band {digits} in {scene}, which has {len(catalog)} bands. "
            f"Choose from 1 to {len(catalog)}."
        )
    return position - 1


def _named(catalog: Sequence[Band], item: str) -> list[int]:
    """Bands by the whole name, else by the sensor's label, else by the name without a prefix."""
    key = folded(item)
    code = band_code(item) if re.fullmatch(r"\w+", item.strip()) else None
    tests = (
        lambda band: folded(band.shared_name or band.name) == key,
        lambda band: code and code in map(band_code, band.name.split(" ")[:2]),
        lambda band: " " in band.name and folded(band.name.split(" ", 1)[1]) == key,
        lambda band: key in ("red", "green", "blue") and band.color == key and not band.wavelength,
        lambda band: key == "pan" and band.left_out == "panchromatic",
    )
    for test in tests:
        if found := [index for index, band in enumerate(catalog) if test(band)]:
            return found
    return []


def _distinct(catalog: Sequence[Band], found: list[int], item: str, scene: str) -> list[int]:
    if len({catalog[index].shared_name or catalog[index].name for index in found}) < len(found):
        raise RspcaError(
            f'Several bands of {scene} are named "{item}". '
            f"Give a position: {listed(index + 1 for index in found)}."
        )
    return found


def _by_wavelength(
    catalog: Sequence[Band], span: re.Match[str], item: str, scene: str
) -> list[int]:
    known = [band.wavelength for band in catalog if band.wavelength]
    if not known:
        raise RspcaError(
            f'"{item}" needs wavelengths, and {scene} has none. Give --sensor or --wavelengths.'
        )
    first = round(float(span[1]) * (nanometres_per(span[2] or span[4], []) or 1), 6)
    if span[3] is None:
        found = _nearest(catalog, 0.95 * first, first, 1.05 * first)
    else:
        low, high = sorted([first, round(float(span[3]) * (nanometres_per(span[4], []) or 1), 6)])
        found = _between(catalog, low, high)
    if not found:
        raise RspcaError(
            f'No band of {scene} lies at "{item}". Choose from {min(known):g} to {max(known):g} nm.'
        )
    return found


def _between(catalog: Sequence[Band], low: float, high: float) -> list[int]:
    return [
        i for i, band in enumerate(catalog) if band.wavelength and low <= band.wavelength <= high
    ]


def _nearest(catalog: Sequence[Band], low: float, centre: float, high: float) -> list[int]:
    """The band nearest `centre`: one for each date, where dates are stacked."""
    found = _between(catalog, low, high)
    found = [index for index in found if not catalog[index].left_out] or found
    nearest: dict[str | None, int] = {}
    for index in sorted(found, key=lambda index: abs((catalog[index].wavelength or 0) - centre)):
        nearest.setdefault(catalog[index].tags.get("time"), index)
    return sorted(nearest.values())


def find_bands(scene: Scene, items: Sequence[str]) -> list[int]:
    """Indices into the bands of `source`, from positions, names, colours and ranges."""
    order = {position: index for index, (position, _, _) in enumerate(scene.used)}
    return [order[position] for position in used_bands(scene.catalog, items, scene.name)]
