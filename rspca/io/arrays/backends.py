"""Listing and reading the arrays of each format: HDF5 by h5py, NetCDF-3 by SciPy, Zarr by zarr.

HDF5 and NetCDF-3 files are opened anew for each read, so any number of them can be in use.
"""

from __future__ import annotations

import base64
import itertools
import math
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rspca.io.arrays.chunked import Key, overlaps, shape_of
from rspca.io.arrays.formats import zarr_root
from rspca.io.locations import natural_order
from rspca.kernels import Array

# What NetCDF leaves in samples that were never written.
_DEFAULT_FILL = {"f4": 15 * 2.0**119, "f8": 15 * 2.0**119, "i2": 1 - 2**15, "i4": 1 - 2**31}
_DEFAULT_FILL |= {"u2": 2**16 - 1, "u4": 2**32 - 1}
_BOOKKEEPING = re.compile("DIMENSION_LIST|REFERENCE_LIST|CLASS|NAME|_Netcdf4.*|_NCProperties")
_SHUFFLE, _DEFLATE = 2, 1  # HDF5's numbers for these filters


@dataclass(frozen=True)
class Node:
    """An array of a file or, without a `dtype`, a group."""

    path: str
    attrs: dict[str, Any]
    dtype: np.dtype | None = None
    shape: Sequence[int] = ()
    dims: Sequence[str | None] = field(default_factory=tuple)
    chunks: Sequence[int] | None = None  # given where chunks are read whole


def _plain(value: Any) -> Any:
    """An attribute with its bytes as text, and without an array around a single value."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.ravel()[0]
    if isinstance(value, str):  # h5py escapes the bytes that are not UTF-8
        value = value.encode(errors="surrogateescape")
    return value.decode(errors="replace").rstrip("\0") if isinstance(value, bytes) else value


def _with_default_fill(attrs: dict[str, Any], dtype: np.dtype) -> dict[str, Any]:
    fill = _DEFAULT_FILL.get(dtype.str[1:])
    declared = not {"_FillValue", "missing_value", "_Unsigned"}.isdisjoint(attrs)
    return attrs if declared or fill is None else {**attrs, "_FillValue": fill}


class Classic:
    """NetCDF-3."""

    def __init__(self, path: str) -> None:
        self.path = path

    def nodes(self) -> list[Node]:
        from scipy.io import netcdf_file

        def attrs(item: Any) -> dict[str, Any]:
            return {key: _plain(value) for key, value in item._attributes.items()}

        with netcdf_file(self.path) as file:
            return [Node("", attrs(file))] + [
                Node(name, own, v.data.dtype, v.shape, v.dimensions)
                for name, v in file.variables.items()
                for own in [
                    _with_default_fill(attrs(v), v.data.dtype) if len(v.shape) > 1 else attrs(v)
                ]
            ]

    def read(self, path: str, key: Key) -> Array:
        from scipy.io import netcdf_file

        # SciPy maps the file, and pages that stay mapped would count as the process's memory.
        with netcdf_file(self.path) as file:
            dtype = file.variables[path].data.dtype.newbyteorder("=")
            return np.array(file.variables[path].data[key], dtype)


class Hdf5:
    """HDF5, and NetCDF-4, which names its dimensions by HDF5's dimension scales."""

    def __init__(self, path: str) -> None:
        self.path = path

    def nodes(self) -> list[Node]:
        import h5py

        with h5py.File(self.path) as file:
            return list(self._walk(file, set()))

    def _walk(self, group: Any, seen: set[Any]) -> Iterator[Node]:
        import h5py

        seen.add(group.id)
        yield Node(group.name.strip("/"), self._attrs(group))
        names = list(group)  # in the order of their creation, if the file keeps that
        for name in sorted(names, key=natural_order) if names == sorted(names) else names:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                continue
            item = group[name]
            if isinstance(item, h5py.Group) and item.id not in seen:
                yield from self._walk(item, seen)
            elif isinstance(item, h5py.Dataset) and item.shape is not None:
                bare = "but not a netCDF variable" in str(item.attrs.get("NAME"))
                yield from [] if bare else [self._node(item)]

    def _attrs(self, item: Any) -> dict[str, Any]:
        attrs = {}
        for key in itertools.filterfalse(_BOOKKEEPING.fullmatch, item.attrs):
            with suppress(OSError, TypeError):  # a type that NumPy does not have
                attrs[key] = _plain(item.attrs[key])
        return attrs

    def _node(self, item: Any) -> Node:
        attrs = self._attrs(item)
        if item.ndim > 1 and item.dtype.kind in "iuf":
            filled = _with_default_fill(attrs, item.dtype)
            attrs = (
                filled if np.array_equal(filled.get("_FillValue", ()), item.fillvalue) else attrs
            )
        dims = [
            (dim[0].name or "").rpartition("/")[2] if len(dim) else dim.label for dim in item.dims
        ]
        if item.is_scale and item.ndim == 1:
            dims = [item.name.rpartition("/")[2]]
        listed = str(attrs.get("Dimension_Labels") or attrs.get("DimensionNames")).split(",")
        if not any(dims) and len(listed) == item.ndim > 1:
            dims = [name.strip() for name in listed]
        chunks = item.chunks if _by_chunks(item) else None
        return Node(item.name.strip("/"), attrs, item.dtype, item.shape, dims, chunks)

    def read(self, path: str, key: Key) -> Array:
        import h5py

        # Without a cache, HDF5 reads just the wanted part of an uncompressed chunk.
        with h5py.File(self.path, rdcc_nbytes=0) as file:
            item = file[path]
            simple = _filters(item) in ([], [_DEFLATE], [_SHUFFLE, _DEFLATE])
            if simple and item.dtype.kind in "iuf" and _by_chunks(item):
                return _from_chunks(item, key)
            return np.asarray(item[key])


