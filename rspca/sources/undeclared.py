"""Missing data that a file does not declare: a sensor's gaps of zeros, and collars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.undeclared import RUN, is_collar, is_marker, ragged_bands, zero_gaps
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.probes import scan
from rspca.sources.source import Block, Source, both

REACH = 24  # pixels around a collar's edge that are looked at
CELL = 512  # side of the squares in which a collar is traced and kept


class ZeroGaps(Source):
    """A source in which some bands' zeros are missing where they form gaps; lone ones stay."""

    def __init__(self, parent: Source, bands: Sequence[int]) -> None:
        self.parent, self.bands = parent, bands
        layout = parent.layout
        work = layout.work + len(layout.bands) + 8
        self.layout = replace(layout, masked=True, work=work, halo=layout.halo + RUN)

    def select(self, bands: Sequence[int]) -> Source:
        chosen = self.parent.select(bands)
        own = [place for place, band in enumerate(bands) if band in self.bands]
        return self if chosen is self.parent else ZeroGaps(chosen, own) if own else chosen

    def read(self, window: Window) -> Block:
        block = self.parent.read(window)
        if block.values.min() > 0:
            return block
        zeros = {band: zero for band in self.bands if (zero := block.values[band] == 0).any()}
        if not zeros:
            return block
        kept, frame, around = np.ones(block.values.shape, bool), window.grow(RUN), None
        for band, zero in zeros.items():
            if zero.all() and max(window.shape) >= RUN:
                kept[band] = False
                continue
            around = around or self.parent.read_around(window, RUN)
            zero, outside = np.zeros(frame.shape, bool), np.ones(frame.shape, bool)
            part, valid = around.window.inside(frame), around.valid_samples
            zero[part], outside[part] = around.values[band] == 0, valid is not None and ~valid[band]
            kept[band] = ~zero_gaps(zero, outside)[window.inside(frame)]
        return block if kept.all() else replace(block, mask=both(block.mask, kept))


