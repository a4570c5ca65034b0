"""Arrays that are stored in compressed chunks, each of which can only be decoded whole."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rspca.errors import RspcaError
from rspca.files import scratch_folder
from rspca.kernels import Array

Key = tuple[slice, ...]  # with a start and a stop for each dimension, and no step


class Overlap(NamedTuple):
    """What one chunk has in common with a part of its array."""

    corner: tuple[int, ...]  # of the chunk, in the array
    in_chunk: Key
    in_part: Key


def overlaps(part: Key, chunks: Sequence[int]) -> Iterator[Overlap]:
    """Every chunk that holds some of `part`."""
    starts = (range(p.start // n * n, p.stop, n) for p, n in zip(part, chunks, strict=True))
    for corner in itertools.product(*starts):
        spans = [
            (max(p.start, at), min(p.stop, at + n), at, p.start)
            for p, at, n in zip(part, corner, chunks, strict=True)
        ]
        yield Overlap(
            corner,
            tuple(slice(start - at, stop - at) for start, stop, at, _ in spans),
            tuple(slice(start - at, stop - at) for start, stop, _, at in spans),
        )


def shape_of(part: Key) -> list[int]:
    return [span.stop - span.start for span in part]


class Unpacked:
    """Reads parts of an array through temporary files, into which each chunk is decoded once.

    This is for chunks that are far larger than a block, as when each band is one chunk.
    """

    def __init__(
        self, read: Callable[[Key], Array], shape: Sequence[int], chunks: Sequence[int]
    ) -> None:
        self.decode, self.shape, self.chunks = read, shape, chunks
        self._files: dict[tuple[int, ...], Path] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[Unpacked], tuple[object, ...]]:
        return Unpacked, (self.decode, self.shape, self.chunks)

    def __call__(self, part: Key) -> Array:
        found = list(overlaps(part, self.chunks))
        with self._lock:
            if new := [one.corner for one in found if one.corner not in self._files]:
                self._keep(new[0])  # alone, since it makes the folder
                with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
                    list(pool.map(self._keep, new[1:]))
        out = np.empty(shape_of(part), np.load(self._files[found[0].corner], "r").dtype)
        for one in found:
            out[one.in_part] = np.load(self._files[one.corner], "r")[one.in_chunk]
        return out

    def _keep(self, corner: tuple[int, ...]) -> None:
        ends = np.minimum(np.add(corner, self.chunks), self.shape).tolist()
        values = self.decode(tuple(map(slice, corner, ends)))
        file = self._folder / f"{'-'.join(map(str, corner))}.npy"
        try:
            np.save(file, values)
        except OSError as error:
            raise RspcaError(
                f"Cannot unpack the input's large chunks into {self._folder.parent}: "
                f"{error.strerror or error}. Make room, or pass --scratch with another folder."
            ) from None
        self._files[corner] = file

    @cached_property
    def _folder(self) -> Path:
        return scratch_folder(self)
