"""A source on another grid, by georeferencing: bilinear or averaged, and nearest for classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import rasterio
from rasterio.warp import Resampling, reproject

from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata
from rspca.kernels.resample import (
    AVERAGE_FROM,
    axis_taps,
    containing,
    resample,
    step_off,
    weighted_mean,
)
from rspca.sources.geometry import footprint, relation, steps, window_on
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Block, Source
from rspca.sources.stack import Cropped

CLASSES = "classes"  # the tag of a band whose values are labels, and must not be blended
_STRIP = 512  # columns that GDAL warps at once


def aligned(source: Source, grid: Grid, *, nearest: bool = False) -> Source:
    """`source` on `grid`: itself if it is there already. What it does not cover is missing."""
    native = source.layout.grid
    window = window_on(grid, native)
    if window == native.window:
        return source
    if window is not None and window.clip(native.window) == window:
        return Cropped(source, window)
    to_native = relation(grid, native)
    if to_native and abs(to_native.b) * grid.height + abs(to_native.d) * grid.width < 1e-6:
        return _Rescaled(source, grid, nearest or window is not None)
    return _Warped(source, grid, nearest)


class _Resampled(Source):
    def __init__(self, parent: Source, grid: Grid, nearest: bool) -> None:
        self.parent, self.nearest = parent, nearest
        layout = parent.layout
        self.native, self.steps = layout.grid, steps(grid, layout.grid)
        self.marks = [stored_nodata(nodata, layout.dtype) for nodata in layout.nodata]
        self.classes = [index for index, band in enumerate(layout.bands) if CLASSES in band.tags]
        marked = layout.dtype.kind == "f" or all(mark is not None for mark in self.marks)
        rows, columns = layout.tile
        self.layout = replace(
            layout,
            grid=grid,
            masked=not marked and (layout.masked or not self._covers(grid)),
            tile=(
                max(min(round(rows / max(self.steps[0], 1)), grid.height), 1),
                grid.width
                if columns >= self.native.width
                else max(min(round(columns / max(self.steps[1], 1)), grid.width), 1),
            ),
            halo=math.ceil((layout.halo + (not nearest)) / min(self.steps)),
            work=math.ceil((layout.pixel_bytes + 16) * math.prod(self.steps))
            + 2 * len(layout.bands)
            + self.scratch,
        )

    scratch = 0  # bytes per output pixel

    def _covers(self, grid: Grid) -> bool:
        return False

    def select(self, bands: Sequence[int]) -> Source:
        chosen = self.parent.select(bands)
        return self if chosen is self.parent else type(self)(chosen, self.layout.grid, self.nearest)

    def _block(self, window: Window, values: Array, valid: Array | None) -> Block:
        """Missing samples take their band's nodata; a mask serves the bands that have none."""
        missing = None if valid is None else np.broadcast_to(~valid, values.shape)
        for band, mark in enumerate(self.marks):
            if mark is not None and not self.nearest:
                values[band] = step_off(values[band], mark)
            if missing is not None and (mark is not None or values.dtype.kind == "f"):
                np.copyto(values[band], np.nan if mark is None else mark, where=missing[band])
        return Block(window, values, self.layout.nodata, valid if self.layout.masked else None)


class _Rescaled(_Resampled):
    """The grids' axes are parallel, so rows and columns are resampled separately."""

    scratch = 26

    def _centres(self, grid: Grid, window: Window) -> tuple[Array, Array]:
        to_native = relation(grid, self.native)
        assert to_native is not None
        rows, columns = (np.arange(*span) + 0.5 for span in window.ranges)
        return to_native.e * rows + to_native.f, to_native.a * columns + to_native.c

    def _covers(self, grid: Grid) -> bool:
        return self._covered(grid, grid.window) == grid.window

    def _covered(self, grid: Grid, window: Window) -> Window:
        """The part of `window` whose pixel centres lie on the native grid."""
        rows, columns = (
            np.flatnonzero((containing(axis) >= 0) & (containing(axis) < size))
            for axis, size in zip(
                self._centres(grid, window), self.native.window.shape, strict=True
            )
        )
        if not (rows.size and columns.size):
            return Window(0, 0, 0, 0)
        return _around(rows, columns).shift(window.top, window.left)

    def read(self, window: Window) -> Block:
        part = self._covered(self.layout.grid, window)
        if not part.size:
            values = np.zeros((len(self.marks), *window.shape), self.layout.dtype)
            return self._block(window, values, np.zeros((1, *window.shape), bool))
        centres = self._centres(self.layout.grid, part)
        rows, columns = map(axis_taps, centres, self.steps, self.native.window.shape)
        exact = self.nearest and np.allclose(self.steps, 1)
        reach = (
            _around(rows.nearest, columns.nearest)
            if exact
            else _around(rows.pixels, columns.pixels)
        )
        native = self.parent.read(reach)
        rows, columns = rows.shift(-reach.top), columns.shift(-reach.left)

        def pick(array: Array) -> Array:
            return array.take(columns.nearest, axis=-1).take(rows.nearest, axis=-2)

        valid = native.valid_samples
        if self.nearest:
            values, kept = pick(native.values), None if valid is None else pick(valid)
        else:
            values, kept = resample(native.values, valid, rows, columns)
            if self.classes:
                values[self.classes] = pick(native.values[self.classes])
                if valid is not None and kept is not None:
                    kept[self.classes] = pick(valid[self.classes])
        fit = None
        if native.fit is not None:
            # A pixel that stays out of the fit takes along all that it is blended into.
            unfit = (~native.fit)[None].astype(np.float32)
            unfit = pick(unfit) if self.nearest else resample(unfit, None, rows, columns)[0]
            fit = _padded(unfit[0] == 0, part, window, True)
        if part != window:
            kept = np.ones((1, *part.shape), bool) if kept is None else kept
            values, kept = _padded(values, part, window, 0), _padded(kept, part, window, False)
        return replace(self._block(window, values, kept), fit=fit)


