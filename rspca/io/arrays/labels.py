"""What the coordinates and attributes of a labelled array say about its bands."""

from __future__ import annotations

import itertools
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from rspca.errors import RspcaError
from rspca.io.arrays.axes import Axes, Data, along
from rspca.io.raster.bands import nanometres_per, number, wavelength_in
from rspca.io.raster.dataset import RasterSource
from rspca.sources.limits import MAX_BANDS
from rspca.sources.source import Band

# Other libraries would apply these to values that are physical already.
ENCODING_KEYS = ("scale_factor", "add_offset", "_FillValue", "nodata", "missing_value")
# Attributes that describe the array or its bands, and so are no dataset tags.
_OWN_KEYS = (
    *ENCODING_KEYS,
    *("long_name", "units", "crs", "spatial_ref", "grid_mapping", "coordinates"),
    *("wavelength", "wavelength_units", "fwhm"),
)
WAVELENGTH = r"((cent(er|re|ral)|radiation|band)_)?(wavelengths?|wvl|wl|lambda)(_3d|_nm|_um)?"
_FWHM = "fwhm|full_width_half_max|bandwidth"


def bands_of(array: xarray.DataArray, axes: Axes) -> list[Band]:
    """The bands of an array: one for each place along its other dimensions, the last fastest."""
    dims = [dim for dim in array.dims if dim not in axes]
    long = [dim for dim in dims if array.sizes[dim] > 1]
    if len(long) < 2:
        chosen = long or [dim for dim in dims if dim == "band"] or dims
        return _bands_along(array, chosen[0] if chosen else None)
    return [
        _combined(long, bands)
        for bands in itertools.product(*(_bands_along(array, dim) for dim in long))
    ]


def has_wavelengths(array: xarray.DataArray) -> bool:
    """Whether one of the array's dimensions runs along the spectrum."""
    long = (dim for dim in array.dims if 1 < array.sizes[dim] <= MAX_BANDS)
    return any(centre for dim in long for centre, _ in _wavelengths(array, dim, []))


def named_after(array: xarray.DataArray, bands: Iterable[Band]) -> list[Band]:
    """The bands of a Dataset's variable, with the variable's name in theirs."""
    bands, name = list(bands), str(array.name)
    flags = not {"flag_masks", "flag_values"}.isdisjoint(array.attrs)
    return [
        replace(
            band,
            name=name if len(bands) == 1 else f"{name} {band.name}",
            described=True,
            left_out="quality" if flags else band.left_out,
        )
        for band in bands
    ]


def tags_of(data: Data) -> dict[str, str]:
    return {
        str(key): value
        for key, value in data.attrs.items()
        if isinstance(value, str)
        and key not in _OWN_KEYS
        and not str(key).startswith("STATISTICS_")
    }


def file_of(array: xarray.DataArray) -> str | None:
    source = array.encoding.get("source")
    return source if isinstance(source, str) and Path(source).is_file() else None


def per_band(array: xarray.DataArray, dim: Hashable | None, names: str) -> list[Any]:
    """A value for each place along `dim` from a coordinate or attribute, or else Nones.

    `names` is a pattern for its name. Coordinates follow their bands through any selection, but
    an attribute keeps the list of the whole file. So where the bands still have their numbers,
    each takes the item of its number.
    """
    count = array.sizes.get(dim, 1)
    for name, coordinate in array.coords.items():
        fits = coordinate.dims == (dim,) or (coordinate.ndim == 0 and count == 1)
        if fits and re.fullmatch(names, str(name), re.IGNORECASE):
            return items_of(coordinate.values)
    numbers = _numbers(array)
    for name, value in array.attrs.items():
        if value is not None and re.fullmatch(names, str(name), re.IGNORECASE):
            items = items_of(value)
            if len(numbers) == count and max(numbers) <= len(items):
                return [items[number - 1] for number in numbers]
            if len(items) == count:
                return items
    return [None] * count


def iso_times(values: Any) -> list[str | None]:
    """Dates in any calendar as ISO text, and None for what is no date."""
    values = np.ravel(values)
    if values.dtype.kind == "M":
        values = values.astype("datetime64[ms]").tolist()
    texts = (value.isoformat() if hasattr(value, "isoformat") else "" for value in values)
    return [text.removesuffix("T00:00:00") or None for text in texts]


def items_of(value: Any) -> list[Any]:
    """An array or a single value as a list of Python's numbers and strings."""
    items = np.ravel(value)
    if items.dtype == "float32":  # by way of text, so that 0.0001 stays 0.0001
        return [float(str(item)) for item in items]
    return [i.decode(errors="replace") if isinstance(i, bytes) else i for i in items.tolist()]


