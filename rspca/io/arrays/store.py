"""A NetCDF, HDF5 or Zarr file as labelled arrays, and those as rasters."""

from __future__ import annotations

import itertools
import posixpath
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray

from rspca.errors import RspcaError, listed
from rspca.io.arrays.axes import Axes, Data, find_axes, images, is_geographic, position
from rspca.io.arrays.labels import ENCODING_KEYS, WAVELENGTH, items_of
from rspca.io.arrays.lazy import ArrayFile, lazy_variable
from rspca.io.arrays.placement import grid_mapping_name
from rspca.io.arrays.source import ArraySource
from rspca.io.locations import local_file
from rspca.io.raster.dataset import Raster, RasterSource
from rspca.io.raster.handles import FILTERING
from rspca.sources.limits import check_size

LARGEST_TILE = 64 * 2**20  # bytes that reading all bands of one chunk's pixels may take
# Attributes that mean nothing for the file as a whole.
_PER_VARIABLE = re.compile("|".join((*ENCODING_KEYS, "valid_", "long_name", "units")))
_COORDINATES = re.compile(
    rf"{WAVELENGTH}|fwhm|bbl|good_wavelengths|band_names?|x|y|lat|latitude|lon|longitude",
    re.IGNORECASE,
)


class Store:
    """The variables of a file, by their paths such as "geophysical_data/Rrs"."""

    def __init__(self, location: str) -> None:
        self._file = ArrayFile(location)
        self.location, nodes = self._file.shown, self._file.nodes()
        self.groups = {node.path: node.attrs for node in nodes if node.dtype is None}
        self.attrs: dict[str, Any] = self.groups.get("", {})
        self._nodes = {node.path: node for node in nodes if node.dtype is not None}
        self.variables = {path: lazy_variable(self._file, n) for path, n in self._nodes.items()}
        self._decoded: dict[str, xarray.Variable] = {}
        source = local_file(location)
        self.files = (source.absolute(),) if source else ()

    @contextmanager
    def understood(self, advice: str) -> Iterator[None]:
        """Refuse the file if metadata that is needed meanwhile is missing or malformed."""
        try:
            yield
        except (KeyError, ValueError, TypeError, ArithmeticError) as error:
            what = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise RspcaError(
                f"Cannot use the metadata of {self.location}: {what}. {advice}"
            ) from None

    def images(self) -> list[str]:
        """The variables that hold numbers in rows and columns, other than coordinates."""
        described = {
            word.rpartition("/")[2]
            for variable in self.variables.values()
            for key in ("coordinates", "bounds", "climatology")
            for word in str(variable.attrs.get(key, "")).split()
        }
        return [
            path
            for path, variable in self.variables.items()
            if variable.ndim >= 2
            and variable.dtype.kind in "iufcb"
            and (name := _name(path)) not in described
            and not (_COORDINATES.fullmatch(name) or name.endswith(("_bnds", "_bounds")))
        ]

    def values(self, path: str) -> list[Any]:
        """The numbers or strings of a small variable; none if the file does not have it."""
        return items_of(self.variables[path].values) if path in self.variables else []

    def array(self, path: str, dims: Sequence[str] | None = None) -> xarray.DataArray:
        """A variable with the coordinates that belong to it, from whichever group they are in.

        `dims` replaces the names of its dimensions.
        """
        variable = self.variables[path]
        height, width = sorted((1, 1, *variable.shape))[-2:]
        check_size(self.location, height, width, 1)  # before any coordinate is loaded
        if dims and len(dims) != variable.ndim:
            raise RspcaError(
                f"{path} in {self.location} should have the dimensions {listed(dims)}."
            )
        array = xarray.DataArray(variable, name=path)
        array.encoding = dict(variable.encoding)
        inherited = {**self.attrs, **self.groups.get(path.rpartition("/")[0], {})}
        lists = {k: v for k, v in inherited.items() if _COORDINATES.fullmatch(k) and np.ndim(v)}
        array.attrs = lists | array.attrs
        listed_ones = str(variable.attrs.get("coordinates", "")).split()
        wanted = {
            _name(str(n)) for n in (*variable.dims, *listed_ones, grid_mapping_name(array), "crs")
        }
        candidates = [
            other
            for other in self.variables
            if other != path and (_name(other) in wanted or _COORDINATES.fullmatch(_name(other)))
        ]
        coords = {}
        # Of several with one name, the nearest in the tree of groups comes last and stays.
        for other in sorted(candidates, key=lambda other: _nearness(other, path)):
            if (found := _fitted(_name(other), self._coordinate(other), variable)) is not None:
                coords[_name(other)] = found
        array = array.assign_coords(xarray.Coordinates(coords, indexes={}))
        return _renamed(array, dims) if dims else array

    def dataset(self, paths: Sequence[str]) -> xarray.Dataset:
        """Variables of one shape together, with the coordinates of the first."""
        names = list(map(_name, paths))
        names = names if len(set(names)) == len(names) else list(paths)
        coords = self.array(paths[0]).coords.to_dataset().drop_vars(names, errors="ignore").coords
        variables = (self.variables[path] for path in paths)
        return xarray.Dataset(dict(zip(names, variables, strict=True)), coords)

    def _coordinate(self, path: str) -> xarray.Variable:
        """A variable with its times, text and scaling decoded."""
        stored = self.variables[path]
        if stored.size == 1 and not stored.attrs.keys().isdisjoint(
            ("grid_mapping_name", "crs_wkt", "spatial_ref")
        ):
            return xarray.Variable((), 0, stored.attrs)  # a grid mapping, whose value means nothing
        if path not in self._decoded:
            alone = xarray.Dataset({"it": stored.copy(deep=False)})
            with FILTERING, warnings.catch_warnings(action="ignore"):
                try:
                    decoded = xarray.decode_cf(alone, decode_timedelta=False)
                except (ValueError, OverflowError):  # a unit such as "months since 1990"
                    decoded = xarray.decode_cf(alone, decode_times=False)
            self._decoded[path] = decoded.variables["it"]
        return self._decoded[path]

    def raster(
        self, data: Data, axes: Sequence[str] | None = None, scattered: bool = False
    ) -> Raster:
        """Arrays of this file as a raster, turned so that north is up and east is right.

        `scattered` says that reads will not follow the file's chunks.
        """
        found = find_axes(data, axes)
        first = images(data, found)[0]
        shared = {key: value for key, value in self.attrs.items() if not _PER_VARIABLE.match(key)}
        data = data.isel(self._reversed(first, found)).assign_attrs(shared | data.attrs)
        source = ArraySource(data, [str(dim) for dim in found], flatten=True)
        source.location, source.files = self.location, self.files
        source.wavelength_origin = source.wavelength_origin and "the file"
        if chunks := first.encoding.get("preferred_chunks"):
            rows, columns = (min(chunks[dim], first.sizes[dim]) for dim in found)
            if scattered or rows * columns * source.layout.pixel_bytes > LARGEST_TILE:
                for array in images(data, found):
                    self._file.unpack(self._nodes[array.encoding["path"]])
            else:
                source.layout = replace(source.layout, tile=(rows, columns), storage="compressed")
        elif first.dims[-1] not in found:
            # With the bands side by side, short rows read as fast as long ones, in less memory.
            source.layout = replace(source.layout, tile=(16, 16))
        grid = source.layout.grid
        path = first.encoding.get("path", "")
        if not grid.transform and path.startswith("HDFEOS/GRIDS/"):
            with suppress(RspcaError):  # GDAL knows the text in which HDF-EOS places its grids
                name = f'HDF5:"{self._file.path}"://{path.replace(" ", "_")}'
                placed = RasterSource(name).layout.grid
                if placed.window == grid.window:
                    source.layout = replace(source.layout, grid=placed)
        return source

    def _reversed(self, array: xarray.DataArray, axes: Axes) -> dict[Hashable, slice]:
        """Slices that turn round rows that run north, and columns that run west."""
        dims = []
        for dim, axis, wrong in ((axes.y, "y", 1), (axes.x, "x", -1)):
            if (coordinate := position(array, dim, axis)) is None:
                dims += [dim] * (axis == "y" and "GDAL" in self.attrs)  # it writes bottom up
            elif len(values := coordinate.values.astype(float)) > 1:
                step = np.median(np.diff(values))
                counted = step == 1 and 0 <= values[0] <= 1 and not is_geographic(coordinate)
                dims += [dim] * bool(step * wrong > 0 and not counted)
        return dict.fromkeys(dims, slice(None, None, -1))


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _nearness(path: str, other: str) -> tuple[int, int]:
    return len(posixpath.commonpath([path, other])), -path.count("/")


