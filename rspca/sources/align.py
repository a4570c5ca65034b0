"""A source on another grid, by georeferencing: bilinear or averaged, and nearest for classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata
from rspca.kernels.resample import axis_taps, containing, resample, resample_points, step_off
from rspca.sources.geometry import locate, relation, steps, window_on
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Block, Source, both
from rspca.sources.stack import Cropped

CLASSES = "classes"  # the tag of a band whose values are labels, and must not be blended
_EXACT_PIXELS = 2**20  # on larger grids, only every `_LATTICE`th pixel is reprojected exactly
_LATTICE = 16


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

    def _nothing(self, window: Window) -> Block:
        values = np.zeros((len(self.marks), *window.shape), self.layout.dtype)
        return self._block(window, values, np.zeros((1, *window.shape), bool))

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
        return _part(window, self._centres(grid, window), self.native.window)

    def read(self, window: Window) -> Block:
        part = self._covered(self.layout.grid, window)
        if not part.size:
            return self._nothing(window)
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
        fit = None if native.fit is None else _padded(pick(native.fit), part, window, True)
        if part != window:
            kept = np.ones((1, *part.shape), bool) if kept is None else kept
            values, kept = _padded(values, part, window, 0), _padded(kept, part, window, False)
        return replace(self._block(window, values, kept), fit=fit)


class _Warped(_Resampled):
    """The grids differ in CRS or rotation, so every pixel is located by itself."""

    scratch = 160

    def _centres(self, window: Window) -> tuple[Array, Array]:
        grid = self.layout.grid
        step = 1 if grid.window.size <= _EXACT_PIXELS else _LATTICE
        # The lattice is laid from the grid's origin, so results do not depend on the window.
        (rows, down), (columns, across) = (
            np.divmod(np.arange(*span), step) for span in window.ranges
        )
        knots = (np.arange(cell[0], cell[-1] + 2) * step + 0.5 for cell in (rows, columns))
        located = np.stack(locate(grid, self.native, *np.meshgrid(*knots, indexing="ij")))
        if step == 1:
            return located[0, :-1, :-1], located[1, :-1, :-1]
        rows, columns = rows - rows[0], columns - columns[0]
        wide = located[..., columns] + np.diff(located)[..., columns] * (across / step)
        full = wide[:, rows] + np.diff(wide, axis=1)[:, rows] * (down / step)[:, None]
        return full[0], full[1]

    def read(self, window: Window) -> Block:
        rows, columns = (np.nan_to_num(axis, nan=-1.0) for axis in self._centres(window))
        spans = self.native.window.ranges
        inside = _within(containing(rows), spans[0]) & _within(containing(columns), spans[1])
        if not inside.any():
            return self._nothing(window)
        rows, columns = (np.where(inside, axis, axis[inside][0]) for axis in (rows, columns))
        reach = _around(containing(rows), containing(columns))
        reach = reach.grow(math.ceil(max(self.steps)) + 1).clip(self.native.window)
        native = self.parent.read(reach)
        rows, columns = rows - reach.top, columns - reach.left
        at, valid = (..., containing(rows), containing(columns)), native.valid_samples
        values, kept = native.values[at], None if valid is None else valid[at]
        if not self.nearest:
            picked, (values, kept) = values, resample_points(native.values, valid, rows, columns)
            values[self.classes] = picked[self.classes]
        block = self._block(window, values, both(kept, inside[None]))
        fit = None if native.fit is None else native.fit[at]
        return replace(block, fit=fit)


def _within(index: Array, span: tuple[int, int]) -> Array:
    return (span[0] <= index) & (index < span[1])


def _around(rows: Array, columns: Array) -> Window:
    top, left = int(rows.min()), int(columns.min())
    return Window(top, left, int(rows.max()) + 1 - top, int(columns.max()) + 1 - left)


def _part(window: Window, centres: tuple[Array, Array], target: Window) -> Window:
    """The part of `window` whose rows and columns, at `centres` on another grid, hit `target`."""
    rows, columns = (
        np.flatnonzero(_within(containing(axis), span))
        for axis, span in zip(centres, target.ranges, strict=True)
    )
    if not (rows.size and columns.size):
        return Window(0, 0, 0, 0)
    return _around(rows, columns).shift(window.top, window.left)


def _padded(array: Array, part: Window, window: Window, fill: int) -> Array:
    whole = np.full((*array.shape[:-2], *window.shape), fill, array.dtype)
    whole[(..., *part.inside(window))] = array
    return whole
