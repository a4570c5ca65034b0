"""New values for some samples of a window, and a per-process cache of them."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.sources.grid import Window
from rspca.sources.source import Block

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 1024  # what an entry without edits is charged
_CELL = 256  # side of the lattice by which entries are looked up

Cell = tuple[int, ...]
# One valid sample that was given another value.
PATCH = np.dtype(
    [
        ("band", "i4"),  # from 0
        ("row", "i4"),  # on the band's native grid
        ("col", "i4"),
        ("original", "f8"),  # stored units
        ("replacement", "f8"),
        ("score", "f4"),  # the detector's; NaN for a valid sample in an area the user named
    ]
)


class Edits(NamedTuple):
    """One element for each sample that gets a value. Positions are the scene's."""

    band: Array
    row: Array
    col: Array
    value: Array  # in the stored type
    score: Array  # the detector's; NaN for a hole

    @classmethod
    def of(cls, values: Array, window: Window, at: Sequence[Array], score: Array) -> Edits:
        """The samples `at` (band, y, x) of `values`, which cover `window`."""
        band, y, x = (index.astype(np.int32) for index in at)
        score = score.astype(np.float32, copy=False)
        return cls(band, y + window.top, x + window.left, values[tuple(at)], score)

    @classmethod
    def join(cls, parts: Sequence[Edits]) -> Edits:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, window: Window) -> tuple[Array, Array, Array]:
        """Indices into a cube that covers `window`."""
        return self.band, self.row - window.top, self.col - window.left

    def where(self, flags: Array) -> Edits:
        return self if flags.all() else Edits(*(field[flags] for field in self))

    def inside(self, window: Window) -> Edits:
        (top, bottom), (left, right) = window.ranges
        row, col = self.row, self.col
        return self.where((row >= top) & (row < bottom) & (col >= left) & (col < right))


class Edited(NamedTuple):
    """What edits did to a window, without its pixels."""

    window: Window
    edits: Edits
    original: Array  # the value that each edit replaced
    valid: Array | None  # (band, y, x) before the edits; None if all were, or no gap is filled

    def changes(self, window: Window, bands: int, keep: Array | None) -> tuple[Array, Array]:
        """In a part of the window, at the pixels that `keep` flags: the PATCH records, and
        (2, band) counts of the missing samples that were filled and that were left."""
        edits, kept = self.edits, np.zeros(self.window.shape, bool)
        part = window.inside(self.window)
        kept[part] = True if keep is None else keep
        at, gaps = edits.at(self.window), np.zeros((2, bands), int)
        counted = kept[at[1:]]
        if self.valid is not None:
            gaps[0] = np.bincount(edits.band[counted & ~self.valid[at]], minlength=bands)
            gaps[1] = [np.count_nonzero(kept > plane) for plane in self.valid] - gaps[0]
            counted &= self.valid[at]
        counted &= self.original != edits.value
        # One key, which is in order already unless gaps were filled, sorts far sooner than three.
        order = np.flatnonzero(counted)
        key = np.ravel_multi_index(at, (bands, *self.window.shape))[order]
        order = order[np.argsort(key, kind="stable")]
        fields = edits.band, edits.row, edits.col, self.original, edits.value, edits.score
        return np.asarray(np.rec.fromarrays([one[order] for one in fields], PATCH), PATCH), gaps


def apply_edits(block: Block, edits: Edits, fills_gaps: bool) -> tuple[Block, Edited]:
    """A copy of `block` with the edits made, and the record of them."""
    at, values, mask = edits.at(block.window), block.values, block.mask
    edited = Edited(block.window, edits, values[at], block.valid_samples if fills_gaps else None)
    if len(edits.band):
        values = values.copy(order="K")
        values[at] = edits.value
    if mask is not None and edited.valid is not None and not edited.valid[at].all():
        mask = np.broadcast_to(mask, values.shape).copy()
        mask[at] = True
        mask = mask[:1] if (mask == mask[0]).all() else mask
    return replace(block, values=values, mask=mask), edited


def _cells(window: Window) -> Iterator[Cell]:
    return product(*(range(start // _CELL, -(-end // _CELL)) for start, end in window.ranges))


class _Cache:
    """Edits by source and window, `CACHE_BYTES` of them at most.

    A source's entries give way only to another source's. Passes go through the blocks in the
    same order, so dropping the oldest would drop each just before it is needed.
    """

    def __init__(self) -> None:
        # By source, then by each cell of a lattice that the window meets.
        self._entries: dict[str, dict[Cell, dict[Window, Edits]]] = {}
        self._bytes: dict[str, int] = {}
        # Reentrant, because the garbage collector may release a source at any moment.
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return sum(self._bytes.copy().values())

    def put(self, token: str, window: Window, edits: Edits) -> None:
        size = _ENTRY_BYTES + sum(field.nbytes for field in edits)
        with self._lock:
            held = self._bytes.get(token, 0)
            if held + size > CACHE_BYTES or window in self._near(token, window):
                return
            for other in self._bytes.copy():
                if other != token and self.size + size > CACHE_BYTES:
                    self.release(other)
            for cell in _cells(window):
                self._entries.setdefault(token, {}).setdefault(cell, {})[window] = edits
            self._bytes[token] = held + size

    def get(self, token: str, window: Window) -> Edits | None:
        """The edits of a window, if cached windows cover it."""
        entries = self._near(token, window)
        if window in entries:
            return entries[window]
        overlaps = {other: part for other in entries if (part := other.clip(window)).size}
        if sum(part.size for part in overlaps.values()) < window.size:
            return None
        bare, parts = np.ones(window.shape, bool), []
        for other, part in overlaps.items():
            edits = entries[other].inside(part)
            parts.append(edits.where(bare[edits.at(window)[1:]]))
            bare[part.inside(window)] = False
        return None if bare.any() else Edits.join(parts)

    def _near(self, token: str, window: Window) -> dict[Window, Edits]:
        entries: dict[Window, Edits] = {}
        with self._lock:
            for cell in _cells(window):
                entries |= self._entries.get(token, {}).get(cell, {})
        return entries

    def release(self, token: str) -> None:
        with self._lock:
            self._entries.pop(token, None)
            self._bytes.pop(token, None)


cache = _Cache()
