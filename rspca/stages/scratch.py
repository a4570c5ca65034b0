"""Decode input that is costly to read again once, into scratch space."""

from __future__ import annotations

import math
import shutil
import tempfile
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from rspca.errors import RspcaError
from rspca.io.grid import Window
from rspca.io.source import Block, Source
from rspca.stages.engine import Engine, Job, whole_block

SMALL = 32_000_000  # decoded bytes; reading this little again costs less than keeping it


def worth_decoding(source: Source, passes: int, halo: int) -> bool:
    layout = source.layout
    if layout.storage == "plain" or passes + bool(halo) < 2:
        return False
    if layout.storage == "compressed":
        return halo > 1 and layout.grid.window.size * layout.pixel_bytes > SMALL
    return True


class Decoded(Source):
    """A source's blocks as raw files, which go when it does."""

    def __init__(self, source: Source, engine: Engine, parent: Path | None) -> None:
        plan = engine.plan(source.layout)
        self.cell = plan.rows, plan.columns
        self.layout = replace(source.layout, storage="plain", tile=(1, 1), work=0)
        needed = (
            source.layout.grid.window.size * len(self.layout.bands) * self.layout.dtype.itemsize
        )
        where = parent or Path(tempfile.gettempdir())
        try:
            where.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(where).free < needed:
                raise RspcaError(
                    f"Decoding the input needs {math.ceil(needed / 10**6)} MB in {where}. Make "
                    "room, or pass --scratch with another folder."
                )
            self.folder = Path(tempfile.mkdtemp(prefix=".rspca-", dir=where)).absolute()
        except OSError as error:
            raise RspcaError(f"Cannot use {where} as scratch space: {error.strerror}.") from None
        self.remove = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        try:
            engine.sweep([Job(source.layout, partial(whole_block, source), self._keep)], "Decoding")
        except BaseException:
            self.remove()
            raise

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "remove"}

    def _file(self, cell: Window, part: str) -> Path:
        return self.folder / f"{cell.top}-{cell.left}-{part}.npy"

    def _keep(self, cell: Window, block: Block) -> None:
        np.save(self._file(cell, "values"), np.ascontiguousarray(block.values))
        if block.mask is not None:
            np.save(self._file(cell, "mask"), block.mask)

    def read(self, window: Window) -> Block:
        values = np.empty((len(self.layout.bands), *window.shape), self.layout.dtype)
        mask = None
        rows, columns = self.cell
        for part in window.split(rows, columns):
            cell = Window(part.top // rows * rows, part.left // columns * columns, rows, columns)
            there, here = (..., *part.inside(cell)), (..., *part.inside(window))
            values[here] = np.load(self._file(cell, "values"), mmap_mode="r")[there]
            if self.layout.masked and self._file(cell, "mask").exists():
                kept = np.load(self._file(cell, "mask"), mmap_mode="r")
                if mask is None or len(mask) < len(kept):
                    shape = (len(kept), *window.shape)
                    mask = np.broadcast_to(True if mask is None else mask, shape).copy()
                mask[here] = kept[there]
        return Block(window, values, self.layout.nodata, mask)
