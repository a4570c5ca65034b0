"""A short cut for an array as `rioxarray.open_rasterio` returned it: reading its file directly.

The values are the same. But rioxarray reads under one lock, decodes a file again for each band and
for its mask, and by default makes chunks of 128 MB of one band, of which a block needs too many.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import MaskFlags

from rspca.io.raster.handles import Handles
from rspca.kernels import Array

# What xarray puts around a file's array, and which changes no value.
_WRAPPERS = (
    "ImplicitToExplicitIndexingAdapter",
    "MemoryCachedArray",
    "CopyOnWriteArray",
    "LazilyIndexedArray",
)


class WholeFile:
    """A raster sliced as (band, y, x): as stored, or as floats that are masked and maybe scaled."""

    def __init__(self, file: Path, dtype: np.dtype, masked: bool, scaled: bool) -> None:
        self.handles, self.dtype = Handles(str(file.absolute())), dtype
        self.masked, self.scaled = masked, scaled
        with self.handles.borrow() as dataset:
            self.tile, self.shape = dataset.block_shapes[0], (dataset.count, *dataset.shape)
            flags = {flag for own in dataset.mask_flag_enums for flag in own}
            whole_numbers = np.dtype(dataset.dtypes[0]).kind in "iu"
            by_value = flags == {MaskFlags.nodata} and whole_numbers and dataset.nodata % 1 == 0
            self._nodata = int(dataset.nodata) if by_value else None
            self._has_mask = not by_value and flags != {MaskFlags.all_valid}

    def __dask_tokenize__(self) -> tuple[Any, ...]:
        return self.handles.location, self.handles.stamp, self.masked, self.scaled

    def __getitem__(self, slices: tuple[slice, ...]) -> Array:
        bands, rows, columns = slices
        indexes = list(range(bands.start + 1, bands.stop + 1))
        window = (rows.start, rows.stop), (columns.start, columns.stop)
        with self.handles.borrow() as dataset:
            stored = dataset.read(indexes, window=window)
            if not self.masked:
                return stored
            missing = dataset.read_masks(indexes, window=window) == 0 if self._has_mask else None
            scales, offsets = dataset.scales[bands], dataset.offsets[bands]
        values = stored.astype(self.dtype, copy=False)
        if self._nodata is not None:
            missing = stored == self._nodata
        if missing is not None and missing.any():
            np.copyto(values, np.nan, where=missing)
        for plane, scale, offset in zip(values, scales, offsets, strict=True):
            if self.scaled and (scale, offset) != (1, 0):
                plane *= scale
                plane += offset
        return values


def whole_file(variable: Any) -> WholeFile | None:
    """The reader of the variable's file, if it is all of one local raster, untouched."""
    held = variable._data
    if variable.chunks is not None:
        held = held.name.startswith("open_rasterio-") and held.dask.get(f"original-{held.name}")
    while type(held).__name__ in _WRAPPERS:
        if not all(map(_is_everything, getattr(getattr(held, "key", None), "tuple", ()))):
            return None
        held = held.array
    if type(held).__name__ != "RasterioArrayWrapper" or variable.dtype.kind not in "iuf":
        return None
    (file,), options = held.manager._args, held.manager._kwargs
    plain = not (held.vrt_params or held._unsigned_dtype or options.keys() - {"sharing"})
    if not (plain and isinstance(file, str | Path) and Path(file).is_file()):
        return None
    found = WholeFile(Path(file), variable.dtype, held.masked, held.mask_and_scale)
    return found if found.shape == variable.shape else None


def _is_everything(index: Any) -> bool:
    return isinstance(index, slice) and index == slice(None)
