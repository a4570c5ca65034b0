"""Where a labelled array lies on the map, from its coordinates and its grid mapping."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from rspca.io.arrays.axes import Axes, Data, geographic, is_geographic, position
from rspca.kernels import Array
from rspca.sources.grid import Grid

_CRS_KEYS = ("crs_wkt", "spatial_ref", "crs", "proj:wkt2", "proj:code", "proj:epsg", "epsg_code")
_CONTROL_POINTS = 16  # a side


def grid_of(data: Data, array: xarray.DataArray, axes: Axes) -> tuple[Grid, list[str]]:
    """The grid of `array`, which is `data` or a variable of it, and notes on what was assumed.

    Evenly spaced coordinates give a geotransform. They outrank one in the attributes, which
    slicing leaves behind unchanged. Uneven ones, and the latitudes and longitudes of a swath,
    give ground control points.
    """
    shape = array.sizes[axes.y], array.sizes[axes.x]
    attrs = {**data.attrs, **array.attrs, **grid_mapping(data, array)}
    declared, crs, notes = _declared_transform(attrs), None, []
    try:
        crs = _crs(array, attrs)
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        notes.append(f"Warning: the CRS is not understood, and is dropped: {error}.")
    y, x = position(array, axes.y, "y"), position(array, axes.x, "x")
    if (y is None or x is None or _counts_pixels(y, x)) and not declared:
        latitude, longitude = geographic(data, "y"), geographic(data, "x")
        if latitude is not None and longitude is not None and set(latitude.dims) == set(axes):
            return _by_control_points(latitude, longitude, axes, CRS.from_epsg(4326))
    if y is None or x is None:
        return Grid(*shape, crs, declared), notes
    if not (crs or notes) and is_geographic(x, "x"):
        crs = CRS.from_epsg(4326)
        notes.append("Longitude and latitude without a CRS are taken as EPSG:4326.")
    y, x = (one.astype(float) * _unit(one, crs, attrs) for one in (y, x))
    if crs and crs.is_geographic:
        x = x.copy(data=np.unwrap(x.values, period=360) - 360 * bool(x.min() > 180))
    if not (_is_even(y.values) and _is_even(x.values)):
        return _by_control_points(y, x, axes, crs)
    transform = _transform(y.values, x.values, declared, "spec" in attrs or "epsg" in array.coords)
    return Grid(*shape, crs, None if transform.is_identity else transform), notes


def grid_mapping_name(array: xarray.DataArray) -> str:
    """The variable that describes the array's CRS. CF also allows the form "crs: x y"."""
    named = array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping")
    return str(named or "spatial_ref").partition(":")[0].strip()


def grid_mapping(data: Data, array: xarray.DataArray) -> Mapping[Any, Any]:
    variables = data.variables if isinstance(data, xarray.Dataset) else data.coords
    names = (grid_mapping_name(array), "crs")
    return next((variables[name].attrs for name in names if name in variables), {})


def _crs(array: xarray.DataArray, attrs: Mapping[str, Any]) -> CRS | None:
    named = next((attrs[key] for key in _CRS_KEYS if attrs.get(key) is not None), None)
    if isinstance(attrs.get("_CRS"), dict):  # GDAL's, in Zarr
        named = attrs["_CRS"].get("wkt")
    if named is None and "epsg" in array.coords:
        named = int(array.coords["epsg"])
    if named is None and (projection := attrs.get("grid_mapping_name")):
        import pyproj

        shaped = not attrs.keys().isdisjoint(("semi_major_axis", "earth_radius"))
        if projection == "latitude_longitude" and not shaped:
            return CRS.from_epsg(4326)
        named = pyproj.CRS.from_cf(dict(attrs)).to_wkt()
    return CRS.from_user_input(named) if named else None


def _declared_transform(attrs: Mapping[str, Any]) -> Affine | None:
    declared = attrs.get("transform")
    if len(words := str(attrs.get("GeoTransform")).split()) == 6:
        declared = Affine.from_gdal(*map(float, words))
    usable = isinstance(declared, Affine) and not (declared.is_identity or declared.is_degenerate)
    return declared if usable else None


