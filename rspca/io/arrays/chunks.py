"""Reading a dask array from chunks that someone else computes.

A source never computes a dask array. In a task, it reads the chunks that the task was given as
its dependencies. In the calling thread, it asks the `supplier`, which computes each chunk once.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from itertools import accumulate, product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rspca.io.arrays.whole_file import WholeFile, whole_file
from rspca.kernels import Array

T = TypeVar("T")
Key = tuple[Any, ...]  # dask's name for one chunk: the array's name, and the chunk's indices

# A task's chunks by their keys, or the `Tasks` that can compute any.
supplier: ContextVar[Any] = ContextVar("supplier", default=None)


class Unsupplied(LookupError):
    """A task read chunks that it was not given. Their keys are the arguments."""


def supplied(keys: Sequence[Key], work: Callable[..., T], values: Sequence[Array], *args: Any) -> T:
    """`work(*args)`, in which the chunks of these keys have these values."""
    before = supplier.set(dict(zip(keys, values, strict=True)))
    try:
        return work(*args)
    finally:
        supplier.reset(before)


class Part(NamedTuple):
    """An xarray variable that is read by slices, wherever its values are."""

    sizes: dict[Hashable, int]
    values: Any  # the variable itself, its `WholeFile` or its `Chunks`
    file: WholeFile | None

    @classmethod
    def of(cls, variable: Any) -> Part:
        file = whole_file(variable)
        values = (file or variable) if variable.chunks is None else Chunks(variable.data, file)
        return cls(dict(variable.sizes), values, file)

    def ordered(self, slices: Mapping[Hashable, slice]) -> tuple[slice, ...]:
        return tuple(slice(*slices.get(d, slice(n)).indices(n)) for d, n in self.sizes.items())

    def read(self, slices: Mapping[Hashable, slice]) -> Array:
        return np.asarray(self.values[self.ordered(slices)])


class Chunks:
    """A dask array that is sliced into NumPy arrays. Its graph stays behind when it is pickled."""

    def __init__(self, array: Any, direct: WholeFile | None) -> None:
        self.array, self.name, self.dtype = array, array.name, array.dtype
        self.edges = [[0, *accumulate(sizes)] for sizes in array.chunks]
        self.direct = direct  # read instead, unless the chunks are at hand

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "array": None}

    def keys(self, slices: Sequence[slice]) -> list[Key]:
        """The chunks that hold a part of the array."""
        spans = (
            range(bisect_right(edges, part.start) - 1, bisect_left(edges, part.stop))
            for edges, part in zip(self.edges, slices, strict=True)
        )
        return list(product([self.name], *spans))

    def __getitem__(self, slices: tuple[slice, ...]) -> Array:
        keys, given = self.keys(slices), supplier.get()
        if isinstance(given, dict) and all(key in given for key in keys):
            values = [given[key] for key in keys]
        elif self.direct is not None:
            return self.direct[slices]
        elif isinstance(given, dict):
            raise Unsupplied(*keys)
        elif given is None:
            return np.asarray(self.array[slices])
        else:
            values = given.fetch(self.array, keys)
        whole = np.empty([part.stop - part.start for part in slices], self.dtype)
        for key, chunk in zip(keys, values, strict=True):
            there, here = zip(*map(_overlap, self.edges, key[1:], slices), strict=True)
            if len(keys) == 1:
                return np.asarray(chunk[there])
            whole[here] = chunk[there]
        return whole


def _overlap(edges: list[int], index: int, part: slice) -> tuple[slice, slice]:
    """What a chunk and a slice share along one axis, counted from the start of each."""
    first = edges[index]
    start, stop = max(first, part.start), min(edges[index + 1], part.stop)
    return slice(start - first, stop - first), slice(start - part.start, stop - part.start)
