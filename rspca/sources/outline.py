"""Where the imaged ground ends: what tells missing data that is a hole from the collar."""

from __future__ import annotations

import numpy as np

from rspca.kernels import Array
from rspca.sources.grid import Window
from rspca.sources.source import Source

_PIECE = 512  # pixels along an edge that are read at once
_THIN = 15  # pixels; Landsat 7's gaps are up to 14 wide


def dead_edges(source: Source, max_gap: int) -> Array:
    """(band, 4): how many whole lines are dead at the top, bottom, left and right of the grid.

    Dead lines are missing from end to end, at most `max_gap` deep, and beside a line that mostly
    holds data. Lines that are missing in every band and go round a corner are a collar instead.
    """
    sides = [_missing_lines(source, side, max_gap) for side in range(4)]
    lines, beside_data = (np.column_stack(part) for part in zip(*sides, strict=True))
    blank = lines.min(axis=0) > 0
    collar = blank & np.repeat([blank[2:].any(), blank[:2].any()], 2)
    return np.where(beside_data & ~collar, lines, 0)


def _missing_lines(source: Source, side: int, most: int) -> tuple[Array, Array]:
    """By band: the missing lines at one side, and whether the next is mostly valid."""
    layout, upright, far = source.layout, side >= 2, side % 2
    deep, long = layout.grid.window.shape[:: -1 if upright else 1]
    depth = min(most + 1, deep)
    used = [not band.left_out for band in layout.bands]
    held = np.zeros((len(used), depth), int)  # valid samples in each line, from the outside
    step = max(_PIECE, layout.tile[not upright])
    for start in sorted(range(0, long, step), key=lambda start: abs(start + step / 2 - long / 2)):
        first, length = far * (deep - depth), min(step, long - start)
        piece = (
            Window(start, first, length, depth) if upright else Window(first, start, depth, length)
        )
        valid = source.read(piece).valid_samples
        held += length if valid is None else valid.sum(axis=1 if upright else 2)[:, :: 1 - 2 * far]
        if held[used, 0].all():
            return np.zeros(len(used), int), np.zeros(len(used), bool)
    lines = np.where(held.any(axis=1), (held > 0).argmax(axis=1), depth)
    return lines, 2 * held[range(len(used)), lines.clip(max=depth - 1)] > long


def convex_outline(source: Source) -> Array:
    """(row, 2): in each row, the first and the end column of the valid pixels' convex hull."""
    layout, whole = source.layout, source.layout.grid.window
    rows, columns = (tile * -(-_PIECE // tile) for tile in layout.tile)
    rows = max(layout.tile[0], min(rows, 16 * 2**20 // (columns * layout.pixel_bytes)))
    first, last = np.full(whole.height, np.inf), np.full(whole.height, -np.inf)
    for strip in whole.split(rows, whole.width):
        pieces, lines = strip.split(rows, columns), strip.inside(whole)[0]
        for end in (0, -1):  # inwards from either side, until each row has met data
            met = np.zeros(strip.height, bool)
            while pieces and not met.all():
                piece = pieces.pop(end)
                valid = source.read(piece).valid_samples
                held = np.ones(piece.shape, bool) if valid is None else valid.max(axis=0)
                some = held.any(axis=1)
                left = piece.left + held.argmax(axis=1)
                right = piece.left + piece.width - 1 - held[:, ::-1].argmax(axis=1)
                np.minimum(first[lines], left, out=first[lines], where=some)
                np.maximum(last[lines], right, out=last[lines], where=some)
                met |= some
    return np.column_stack([np.ceil(_below(first) - 1e-6), np.floor(1e-6 - _below(-last)) + 1])


def with_thin_corners(outline: Array, width: int) -> Array:
    """An outline that takes in those corners of the grid that are cut off by a mere gap."""
    margins = np.column_stack([outline[:, 0], width - outline[:, 1]])
    for side in (*margins.T, *margins[::-1].T):
        if np.isfinite(side[0]) and not side.all():
            corner = side[: side.argmin()]
            corner *= min(len(corner), corner.max(initial=0)) > _THIN
    return np.column_stack([margins[:, 0], width - margins[:, 1]])


def _below(values: Array) -> Array:
    """The highest convex line under the finite values; infinite beyond the first and last."""
    hull: list[tuple[int, float]] = []
    for x in np.flatnonzero(np.isfinite(values)).tolist():
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (values[x] - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, values[x]))
    if not hull:
        return values
    xs, ys = np.array(hull).T
    return np.asarray(np.interp(np.arange(len(values)), xs, ys, np.inf, np.inf))
