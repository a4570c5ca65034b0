"""Undoing the detectors' errors in one block."""

from collections.abc import Sequence

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single
from rspca.kernels.missing import stored_nodata
from rspca.kernels.stored import to_stored
from rspca.kernels.stripes.detectors import Detectors
from rspca.kernels.stripes.mending import Guides, places

_STRIP = 1 << 18  # samples that are worked on at once, so that they stay in the cache


class Striped:
    """A stored (band, y, x) block at (row, column), which gives its rows without their stripes."""

    def __init__(
        self, values: Array, valid: Array | None, origin: tuple[int, int], detectors: Detectors
    ) -> None:
        self.values, self.valid, self.levels = values, valid, detectors.levels
        self._by_row, start = detectors.along == "rows", origin[detectors.across - 1]
        own = np.s_[:, start : start + values.shape[detectors.across]]
        gain, dead = detectors.gain[own], np.expand_dims(detectors.dead[own], 3 - detectors.across)
        self._slope = -gain / (1 + gain)
        self._shift = -detectors.offset[own] / (1 + gain) - self._slope * self.levels.mean[:, None]
        self.dead = np.broadcast_to(dead, values.shape) if dead.any() else None

    def strips(self, rows: slice) -> list[slice]:
        start, stop, _ = rows.indices(self.values.shape[1])
        step = max(_STRIP // self.values[:, 0].size, 1)
        return [slice(top, min(top + step, stop)) for top in range(start, stop, step)]

    def evened(self, rows: slice, dtype: type = np.float32) -> Array:
        """The ground, NaN where missing. Piled values stay, so that saturation stays flat."""
        top, bottom, _ = rows.indices(self.values.shape[1])
        cube: Array = np.empty((len(self.values), bottom - top, self.values.shape[2]), dtype)
        _even_out(self.values, top, self._slope, self._shift, self._by_row, self.levels.piles, cube)
        if self.valid is not None:
            np.copyto(cube, np.nan, where=~self.valid[:, rows])
        return cube

    def screened(self, rows: slice) -> tuple[Array, Array]:
        """`evened` rows as float32, and flags of their samples that are dead or specks."""
        cube = self.evened(rows)
        bad = self.levels.at_specks(cube)
        if self.dead is not None:
            bad |= self.dead[:, rows] & ~np.isnan(cube)
        return cube, bad

    def store(self, cube: Array, rows: slice, nodata: Sequence[float | None], out: Array) -> None:
        """Put estimates for these rows into `out`, a block like this one. Missing samples stay."""
        if out.dtype.kind == "f" or out.dtype.itemsize > 2:
            for band, plane in enumerate(np.nan_to_num(cube, nan=1)):
                out[band, rows] = to_stored(plane, out.dtype, nodata[band])
        else:
            marks = {mark: stored_nodata(mark, out.dtype) for mark in set(nodata)}
            avoided = np.array([marks[mark] for mark in nodata], np.float32)
            limits = np.iinfo(out.dtype)
            _round_into(cube, single(limits.min), single(limits.max), avoided, out, rows.start)
        if self.valid is not None:
            np.copyto(out[:, rows], self.values[:, rows], where=~self.valid[:, rows])


def destripe(block: Striped, nodata: Sequence[float | None], guides: Guides) -> Array:
    """The block with its detectors evened out, in its own type.

    Dead detectors are filled; where their samples are missing, only between valid ones. Other
    missing samples stay, as do all that have no stripe. Exact `mending.REACH` pixels from a cut.
    """
    out, valid, dead = np.empty_like(block.values), block.valid, block.dead
    exact = np.result_type(out.dtype, np.float32).type
    for rows in block.strips(slice(None)):
        block.store(block.evened(rows, exact), rows, nodata, out)
    if dead is not None:
        at = places(dead)
        estimates, enclosed = guides.estimate(out, ~dead if valid is None else valid & ~dead, at)
        filled = ~np.isnan(estimates) & (True if valid is None else valid[at] | enclosed)
        ends = np.searchsorted(at[0], np.arange(len(out) + 1))
        for band in np.flatnonzero(np.diff(ends)).tolist():
            own = ends[band] + np.flatnonzero(filled[ends[band] : ends[band + 1]])
            out[band, at[1][own], at[2][own]] = to_stored(estimates[own], out.dtype, nodata[band])
    return out


@compiled(fastmath=FAST)
def _even_out(
    values: Array, top: int, slope: Array, shift: Array, by_row: bool, piles: Array, out: Array
) -> None:
    bands, rows, columns = out.shape
    a, b = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for band in range(bands):
        p0, p1, p2, p3 = piles[band]
        if not by_row:
            a, b = slope[band], shift[band]
        for y in range(rows):
            if by_row:
                a[:], b[:] = slope[band, top + y], shift[band, top + y]
            source, target = values[band, top + y], out[band, y]
            for x in range(columns):
                value, short = out.dtype.type(source[x]), single(source[x])
                piled = (short == p0) | (short == p1) | (short == p2) | (short == p3)
                target[x] = value if piled else value + (a[x] * value + b[x])


@compiled(fastmath=FAST)
def _round_into(cube: Array, low: float, high: float, nodata: Array, out: Array, top: int) -> None:
    """`to_stored` in one loop, for the short integers that large scenes come in."""
    for band in range(len(cube)):
        mark = nodata[band]
        above = mark + single(1 if mark < high else -1)
        below = mark - single(1 if mark > low else -1)
        for y in range(cube.shape[1]):
            source, target = cube[band, y], out[band, top + y]
            for x in range(len(source)):
                value = source[x] if source[x] > low else low
                rounded = np.rint(value if value < high else high)
                beside = above if value >= mark else below
                target[x] = np.int32(beside if rounded == mark else rounded)