def _renamed(array: xarray.DataArray, dims: Sequence[str]) -> xarray.DataArray:
    names = dict(zip(array.dims, dims, strict=True))
    array = array.rename({old: new for old, new in names.items() if old != new})
    if chunks := array.encoding.get("preferred_chunks"):
        array.encoding["preferred_chunks"] = dict(zip(dims, chunks.values(), strict=True))
    return array


def _fitted(name: str, found: xarray.Variable, owner: xarray.Variable) -> xarray.Variable | None:
    """A coordinate on the dimensions of `owner`; None unless it fits them in exactly one way.

    Dimensions are matched by name or, where plain HDF5 has none, by size.
    """
    if all(map(_is_named, owner.dims)) and all(map(_is_named, found.dims)):
        options = [found.dims] if set(found.dims) <= set(owner.dims) else []
    else:
        options = list(itertools.combinations(owner.dims, found.ndim))
    options = [dims for dims in options if tuple(owner.sizes[dim] for dim in dims) == found.shape]
    if len(options) != 1 or (name in owner.dims and options[0] != (name,)):
        return None
    found = (found.load() if found.ndim < 2 else found).copy(deep=False)
    found.dims = options[0]
    return found


def _is_named(dim: Hashable) -> bool:
    return not re.fullmatch(r"(axis|phony_dim)_\d+", str(dim))
