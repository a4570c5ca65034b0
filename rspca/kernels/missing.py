"""Which samples of a stored cube hold data."""

from collections.abc import Sequence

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
    """True where a sample is finite and not its band's nodata; None if every sample is.

    `values` is (band, y, x) in any memory order, which the result shares.
    """
    valid = np.isfinite(values) if values.dtype.kind == "f" else None
    marks = {mark: stored_nodata(mark, values.dtype) for mark in set(nodata)}
    if len(marks) == 1:
        if (mark := marks.popitem()[1]) is not None:
            valid = values != mark if valid is None else valid & (values != mark)
    else:
        valid = np.ones_like(values, bool) if valid is None else valid
        for band, declared in enumerate(nodata):
            if marks[declared] is not None:
                valid[band] &= values[band] != marks[declared]
    return None if valid is None or valid.all() else valid


def in_every_band(valid: Array) -> Array:
    """Reduce (band, y, x) flags to (y, x): True where all bands are."""
    bands = len(valid)
    if bands == 1 or valid.strides[0] != 1:
        return np.all(valid, axis=0)
    # Reducing a short innermost axis is slow, so compare several bands in one integer.
    pixels = np.ascontiguousarray(valid.transpose(1, 2, 0))
    size = next(size for size in (8, 4, 2, 1) if bands % size == 0)
    packed = pixels.view(f"u{size}")
    merged = packed[..., 0].copy()
    for word in range(1, bands // size):
        merged &= packed[..., word]
    return merged == int.from_bytes(b"\1" * size, "little")
