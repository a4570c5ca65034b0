"""A run's raster as a lazy array with the dimensions, order and coordinates of the user's own."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import xarray

from rspca.frontends.xarray.cube import (
    ANALYSED,
    CLOUD,
    band_coords,
    flag_coords,
    grid_coords,
    labelled,
    marks,
)
from rspca.frontends.xarray.given import Date, Given
from rspca.frontends.xarray.lazy import CHUNK_BYTES, Pixels, lazy_values, usual_chunks
from rspca.io.arrays.axes import Data, holds_bands, images, is_time, position
from rspca.io.arrays.labels import ENCODING_KEYS
from rspca.io.arrays.placement import grid_mapping
from rspca.runtime.run import Run
from rspca.sources.geometry import window_on
from rspca.sources.grid import Window
from rspca.sources.scene import Scene
from rspca.sources.source import Layout
from rspca.sources.stack import Cropped

# These describe stored values, and a result is in physical units.
_PACKING = (
    *ENCODING_KEYS,
    "scales",
    "offsets",
    "nodatavals",
    "valid_range",
    "valid_min",
    "valid_max",
)
_OF_ONE_BAND = ("wavelength", "fwhm", "unit", "color", "tags", "long_name")  # scalars after `sel`
_PLACING = ("spec", "transform", "crs")  # stackstac's, which say that it labels pixels by a corner


@dataclass(frozen=True)
class Result:
    """The raster of one date."""

    date: Date
    pixels: Pixels
    scene: Scene
    window: Window | None  # of the date's data; None if the raster has another grid
    places: list[int] | None  # of its bands among the date's; None if they are new ones

    @classmethod
    def of(cls, date: Date, run: Run, token: str, corrected: bool, rebuilt: bool) -> Result:
        """A `corrected` or `rebuilt` raster has bands of the input."""
        source, scene, places = run.results.raster, run.scenes.corrected, None
        assert source
        if corrected:
            own = [at for at, band in enumerate(source.layout.bands) if band.name in date.names]
            source = scene.source if len(own) == len(scene.used) else source.select(own)
        if corrected or rebuilt:
            bands = source.layout.bands if corrected else run.bands
            places = [date.names.index(band.name) for band in bands]
        window = run.outputs.window
        if run.options.aoi or not corrected:  # else it keeps its native grids for what follows
            source = run.outputs.part(source)
            flags = {
                name: (Cropped(own, window),)
                for name, own in (("cloud_flags", scene.clouds), ("defect_flags", scene.defects))
                if own and source.layout.grid.window.shape == window.shape
            }
            files = tuple(file for one in run.scenes.all for file in one.files)
            scene = replace(Scene.of(source, run.name), files=files, **flags)  # type: ignore[arg-type]
        grid, joins = source.layout.grid, run.scenes.original.grid is not date.scene.grid
        found = window_on(grid, date.grid) if grid.transform else window
        inside = found and found.clip(date.grid.window) == found and not joins
        return cls(date, Pixels(source, token, scene), scene, found if inside else None, places)


def joined(given: Given, results: Sequence[Result], made: dict[str, Any]) -> Data:
    """The results of all dates as one array, which `pixels_behind` knows."""
    parts: list[Any] = [_dressed(result) for result in results]
    pixels, data = results[0].pixels, parts[0]
    if given.time:
        first = {"coords": "minimal", "compat": "override", "join": "override"}
        data, pixels.scene = xarray.concat(parts, given.time, **first), None  # type: ignore[call-overload]
    data = data.isel(given.flips) if given.flips else data
    pixels.made, pixels.flips = made, given.flips
    pixels.stand_for(data)
    return data


def _dressed(result: Result) -> Data:
    date, layout = result.date, result.pixels.source.layout
    data = date.data.drop_vars([name for name in date.data.coords if name in _PACKING])
    if result.window:
        data = data.isel(dict(zip(date.axes, result.window.inside(date.grid.window), strict=True)))
    arrays = images(data, date.axes)
    values = lazy_values(result.pixels, _chunks(arrays[0], result, layout))
    if result.places is None:
        return _with_new_bands(data, arrays[0], values, result)
    if isinstance(data, xarray.DataArray):
        return _with_same_bands(data, data, values, result.places, result)
    variables, start = {}, 0
    for array in arrays:
        count = math.prod(array.sizes[dim] for dim in array.dims if dim not in date.axes)
        own = {at: p - start for at, p in enumerate(result.places) if 0 <= p - start < count}
        if own:
            part = values[list(own)]
            variables[array.name] = _with_same_bands(data, array, part, [*own.values()], result)
        start += count
    return xarray.Dataset(variables, attrs=_unpacked({**data.attrs, **layout.tags}))


def _chunks(array: xarray.DataArray, result: Result, layout: Layout) -> tuple[Any, ...]:
    """Those of the input, with fewer rows where all bands together would be large."""
    if not (array.chunks and result.window):
        return usual_chunks(layout)
    rows, columns = (array.variable.chunksizes[dim] for dim in result.date.axes)
    most = max(4 * CHUNK_BYTES // (4 * len(layout.bands) * max(columns)), 64)
    cut = (min(most, size - start) for size in rows for start in range(0, size, most))
    return -1, tuple(cut), tuple(size for size in columns if size)


def _long(array: xarray.DataArray, date: Date) -> Hashable | None:
    return next((d for d in array.dims if d not in date.axes and array.sizes[d] > 1), None)


def _with_same_bands(
    data: Data, array: xarray.DataArray, values: Any, places: list[int], result: Result
) -> xarray.DataArray:
    axes, layout, dim = result.date.axes, result.pixels.source.layout, _long(array, result.date)
    attrs, described = _unpacked(array.attrs), {}
    attrs = attrs if result.window else {k: v for k, v in attrs.items() if k not in _PLACING}
    if dim is None:
        variable = xarray.Variable(axes, values[0])
    else:
        if places != list(range(array.sizes[dim])):
            array = array.isel({dim: places})
        variable = xarray.Variable((dim, *axes), values)
    if isinstance(data, xarray.DataArray):
        attrs |= layout.tags
        if isinstance(
            attrs.get("long_name"), tuple
        ):  # rioxarray's list, which no selection changes
            attrs["long_name"] = tuple(band.name for band in layout.bands)
        described = band_coords(layout.bands, dim, "long_name") if dim else {}
    coords = described | _coords(data, array, result, None)
    return labelled(variable.set_dims(array.dims), coords, attrs, array.name)


def _with_new_bands(
    data: Data, array: xarray.DataArray, values: Any, result: Result
) -> xarray.DataArray:
    axes, layout, spent = result.date.axes, result.pixels.source.layout, _long(array, result.date)
    others = (dim for dim in (spent, *array.dims) if dim is not None and dim not in axes)
    spectral = (
        d for d in others if not is_time(array, d) and (d == spent or holds_bands(array, d))
    )
    dim = next(spectral, "band")
    dims = [dim if one == spent and dim not in array.dims else one for one in array.dims]
    dims = [one for one in dims if one == dim or one != spent]
    if dim not in dims:
        dims.insert(min(map(dims.index, axes)), dim)
    coords = _coords(data, array, result, {spent, dim}) | band_coords(layout.bands, dim)
    placing = {key: data.attrs[key] for key in _PLACING if key in data.attrs and result.window}
    variable = xarray.Variable((dim, *axes), values).set_dims(dims)
    return labelled(variable, coords, placing | dict(layout.tags), result.scene.name)


def _coords(
    data: Data, array: xarray.DataArray, result: Result, spent: set[Any] | None
) -> dict[Hashable, Any]:
    """The array's coordinates that still hold, and what places the result on the map.

    `spent` are the dimensions whose bands have given way to new ones.
    """
    axes, scene = result.date.axes, result.scene
    gone = {*(spent or ()), *(() if result.window else axes)}
    stale = {ANALYSED, *([CLOUD] if result.date.scene.clouds and not scene.clouds else ())}
    stale |= {*_OF_ONE_BAND} if spent else set()
    coords = {
        name: one.variable
        for name, one in array.coords.items()
        if gone.isdisjoint(one.dims) and name not in stale
    }
    grid = result.pixels.source.layout.grid
    ours = grid_coords(grid, *axes)
    if not result.window:
        coords |= ours | flag_coords(scene, result.pixels.token, axes)
    elif grid.crs or grid.transform:
        reference = ours["spatial_ref"][2]
        if all(position(array, *one) is not None for one in zip(axes, "yx", strict=True)):
            del reference["GeoTransform"]
            reference |= grid_mapping(data, array)
            coords.setdefault("spatial_ref", xarray.Variable((), 0, reference))
        else:
            coords["spatial_ref"] = xarray.Variable((), 0, reference)
    all_used = len(scene.used) == len(result.pixels.source.layout.bands)
    return coords | marks(scene, all_used)


def _unpacked(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    return {k: v for k, v in attrs.items() if k not in _PACKING and "STATISTICS_" not in str(k)}
