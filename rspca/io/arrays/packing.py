"""How an array's values are packed: their scale and offset, and which of them mean missing.

xarray keeps attributes through arithmetic, so each is believed only while the values can still
be those that it describes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray

from rspca.io.arrays.axes import Axes
from rspca.io.arrays.chunks import Part
from rspca.io.arrays.labels import per_band
from rspca.io.raster.bands import number
from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata
from rspca.sources.source import Band

_NODATA_KEYS = ("_FillValue", "nodata", "missing_value")


@dataclass(frozen=True)
class Invalid:
    """The values that CF makes missing besides the nodata value, which takes their place."""

    nodata: float
    values: tuple[float, ...]
    low: float
    high: float

    def mark(self, samples: Array) -> None:
        """Overwrite the invalid samples with the nodata value."""
        invalid = samples < self.low if self.low > -math.inf else np.zeros(samples.shape, bool)
        if self.high < math.inf:
            invalid |= samples > self.high
        for value in self.values:
            invalid |= samples == value
        np.copyto(samples, np.array(self.nodata).astype(samples.dtype), where=invalid)


def packed(
    array: xarray.DataArray, axes: Axes, bands: list[Band]
) -> tuple[list[Band], Invalid | None]:
    """The array's bands with their scale, offset and nodata value, and what else is missing."""
    scales = _for_each(array, axes, len(bands), "scales", "scale_factor")
    offsets = _for_each(array, axes, len(bands), "offsets", "add_offset")
    marks = _for_each(array, axes, len(bands), "nodatavals", *_NODATA_KEYS)
    bands = [
        replace(band, scale=scale or 1.0, offset=offset or 0.0, nodata=mark)
        for band, scale, offset, mark in zip(bands, scales, offsets, marks, strict=True)
    ]
    # Arithmetic drops the encoding that a file's reader leaves, and scaling makes floats.
    as_read = array.dtype.kind != "f" or not {"dtype", "rasterio_dtype"}.isdisjoint(array.encoding)
    if not as_read:
        scaled = any((band.scale, band.offset) != (1, 0) for band in bands)
        if scaled and not _holds_counts(array, axes):
            bands = [
                replace(
                    b, scale=1.0, offset=0.0, nodata=b.nodata if b.nodata or not b.offset else None
                )
                for b in bands
            ]
    invalid = _invalid(array, bands[0], as_read)
    return [replace(band, nodata=invalid.nodata) for band in bands] if invalid else bands, invalid


def _numbers(value: Any) -> list[float]:
    """The finite numbers of an attribute, exactly as stored."""
    items = np.ravel(() if value is None else value).tolist()
    return [found for item in items if (found := number(item)) is not None]


def _for_each(
    array: xarray.DataArray, axes: Axes, count: int, plural: str, *keys: str
) -> list[float | None]:
    """A number for each band: from a list of them, or from one attribute that stands for all."""
    single = next((value for key in keys for value in _numbers(array.attrs.get(key))), None)
    dim = next((dim for dim in array.dims if dim not in axes and array.sizes[dim] == count), None)
    names = plural if plural == "nodatavals" else f"{plural}|{keys[0]}"
    listed = per_band(array, dim, names) if dim or count == 1 else [None] * count
    return [single if value is None else number(value) for value in listed]


def _holds_counts(array: xarray.DataArray, axes: Axes) -> bool:
    """Whether floats are whole numbers, as after `astype` or `where`, and so not yet scaled.

    The first band is read in strips, from the middle outwards, until two values have been seen.
    """
    part, first = Part.of(array.variable), {dim: slice(1) for dim in array.dims if dim not in axes}
    height, middle = array.sizes[axes.y], array.sizes[axes.y] // 2
    for top in sorted(range(0, height, 64), key=lambda top: abs(top - middle)):
        values = part.read(first | {axes.y: slice(top, top + 64)})
        values = values[np.isfinite(values)]
        if (values % 1).any() or (values != values[:1]).any():
            return not (values % 1).any()
    return True


def _invalid(array: xarray.DataArray, band: Band, as_read: bool) -> Invalid | None:
    """CF's further missing values and valid range, if they exclude anything."""
    if array.dtype.kind not in "iuf":
        return None
    marks = (mark for key in _NODATA_KEYS for mark in _numbers(array.attrs.get(key)))
    stored = [float(m) for mark in marks if (m := stored_nodata(mark, array.dtype)) is not None]
    stored = list(dict.fromkeys(stored))
    low, high = _valid_range(array, band) if as_read else (-math.inf, math.inf)
    spare = [math.nan]
    if array.dtype.kind != "f":
        limits = np.iinfo(array.dtype)
        spare = [end for end in (limits.min, limits.max) if not low <= end <= high]
        low, high = low if low > limits.min else -math.inf, high if high < limits.max else math.inf
    if len(stored) < 2 and (low, high) == (-math.inf, math.inf):
        return None
    return Invalid([*stored, *spare][0], tuple(stored[1:]), low, high)


def _valid_range(array: xarray.DataArray, band: Band) -> tuple[float, float]:
    """The range of valid values, in the units that the array holds."""
    attrs, encoding = array.attrs, array.encoding
    given = [attrs[key] for key in ("valid_range", "valid_min", "valid_max") if key in attrs]
    ends = _numbers(attrs.get("valid_range"))
    if len(ends) != 2:
        low, high = _numbers(attrs.get("valid_min")), _numbers(attrs.get("valid_max"))
        ends = [*(low or [-math.inf])[:1], *(high or [math.inf])[:1]]
    if not given or ends[0] >= ends[1]:
        return -math.inf, math.inf
    # CF gives the range in packed units, but floats beside packed integers are physical.
    integers = np.dtype(encoding.get("dtype", array.dtype)).kind in "iu"
    physical = integers and np.asarray(given[0]).dtype.kind == "f"
    if "scale_factor" in encoding or "add_offset" in encoding:  # xarray has unpacked the values
        scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
        ends = ends if physical else sorted(end * scale + offset for end in ends)
        slack = abs(scale) / 2 * integers
        return float(ends[0] - slack), float(ends[1] + slack)
    if physical and (band.scale, band.offset) != (1, 0):
        ends = sorted(float(np.round((end - band.offset) / band.scale)) for end in ends)
    return ends[0], ends[1]
