"""Which samples of a stored cube hold data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rspca.kernels import Array


def stored_nodata(nodata: float | None, dtype: np.dtype) -> np.generic | None:
    """`nodata` in the stored type, or None where no finite sample of that type can equal it."""
    if nodata is None or not np.isfinite(nodata):
        return None
    if dtype.kind == "f":
        # Tags round the type's extreme values, sometimes to just beyond them.
        limit = float(np.finfo(dtype).max)
        return dtype.type(np.clip(nodata, -limit, limit))
    limits = np.iinfo(dtype)
    return dtype.type(nodata) if nodata % 1 == 0 and limits.min <= nodata <= limits.max else None


def valid_samples(values: Array, nodata: Sequence[float | None]) -> Array | None:
    """Flag the samples of a (band, y, x) cube that are finite and not their band's `nodata`.

    Returns booleans of the same shape, or None if every sample is valid.
    """
    marks = {mark: stored_nodata(mark, values.dtype) for mark in set(nodata)}
    if _clear_of(values, [mark for mark in marks.values() if mark is not None]):
        return None
    valid = np.isfinite(values) if values.dtype.kind == "f" else None
    if len(marks) == 1:
        if (mark := marks.popitem()[1]) is not None:
            valid = values != mark if valid is None else valid & (values != mark)
    else:
        valid = np.ones_like(values, bool) if valid is None else valid
        for band, declared in enumerate(nodata):
            if marks[declared] is not None:
                valid[band] &= values[band] != marks[declared]
    return None if valid is None or valid.all() else valid


def _clear_of(values: Array, marks: list[Any]) -> bool:
    """Whether the range of the values shows, more cheaply than flags, that none is missing."""
    floats = values.dtype.kind == "f"
    if not values.size or not (marks or floats):
        return True
    low = values.min()
    above = [mark for mark in marks if mark >= low]
    if not np.isfinite(low) or low in above:
        return False
    return not (above or floats) or values.max() < min(above, default=np.inf)


def in_every_band(flags: Array) -> Array:
    """Reduce (band, y, x) flags to (y, x): True where every band's flag is."""
    return np.asarray(flags.all(axis=0))


def physical(values: Array, valid: Array | None, scales: Array, offsets: Array) -> Array:
    """Convert stored (band, …) values to physical ones: value × scale + offset, by band.

    Samples that are not `valid` become NaN. The result is float32 where that holds every value of
    the stored type, and otherwise float64.
    """
    out = values.astype(np.result_type(values.dtype, np.float32))
    if valid is not None:
        np.copyto(out, np.nan, where=~valid)
    for band, scale, offset in zip(out, scales, offsets, strict=True):
        if scale != 1 or offset != 0:
            band[...] = band * scale + offset  # in float64, so that it is rounded once
    return out
