"""A source as a dask array, whose graph holds those of the arrays that the source reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, product
from operator import itemgetter
from typing import Any

import dask.array
import numpy as np
import xarray
from dask.array.core import normalize_chunks
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from rspca.engine.needs import Needs
from rspca.io.arrays.axes import Data
from rspca.io.arrays.chunks import supplied
from rspca.kernels import Array
from rspca.sources.grid import Window
from rspca.sources.scene import Scene
from rspca.sources.source import Layout, Source, physical_block

CHUNK_BYTES = 32_000_000
_PIXELS = "rspca-pixels-"  # starts the key under which a graph holds its `Pixels`


@dataclass
class Pixels:
    """What a lazy cube is read from. Only the source goes with it to another process."""

    source: Source
    token: str
    scene: Scene | None = None  # the short cut: it gives what reading the cube would give
    made: dict[str, Any] = field(default_factory=dict)  # about the run that made the cube
    flips: dict[Any, slice] = field(default_factory=dict)  # from the scene to the cube
    _labels: Any = None
    _names: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pixels, (self.source, self.token)

    def __dask_tokenize__(self) -> str:
        return self.token

    def stand_for(self, data: Data) -> None:
        self._names, self._labels = _names(data), _labels(data)

    def stands_for(self, data: Data) -> bool:
        if self._names != _names(data):
            return False
        dims, labels = _labels(data)
        return dims == self._labels[0] and all(
            map(xarray.Dataset.identical, labels, self._labels[1])
        )


def pixels_behind(data: Data) -> Pixels | None:
    """What rspca made this cube from, unless its values or its labels have changed since."""
    graph = data.__dask_graph__()
    for name, layer in getattr(graph, "layers", {}).items():
        if name.startswith(_PIXELS) and (pixels := layer[name]()).stands_for(data):
            return pixels
    return None


def _arrays(data: Data) -> list[xarray.DataArray]:
    return [data] if isinstance(data, xarray.DataArray) else list(data.values())


def _names(data: Data) -> tuple[str, ...]:
    return tuple(one.data.name if one.chunks else "" for one in _arrays(data))


def _labels(data: Data) -> tuple[Any, list[xarray.Dataset]]:
    """A copy of all but the values."""
    parts = [data, *_arrays(data)] if isinstance(data, xarray.Dataset) else [data]
    labels = [one.coords.to_dataset().assign_attrs(one.attrs).copy(deep=True) for one in parts]
    return [(one.dims, data is one or one.name) for one in _arrays(data)], labels


def usual_chunks(layout: Layout) -> tuple[int, ...]:
    """All bands, and whole tiles of the file up to about CHUNK_BYTES."""
    side = max(int((CHUNK_BYTES / (4 * len(layout.bands))) ** 0.5) // 128 * 128, 128)
    return -1, *(max(side // tile, 1) * tile for tile in layout.tile)


def lazy_values(pixels: Pixels, chunks: Any) -> dask.array.Array:
    """(band, y, x) physical values, NaN where missing."""
    layout = pixels.source.layout
    shape = len(layout.bands), *layout.grid.window.shape
    return _lazy(pixels, normalize_chunks(chunks, shape), _values, 0)


def lazy_with_defects(pixels: Pixels, chunks: Any) -> tuple[dask.array.Array, dask.array.Array]:
    """The values and, from the same reads, (y, x) flags of the pixels that stay out of fits."""
    bands, *plane = chunks
    both = _lazy(pixels, chunks, _values_and_defects, 1)
    values = both.map_blocks(itemgetter(slice(-1)), chunks=chunks, meta=both._meta)
    ones = (1,) * len(bands)
    defects = both.map_blocks(itemgetter(slice(-1, None)), chunks=(ones, *plane), meta=both._meta)
    return values, defects.any(axis=0)


def _lazy(pixels: Pixels, chunks: Any, read: Callable[..., Array], extra: int) -> dask.array.Array:
    """A task for each chunk, to whose bands `read` adds `extra` planes."""
    layout, token = pixels.source.layout, dask.base.tokenize(pixels.token, chunks)
    name, holder = f"rspca-{token}", _PIXELS + token
    needs, tasks = Needs(pixels.source, layout.grid), dict[Any, Task]()
    spans = (enumerate(pairwise([0, *accumulate(sizes)])) for sizes in chunks)
    for (b, bands), (i, rows), (j, columns) in product(*spans):
        window = Window(rows[0], columns[0], rows[1] - rows[0], columns[1] - columns[0])
        key, keys = (name, b, i, j), needs.keys(window)
        given = List(*map(TaskRef, keys))
        tasks[key] = Task(key, supplied, keys, read, given, TaskRef(holder), range(*bands), window)
    inputs = {one.name: one.array for one in needs.chunks}
    graph = HighLevelGraph.merge(*(array.dask for array in inputs.values()))
    graph = HighLevelGraph(
        {**graph.layers, holder: {holder: DataNode(holder, pixels)}, name: tasks},
        {**graph.dependencies, holder: set(), name: {holder, *inputs}},
    )
    meta = np.empty((0, 0, 0), np.result_type(layout.dtype, np.float32))
    return dask.array.Array(
        graph, name, (tuple(n + extra for n in chunks[0]), *chunks[1:]), meta=meta
    )


def _values(pixels: Pixels, bands: range, window: Window) -> Array:
    source = pixels.source.select(bands)
    return physical_block(source.read(window), source.layout)


def _values_and_defects(pixels: Pixels, bands: range, window: Window) -> Array:
    source = pixels.source.select(bands)
    block = source.read(window)
    unfit = np.zeros(window.shape, bool) if block.fit is None else ~block.fit
    return np.concatenate([physical_block(block, source.layout), unfit[None]])
