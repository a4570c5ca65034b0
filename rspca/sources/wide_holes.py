"""Named areas too wide for any halo: where they are, and their values once solved."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.kernels.fill.holes import whole_cells
from rspca.sources.grid import Window
from rspca.sources.source import Source, both

CELL = 32  # an area is wide where it holds a whole square of this side, on the scene's lattice
MOST_NAMED = 25_000_000  # pixels of one area; the solver needs about 100 bytes for each
MOST_BOX = 200_000_000  # pixels of its bounding box
_SCAN_SAMPLES = 1 << 24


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


def find_areas(holes: Source) -> tuple[Area, ...]:
    """Read `holes` once, and outline its wide parts."""
    scene = holes.layout.grid.window
    side = CELL * 2 ** max(int(np.log2(_SCAN_SAMPLES / len(holes.layout.bands) / CELL**2) / 2), 0)
    wide = np.zeros((-(-scene.height // CELL), -(-scene.width // CELL)), bool)
    for window in scene.split(side, side):
        cells = whole_cells(read_named(holes, window), CELL)
        wide[Window(window.top // CELL, window.left // CELL, *cells.shape).inside(scene)] = cells
    if not wide.any():
        return ()

    from scipy import ndimage

    labels, _ = ndimage.label(ndimage.binary_dilation(wide, np.ones((5, 5), bool)))
    areas = []
    for label, (rows, cols) in enumerate(ndimage.find_objects(labels), 1):
        cells = labels[rows, cols] == label
        window = Window(*(CELL * size for size in (rows.start, cols.start, *cells.shape)))
        window = window.clip(scene)
        named = np.count_nonzero(wide[rows, cols] & cells) * CELL**2
        if named > MOST_NAMED or window.size > MOST_BOX:
            raise RspcaError(
                f"The area to fill from row {window.top}, column {window.left} has about "
                f"{named:,} pixels within {window.width} x {window.height}. One area may have "
                f"{MOST_NAMED:,} within a box of {MOST_BOX:,}. Name less, or use a coarser "
                "resolution."
            )
        areas.append(Area(window, cells))
    return tuple(areas)


class Solutions:
    """The solved areas of one source, kept in temporary files for as long as this lives."""

    # One area at a time in the whole process, because solving takes far more memory than a block.
    _solving = threading.Lock()

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._solved: set[int] = set()

    def read(
        self, number: int, part: tuple[slice, slice], solve: Callable[[], tuple[Array, Array]]
    ) -> tuple[Array, Array]:
        """Part of an area's values, and of the flags of those filled. The first call solves it."""
        if number not in self._solved:
            with self._solving:
                if number not in self._solved:
                    for path, cube in zip(self._paths(number), solve(), strict=True):
                        np.save(path, cube)
                    self._solved.add(number)
        values, done = (np.load(path, "r")[:, *part].copy() for path in self._paths(number))
        return values, done

    def _paths(self, number: int) -> tuple[Path, Path]:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="rspca-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder / f"{number}.npy", self._folder / f"{number}.done.npy"


def allocate(shape: tuple[int, ...], dtype: np.dtype | type) -> Array:
    """Zeros; in a temporary file if large, so that the system can page them out."""
    if np.prod(shape) * np.dtype(dtype).itemsize <= 128 << 20:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