def _counts_pixels(*coordinates: xarray.DataArray) -> bool:
    return all(one.dtype.kind in "iu" and (np.abs(np.diff(one)) == 1).all() for one in coordinates)


def _unit(coordinate: xarray.DataArray, crs: CRS | None, attrs: Mapping[str, Any]) -> float:
    """The coordinate's unit in those of the CRS."""
    unit = str(coordinate.attrs.get("units")).lower()
    if not (crs and crs.is_projected):
        return 1.0
    if unit.startswith("rad"):  # the scanning angles of a geostationary satellite
        return float(attrs.get("perspective_point_height", 1))
    return 1000 / crs.linear_units_factor[1] if unit.startswith(("km", "kilomet")) else 1.0


def _is_even(values: Array) -> bool:
    steps = np.diff(values)
    # Single precision rounds a northing to half a metre, whatever the size of a pixel.
    rounding = np.spacing(np.abs(values).max(), dtype="f4") * (values.astype("f4") == values).all()
    mean = steps.mean() if steps.size else 1.0
    return bool(mean) and bool((np.abs(steps - mean) <= max(0.05 * abs(mean), rounding)).all())


def _transform(y: Array, x: Array, declared: Affine | None, stackstac: bool) -> Affine:
    """The geotransform of pixels whose centres lie at `y` and `x`."""
    # The coordinates of a rotated grid count its pixels.
    rotated = declared is not None and bool(declared.b or declared.d)
    usual = Affine.identity() if rotated or declared is None else declared
    width, height = _step(x, usual.a), _step(y, usual.e)
    left, top = x[0] - width / 2, y[0] - height / 2
    if stackstac:
        # It labels pixels by their upper left corner unless told otherwise, and coarsening
        # averages those labels. Only centres put the edges on its original lattice.
        original = declared or Affine.scale(abs(width), -abs(height))
        column = (left - original.c) / original.a
        if abs(column - round(column)) > 0.01:
            left, top = left + original.a / 2, top + original.e / 2
    transform = Affine(width, 0, left, 0, height, top)
    transform = declared * transform if rotated else transform
    if declared is not None and transform.almost_equals(declared, 1e-9 * abs(declared.a or 1)):
        return declared
    return transform


def _step(values: Array, usual: float) -> float:
    step = (values[-1] - values[0]) / (len(values) - 1) if len(values) > 1 else usual
    return float(usual if math.isclose(step, usual, rel_tol=1e-9) else step)


def _by_control_points(
    y: xarray.DataArray, x: xarray.DataArray, axes: Axes, crs: CRS | None
) -> tuple[Grid, list[str]]:
    """A grid placed by a lattice of points, taken from the coordinates of its pixels' centres."""
    sizes = {**y.sizes, **x.sizes}
    down, across = (
        np.unique(np.linspace(0, sizes[dim] - 1, _CONTROL_POINTS).round().astype(int))
        for dim in axes
    )

    def sampled(one: xarray.DataArray) -> Array:
        lines = (one.variable.isel({axes.y: row}, missing_dims="ignore").values for row in down)
        return np.concatenate([np.broadcast_to(line, sizes[axes.x])[across] for line in lines])

    north, east = sampled(y), sampled(x)
    rows, columns = (one.ravel() + 0.5 for one in np.meshgrid(down, across, indexing="ij"))
    known = np.isfinite(north + east)
    if crs and crs.is_geographic:
        known &= (np.abs(north) <= 90) & (np.abs(east) <= 360)
        if known.any() and np.ptp(east[known] % 360) < np.ptp(east[known]) - 1:
            east = east % 360  # across the antimeridian
    points = tuple(
        GroundControlPoint(*map(float, point), id=str(number))
        for number, point in enumerate(np.c_[rows, columns, east, north][known], 1)
    )
    note = "The pixels lie on no regular grid, so control points place them; gdalwarp maps them."
    return Grid(sizes[axes.y], sizes[axes.x], gcps=points, gcp_crs=crs), [note] * bool(points)
