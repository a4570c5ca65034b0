"""Decode input that is costly to read again once, into scratch space."""

import math
import shutil
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from rspca.engine.cost import Cost
from rspca.engine.needs import Needs
from rspca.engine.passes import Engine, Job
from rspca.engine.planner import Plan, plan_blocks
from rspca.errors import RspcaError
from rspca.files import remove_temporary_folders, temporary_folder
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Block, Source
from rspca.sources.stack import Stack, gather

SMALL = 32_000_000  # decoded bytes; reading this little again costs less than keeping it
MANY_FILES = 100  # more cannot all be kept open, and opening each for every block is slow
FILES_AT_ONCE = 48


def _large(source: Source) -> bool:
    return source.layout.grid.window.size * source.layout.pixel_bytes > SMALL


def _size(source: Source) -> int:
    layout = source.layout
    return layout.grid.window.size * len(layout.bands) * layout.dtype.itemsize


def _room(folder: Path) -> int:
    """Free bytes where a folder is, or would be made."""
    with _usable(folder):
        return shutil.disk_usage(
            next(filter(Path.exists, (folder, *folder.absolute().parents)))
        ).free


def _scattered(source: Source) -> bool:
    return isinstance(source, Stack) and len(source.parts) > MANY_FILES and _large(source)


def worth_decoding(source: Source, passes: int, halo: int, folder: Path) -> bool:
    """Whether a copy in `folder` repays itself over so many passes with such a halo."""
    layout = source.layout
    if Needs(source, layout.grid).chunks:  # a copy would cut the result off from their graph
        return False
    if _scattered(source):
        return True
    if layout.storage == "plain" or passes + bool(halo) < 2:
        return False
    if layout.storage == "compressed":
        # Without a halo it only saves the second decoding, which is not worth a full disk.
        return _large(source) and (halo > 0 or 4 * _size(source) < _room(folder))
    return True


def band_batches(source: Source) -> list[range]:
    """The bands that each pass of decoding takes."""
    bands = range(len(source.layout.bands))
    step = FILES_AT_ONCE if _scattered(source) else len(bands)
    return [bands[start : start + step] for start in bands[::step]]


def needs_a_pass(source: Source, engine: Engine) -> bool:
    """Whether the copy is made in a pass of its own. Else the run's first pass makes it."""
    plain_fit = source.layout.storage == "compressed" and not engine.cost.halo
    return not plain_fit or _scattered(source) or bool(engine.settings.scheduler)


def decoded(source: Source, engine: Engine, where: Path, exits: ExitStack | None) -> Source:
    """A copy of the source in scratch space, kept until `exits` closes or else while it is used."""
    layout, picks = source.layout, []
    with _usable(where):
        where.mkdir(parents=True, exist_ok=True)
    if _room(where) < (needed := _size(source)):
        raise RspcaError(
            f"Decoding the input needs {math.ceil(needed / 10**6)} MB in {where}. Make room, or "
            "pass --scratch with another folder."
        )
    for batch in band_batches(source):
        part = source.select(batch)
        if part is source:
            plan = engine.plan(layout)
        else:  # fewer bands allow larger blocks, and so fewer reads of each file
            plan = plan_blocks(part.layout, Cost(), engine.settings, engine.workers)
        copy = Decoded(part, plan, where)
        if exits:
            exits.callback(copy.remove)
        if needs_a_pass(source, engine):
            copy.fill(engine, plan)
        picks += [(copy, band) for band in range(len(part.layout.bands))]
    return gather(picks, layout.grid, layout.tags)


@contextmanager
def _usable(where: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RspcaError(f"Cannot use {where} as scratch space: {error.strerror}.") from None


class Decoded(Source):
    """A source whose blocks are kept as raw files once read. The files go when it does."""

    def __init__(self, source: Source, plan: Plan, where: Path) -> None:
        self.cell = plan.rows, plan.columns
        self.layout = replace(source.layout, storage="plain", work=0)
        self.parent: Source | None = source  # until all cells are kept
        self.kept: set[Window] = set()
        with _usable(where):
            self.folder = temporary_folder(where, private=True)
        self.remove = weakref.finalize(self, remove_temporary_folders, self.folder)

    def fill(self, engine: Engine, plan: Plan) -> None:
        """Keep every cell, in one pass."""
        assert self.parent
        try:
            engine.make_pass(
                [Job(self.parent.layout, self._fetch, lambda *_: None)], "Decoding", plan
            )
        except BaseException:
            self.remove()
            raise
        self.parent = None

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "remove"}

    def _file(self, cell: Window, part: str) -> Path:
        return self.folder / f"{cell.top}-{cell.left}-{part}.npy"

    def _fetch(self, read: Reads, cell: Window) -> None:
        self.read(cell)

    def _keep(self, block: Block) -> None:
        np.save(self._file(block.window, "values"), np.ascontiguousarray(block.values))
        if block.mask is not None:
            np.save(self._file(block.window, "mask"), block.mask)
        self.kept.add(block.window)

    def read(self, window: Window) -> Block:
        if self.parent and window not in self.kept:
            block = self.parent.read(window)
            top, left = (at - at % side for at, side in zip(window[:2], self.cell, strict=True))
            if window == Window(top, left, *self.cell).clip(self.layout.grid.window):
                self._keep(block)
            return block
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
