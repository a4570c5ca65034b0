"""Private copies of stored cubes, and estimates put back into the stored type."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.missing import stored_nodata

_RUN = 256  # pixels whose bands stay in the processor's cache while they are taken apart


def band_major(values: Array) -> Array:
    """A C-contiguous copy of (band, y, x) values in any memory order."""
    if len(values) == 1 or values.strides[0] != values.itemsize:
        return np.array(values, order="C")
    copy = np.empty(values.shape, values.dtype)
    _deinterleave(values.transpose(1, 2, 0), copy)
    return copy


@compiled()
def _deinterleave(pixels: Array, out: Array) -> None:
    height, width, bands = pixels.shape
    for y in range(height):
        for start in range(0, width, _RUN):
            for band in range(bands):
                # An unsigned index needs no test for wrapping around.
                for x in range(np.uint64(start), np.uint64(min(start + _RUN, width))):
                    out[band, y, x] = pixels[y, x, band]


def to_stored(estimates: Array, dtype: np.dtype, nodata: float | None) -> Array:
    """The nearest values that `dtype` can hold, other than `nodata`."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    rounded = estimates if dtype.kind == "f" else np.rint(estimates)
    stored = np.clip(rounded, limits.min, limits.max).astype(dtype)
    mark = stored_nodata(nodata, dtype)
    if mark is None or not (hit := stored == mark).any():
        return stored
    upward = ((estimates[hit] >= mark) | (mark == limits.min)) & (mark != limits.max)
    if dtype.kind == "f":
        stored[hit] = np.nextafter(mark, np.where(upward, np.inf, -np.inf).astype(dtype))
    else:
        stored[hit] = mark.item() + np.where(upward, 1, -1)
    return stored
