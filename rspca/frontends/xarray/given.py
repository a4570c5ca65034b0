"""The array that a method is called on: its dates, its orientation, and a scene for each date."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import xarray

from rspca.frontends.xarray.cube import CLOUD, DEFECT, to_scene
from rspca.frontends.xarray.lazy import pixels_behind
from rspca.io.arrays.axes import Axes, Data, find_axes, images, is_time
from rspca.io.arrays.chunks import supplier
from rspca.io.arrays.placement import grid_of
from rspca.settings.options import Reading
from rspca.sources.grid import Grid
from rspca.sources.scene import Scene


@dataclass(frozen=True)
class Date:
    """One date of an array, turned as its scene is."""

    data: Data
    axes: Axes
    scene: Scene
    grid: Grid  # of `data`; that of the scene differs if it was resampled
    names: list[str]  # of the bands of `data`, as the scene calls them


@dataclass(frozen=True)
class Given:
    dates: list[Date]
    time: Hashable | None  # the dimension that the dates lie along, if there are several
    flips: dict[Hashable, slice]  # these turn a date's data back


def opened(data: Data, reading: Reading, frames: bool = False) -> Given:
    """With `frames`, the dates are the bands of one scene."""
    axes, pixels = find_axes(data, reading.axes), pixels_behind(data)
    if pixels and pixels.scene and not reading.model_dump(include=_READING, exclude_defaults=True):
        layout = pixels.source.layout
        names = [band.name for band in layout.bands]
        date = Date(data.isel(pixels.flips), axes, pixels.scene, layout.grid, names)
        return Given([date], None, pixels.flips)
    flips = _north_up(data, axes)
    data = data.isel(flips) if flips else data
    time = None if frames else time_of(data, axes)
    parts = (
        [data.isel({time: slice(at, at + 1)}) for at in range(data.sizes[time])] if time else [data]
    )
    for part in parts if time else ():  # told first, so that what the dates share is kept for all
        for array in (*images(part, axes), *(part[k] for k in (CLOUD, DEFECT) if k in part.coords)):
            if array.chunks:
                supplier.get().add(array.data)
    dates = []
    for part in parts:
        scene, grid = to_scene(part, reading, frames)
        dates.append(Date(part, axes, scene, grid, [band.name for band in scene.catalog]))
    return Given(dates, time, flips)


_READING = set(Reading.model_fields)


def time_of(data: Data, axes: Axes) -> Hashable | None:
    """The dimension of the dates, if each date has several bands. Else the dates are the bands."""
    arrays = images(data, axes)
    long = {
        dim: one for one in arrays for dim in one.dims if dim not in axes and one.sizes[dim] > 1
    }
    times = (dim for dim, array in long.items() if is_time(array, dim))
    return next(times, None) if len(long) + (len(arrays) > 1) > 1 else None


def _north_up(data: Data, axes: Axes) -> dict[Hashable, slice]:
    """The flips that put north up and east right, so that samples fall on the same ground."""
    array: xarray.DataArray = images(data, axes)[0]
    grid = grid_of(data, array, axes)[0]
    if not (grid.crs and grid.transform and grid.transform.is_rectilinear):
        return {}
    turned = {axes.y: grid.transform.e > 0, axes.x: grid.transform.a < 0}
    return {dim: slice(None, None, -1) for dim in axes if turned[dim] and dim in data.coords}
