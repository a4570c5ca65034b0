"""Compute the chunks of dask arrays as blocks ask for them: each task once, in bounded memory.

`dask.compute` would not do for a pass. It returns everything at once, where blocks must be taken
one by one, and two calls repeat whatever their graphs share.
"""

from __future__ import annotations

import itertools
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask.core
import numpy as np
from dask.task_spec import DataNode

from rspca.engine.cluster import Cluster
from rspca.engine.cost import default_workers
from rspca.engine.needs import Needs
from rspca.engine.passes import values_of
from rspca.files import remove_temporary_folders, temporary_folder
from rspca.io.arrays.chunks import Key
from rspca.sources.grid import Window

HELD_BYTES = 256_000_000  # of computed chunks; more wait in scratch space
_READER = "reader"  # among the users of a chunk, this stands for the sources that read it


class Tasks:
    """The graphs of one call's arrays. A result is held until all that use it have started.

    Tasks run on the `cluster`, or else in the threads that ask for their results.
    """

    def __init__(self, cluster: Cluster | None, scratch: str | None) -> None:
        self.cluster, self._shelf = cluster, _Shelf(Path(scratch or tempfile.gettempdir()))
        self._graph: dict[Any, Any] = {}
        self._names: set[str] = set()  # of the layers in `_graph`
        self._arrays: dict[str, int] = {}  # their bytes, by name
        self._inputs: dict[Any, set[Any]] = {}
        self._users: defaultdict[Any, set[Any]] = defaultdict(set)
        self._held: dict[Any, Any] = {}  # a future or a `_Node` for each task started
        self._waiting: dict[Any, set[Any]] = {}  # its users that have not started

    def add(self, array: Any) -> None:
        if array.name in self._arrays:
            return
        self._arrays[array.name] = array.nbytes
        for name, layer in array.dask.layers.items():
            if name not in self._names:
                self._names.add(name)
                self._graph.update(layer)
        keys = list(dask.core.flatten(array.__dask_keys__()))
        for key in keys:
            self._users[key].add(_READER)
        while keys:
            if (key := keys.pop()) not in self._inputs:
                self._inputs[key] = dask.core.get_dependencies(self._graph, key) - {key}
                keys += self._inputs[key]
                for one in self._inputs[key]:
                    self._users[one].add(key)

    def fetch(self, array: Any, keys: Sequence[Key]) -> list[Any]:
        """The values of chunks, which are then held for the next pass."""
        self.add(array)
        started = self.start(keys)
        if self.cluster:
            return [self.cluster.result(future) for future in started]
        if len(started) == 1:
            return [started[0].result()]
        with ThreadPoolExecutor(default_workers()) as pool:
            return list(pool.map(_Node.result, started))

    def start(self, keys: Sequence[Key]) -> list[Any]:
        """Futures or nodes for chunks, with all that they depend on."""
        fresh = self._missing(keys)
        inputs = {one for key in fresh for one in self._inputs[key]}
        for key in fresh:
            self._waiting[key] = self._users[key] - self._held.keys()
        for key in fresh:
            for one in self._inputs[key]:
                self._waiting[one].discard(key)
        if not self.cluster:
            for key in fresh:
                nodes = {one: self._held[one] for one in self._inputs[key]}
                self._held[key] = _Node(key, self._graph[key], nodes, self._shelf)
        elif fresh:
            graph = {key: self._held.get(key, self._graph[key]) for key in (*inputs, *fresh)}
            kept = [key for key in fresh if self._waiting[key] or key in keys]
            self._held.update(zip(kept, self.cluster.start(graph, kept), strict=True))
        started = [self._held[key] for key in keys]
        self._drop(inputs)
        return started

    def release(self, keys: Sequence[Key]) -> None:
        """The pass has no more need of these chunks. Small arrays stay for the next one."""
        if sum(self._arrays.values()) > HELD_BYTES / 2:
            for key in keys:
                self._waiting[key].discard(_READER)
            self._drop(keys)

    def feed(self, needs: Sequence[Needs], windows: Sequence[Window], halo: int) -> Feed:
        return Feed(self, needs, windows, halo)

    def close(self) -> None:
        self._held.clear()
        self._shelf.close()

    def _missing(self, keys: Sequence[Key]) -> list[Any]:
        """The tasks to start for these keys, each after its inputs."""
        found: dict[Any, None] = {}
        stack = list(keys)
        while stack:
            if (key := stack[-1]) in self._held or key in found:
                stack.pop()
            elif more := [k for k in self._inputs[key] if k not in found and k not in self._held]:
                stack += more
            else:
                found[key] = None
        return list(found)

    def _drop(self, keys: Iterable[Any]) -> None:
        for key in keys:
            if not self._waiting[key]:
                self._held.pop(key, None)


