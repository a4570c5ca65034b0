"""Estimates put back into the stored type."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata


def to_stored(estimates: Array, dtype: np.dtype, nodata: float | None) -> Array:
    """Round and clip float `estimates` to the nearest values of `dtype`.

    One that would equal `nodata` takes the next value instead, so that it is not read as missing.

    >>> to_stored(np.array([-3.0, 0.2, 7.6, 300.0]), np.dtype("uint8"), nodata=0)
    array([  1,   1,   8, 255], dtype=uint8)
    """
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