class Collar:
    """The pixels of one value that can be reached from a scene's edge without crossing data.

    A marker such as −9999 is never data, so it need not be reached. In the `ragged` bands, the
    collar goes on where other bands already hold data.
    """

    def __init__(self, source: Source, fill: Array, ragged: list[int]) -> None:
        from scipy import ndimage

        self.ragged, self.scene = bool(ragged), source.layout.grid.window
        self.cells: dict[Window, Array | bool] = {}  # packed flags, or True for a whole cell
        inner, anywhere = self.scene.grow(-1), is_marker(fill)
        cells = self.scene.split(CELL, CELL)
        waiting = {cell: None for cell in cells if anywhere or cell.clip(inner) != cell}
        while waiting:
            cell = waiting.popitem()[0]
            reached = self.flags(cell.grow(1))
            free, block = reached.copy(), source.read(cell)
            fringe = (block.values[ragged] == fill[ragged, None, None]).any(axis=0)
            free[1:-1, 1:-1] = ~_image(block, fill) | fringe
            labels, count = ndimage.label(free)
            joined = np.zeros(count + 1, bool)
            joined[labels[free if anywhere else reached & free]] = True
            found = joined[labels[1:-1, 1:-1]]
            new = found & ~reached[1:-1, 1:-1]
            if new.any():
                self.cells[cell] = True if found.all() else np.packbits(found, axis=1)
            sides = {(-1, 0): new[0], (1, 0): new[-1], (0, -1): new[:, 0], (0, 1): new[:, -1]}
            for (down, across), side in sides.items():
                other = Window(cell.top + down * CELL, cell.left + across * CELL, CELL, CELL)
                other = other.clip(self.scene)
                if side.any() and other.size and self.cells.get(other) is not True:
                    waiting[other] = None

    def flags(self, window: Window) -> Array:
        """(y, x), True in the collar and beyond the scene."""
        flags = np.ones(window.shape, bool)
        for part in window.clip(self.scene).split(CELL, CELL):
            cell = Window(part.top // CELL * CELL, part.left // CELL * CELL, CELL, CELL)
            kept = self.cells.get(cell.clip(self.scene), False)
            if not isinstance(kept, bool):
                kept = np.unpackbits(kept, axis=1)[part.inside(cell)]
            flags[part.inside(window)] = kept
        return flags


class Collared(Source):
    """A source without a collar in some of its bands."""

    def __init__(self, parent: Source, collar: Collar, bands: Sequence[int]) -> None:
        self.parent, self.collar, self.bands = parent, collar, list(bands)
        work = parent.layout.work + 2 + 3 * len(self.bands) * collar.ragged
        self.layout = replace(parent.layout, masked=True, work=work)

    def select(self, bands: Sequence[int]) -> Source:
        chosen = self.parent.select(bands)
        own = [place for place, band in enumerate(bands) if band in self.bands]
        return self if chosen is self.parent else Collared(chosen, self.collar, own)

    def read(self, window: Window) -> Block:
        block, kept = self.parent.read(window), ~self.collar.flags(window)[None]
        if kept.all():
            return block
        if self.collar.ragged:
            pairs = zip(block.values, self.layout.bands, strict=True)
            kept = kept | ~np.stack([np.isin(plane, band.guessed) for plane, band in pairs])
        if len(self.bands) < len(block.values):
            kept = kept | ~np.isin(range(len(block.values)), self.bands)[:, None, None]
        return replace(block, mask=both(block.mask, kept))


def find_border(source: Source) -> tuple[Array, list[int]] | None:
    """Each band's value in a border of one constant value, and its ragged bands, if there is one.

    The border is looked for at the corners of the pixels that are not missing, so a frame of
    nodata around the scene makes no difference.
    """
    first, tried, read = source.select([0]), set(), Reads()
    for end, side, pixel in _corners(read, first, None):
        # One band usually says no, and spares opening the file of every other.
        if not all(_repeats(read(one, pixel, 2), pixel) for one in (first, source)):
            continue
        fill = read(source, pixel).values[:, 0, 0]
        if (key := fill.tobytes()) not in tried:
            tried.add(key)
            edge = next(_corners(Reads(), source, fill, [end], [side]), (end, side, pixel))[2]
            block = source.read_around(edge, REACH)
            ragged = ragged_bands(block.values, _held(block), fill)
            if ragged or is_collar(block.values, _held(block), fill):
                return fill, ragged
    return None


def _held(block: Block) -> Array:
    valid = block.valid_samples
    return np.ones(block.window.shape, bool) if valid is None else np.asarray(valid.any(axis=0))


def _image(block: Block, fill: Array | None) -> Array:
    """(y, x), True where a pixel is neither missing nor equal to `fill` in every band."""
    if fill is None:
        return _held(block)
    return _held(block) & (block.values != fill[:, None, None]).any(axis=0)


def _repeats(block: Block, pixel: Window) -> bool:
    """Whether a pixel's values repeat beside it, and in at least three of the 5×5 pixels there."""
    y, x = (part.start for part in pixel.inside(block.window))
    same = (block.values == block.values[:, y, x, None, None]).all(axis=0)
    near = same[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
    return near.sum() >= 2 and same.sum() >= 3


def _corners(
    read: Reads,
    source: Source,
    fill: Array | None,
    ends: Sequence[int] = (1, -1),
    sides: Sequence[int] = (1, -1),
) -> Iterator[tuple[int, int, Window]]:
    """The outermost pixels of the image's first (1) and last (−1) rows, from the left (1) and
    from the right (−1)."""
    scene = source.layout.grid.window
    for end in ends:
        row = 0 if end > 0 else scene.height - 1
        for side in sides:
            column = _outermost(read, source, fill, row, side)
            if column is None:
                if (found := _outermost_row(source, fill, end)) is None:
                    return
                row, column = found, _outermost(read, source, fill, found, side)
            yield end, side, Window(row, column or 0, 1, 1)


def _outermost(read: Reads, source: Source, fill: Array | None, row: int, side: int) -> int | None:
    for part in Window(row, 0, 1, source.layout.grid.width).split(1, CELL)[::side]:
        if len(columns := np.flatnonzero(_image(read(source, part, 2).crop(part), fill))):
            return part.left + int(columns[::side][0])
    return None


def _outermost_row(source: Source, fill: Array | None, end: int) -> int | None:
    rows: list[int] = []
    for part in scan(source.layout)[::end]:
        if rows and not part.top <= rows[0] < part.top + part.height:
            break
        rows += (part.top + np.flatnonzero(_image(source.read(part), fill).any(axis=1))).tolist()
    return (min if end > 0 else max)(rows, default=None)
