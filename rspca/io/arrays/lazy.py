"""The arrays of a file as xarray variables that read only what is asked of them."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from rspca.errors import RspcaError
from rspca.files import scratch_folder
from rspca.io.archives import MEMBER, extract
from rspca.io.arrays.backends import BACKENDS, Node
from rspca.io.arrays.chunked import Key, Unpacked
from rspca.io.arrays.formats import format_of
from rspca.io.locations import file_name, is_path, is_remote, redact, safe_name
from rspca.io.raster.handles import FILTERING, Handles
from rspca.io.raster.unreadable import refusal_of
from rspca.kernels import Array

_SIGNED_KEYS = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max")


class ArrayFile:
    """One NetCDF, HDF5 or Zarr file. One at a URL or in an archive is read from a copy."""

    def __init__(self, location: str) -> None:
        self.location, self.shown = location, redact(location)
        self.path = Path(location).absolute() if is_path(location) else self._copy()
        self.format = format_of(str(self.path))
        if self.format is None:
            refusal = refusal_of(self.path, self.shown)
            raise RspcaError(refusal or f"{self.shown} is not NetCDF or HDF5. Check its suffix.")
        self._backend = BACKENDS[self.format](str(self.path))
        self._stamp = self._status()
        self._unpacked: dict[str, Unpacked] = {}

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Another machine makes a copy of its own.
        local = is_path(self.location)
        return super().__reduce_ex__(protocol) if local else (_fetched, (self.location,))

    def _copy(self) -> Path:
        path = scratch_folder(self) / safe_name(file_name(self.location))
        if MEMBER.fullmatch(self.location) and not is_remote(self.location):
            extract(self.location, path)
            return path
        with Handles(self.location).borrow(), FILTERING, warnings.catch_warnings(action="ignore"):
            rasterio.shutil.copyfiles(self.location, path)
        return path

    def _status(self) -> object:
        """What changes if the file does. A folder's time changes with any file that is added."""
        status = self.path.stat() if self.path.is_file() else None
        return (status.st_size, status.st_mtime_ns) if status else self.path.exists()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        if self._status() != self._stamp:
            raise RspcaError(
                f"{self.shown} has changed or gone since it was opened. Open it again."
            )
        try:
            yield
        except RspcaError:
            raise
        except Exception as error:  # each library and each of its codecs has errors of its own
            reason = str(error).partition("\n")[0].rstrip(".")
            advice = (
                "If it is compressed by a plugin, rewrite it with nccopy -d 1 or h5repack -f GZIP=1"
                if "plugin" in reason or "required filter" in reason
                else "It is truncated or damaged, or is being written; fetch it again"
            )
            raise RspcaError(
                f"Cannot read {self.shown} as {self.format}: {reason}. {advice}."
            ) from None

    def nodes(self) -> list[Node]:
        with self._failures(), FILTERING, warnings.catch_warnings(action="ignore"):
            return list(self._backend.nodes())

    def read(self, path: str, key: Key) -> Array:
        with self._failures():
            unpacked = self._unpacked.get(path)
            return unpacked(key) if unpacked else self._backend.read(path, key)

    def unpack(self, node: Node) -> None:
        """From now on, decode each of the array's chunks only once."""
        if node.chunks and node.path not in self._unpacked:
            read = partial(self._backend.read, node.path)
            self._unpacked[node.path] = Unpacked(read, node.shape, node.chunks)


@lru_cache(8)
def _fetched(location: str) -> ArrayFile:
    return ArrayFile(location)


class _Lazy(BackendArray):
    def __init__(self, file: ArrayFile, node: Node, dtype: np.dtype) -> None:
        self.file, self.path, self.shape, self.dtype = file, node.path, tuple(node.shape), dtype

    def __getitem__(self, key: Any) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._read)

    def _read(self, key: tuple[slice | int, ...]) -> Array:
        spans = [
            range(size)[part if isinstance(part, slice) else slice(part, part + 1 or None)]
            for size, part in zip(self.shape, key, strict=True)
        ]
        if all(spans):
            values = self.file.read(self.path, tuple(slice(s[0], s[-1] + 1) for s in spans))
        else:
            values = np.empty([len(span) and span[-1] + 1 - span[0] for span in spans], self.dtype)
        steps = tuple(slice(None, None, p.step) if isinstance(p, slice) else 0 for p in key)
        return np.asarray(values[(*steps, ...)], self.dtype)


def lazy_variable(file: ArrayFile, node: Node) -> xarray.Variable:
    """An array as it is stored, with CF's attributes not yet applied.

    Dimensions without a name of their own are called axis_1, axis_2 and so on.
    """
    assert node.dtype is not None
    dtype, attrs = np.dtype(node.dtype), dict(node.attrs)
    dtype = np.dtype("O") if dtype.kind == "T" else dtype.newbyteorder("=")
    if dtype.kind == "i" and str(attrs.pop("_Unsigned", "")).lower() == "true":
        dtype = np.dtype(f"u{dtype.itemsize}")
        for key in attrs.keys() & _SIGNED_KEYS:
            if np.asarray(attrs[key]).dtype.kind == "i":
                attrs[key] = np.asarray(attrs[key]).astype(dtype)[()]
    names = list(node.dims) if len(node.dims) == len(node.shape) else [None] * len(node.shape)
    dims = [
        name if name and name not in names[:place] else f"axis_{place + 1}"
        for place, name in enumerate(names)
    ]
    encoding: dict[str, Any] = {"dtype": dtype, "path": node.path}
    if node.chunks:
        encoding["preferred_chunks"] = dict(zip(dims, node.chunks, strict=True))
    data = indexing.LazilyIndexedArray(_Lazy(file, node, dtype))
    return xarray.Variable(dims, data, attrs, encoding)
