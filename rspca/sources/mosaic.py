"""Tiles of the same bands as one source, read on demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from rspca.kernels import Array
from rspca.kernels.stored import to_stored
from rspca.sources.flags import flag_block, flag_layout
from rspca.sources.grid import Window
from rspca.sources.source import Block, Layout, Source, Storage


class Tile(NamedTuple):
    """A source whose pixels coincide with those of a mosaic."""

    source: Source
    window: Window  # where it lies on the mosaic
    flags: Source | None = None  # on its own grid: 1 at cloud, shadow and defects
    # (2, band): the gains and offsets that turn its stored values into the mosaic's.
    conversion: Array | None = None

    def select(self, bands: Sequence[int]) -> Tile:
        conversion = None if self.conversion is None else self.conversion[:, bands]
        return self._replace(source=self.source.select(bands), conversion=conversion)

    def read(self, part: Window) -> tuple[Block, Array | None]:
        """Its block at a window of the mosaic, and the (y, x) flags there if any is set."""
        own = part.shift(-self.window.top, -self.window.left)
        flagged = None if self.flags is None else self.flags.read(own).values[0] != 0
        return self.source.read(own), flagged if flagged is not None and flagged.any() else None


class Mosaic(Source):
    """Each sample comes from the first tile that has it clear, else the first that has it at all.

    `layout` gives the grid, the bands and the type. Where a band has no nodata value, a mask marks
    what no tile covers.
    """

    def __init__(self, tiles: Sequence[Tile], layout: Layout) -> None:
        self.tiles = tuple(tiles)
        self.boxes = np.array([np.ravel(tile.window.ranges) for tile in tiles])
        layouts = [tile.source.layout for tile in tiles]
        self.marked = layout.dtype.kind == "f" or None not in layout.nodata
        holey = any(one.masked or set(one.nodata) != {None} for one in layouts)
        storage = max((one.storage for one in layouts), key=get_args(Storage).index)
        self.layout = replace(
            layout,
            masked=not self.marked and (holey or not self._covers()),
            storage=storage,
            tile=(1, 1) if storage == "plain" else layouts[0].tile,
            halo=max(one.halo for one in layouts),
            work=max(one.pixel_bytes for one in layouts) + 3 * len(layout.bands),
        )

    def select(self, bands: Sequence[int]) -> Mosaic:
        if list(bands) == list(range(len(self.layout.bands))):
            return self
        layout = replace(self.layout, bands=tuple(self.layout.bands[band] for band in bands))
        return Mosaic([tile.select(bands) for tile in self.tiles], layout)

    def touching(self, window: Window) -> Iterator[tuple[Tile, Window]]:
        """The tiles in a window, each with the part that it covers."""
        (top, bottom), (left, right), box = *window.ranges, self.boxes.T
        hit = (box[0] < bottom) & (box[1] > top) & (box[2] < right) & (box[3] > left)
        return ((self.tiles[at], self.tiles[at].window.clip(window)) for at in np.flatnonzero(hit))

    def read(self, window: Window) -> Block:
        layout = self.layout
        values = np.empty((len(layout.bands), *window.shape), layout.dtype)
        rank = np.zeros((1, *window.shape), np.uint8)
        for tile, part in self.touching(window):
            there = (..., *part.inside(window))
            if rank[there].min() == 2:
                continue
            block, flagged = tile.read(part)
            offered = _rank(block, flagged)
            rank = rank if len(rank) >= len(offered) else rank.repeat(len(offered), axis=0)
            better = offered > rank[there]
            stored = self._converted(block, tile.conversion)
            np.copyto(values[there], stored, "unsafe", where=True if better.all() else better)
            np.maximum(rank[there], offered, out=rank[there])
        if rank.all():
            return Block(window, values, layout.nodata)
        empty, blank = np.broadcast_to(rank == 0, values.shape), np.nan if self.marked else 0
        for plane, gap, nodata in zip(values, empty, layout.nodata, strict=True):
            np.copyto(plane, blank if nodata is None else nodata, "unsafe", where=gap)
        return Block(window, values, layout.nodata, None if self.marked else rank > 0)

    def _converted(self, block: Block, conversion: Array | None) -> Array:
        if conversion is None:
            return block.values
        converted = np.empty(block.values.shape, self.layout.dtype)
        for band, (gain, offset) in enumerate(conversion.T):
            estimates = np.nan_to_num(block.values[band]) * gain + offset
            converted[band] = to_stored(estimates, converted.dtype, self.layout.nodata[band])
        return converted

    def _covers(self) -> bool:
        rows, columns = np.unique(self.boxes[:, :2]), np.unique(self.boxes[:, 2:])
        covered = np.zeros((len(rows) - 1, len(columns) - 1), bool)
        for box in self.boxes:
            (top, bottom), (left, right) = rows.searchsorted(box[:2]), columns.searchsorted(box[2:])
            covered[top:bottom, left:right] = True
        return bool(covered.all())  # the grid is the smallest that holds the tiles


class MosaicFlags(Source):
    """1 where the tile that a mosaic takes a pixel from has it marked in one of `marks`."""

    def __init__(self, mosaic: Mosaic, marks: Sequence[Source | None]) -> None:
        self.mosaic = mosaic
        self.marks = dict(zip((tile.source for tile in mosaic.tiles), marks, strict=True))
        self.layout = flag_layout(mosaic.layout.grid, ["flags"], mosaic.layout.pixel_bytes)

    def read(self, window: Window) -> Block:
        found, rank = np.zeros(window.shape, bool), np.zeros(window.shape, np.uint8)
        for tile, part in self.mosaic.touching(window):
            there, (block, flagged) = part.inside(window), tile.read(part)
            offered = _rank(block, flagged)[0]
            marks = self.marks[tile.source]
            marked = marks is not None and marks.read(block.window).values[0] != 0
            np.copyto(found[there], marked, where=offered > rank[there])
            np.maximum(rank[there], offered, out=rank[there])
        return flag_block(window, found[None])


def _rank(block: Block, flagged: Array | None) -> Array:
    """(1 or band, y, x): 0 where a tile's sample is missing, 1 where flagged, and 2 where clear."""
    rank, valid = np.full((1, *block.window.shape), 2, np.uint8), block.valid_samples
    if flagged is not None:
        rank[0, flagged] = 1
    return rank if valid is None else rank * (valid[:1] if (valid == valid[0]).all() else valid)
