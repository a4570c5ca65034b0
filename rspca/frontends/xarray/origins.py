"""The files that an array was read from, whichever library read them."""

from __future__ import annotations

import io
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from rspca.io.areas import area_files
from rspca.io.arrays.axes import Data


def origins(data: Data) -> list[Path]:
    """The files that its encodings name, and any that its graph or its lazy reader refers to."""
    dataset = data.to_dataset(name="<values>") if isinstance(data, xarray.DataArray) else data
    finder = _Finder(io.BytesIO())
    things = [one.encoding.get("source") for one in (data, *dataset.variables.values())]
    things += [one._data for one in dataset.variables.values() if one.chunks is None]
    things += dict(data.__dask_graph__() or {}).values()
    for thing in things:
        with suppress(Exception):  # what cannot be pickled is searched only so far
            finder.dump(thing)
    found: list[Path] = []
    for text in finder.texts:
        with suppress(OSError, ValueError):
            found += area_files(text)
    return found


class _Finder(pickle.Pickler):
    """Pickling visits all that an object holds; this notes the texts, and skips the pixels."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.texts: set[str] = set()

    def persistent_id(self, thing: Any) -> int | None:
        if isinstance(thing, str | os.PathLike):
            if "." in (text := str(thing)) and len(text) < 4096:
                self.texts.add(text)
            return 0
        pixels = isinstance(thing, np.ndarray) and not thing.dtype.hasobject
        code = type(thing).__name__ in ("function", "lock", "RLock", "module")
        return 0 if pixels or code else None