class Feed:
    """The chunks for each block of a pass. Blocks are put in an order that holds few at once."""

    def __init__(
        self, tasks: Tasks, needs: Sequence[Needs], windows: Sequence[Window], halo: int
    ) -> None:
        arrays = {c.name: c.array for one in needs for c in one.chunks if c.direct is None}
        for array in arrays.values():
            tasks.add(array)
        self.tasks, self._keys = tasks, dict[Window, list[Key]]()
        for window in windows:
            keys = (key for one in needs if arrays for key in one.keys(window.grow(halo)))
            self._keys[window] = [key for key in dict.fromkeys(keys) if key[0] in arrays]
        self.windows = sorted(windows, key=lambda window: self._keys[window][:1])
        self._last = {key: window for window in self.windows for key in self._keys[window]}

    def __call__(self, window: Window, more: Sequence[Key]) -> tuple[list[Key], list[Any]]:
        """The keys of a block's chunks and of `more`, and their futures or nodes."""
        keys = self._keys[window] = list(dict.fromkeys([*self._keys[window], *more]))
        started = self.tasks.start(keys)
        self.tasks.release([key for key in keys if self._last.get(key, window) == window])
        return keys, started


class _Node:
    """A task that the first thread to need it runs."""

    def __init__(self, key: Any, task: Any, inputs: dict[Any, _Node], shelf: _Shelf) -> None:
        self.key, self.task, self.inputs, self.shelf = key, task, inputs, shelf
        self.value: Any = None
        self._done, self._lock = False, threading.Lock()

    def run(self, wait: bool = True) -> None:
        if not self._lock.acquire(wait):
            return
        try:
            if not self._done:
                values = zip(self.inputs, values_of([*self.inputs.values()]), strict=True)
                graph = {key: DataNode(key, value) for key, value in values}
                self.value = dask.core.get(graph | {self.key: self.task}, [self.key])[0]
                self._done, self.inputs = True, {}
                # Data that the graph itself holds is in memory anyway.
                if isinstance(self.value, np.ndarray) and dask.core.istask(self.task):
                    self.shelf.put(self)
        finally:
            self._lock.release()

    def result(self) -> Any:
        self.run()
        value = self.value
        return np.asarray(np.load(value.file, "c")) if isinstance(value, _Saved) else value


class _Saved:
    """An array in a file, which goes when this does."""

    def __init__(self, file: Path, values: np.ndarray) -> None:
        self.file = file
        np.save(file, values)

    def __del__(self) -> None:
        with suppress(OSError):
            self.file.unlink()


class _Shelf:
    """Counts the arrays that nodes hold, and moves the oldest to files beyond HELD_BYTES."""

    def __init__(self, parent: Path) -> None:
        self._parent, self._folder = parent, list[Path]()
        self._nodes: dict[int, tuple[weakref.ref[_Node], int]] = {}
        self._bytes, self._numbers = 0, itertools.count()
        self._lock = threading.RLock()  # garbage collection may call `_take` while it is held

    def put(self, node: _Node) -> None:
        if type(node.value) is not np.ndarray or node.value.dtype.hasobject:
            return
        with self._lock:
            number = next(self._numbers)
            self._nodes[number] = weakref.ref(node, lambda _: self._take(number)), node.value.nbytes
            self._bytes += node.value.nbytes
            while self._bytes > HELD_BYTES and len(self._nodes) > 1:
                if oldest := self._take(first := next(iter(self._nodes))):
                    if not self._folder:
                        self._parent.mkdir(parents=True, exist_ok=True)
                        self._folder.append(temporary_folder(self._parent, private=True))
                    oldest.value = _Saved(self._folder[0] / f"{first}.npy", oldest.value)

    def _take(self, number: int) -> _Node | None:
        with self._lock:
            node, size = self._nodes.pop(number, (lambda: None, 0))
            self._bytes -= size
            return node()

    def close(self) -> None:
        for folder in self._folder:
            remove_temporary_folders(folder)
