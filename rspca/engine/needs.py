"""Which chunks of which dask arrays the read of a window may touch.

This follows from the sources themselves: from those that each one holds, from their grids, and
from their halos. One that may read further than its halo says how far, in `reach`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from types import MethodType
from typing import Any

from rspca.io.arrays.chunks import Chunks, Key
from rspca.sources.geometry import footprint, steps, window_on
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Layout, Source
from rspca.sources.stack import Cropped


class Needs:
    """The needs of `reader`, which is a source or holds some, and takes windows of `grid`."""

    def __init__(self, reader: Any, grid: Grid) -> None:
        self.grid, self.chunks = grid, list[Chunks]()
        self._parts: dict[Source, list[Source]] = {}
        self._roots = [one for one in _held(reader, set()) if self._leads_to_chunks(one)]

    def _leads_to_chunks(self, source: Source) -> bool:
        if source not in self._parts:
            self.chunks += getattr(source, "chunks", ())
            held = _held(vars(source), {id(source)})
            self._parts[source] = list(filter(self._leads_to_chunks, held))
        return bool(self._parts[source] or getattr(source, "chunks", ()))

    def keys(self, window: Window) -> list[Key]:
        found = (self._keys(one, _moved(window, self.grid, one.layout.grid)) for one in self._roots)
        return list(dict.fromkeys(key for keys in found for key in keys))

    def _keys(self, source: Any, window: Window) -> Iterator[Key]:
        layout = source.layout
        if not (window := window.clip(layout.grid.window)).size:
            return
        if hasattr(source, "chunks"):
            yield from source.keys(window)
        for part in self._parts[source]:
            if isinstance(source, Cropped):
                yield from self._keys(part, window.shift(source.window.top, source.window.left))
                continue
            halo = max(layout.halo - part.layout.halo, 0)
            around = source.reach(window) if hasattr(source, "reach") else window.grow(halo)
            yield from self._keys(part, _moved(around, layout.grid, part.layout.grid))


def _moved(window: Window, grid: Grid, other: Grid) -> Window:
    """A window on another grid, with what resampling reads around it."""
    if (place := window_on(grid, other)) is not None:
        return window.shift(place.top, place.left)
    there = footprint(grid.crop(window.grow(2)), other)
    return there.grow(2 + math.ceil(max(steps(grid, other)))) if there.size else there


def _held(thing: Any, seen: set[int]) -> Iterator[Source]:
    """The sources in an object, in its containers and in those of its attributes that are ours."""
    if id(thing) in seen or isinstance(thing, Layout | Grid):
        return
    inside: Any = ()
    if isinstance(thing, Source):
        yield thing
    elif isinstance(thing, Mapping):
        inside = (*thing.keys(), *thing.values())
    elif isinstance(thing, tuple | list):
        inside = thing
    elif isinstance(thing, partial):
        inside = (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, MethodType):
        inside = (thing.__self__,)
    elif type(thing).__module__.startswith("rspca."):
        inside = getattr(thing, "__dict__", {}).values()
    seen.add(id(thing))
    for item in inside:
        yield from _held(item, seen)
