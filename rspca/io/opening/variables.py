"""Files that no delivery's reader opens: plain rasters, TIFF pages, and files of variables."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rspca.errors import RspcaError, listed
from rspca.io.arrays.formats import find_variable, split_variable
from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.deliveries.reader import Request
from rspca.io.deliveries.sensors import band_code, color_in
from rspca.io.locations import redact, stem, time_in
from rspca.io.raster.dataset import RasterSource, SeveralVariables, subdatasets
from rspca.io.raster.pages import later_pages
from rspca.sources.limits import check_size

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store

_SPATIAL = re.compile(r"(NETCDF_)?DIM_(y|x|lat|lon|latitude|longitude)(_INDEX)?", re.IGNORECASE)


def open_file(location: str, request: Request) -> list[Delivery]:
    """A file as one delivery or, if it holds several bands of several dates, one for each date."""
    file, variable = split_variable(location)
    if store := request.store(file):
        with store.understood("Check its attributes against the CF conventions."):
            deliveries = _variables(store, variable or request.variable, request)
    else:
        deliveries = [_by_gdal(location, request.variable)]
    name = stem(location)
    return [replace(one, name=name, time=one.time or time_in(name)) for one in deliveries]


def _variables(store: Store, wanted: str | None, request: Request) -> list[Delivery]:
    """The variables named or, without names, those that the file leaves no doubt about."""
    from rspca.io.arrays.axes import UnknownAxes

    if wanted:
        names = [find_variable(store.variables, n, store.location) for n in wanted.split(",")]
        return _by_date(store, list(dict.fromkeys(names)), request)
    images = store.images()
    if not images:
        raise RspcaError(f"{store.location} holds no variable with rows and columns of numbers.")
    if names := _evident(store, images):
        first, *later = _by_date(store, names, request)
        note = f"The bands are those of the variables {listed(names)}."
        return [first.noting(note) if len(images) > 1 else first, *later]
    refusal = _choose(store.location, images)
    try:  # so that `info` has something to describe
        largest = max(images, key=lambda name: store.variables[name].size)
        return [replace(_by_date(store, [largest], request)[0], refusal=refusal)]
    except UnknownAxes:
        raise RspcaError(refusal) from None


def _evident(store: Store, images: list[str]) -> list[str]:
    """The one spectral cube among the variables, or all of them if they are bands of one size."""
    from rspca.io.arrays.labels import has_wavelengths

    variables = [store.variables[name] for name in images]
    extras = {n for one in variables for n in str(one.attrs.get("ancillary_variables")).split()}
    cubes = [name for name, one in zip(images, variables, strict=True) if one.ndim > 2]
    cubes = [name for name in cubes if name not in extras and has_wavelengths(store.array(name))]
    if len(images) == 1 or len(cubes) == 1:
        return cubes or images
    single = all(math.prod(sorted(one.shape)[:-2]) == 1 for one in variables)
    alike = len({frozenset(one.sizes.items()) for one in variables}) == 1
    return images if alike and (single or _named_as_bands(images)) else []


def _named_as_bands(paths: list[str]) -> bool:
    names = (path.rpartition("/")[2] for path in paths)
    return sum(bool(color_in(name) or band_code(name)) for name in names) > 1


def _by_date(store: Store, names: list[str], request: Request) -> list[Delivery]:
    """The variables as one delivery or, if each of their times has several bands, one a time."""
    from rspca.io.arrays.axes import find_axes, is_time
    from rspca.io.arrays.labels import iso_times

    alike: dict[object, list[str]] = {}
    for name in names:
        alike.setdefault(frozenset(store.variables[name].sizes.items()), []).append(name)
    first = store.array(names[0])
    spatial = find_axes(first, request.axes)
    long = [dim for dim in first.dims if dim not in spatial and first.sizes[dim] > 1]
    check_size(store.location, 1, 1, len(names) * math.prod(first.sizes[dim] for dim in long))
    parts = [first] if len(names) == 1 and first.ndim > 2 else map(store.dataset, alike.values())
    time = next((dim for dim in long if is_time(first, dim)), None)
    dated = time is not None and (len(long) > 1 or _named_as_bands(names))
    if not dated or request.frames or len(alike) > 1:
        return [_joined([Delivery.of(store.raster(part, request.axes)) for part in parts])]
    (data,), axes = parts, [str(dim) for dim in spatial]
    return [
        replace(Delivery.of(store.raster(data.isel({time: step}, drop=True), axes)), time=date)
        for step, date in enumerate(iso_times(first[time].values))
    ]


def _by_gdal(location: str, wanted: str | None) -> Delivery:
    """A raster, or the parts that GDAL finds in another container, such as a GeoPackage."""
    if wanted is None:
        try:
            return _with_pages(RasterSource(location))
        except SeveralVariables:
            pass
    shown, variables = redact(location), subdatasets(location)
    if not variables:
        advice = "Leave out --variable." if wanted else "Check that it is a raster."
        raise RspcaError(f"{shown} has no variables to choose from. {advice}")
    names = [find_variable(variables, n, shown) for n in wanted.split(",")] if wanted else variables
    parts = {name: _with_pages(RasterSource(variables[name])) for name in names}
    whole = _joined(
        [_prefixed(part, name) if len(parts) > 1 else part for name, part in parts.items()]
    )
    sizes = {entry.raster.layout.grid.window for entry in whole.entries}
    if wanted or len(parts) == 1 or (len(whole.entries) == len(parts) and len(sizes) == 1):
        return whole
    return replace(next(iter(parts.values())), refusal=_choose(shown, list(parts)))


def _with_pages(raster: RasterSource) -> Delivery:
    """A raster with, if it is a TIFF, all its further pages of the same size."""
    if any(map(_SPATIAL.fullmatch, raster.layout.bands[0].tags)):
        raise RspcaError(
            f"GDAL would take the rows of {raster.location} for bands. Download it, and name the "
            "file itself."
        )
    check_size(raster.location, 1, 1, len(raster.pages) * len(raster.layout.bands))
    shape = raster.layout.grid.window, len(raster.layout.bands)
    later = later_pages(raster)
    pages = [page for page in later if (page.layout.grid.window, len(page.layout.bands)) == shape]
    whole = Delivery.of(raster)
    if pages:
        numbered = enumerate(map(Delivery.of, [raster, *pages]), 1)
        whole = _joined([_prefixed(page, f"page {number}") for number, page in numbered])
    if other := len(later) - len(pages):
        return whole.noting(f"Pages of another size than the first are not read: {other}.")
    return whole


def _prefixed(part: Delivery, name: str) -> Delivery:
    def named(entry: Entry) -> Entry:
        own = name if len(part.entries) == 1 else f"{name} {entry.band.name}"
        return entry.but(name=own, described=True)

    return replace(part, entries=tuple(map(named, part.entries)))


def _joined(parts: Sequence[Delivery]) -> Delivery:
    return replace(parts[0], entries=tuple(entry for part in parts for entry in part.entries))


def _choose(shown: str, names: list[str]) -> str:
    return f"{shown} holds the variables {listed(names, 30)}. Choose one with --variable."
