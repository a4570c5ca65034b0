"""Count, map and keep the samples that cleaning replaces, without holding them all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from rspca.engine.passes import Job
from rspca.kernels import Array
from rspca.runtime.run import Run
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Grid, Window
from rspca.sources.linear import derived_layout
from rspca.sources.source import PATCH, Band, Block, Source
from rspca.stages.detect import Detect

BATCH = 100_000  # points written at once
EXAMPLES = 2000  # patches kept for the report
MAP_CELLS = 256  # along the longer side of the report's map


class Replacements:
    """What one pass over a cleaned source found."""

    def __init__(self, source: Source, native: list[Grid]) -> None:
        self.bands, self.grid, self.native = source.layout.bands, source.layout.grid, native
        self.impulses = np.zeros(len(self.bands), int)
        self.named = np.zeros(len(self.bands), int)  # valid samples in areas the user named
        self.gaps: Array | None = None  # (2, band): filled, and left missing
        self.strongest = np.zeros(0, PATCH)  # by falling score
        self.cell = -(-max(self.grid.height, self.grid.width) // MAP_CELLS)
        self.density = np.zeros([-(-side // self.cell) for side in self.grid.window.shape], int)

    def add(self, patches: Array, gaps: Array | None) -> None:
        if gaps is not None:
            self.gaps = gaps if self.gaps is None else self.gaps + gaps
        if not len(patches):
            return
        found = np.isfinite(patches["score"])
        self.named += np.bincount(patches["band"][~found], minlength=len(self.bands))
        patches = patches[found]
        self.impulses += np.bincount(patches["band"], minlength=len(self.bands))
        rows, columns = grid_pixels(patches, self.native, self.grid, self.grid.window)
        np.add.at(self.density, (rows // self.cell, columns // self.cell), 1)
        if len(self.strongest) == EXAMPLES:
            patches = patches[patches["score"] > self.strongest["score"][-1]]
        both = np.concatenate([self.strongest, patches])
        self.strongest = both[np.argsort(-both["score"], kind="stable")[:EXAMPLES]]


def coordinates(patches: Array, native: list[Grid]) -> tuple[Array, Array]:
    """x and y of the centres of patches, each on its band's native grid."""
    a, b, c, d, e, f = np.array([tuple(grid.affine)[:6] for grid in native])[patches["band"]].T
    columns, rows = patches["col"] + 0.5, patches["row"] + 0.5
    return a * columns + b * rows + c, d * columns + e * rows + f


def grid_pixels(
    patches: Array, native: list[Grid], grid: Grid, window: Window
) -> tuple[Array, Array]:
    """The rows and columns of patches in a window of `grid`."""
    columns, rows = ~grid.affine * coordinates(patches, native)
    rows = (np.floor(rows + 1e-6).astype(int) - window.top).clip(0, window.height - 1)
    return rows, (np.floor(columns + 1e-6).astype(int) - window.left).clip(0, window.width - 1)


class ImpulseMask(Derived):
    """uint8, per band: 1 where a sample was replaced."""

    def __init__(self, cleaned: Source, native: list[Grid]) -> None:
        self.cleaned, self.native = cleaned, native
        self.layout = replace(
            derived_layout(cleaned.layout, (), "a mask of impulses"),
            bands=tuple(Band(band.name) for band in cleaned.layout.bands),
            dtype=np.dtype(np.uint8),
        )

    def derive(self, read: Reads, window: Window) -> Block:
        patches, _ = _found(self.cleaned, read, window)
        values = np.zeros((len(self.layout.bands), *window.shape), np.uint8)
        values[patches["band"], *grid_pixels(patches, self.native, self.layout.grid, window)] = 1
        return Block(window, values, self.layout.nodata)


def _found(source: Source, read: Reads, window: Window) -> tuple[Array, Array | None]:
    block = read(source, window)
    return np.zeros(0, PATCH) if block.patches is None else block.patches, block.gaps


def follow_replacements(run: Run, cleaned: Source) -> None:
    """Have the next pass count what is replaced, and write the files that `detect` asks for."""
    detect = next((stage for stage in run.stages if isinstance(stage, Detect)), None)
    points = detect.impulses if detect else None
    mask = detect.impulse_mask if detect else None
    if not (points or mask or run.reads_everything or run.stages[-1].place < 2):
        return
    source = run.written(cleaned)
    grids = {band.name: one.layout.grid for one in run.original.layers for band in one.layout.bands}
    native = [grids[band.name] for band in source.layout.bands]
    run.replacements = tally = Replacements(source, native)
    spill: IO[bytes] | None = None
    if points:
        spill = run.exits.enter_context(run.path(points).with_name("patches").open("w+b"))

    def take(window: Window, found: tuple[Array, Array | None]) -> None:
        tally.add(*found)
        if spill:
            spill.write(found[0].tobytes())

    def finish() -> None:
        if detect:
            run.record(tally.bands, impulses=tally.impulses)
        if tally.gaps is not None:
            run.record(tally.bands, filled=tally.gaps[0] + tally.named, unfilled=tally.gaps[1])
        if spill and points:
            from rspca.io.vector.writing import write_table

            write_table(run.path(points), points, _points(spill, tally, points))
            spill.close()
            Path(spill.name).unlink()

    run.pending.append(Job(source.layout, partial(_found, source), take, finish, first=True))
    if mask:
        run.write_whole(ImpulseMask(source, native), mask, compress="deflate", first=True)


def _points(spill: IO[bytes], tally: Replacements, name: str) -> Iterator[Any]:
    """The spilled patches as frames of points; one empty frame if there are none."""
    import geopandas

    names = np.array([band.name for band in tally.bands], object)
    size = spill.tell()
    spill.seek(0)
    for _ in range(0, size or 1, BATCH * PATCH.itemsize):
        patches = np.frombuffer(spill.read(BATCH * PATCH.itemsize), PATCH)
        x, y = coordinates(patches, tally.native)
        columns = {field: patches[field].copy() for field in PATCH.names or ()}
        columns |= {"band": patches["band"] + 1, "name": names[patches["band"]]}
        if name.lower().endswith(".csv"):
            columns |= {"x": x, "y": y}
        crs = tally.grid.crs.to_wkt() if tally.grid.crs and tally.grid.transform else None
        yield geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(x, y), crs=crs)
