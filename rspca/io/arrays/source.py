"""An xarray array as a raster, whether a user made it or it was opened from a file."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray

from rspca.errors import RspcaError, listed
from rspca.io.arrays.axes import Axes, Data, find_axes, images
from rspca.io.arrays.chunks import Chunks, Key, Part
from rspca.io.arrays.labels import bands_of, file_of, named_after, tags_of
from rspca.io.arrays.packing import Invalid, packed
from rspca.io.arrays.placement import grid_of
from rspca.io.raster.dataset import Raster
from rspca.kernels import Array
from rspca.sources.grid import Window
from rspca.sources.limits import check_size
from rspca.sources.source import Band, Block, Layout, widened

_WIDER = {
    "bool": "uint8",
    "float16": "float32",
    "float128": "float64",
    "int64": "float64",
    "uint64": "float64",
}
_WHOLE_CHUNK = 32_000_000  # bytes; larger chunks are cut into several blocks
_RUN = 256  # pixels that are transposed at once


class ArraySource(Raster):
    """A DataArray, or a Dataset whose variables are the bands, with its dimensions in any order.

    `axes` says which dimensions are y and x, where the labels do not. Only one other dimension
    may be longer than 1, unless `flatten` makes bands of them all.
    """

    driver = "xarray"

    def __init__(
        self, data: Data, axes: Sequence[str] | None = None, flatten: bool = False
    ) -> None:
        self.location = str(getattr(data, "name", None) or "array")
        self.axes = find_axes(data, axes)
        arrays = images(data, self.axes)
        counts = [_band_count(array, self.axes, flatten) for array in arrays]
        check_size(self.location, data.sizes[self.axes.y], data.sizes[self.axes.x], sum(counts))
        dtype = np.result_type(*(array.dtype for array in arrays))
        if dtype.kind not in "iufcb":
            raise RspcaError(f"{self.location} holds {dtype} values. Give numbers.")
        dtype = np.dtype(_WIDER.get(dtype.name, dtype.name))

        bands: list[Band] = []
        self._invalid: list[Invalid | None] = []
        for array in arrays:
            own, invalid = packed(array, self.axes, bands_of(array, self.axes))
            own = [
                widened(band, array.dtype, dtype) if array.dtype != bool else band for band in own
            ]
            bands += own if array is data else named_after(array, own)
            self._invalid.append(invalid)
        self._parts = [Part.of(array.variable) for array in arrays]
        self.chunks = [part.values for part in self._parts if isinstance(part.values, Chunks)]
        # For each band, its variable and its place among the bands of that.
        self._places = [(part, at) for part, count in enumerate(counts) for at in range(count)]
        self._indexes = list(range(1, len(bands) + 1))

        grid, self.notes = grid_of(data, arrays[0], self.axes)
        self.masks = []
        self.files = tuple({Path(file) for array in arrays if (file := file_of(array))})
        self.wavelength_origin = "the array" if any(band.wavelength for band in bands) else None
        self.layout = Layout(
            grid=grid,
            bands=tuple(bands),
            dtype=dtype,
            tags=tags_of(data),
            tile=self._tile(arrays[0], len(bands) * dtype.itemsize),
            storage="compressed" if self.chunks else "plain",
            work=len(bands) * dtype.itemsize,
        )

    def read(self, window: Window) -> Block:
        if self.refusal:
            raise RspcaError(self.refusal)
        runs = list(self._runs())
        if len(self._parts) == 1 and self._parts[0].file and not self._invalid[0]:
            stored = self._stored(self._parts[0], runs[0][1], window)  # new, so it needs no copy
            return Block(
                window, np.ascontiguousarray(stored, self.layout.dtype), self.layout.nodata
            )
        values = np.empty((len(self._indexes), *window.shape), self.layout.dtype)
        start = 0
        for part, wanted in runs:
            here = slice(start, start + len(wanted))
            _copy(self._stored(self._parts[part], wanted, window), values[here])
            if invalid := self._invalid[part]:
                # A nodata value that the user gave replaces all that the array declares.
                for plane, nodata in zip(values[here], self.layout.nodata[here], strict=True):
                    if nodata is not None and np.isclose(nodata, invalid.nodata, 0, 0, True):
                        invalid.mark(plane)
            start = here.stop
        return Block(window, values, self.layout.nodata)

    def keys(self, window: Window) -> Iterator[Key]:
        """The dask chunks that reading a window takes."""
        for number, wanted in self._runs():
            if isinstance((part := self._parts[number]).values, Chunks):
                yield from part.values.keys(part.ordered(self._cut(part, wanted, window)[0]))

    def _tile(self, array: xarray.DataArray, pixel_bytes: int) -> tuple[int, int]:
        values = self._parts[0].values
        if file := self._parts[0].file:
            return file.tile
        if not isinstance(values, Chunks):
            return 1, 1
        rows, columns = (max(array.variable.chunksizes[dim]) for dim in self.axes)
        return rows if rows * columns * pixel_bytes <= _WHOLE_CHUNK else 1, columns

    def _runs(self) -> Iterator[tuple[int, list[int]]]:
        """The bands in order, as runs of one variable: its number, and their places in it."""
        places = [self._places[index - 1] for index in self._indexes]
        for part, run in itertools.groupby(places, key=lambda place: place[0]):
            yield part, [at for _, at in run]

    def _cut(
        self, part: Part, wanted: list[int], window: Window
    ) -> tuple[dict[Hashable, slice], Sequence[Array]]:
        """Slices that hold these bands of a variable, y and x last; and the bands' indices."""
        others = [dim for dim in part.sizes if dim not in self.axes]
        places = np.unravel_index(wanted, [part.sizes[dim] for dim in others]) if others else ()
        spans = (slice(int(at.min()), int(at.max()) + 1) for at in places)
        slices = (*spans, *window.inside(self.layout.grid.window))
        return dict(zip((*others, *self.axes), slices, strict=True)), places

    def _stored(self, part: Part, wanted: list[int], window: Window) -> Array:
        """These bands of one variable, as (band, y, x) but in the variable's order in memory."""
        slices, places = self._cut(part, wanted, window)
        # Transposed only now: xarray would read a lazily transposed file sample by sample.
        values = part.read(slices).transpose([list(part.sizes).index(dim) for dim in slices])
        if math.prod(values.shape[:-2]) == len(wanted) and wanted == sorted(set(wanted)):
            return values.reshape(len(wanted), *window.shape)
        return values[tuple(at - at.min() for at in places)].reshape(-1, *window.shape)


def _band_count(array: xarray.DataArray, axes: Axes, flatten: bool) -> int:
    long = [dim for dim in array.dims if dim not in axes and array.sizes[dim] != 1]
    if not array.size:
        raise RspcaError(f"{array.name or 'The array'} is empty. Check what was selected.")
    if len(long) > 1 and not flatten:
        raise RspcaError(
            f"The array varies along {listed(long)} besides {axes.y} and {axes.x}. Keep one of "
            f"them, as with .isel({long[0]}=0)."
        )
    return math.prod(array.sizes[dim] for dim in long)


def _copy(values: Array, out: Array) -> None:
    """Copy (band, y, x) values. Where bands lie side by side, in runs that stay in the cache."""
    if len(values) < 8 or abs(values.strides[2]) == values.itemsize:
        out[...] = values
        return
    for row, left in itertools.product(range(out.shape[1]), range(0, out.shape[2], _RUN)):
        out[:, row, left : left + _RUN] = values[:, row, left : left + _RUN]
