"""The shape of holes: which missing samples are narrow gaps, and which holes hang together."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled

# What a pixel is to the heat equation. No heat crosses a WALL. CUT is a wall that may only be
# one because the array ends there, or nearby.
WALL, KNOWN, HOLE, CUT = 0, 1, 2, 3
BORDER = 2  # of walls around an image of those states, as far as any stencil reaches


def narrow_gaps(valid: Array, max_gap: int) -> Array:
    """The missing pixels of (y, x) that the closing of `valid` covers.

    Those are the ones in no wholly missing square of side `max_gap` + 1. Everything beyond the
    array counts as missing, so a collar is left alone however thin it is.
    """
    if max_gap == 0 or valid.all():
        return np.zeros(valid.shape, bool)
    rows, columns = (min(max_gap, size) for size in valid.shape)
    missing = np.pad(~valid, ((0, rows), (0, columns)), constant_values=True)
    work = (
        np.zeros((len(missing), missing.shape[1] + 1), bool),
        np.empty(missing.shape[1], np.int32),
    )
    _remove_squares(missing, rows + 1, columns + 1, *work)
    return missing[: valid.shape[0], : valid.shape[1]]


@compiled()
def _remove_squares(missing: Array, rows: int, columns: int, corner: Array, line: Array) -> None:
    """Clear every wholly `missing` rectangle of that size. `corner` and `line` are scratch."""
    height, width = missing.shape
    tall = line  # missing pixels in a row above each column
    for x in range(width):
        tall[x] = rows
    for y in range(height):
        run = columns
        for x in range(width):
            tall[x] = (tall[x] + 1) * missing[y, x]
        for x in range(width):
            run = run + 1 if tall[x] >= rows else 0
            if run >= columns:  # a rectangle's lower right corner; the last column flags its row
                corner[y, x] = corner[y, width] = True
    top = line  # of the rectangles met so far over each column
    for x in range(width):
        top[x] = height
    for y in range(height - 1, -1, -1):
        left = width
        for x in range(width - 1 if corner[y, width] else -1, -1, -1):
            if corner[y, x]:
                left = x - columns + 1
            if x >= left:
                top[x] = y - rows + 1
        for x in range(width):
            missing[y, x] &= y < top[x]


def connect(state: Array, seeds: Array, steps: Array, held: Array) -> tuple[Array, Array, bool]:
    """Collect the holes that contain a seed and touch a known pixel, or have one flagged `held`.

    `state` is a flattened image with a border of walls, and `steps` the offsets of a pixel's
    neighbours, the four nearest first. Returns the pixels hole by hole, where each hole ends
    among them, and whether a hole that touches nothing known was cut.
    """
    waiting = state == HOLE
    pixels = np.empty(np.count_nonzero(waiting), np.int64)
    ends = np.empty(len(seeds), np.int64)
    count, found, adrift = _flood(state, seeds, steps, held, waiting, pixels, ends)
    return pixels[:count], ends[:found], adrift


@compiled()
def _flood(
    state: Array,
    seeds: Array,
    steps: Array,
    held: Array,
    waiting: Array,
    pixels: Array,
    ends: Array,
) -> tuple[int, int, bool]:
    count = found = 0
    adrift = False
    for seed in seeds:
        if not waiting[seed]:
            continue
        waiting[seed] = False
        pixels[count] = seed
        head, tail = count, count + 1
        anchored = cut = False
        while head < tail:
            anchored |= held[pixels[head]]
            for n in range(len(steps)):
                pixel = pixels[head] + steps[n]
                if waiting[pixel]:
                    waiting[pixel] = False
                    pixels[tail] = pixel
                    tail += 1
                elif n < 4:
                    anchored |= state[pixel] == KNOWN
                    cut |= state[pixel] == CUT
            head += 1
        if anchored:
            count = ends[found] = tail
            found += 1
        else:
            adrift |= cut
    return count, found, adrift


def squares(flags: Array, side: int) -> Array:
    """The upper left corners of the wholly flagged squares of that side in (y, x)."""
    size = 1
    while (step := min(size, side - size)) > 0:
        flags = flags[step:] & flags[:-step]
        flags, size = flags[:, step:] & flags[:, :-step], size + step
    return flags


def whole_cells(named: Array, side: int) -> Array:
    """Which square cells lie wholly inside the flags (band, y, x) of some band."""
    bands, height, width = named.shape
    padded = np.pad(named, ((0, 0), (0, -height % side), (0, -width % side)), constant_values=True)
    rows = padded.reshape(bands, -1, side, padded.shape[2]).all(axis=2)
    return np.asarray(rows.reshape(bands, rows.shape[1], -1, side).all(axis=3).any(axis=0))
