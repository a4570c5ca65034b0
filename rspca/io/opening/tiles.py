"""Whether several inputs are tiles of one scene, and which of their bands are the same."""

from collections.abc import Sequence
from functools import reduce

from rspca.io.deliveries.delivery import Delivery
from rspca.sources.geometry import extent
from rspca.sources.grid import Window
from rspca.sources.source import Band

SAME_WAVELENGTH = 0.02  # relative; it pairs Landsat 8 with 9, and the Sentinel-2 satellites


def lie_apart(deliveries: Sequence[Delivery]) -> bool:
    """Whether the area that all share is under half of the smallest one's."""
    grids = [delivery.entries[0].raster.layout.grid for delivery in deliveries]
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
    return alike and lie_apart(deliveries)


def twins(bands: Sequence[Band], others: Sequence[Band]) -> list[int | None]:
    """For each band, the place of the same one among `others`: by name, else by position."""
    names = {other.name.casefold(): place for place, other in enumerate(others) if other.described}

    def twin(place: int, band: Band) -> int | None:
        named = band.described and band.name.casefold() in names
        if not named and len(bands) != len(others):
            return None
        place = names[band.name.casefold()] if named else place
        other = others[place]
        if band.wavelength and other.wavelength:
            return place if abs(other.wavelength / band.wavelength - 1) < SAME_WAVELENGTH else None
        return place if named or not (band.described and other.described) else None

    return [twin(place, band) for place, band in enumerate(bands)]
