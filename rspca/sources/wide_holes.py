"""Named areas too wide for any halo: where they are, and their values once solved."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rspca.files import scratch_folder
from rspca.kernels import Array
from rspca.kernels.fill.holes import BORDER, whole_cells
from rspca.kernels.fill.inpaint import Canvas, Method, coarsened, inpaint
from rspca.kernels.stored import to_stored
from rspca.sources.grid import Window
from rspca.sources.source import Layout, Source, both

CELL = 32  # an area is wide where it holds a whole square of this side, on the scene's lattice
SOLVER_BYTES = 90_000_000  # for one area, whatever its size
_PIXEL_BYTES = 170  # the solver's, for each pixel of a hole
_SCAN_SAMPLES = 1 << 22

Solved = tuple[Array, Array]  # (band, y, x) values, and flags of those that were filled


@dataclass(frozen=True)
class Area:
    """Connected cells around wide parts of the named areas. No two areas share a cell."""

    window: Window
    cells: Array  # (y, x) flags, one for each cell of `window`

    def pixels(self, window: Window) -> Array:
        """(y, x) flags over a part of the area's window."""
        rows, cols = (np.arange(s.start, s.stop) // CELL for s in window.inside(self.window))
        return self.cells[rows][:, cols]


def read_named(holes: Source, window: Window) -> Array:
    """(1 or band, y, x), True at the samples that `holes` names."""
    block = holes.read(window)
    return np.ascontiguousarray(both(block.values != 0, block.valid_samples))


def find_areas(holes: Source, shown: Callable[[Window], Array] | None) -> tuple[Area, ...]:
    """Read `holes` once, and outline its wide parts, but for what is `shown` by another date."""
    scene = holes.layout.grid.window
    side = CELL * 2 ** max(int(np.log2(_SCAN_SAMPLES / len(holes.layout.bands) / CELL**2) / 2), 0)
    wide = np.zeros((-(-scene.height // CELL), -(-scene.width // CELL)), bool)
    for window in scene.split(side, side):
        cells = whole_cells(named := read_named(holes, window), CELL)
        if shown and cells.any():
            cells = whole_cells(named & ~shown(window), CELL)
        wide[Window(window.top // CELL, window.left // CELL, *cells.shape).inside(scene)] = cells
    if not wide.any():
        return ()

    from scipy import ndimage

    labels, _ = ndimage.label(ndimage.binary_dilation(wide, np.ones((5, 5), bool)))
    areas = []
    for label, (rows, cols) in enumerate(ndimage.find_objects(labels), 1):
        cells = labels[rows, cols] == label
        window = Window(*(CELL * size for size in (rows.start, cols.start, *cells.shape)))
        areas.append(Area(window.clip(scene), cells))
    return tuple(areas)


class Solution:
    """The filled samples of one area, in a pair of files for each tile."""

    def __init__(self, stem: Path, layout: Layout) -> None:
        self.layout, self._stem = layout, stem
        pixel_bytes = _PIXEL_BYTES + len(layout.bands) * (3 * layout.dtype.itemsize + 8)
        self.side = max(
            int(math.sqrt(SOLVER_BYTES / pixel_bytes)) // 8 * 8, 2 * CELL
        )  # of a canvas
        self._tiles: dict[Window, list[str]] = {}

    def write(self, tile: Window, *solved: Array) -> None:
        paths = [f"{self._stem}.{tile.top}.{tile.left}.{kind}.npy" for kind in ("values", "done")]
        for path, cube in zip(paths, solved, strict=True):
            np.save(path, cube)
        self._tiles[tile] = paths

    def read(self, window: Window) -> Solved:
        shape = len(self.layout.bands), *window.shape
        solved = np.zeros(shape, self.layout.dtype), np.zeros(shape, bool)
        for tile, paths in self._tiles.items():
            if (part := tile.clip(window)).size:
                for path, cube in zip(paths, solved, strict=True):
                    cube[:, *part.inside(window)] = np.load(path, "r")[:, *part.inside(tile)]
        return solved


class Solutions:
    """The solved areas of one source, kept in temporary files for as long as this lives."""

    # One area at a time in the whole process, because solving takes far more memory than a block.
    _solving = threading.Lock()

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._solved: dict[int, Solution] = {}

    def get(self, number: int, layout: Layout, solve: Callable[[Solution], None]) -> Solution:
        """An area's solution. The first call makes it."""
        if number not in self._solved:
            with self._solving:
                if number not in self._solved:
                    self._folder = self._folder or scratch_folder(self)
                    solve(solution := Solution(self._folder / str(number), layout))
                    self._solved[number] = solution
        return self._solved[number]


def solve_area(
    area: Area, read: Callable[[Window], Canvas], method: Method, halo: int, out: Solution
) -> None:
    """Fill an area, in at most about `SOLVER_BYTES`. `read` gives the canvas of a window.

    One that is too large for that is first solved on coarse cells, and then tile by tile. A tile
    is held by the tiles before it, and at the far side of its margin by the coarse solution.
    """
    scene, side = out.layout.grid.window, out.side
    around = area.window.grow(halo).clip(scene)
    tiles, coarse = [area.window], None
    if around.size > side**2:
        coarse = _Coarse(around, read, method, side)
        tiles, halo = area.window.split(side * 3 // 4, side * 3 // 4), side // 8
    for tile in (tile for tile in tiles if area.pixels(tile).any()):
        window = tile.grow(halo).clip(scene)
        canvas, part = read(window), window.clip(area.window)
        paste(canvas, window, part, out.read(part))
        if coarse:
            own = np.zeros(window.shape, bool)
            own[part.inside(window)] = area.pixels(part)
            coarse.hold(canvas, own)
        wanted = np.zeros(window.shape, bool)
        wanted[there := tile.inside(window)] = area.pixels(tile)
        inpaint(canvas, wanted, method, strict=False)
        out.write(tile, canvas.values[:, *there], canvas.done[:, *there] & wanted[there])


def paste(canvas: Canvas, window: Window, part: Window, solved: Solved) -> None:
    """Put what is solved of a `part` into the canvas of a `window`."""
    (values, done), there = solved, (..., *part.inside(window))
    np.copyto(canvas.values[there], values, where=done)
    canvas.done[there] |= done


class _Coarse:
    """A window filled on cells so large that at most `side`² of them cover it."""

    def __init__(
        self, window: Window, read: Callable[[Window], Canvas], method: Method, side: int
    ) -> None:
        self.window, self.cell = window, math.ceil(math.sqrt(window.size) / side)
        shape, piece = (
            np.ceil(np.divide(window.shape, self.cell)).astype(int),
            max(side // self.cell, 1) * self.cell,
        )
        cubes: list[Array] = []
        for part in Window(0, 0, *window.shape).split(piece, piece):
            canvas = read(part.shift(window.top, window.left))
            cells = coarsened(canvas, self.cell)
            cubes = cubes or [np.zeros((len(one), *shape), one.dtype) for one in cells]
            at = Window(part.top // self.cell, part.left // self.cell, *cells[0].shape[1:])
            for cube, one in zip(cubes, cells, strict=True):
                cube[:, *at.inside(Window(0, 0, *shape))] = one
        values, held, valid, named = cubes
        done, uncut = np.zeros_like(held), (False,) * 4
        whole = Canvas(
            values, held, valid, named, done, canvas.nodata, (0, 0), uncut, 0 * canvas.dead
        )
        coarser = Method(method.max_gap // self.cell, method.guide, (None,) * len(values))
        inpaint(whole, np.ones(shape, bool), coarser, strict=False)
        self.values, self.known = values, valid | done

    def hold(self, canvas: Canvas, own: Array) -> None:
        """Give coarse values to the named samples along the canvas's cuts that are `own` (y, x)."""
        from scipy.ndimage import map_coordinates

        ring = np.zeros_like(own)
        for line, cut in zip((ring[0], ring[-1], ring[:, 0], ring[:, -1]), canvas.cut, strict=True):
            line |= cut
        if canvas.borrowed:
            ring &= ~canvas.borrowed.covered[BORDER:-BORDER, BORDER:-BORDER]
        assert canvas.named is not None
        for band, (values, known) in enumerate(zip(self.values, self.known, strict=True)):
            at = np.argwhere(
                ring & own & canvas.named[band % len(canvas.named)] & ~canvas.done[band]
            )
            centres = ((at + canvas.origin - self.window[:2] + 0.5) / self.cell - 0.5).T
            total, weight = (
                map_coordinates(plane, centres, float, order=1, mode="nearest")
                for plane in (np.where(known, values, 0), known.view(np.uint8))
            )
            held = tuple(at[weight > 0].T)
            estimates = total[weight > 0] / weight[weight > 0]
            canvas.values[band][held] = to_stored(estimates, values.dtype, canvas.nodata[band])
            canvas.done[band][held] = True
