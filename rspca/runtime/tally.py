"""Count and map the samples that repairs replace, on their native grids and in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rspca.kernels import Array
from rspca.sources.derived import Derived, Reads
from rspca.sources.edits import PATCH
from rspca.sources.geometry import bounding, locate
from rspca.sources.grid import Grid, Window
from rspca.sources.linear import derived_layout
from rspca.sources.source import Band, Block, Layout, Source

if TYPE_CHECKING:
    from rspca.sources.repair import Repaired

EXAMPLES = 2000  # patches kept for the report
MAP_CELLS = 256  # along the longer side of the report's map


@dataclass(frozen=True)
class Repairs:
    """The repaired layers of a scene, seen from the `window` of its grid that is written."""

    layers: Sequence[Repaired]
    numbers: Sequence[Array]  # for each layer, the places of its bands among the scene's
    areas: Sequence[Source | None]  # for each layer, 1 inside the area of interest
    grid: Grid
    window: Window

    def counted(self, read: Reads, block: Window) -> tuple[Array, Array]:
        """The patches of a block, and (3, band) counts of its filled, unfilled and all samples.

        Blocks divide each layer among themselves in proportion, so every native pixel is in
        exactly one, however the grids relate.
        """

        def share(native: Grid) -> Window:
            (top, bottom), (left, right) = (
                np.ceil(np.interp(span, (0, size), (np.nanmin(at), np.nanmax(at))) - 0.500001)
                for span, size, at in zip(
                    block.ranges, self.window.shape, self._on(native, self.window), strict=True
                )
            )
            return Window(*map(int, (top, left, bottom - top, right - left)))

        return self._changes(share)

    def around(self, block: Window) -> Array:
        """The patches of every native pixel that a block touches."""
        part = block.shift(self.window.top, self.window.left)
        return self._changes(lambda native: bounding(*self._on(native, part)))[0]

    def place(self, patches: Array) -> Array:
        """(2, patch): the row and column of each patch's centre on the scene's grid."""
        at = np.stack([patches["row"], patches["col"]]) + 0.5
        for layer, numbers in zip(self.layers, self.numbers, strict=True):
            own = np.isin(patches["band"], numbers)
            at[:, own] = locate(layer.layout.grid, self.grid, *at[:, own])
        return at

    def pixels(self, patches: Array) -> Array:
        """(2, patch): the row and column in `window` of the pixel that holds each."""
        return np.floor(self.place(patches).T - self.window[:2] + 1e-6).astype(int).T

    def _on(self, native: Grid, window: Window) -> tuple[Array, Array]:
        mesh = np.meshgrid(*(np.linspace(*span, 17) for span in window.ranges))
        return locate(self.grid, native, *mesh)

    def _changes(self, part_of: Callable[[Grid], Window]) -> tuple[Array, Array]:
        found, gaps = [np.zeros(0, PATCH)], np.zeros((3, sum(map(len, self.numbers))), int)
        for layer, numbers, area in zip(self.layers, self.numbers, self.areas, strict=True):
            if (part := part_of(layer.layout.grid).clip(layer.layout.grid.window)).size:
                keep = None if area is None else area.read(part).values.max(axis=0)
                patches, gaps[:2, numbers] = layer.changes(part, keep)
                gaps[2, numbers] = part.size if keep is None else np.count_nonzero(keep)
                patches["band"] = numbers[patches["band"]]
                found.append(patches)
        return np.concatenate(found), gaps


class Tally:
    """What a pass found replaced. `layout` is that of the scene's bands in the area written."""

    def __init__(self, repairs: Repairs, layout: Layout, applied: bool) -> None:
        self.repairs, self.layout, self.bands = repairs, layout, layout.bands
        self.applied = applied  # False where impulses are only reported
        self.fills = repairs.layers[0].fills
        self.gate: float | None = None  # the detector's, if impulses are looked for
        self.counted = False
        self.impulses = np.zeros(len(self.bands), int)
        self.filled = np.zeros(len(self.bands), int)  # missing, or in an area that the user named
        self.unfilled = np.zeros(len(self.bands), int)
        self.samples = 0  # in the area, of all bands on their native grids
        self.strongest = np.zeros(0, PATCH)  # by falling score
        self.cell = -(-max(repairs.window.shape) // MAP_CELLS)
        self.density = np.zeros([-(-side // self.cell) for side in repairs.window.shape], int)

    def add(self, patches: Array, gaps: Array) -> None:
        found = np.isfinite(patches["score"])
        self.filled += gaps[0] + np.bincount(patches["band"][~found], minlength=len(self.bands))
        self.unfilled += gaps[1]
        self.samples += int(gaps[2].sum())
        if not len(patches := patches[found]):
            return
        self.impulses += np.bincount(patches["band"], minlength=len(self.bands))
        cells = tuple(self.repairs.pixels(patches) // self.cell)
        np.add.at(self.density.ravel(), np.ravel_multi_index(cells, self.density.shape, "clip"), 1)
        if len(self.strongest) == EXAMPLES:
            patches = patches[patches["score"] > self.strongest["score"][-1]]
        both = np.concatenate([self.strongest, patches])
        self.strongest = both[np.argsort(-both["score"], kind="stable")[:EXAMPLES]]


class ImpulseMask(Derived):
    """uint8, per band: 1 where a sample was replaced."""

    def __init__(self, tally: Tally) -> None:
        self.repairs = tally.repairs
        self.layout = replace(
            derived_layout(tally.layout, (), "a mask of impulses"),
            bands=tuple(Band(band.name) for band in tally.bands),
            dtype=np.dtype(np.uint8),
        )

    def derive(self, read: Reads, window: Window) -> Block:
        patches = self.repairs.around(window)
        at = self.repairs.pixels(patches).T - window[:2]
        inside = ((at >= 0) & (at < window.shape)).all(axis=1)
        values = np.zeros((len(self.layout.bands), *window.shape), np.uint8)
        values[patches["band"][inside], *at[inside].T] = 1
        return Block(window, values, self.layout.nodata)