class _Warped(_Resampled):
    """The grids differ in CRS or rotation, so GDAL locates the pixels."""

    scratch = 32

    def read(self, window: Window) -> Block:
        grid, fit = self.layout.grid, None
        values = np.zeros((len(self.marks), *window.shape), self.layout.dtype)
        kept = np.zeros(values.shape, bool)
        # GDAL interpolates positions between the ends of each row. Rows are therefore warped in
        # the same strips, whatever the window.
        for strip in Window(window.top, 0, window.height, grid.width).split(grid.height, _STRIP):
            part, target = strip.clip(window), grid.crop(strip)
            if not (part.size and (reach := footprint(target, self.native)).size):
                continue
            native = self.parent.read_around(reach, math.ceil(max(self.steps)) + 2)
            warp = partial(_warp, self.native.crop(native.window), target, part.inside(strip))
            numbers = np.arange(1, native.window.size + 1, dtype=np.int32)
            under = warp(numbers.reshape(1, *native.window.shape))[0] - 1
            there = (..., *part.inside(window))
            values[there], kept[there] = self._sample(native, under, warp)
            if native.fit is not None:
                fit = np.ones(window.shape, bool) if fit is None else fit
                fit[there] = native.fit.ravel()[under]
        return replace(self._block(window, values, kept), fit=fit)

    def _sample(self, native: Block, under: Array, warp: Callable[..., Any]) -> tuple[Array, Any]:
        """Values and validity, given the flat native pixel `under` each centre (-1 for none)."""
        values, valid = native.values, native.valid_samples
        picked = values.reshape(len(values), -1).take(under, axis=1)
        kept = (under >= 0) & (valid is None or valid.reshape(len(valid), -1).take(under, axis=1))
        if self.nearest:
            return picked, kept
        widths = [step if step >= AVERAGE_FROM else 1.0 for step in self.steps]
        values = values if valid is None else np.where(valid, values, 0)
        total = warp(values.astype(np.result_type(values, np.float32), copy=False), widths)
        lost = 0 if valid is None else warp((~valid).astype(total.dtype), widths)
        covered = kept if max(widths) == 1 else (lost <= 0.5) & (under >= 0)
        covered = np.array(np.broadcast_to(covered, total.shape))
        result = weighted_mean(total, lost, covered, values.dtype.kind != "f")
        if self.classes:
            result[self.classes] = picked[self.classes]
            covered[self.classes] = np.broadcast_to(kept, total.shape)[self.classes]
        return result, covered


def _warp(
    native: Grid, target: Grid, part: tuple[slice, slice], cube: Array, widths: Sequence[float] = ()
) -> Array:
    """`cube` on a `part` of `target`, 0 where it does not reach.

    By nearest, or by a bilinear kernel stretched to `widths` native pixels down and across.
    """
    some_crs = native.crs or target.crs or "EPSG:3857"  # GDAL wants one even for a rotation

    # Given bare arrays, rasterio changes the warning filters, which is not safe in a thread.
    def dataset(grid: Grid) -> Any:
        size = grid.width, grid.height, len(cube)
        return rasterio.open("", "w+", "MEM", *size, grid.crs or some_crs, grid.affine, cube.dtype)

    with dataset(native) as source, dataset(target) as warped:
        source.write(cube)
        down, across = widths or (1, 1)
        reproject(
            *(rasterio.band(each, each.indexes) for each in (source, warped)),
            resampling=Resampling.bilinear if widths else Resampling.nearest,
            # Left to itself, GDAL takes the kernel's size from the shape of the window.
            YSCALE=1 / down,
            XSCALE=1 / across,
            SOURCE_EXTRA=math.ceil(max(down, across)),
        )
        return np.asarray(warped.read()[:, *part])


def _around(rows: Array, columns: Array) -> Window:
    top, left = int(rows.min()), int(columns.min())
    return Window(top, left, int(rows.max()) + 1 - top, int(columns.max()) + 1 - left)


def _padded(array: Array, part: Window, window: Window, fill: int) -> Array:
    whole = np.full((*array.shape[:-2], *window.shape), fill, array.dtype)
    whole[(..., *part.inside(window))] = array
    return whole