def _numbers(array: xarray.DataArray) -> list[int]:
    """The number that each band had in its file, counted from 1 as rioxarray does."""
    if "band" not in array.coords or array["band"].dtype.kind not in "iu":
        return []
    numbers = np.ravel(array["band"])
    return numbers.tolist() if numbers.min() >= 1 else []


def _bands_along(array: xarray.DataArray, dim: Hashable | None) -> list[Band]:
    count = array.sizes.get(dim, 1)
    own = "band" if dim is None else dim
    labels = array[own].values if own in array.coords else [None] * count
    every, names = _in_file(array), per_band(array, dim, "long_name|band_names?")
    every = every if len(_numbers(array)) == count else []
    in_file = [every[number - 1] for number in _numbers(array)] if every else []
    given = items_of(array.attrs.get("long_name", ()))
    if every and len(given) == count and given != [b.name if b.described else None for b in every]:
        names = given  # not the file's, so the user gave them, in the order of now
    names = [a if isinstance(a, str) else b for a, b in zip(items_of(labels), names, strict=True)]
    facts = zip(
        in_file or [Band(f"band {index + 1}", described=False) for index in range(count)],
        names,
        iso_times(labels),
        _wavelengths(array, dim, in_file),
        per_band(array, dim, "unit"),
        per_band(array, dim, "color"),
        per_band(array, dim, "bbl|good_wavelengths"),
        strict=True,
    )
    shared = array.attrs.get("units")
    shared = shared if isinstance(shared, str) else None
    bands = []
    for (band, name, time, (centre, width), unit, color, good), listed in zip(
        facts, per_band(array, dim, "units"), strict=True
    ):
        unit, bad = unit or listed or shared, number(good) == 0
        bands.append(
            replace(
                band,
                name=str(time or name or band.name),
                described=bool(name or time) or band.described,
                wavelength=centre or band.wavelength or wavelength_in(str(name)),
                fwhm=width or band.fwhm,
                unit=str(unit) if unit and unit not in ("1", "unitless") else band.unit,
                color=color or band.color,
                tags={
                    **band.tags,
                    **({"time": time} if time else {}),
                    **({"bbl": "0"} if bad else {}),
                },
                left_out="bbl" if bad else band.left_out,
            )
        )
    return bands


def _wavelengths(
    array: xarray.DataArray, dim: Hashable | None, in_file: list[Band]
) -> list[tuple[float | None, float | None]]:
    """The centre and the width of each band, in nm."""
    unit = array.attrs.get("wavelength_units") or array.attrs.get("wavelength_unit") or ""
    if in_file:  # rioxarray's attributes are the tags of the file's first band
        array = array.drop_attrs(deep=False)
    names = WAVELENGTH
    for coordinate in along(array, dim):
        own, name = str(coordinate.attrs.get("units", "")), str(coordinate.name)
        spectral = re.match(r"nm|nanomet|[uµμ]m|micro(n|met)", own) and name == dim
        standard = "radiation_wavelength" in str(coordinate.attrs.get("standard_name"))
        if spectral or standard or re.fullmatch(WAVELENGTH, name, re.IGNORECASE):
            names, unit = re.escape(name), own or unit
            break
    centres = [number(value) or 0 for value in per_band(array, dim, names)]
    widths = [number(value) or 0 for value in per_band(array, dim, _FWHM)]
    size = nanometres_per(str(unit), centres) or 0
    return [
        (round(max(centre, 0) * size, 6) or None, round(width * size, 6) or None)
        for centre, width in zip(centres, widths, strict=True)
    ]


def _in_file(array: xarray.DataArray) -> list[Band]:
    """All bands of the file behind a rioxarray array, which itself keeps no band tags."""
    numbers, file = _numbers(array), file_of(array)
    if file and numbers and "rasterio_dtype" in array.encoding:
        with suppress(RspcaError):
            bands = RasterSource(file).layout.bands
            if max(numbers) <= len(bands):
                return list(bands)
    return []


def _combined(dims: list[Hashable], bands: tuple[Band, ...]) -> Band:
    """The band at one place along each of several dimensions, such as a date and a colour."""
    spectral = next((band for band in bands if band.wavelength), bands[-1])
    words = (
        band.name if band.described else band.name.replace("band", str(dim))
        for dim, band in zip(dims, bands, strict=True)
    )
    tags = {key: value for band in bands for key, value in band.tags.items()}
    return replace(spectral, name=" ".join(words), described=True, tags=tags)
