"""What the readers of products in NetCDF and HDF5 share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rspca.errors import RspcaError
from rspca.io.arrays.formats import find_variable, has_suffix
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.locations import time_in
from rspca.io.raster.dataset import Raster

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store


ADVICE = "Fetch it again, or read its plain values with --variable and --axes."


def by_content(read: Callable[[Store, Request], Delivery | None]) -> Reader:
    """A reader of single files that are known by their variables, however they are named.

    With --axes the user describes the file, so it is read as plain arrays instead.
    """

    def open_one(files: list[str], request: Request) -> Delivery | None:
        store = None if request.axes else request.store(files[0])
        if store is None:
            return None
        with store.understood(ADVICE):
            return read(store, request)

    return Reader(lambda file: file if has_suffix(file) else None, open_one)


def wanted(store: Store, request: Request, cubes: Sequence[str]) -> list[str]:
    """Those of a product's cubes that the file has, or that --variable names; none for others."""
    present = [cube for cube in cubes if cube in store.variables]
    if not (present and request.variable):
        return present
    try:
        names = (find_variable(present, name, "") for name in request.variable.split(","))
        return list(dict.fromkeys(names))
    except RspcaError:
        return []


def delivery_of(store: Store, rasters: Iterable[Raster], level: str) -> Delivery:
    """The bands of one or more spectrometers, those with wavelengths in the order of these."""
    parts = [Delivery.of(raster) for raster in rasters]
    entries = [entry for part in parts for entry in part.entries]
    entries = [entry for entry in entries if entry.band.wavelength] or entries
    entries.sort(key=lambda entry: entry.band.wavelength or 0)
    start = store.attrs.get("time_coverage_start") or store.attrs.get("Product_StartTime")
    return replace(
        parts[0],
        entries=tuple(
            entry if entry.band.described else entry.but(name=f"band {number}")
            for number, entry in enumerate(entries, 1)
        ),
        time=time_in(str(start)) or time_in(parts[0].name),
        level=level,
    )
