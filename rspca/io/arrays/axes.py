"""Which dimensions of a labelled array are its rows and its columns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import xarray

from rspca.errors import RspcaError, listed

Data = xarray.DataArray | xarray.Dataset

# Whole names in lower case, without digits at the end and without "number_of_" or "dim".
_MAP_NAMES = {
    "y": "y|r?lat|latitude|northing|south_north",
    "x": "x|r?lon|long|longitude|easting|west_east",
}
_IMAGE_NAMES = {
    "y": "n?(rows?|lines?)|scans?|scan_?lines?|(down|along)_?track|ny|nj|height",
    "x": "n?(cols?|columns?|samples?|pixels?)|pixels_per_line|a?cross_?track|nx|ni|width",
}
_BANDS = re.compile(r"band|wave|wvl|^wl$|lambda|spectr|channel|frame|component|variable")
_TIMES = re.compile(r"^t$|time|date")
_STANDARD_NAMES = {
    "y": ("latitude", "grid_latitude", "projection_y_coordinate"),
    "x": ("longitude", "grid_longitude", "projection_x_coordinate"),
}


class Axes(NamedTuple):
    """The dimensions along which rows and columns are counted. All others hold bands."""

    y: Hashable
    x: Hashable


class UnknownAxes(RspcaError):
    """Nothing says which dimensions of an array are its rows and columns."""


def find_axes(data: Data, given: Sequence[str] | None = None) -> Axes:
    """The spatial dimensions of an array, or of a Dataset's largest variable.

    The evidence is, best first: the user's `given` axes, CF's attributes on the coordinates, the
    names of the dimensions, and two-dimensional latitudes. Failing those, two dimensions that are
    left over once bands and times are set aside are rows and columns, in their stored order.
    """
    array = data
    if isinstance(array, xarray.Dataset):
        array = max(
            array.values(), key=lambda one: (one.size, one.ndim), default=xarray.DataArray()
        )
    if given:
        return _as_given(array, given)
    y, x = _labelled(array, "y"), _labelled(array, "x")
    if y is not None and x is not None and y != x:
        return Axes(y, x)
    if (latitude := geographic(array, "y")) is not None and latitude.ndim == 2:
        return Axes(*latitude.dims)
    rest = [dim for dim in array.dims if dim not in (y, x) and not holds_bands(array, dim)]
    wanted = (y is None) + (x is None)
    if len(rest) > wanted:
        rest = [dim for dim in rest if array.sizes[dim] > 1]
    if wanted and len(rest) == wanted:
        return Axes(rest[0] if y is None else y, rest[-1] if x is None else x)
    sizes = listed(f"{dim} ({size})" for dim, size in array.sizes.items())
    if array.ndim < 2:
        raise UnknownAxes(f"{_name(array)} has no rows and columns. Give an image or a cube.")
    extra = ["band"] * (array.ndim - 2)
    raise UnknownAxes(
        f"Nothing says which dimensions of {_name(array)} are rows and columns: it has {sizes}. "
        f"Say which is which with --axes, as in --axes {','.join(['y', 'x', *extra])} or "
        f"--axes {','.join([*extra, 'y', 'x'] if extra else ['x', 'y'])}."
    )


def images(data: Data, axes: Axes) -> list[xarray.DataArray]:
    """The array itself, or those variables of a Dataset that are images and not coordinates."""
    if isinstance(data, xarray.DataArray):
        return [data]
    data = data.set_coords([name for name, one in data.items() if one.ndim < 2])
    found = [array for array in data.values() if set(axes) <= set(array.dims)]
    return [array for array in found if not is_geographic(array)] or found


def geographic(data: Data, axis: str) -> xarray.DataArray | None:
    """The latitudes (`axis` "y") or the longitudes ("x") that come with the data."""
    names = data.variables if isinstance(data, xarray.Dataset) else data.coords
    return next((data[n] for n in names if data[n].ndim and is_geographic(data[n], axis)), None)


def is_geographic(array: xarray.DataArray, axis: str = "yx") -> bool:
    """Whether the array holds latitudes (`axis` "y") or longitudes ("x")."""
    name = str(array.attrs.get("standard_name", array.name)).lower()
    unit = str(array.attrs.get("units")).lower()
    signs = {"y": ("lat|latitude", "n|north"), "x": ("lon|long|longitude", "e|east")}
    return any(
        re.fullmatch(signs[one][0], name) or re.fullmatch(f"degrees?_?({signs[one][1]})", unit)
        for one in axis
    )


def along(array: xarray.DataArray, dim: Hashable) -> list[xarray.DataArray]:
    """The coordinates that vary along `dim` alone, starting with its own."""
    found = (one for one in array.coords.values() if one.dims == (dim,))
    return sorted(found, key=lambda one: one.name != dim)


def position(array: xarray.DataArray, dim: Hashable, axis: str) -> xarray.DataArray | None:
    """The coordinate that says where the rows or columns along `dim` lie."""
    numeric = (one for one in along(array, dim) if one.dtype.kind in "iuf")
    return next((one for one in numeric if one.name == dim or _is_axis(one, axis)), None)


def is_time(array: xarray.DataArray, dim: Hashable) -> bool:
    dated = dim in array.coords and array[dim].dtype.kind == "M"
    return dated or bool(_TIMES.search(str(dim).lower()))


def holds_bands(array: xarray.DataArray, dim: Hashable) -> bool:
    """Whether the name or the coordinates of a dimension show that it is not spatial."""
    names = [dim, *(one.name for one in along(array, dim))]
    worded = dim in array.coords and array[dim].dtype.kind in "USO"
    return worded or is_time(array, dim) or any(_BANDS.search(str(n).lower()) for n in names)


def _labelled(array: xarray.DataArray, axis: str) -> Hashable | None:
    """The one dimension that its coordinates, or else its name, mark as the y or the x axis."""
    words = {dim: _plain(dim) for dim in array.dims}
    for found in (
        [dim for dim in array.dims if any(_is_axis(one, axis) for one in along(array, dim))],
        [dim for dim in array.dims if re.fullmatch(_MAP_NAMES[axis], words[dim])],
        [dim for dim in array.dims if re.fullmatch(_IMAGE_NAMES[axis], words[dim])],
    ):
        if len(found) == 1:
            return found[0]
    return None


def _plain(name: Hashable) -> str:
    return re.sub(r"^number_of_|_?dim_?|_?\d+$", "", str(name).lower())


def _is_axis(coordinate: xarray.DataArray, axis: str) -> bool:
    return (
        str(coordinate.attrs.get("axis")).lower() == axis
        or str(coordinate.attrs.get("standard_name")) in _STANDARD_NAMES[axis]
        or str(coordinate.name).lower() == axis
        or is_geographic(coordinate, axis)
    )


def _as_given(array: xarray.DataArray, given: Sequence[str]) -> Axes:
    """`given` is the names of the y and x dimensions, or a word for each dimension in order."""
    if len(set(given)) == len(given) == 2 and set(given) <= set(array.dims):
        return Axes(*given)
    words = [word.lower() for word in given]
    if len(words) == array.ndim and words.count("y") == words.count("x") == 1:
        return Axes(array.dims[words.index("y")], array.dims[words.index("x")])
    raise UnknownAxes(
        f"--axes {','.join(given)} does not fit {_name(array)}, whose dimensions are "
        f"{listed(array.dims)}. Write y, x or band for each of them, or name those of y and x."
    )


def _name(array: xarray.DataArray) -> str:
    return "the array" if array.name is None else f'"{array.name}"'