def _filters(item: Any) -> list[int]:
    settings = item.id.get_create_plist()
    return [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]


def _by_chunks(item: Any) -> bool:
    """Whether chunks are read whole: they are compressed, or cut the array into short runs."""
    if item.chunks is None or _filters(item):
        return item.chunks is not None
    return item.chunks[-1] < min(item.shape[-1], 1024)


def _from_chunks(item: Any, key: Key) -> Array:
    """Part of a chunked array. HDF5 would decode it under a lock that all threads share."""
    out = np.empty(shape_of(key), item.dtype)
    chunks, width, filters = item.chunks, out.itemsize, _filters(item)
    for corner, there, here in overlaps(key, chunks):
        try:
            irregular, stored = item.id.read_direct_chunk(corner)  # with a filter skipped
        except RuntimeError:  # never written
            irregular = True
        if irregular:
            spans = zip(corner, there, strict=True)
            out[here] = item[tuple(slice(at + span.start, at + span.stop) for at, span in spans)]
            continue
        if _DEFLATE in filters:
            stored = zlib.decompress(stored, bufsize=math.prod(chunks) * width)
        raw = np.frombuffer(stored, "u1")
        if _SHUFFLE in filters:  # the first bytes of all samples, then the second bytes, and so on
            for place, plane in enumerate(raw.reshape(width, *chunks)):
                out[..., None].view("u1")[here][..., place] = plane[there]
        else:
            out[here] = raw.view(out.dtype).reshape(chunks)[there]
    return out


class Zarr:
    """Zarr versions 2 and 3, in a folder or a zip file."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __reduce__(self) -> tuple[type[Zarr], tuple[str]]:
        return Zarr, (self.path,)

    @cached_property
    def _items(self) -> Mapping[str, Any]:
        import zarr

        zipped = self.path.lower().endswith(".zip")
        kind = zarr.storage.ZipStore if zipped else zarr.storage.LocalStore
        root = zarr.open(kind(self.path, read_only=True), mode="r", path=zarr_root(self.path))
        if isinstance(root, zarr.Array):
            return {"array": root}
        members = root.members(max_depth=None)
        return {"": root, **dict(sorted(members, key=lambda member: natural_order(member[0])))}

    def nodes(self) -> Iterator[Node]:
        for path, item in self._items.items():
            attrs = dict(item.attrs)
            if not hasattr(item, "dtype"):
                yield Node(path, attrs)
                continue
            dims = getattr(item.metadata, "dimension_names", None)
            if "_ARRAY_DIMENSIONS" in attrs:
                # In version 2, xarray and GDAL keep the nodata value as the array's fill value.
                dims = attrs.pop("_ARRAY_DIMENSIONS")
                if item.metadata.fill_value is not None and item.dtype.kind in "iuf":
                    attrs.setdefault("_FillValue", item.metadata.fill_value)
            if isinstance(fill := attrs.get("_FillValue"), str) and fill.endswith("="):
                attrs["_FillValue"] = struct.unpack("<d", base64.b64decode(fill))[0]
            yield Node(path, attrs, item.dtype, item.shape, dims or (), item.chunks)

    def read(self, path: str, key: Key) -> Array:
        return np.asarray(self._items[path][key])


BACKENDS: dict[str, Any] = {"NetCDF-3": Classic, "HDF5": Hdf5, "Zarr": Zarr}
