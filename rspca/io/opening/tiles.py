"""Whether several inputs are tiles of one scene, and which of their bands are the same."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce

from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.sources.geometry import extent
from rspca.sources.grid import Window
from rspca.sources.source import Band

SAME_WAVELENGTH = 0.02  # relative; it pairs Landsat 8 with 9, and the Sentinel-2 satellites


def lie_apart(entries: Iterable[Entry]) -> bool:
    """Whether the area that all share is under half of the smallest one's."""
    grids = [raster.layout.grid for raster in dict.fromkeys(entry.raster for entry in entries)]
    if len(grids) < 2 or not all(grid.transform for grid in grids):
        return False
    windows = [extent(grid, grids[0]) for grid in grids]
    return 2 * reduce(Window.clip, windows).size < min(window.size for window in windows)


def are_tiles(deliveries: Sequence[Delivery], mosaic: bool | None) -> bool:
    """As the user says; else if they lie apart and have the same bands."""
    if mosaic is not None or len(deliveries) < 2:
        return bool(mosaic) and len(deliveries) > 1
    first, *others = ([band for band in one.bands if not band.left_out] for one in deliveries)
    alike = all(len(bands) == len(first) and None not in twins(first, bands) for bands in others)
    return alike and lie_apart(delivery.entries[0] for delivery in deliveries)


def twins(bands: Sequence[Band], others: Sequence[Band]) -> list[int | None]:
    """For each band, the place of the same one among `others`.

    That has its name, else its position, else is the only one at its wavelength. Wavelengths have
    the last word, because B4 is near-infrared on Landsat 7 and red on Landsat 8.
    """
    names, other_names = [b.name.casefold() for b in bands], [b.name.casefold() for b in others]
    if not set(names) & set(other_names):
        names, other_names = _own_words(names), _own_words(other_names)
    places = {name: place for place, name in enumerate(other_names) if others[place].described}

    def agree(band: Band, other: Band) -> bool | None:
        if band.wavelength and other.wavelength:
            return abs(other.wavelength / band.wavelength - 1) < SAME_WAVELENGTH
        return None

    def twin(place: int, band: Band) -> int | None:
        named = places.get(names[place]) if band.described else None
        if named is not None and agree(band, others[named]) is not False:
            return named
        if len(bands) == len(others):
            same = agree(band, others[place])
            if same or (same is None and not (band.described and others[place].described)):
                return place
        near = [at for at, other in enumerate(others) if agree(band, other)]
        return near[0] if len(near) == 1 else None

    return [twin(place, band) for place, band in enumerate(bands)]


def _own_words(names: list[str]) -> list[str]:
    """Names without the words that all have, such as the tile in "west_dem" and "west_slope"."""
    words = [re.split(r"[_. -]+", name) for name in names]
    shared = set.intersection(*map(set, words)) if len(words) > 1 else set()
    return [" ".join(word for word in own if word not in shared) for own in words]
