"""Flagged pixels as polygons, traced a strip at a time."""

from collections.abc import Iterator
from typing import Any

import geopandas
import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import shapes

from rspca.io.raster.handles import FILTERING
from rspca.kernels import Array
from rspca.sources.grid import Grid

_STRIP = 256  # rows


def outlines(bits: Array, grid: Grid, hectares: Array | None) -> Iterator[Any]:
    """Frames with a polygon for each patch of pixels that share sides, with its size.

    `bits` are the flags as `np.packbits` gives them by row, and `hectares` each row's pixel area.
    """
    unfinished = np.empty(0, object)
    for top in range(0, grid.height, _STRIP):
        flags = np.unpackbits(bits[top : top + _STRIP], axis=1, count=grid.width)
        # Doubled, since GDAL takes a transform of unit pixels at the origin for a missing one.
        with FILTERING:  # tracing changes the warning filters
            traced = shapes(flags, flags.view(bool), transform=Affine(2, 0, 0, 0, 2, 2 * top))
            found = np.array([shapely.geometry.shape(shape) for shape, _ in traced], object)
        found = shapely.transform(found, lambda points: points / 2)
        joins = shapely.bounds(found)[:, 1] == top
        joined = shapely.get_parts(shapely.union_all([*unfinished, *found[joins]]))
        found = np.concatenate([joined, found[~joins]])
        goes_on = (shapely.bounds(found)[:, 3] == top + _STRIP) & (top + _STRIP < grid.height)
        unfinished, found = found[goes_on], found[~goes_on]
        if len(found) or top + _STRIP >= grid.height:
            yield _frame(found, grid, hectares)


def _frame(polygons: Array, grid: Grid, hectares: Array | None) -> Any:
    columns = {"pixels": shapely.area(polygons).round().astype(np.int64)}
    if hectares is not None:
        rows = shapely.get_y(shapely.centroid(polygons)).astype(int)
        columns["hectares"] = columns["pixels"] * hectares[rows]
    placed = shapely.transform(polygons, lambda points: np.column_stack(grid.affine * points.T))
    crs = grid.crs.to_wkt() if grid.crs and grid.transform else None
    return geopandas.GeoDataFrame(columns, geometry=placed, crs=crs)
