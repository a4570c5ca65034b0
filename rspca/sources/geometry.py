"""How grids relate: whether they are one, where one lies on another, and which to align to."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from rasterio import Affine

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.sources.grid import Grid, Window
from rspca.sources.limits import check_size

_TOLERANCE = 1e-3  # pixels


def relation(grid: Grid, other: Grid) -> Affine | None:
    """(column, row) on `grid` to the same on `other`; None where their CRSs differ."""
    if grid.transform is None or other.transform is None:
        return Affine.identity()
    if grid.crs and other.crs and grid.crs != other.crs:
        return None
    return _after(~other.transform, grid.transform)


def _after(outer: Affine, inner: Affine) -> Affine:
    # No operator for this works without a warning in both affine 2 and affine 3.
    (a, d), (b, e) = (
        (outer.a * x + outer.b * y, outer.d * x + outer.e * y) for x, y in inner.column_vectors[:2]
    )
    c, f = _apply(outer, inner.c, inner.f)
    return Affine(a, b, c, d, e, f)


def window_on(grid: Grid, other: Grid) -> Window | None:
    """Where `grid` lies on `other`, perhaps beyond its edges, if their pixels coincide."""
    to_other = relation(grid, other)
    if to_other is None:
        return None
    left, top = round(to_other.c), round(to_other.f)
    for corner in ((0, 0), (grid.width, 0), (0, grid.height)):
        if math.dist(_apply(to_other, *corner), (corner[0] + left, corner[1] + top)) > _TOLERANCE:
            return None
    return Window(top, left, grid.height, grid.width)


def same_grid(grid: Grid, other: Grid) -> bool:
    return window_on(grid, other) == other.window


def check_alignable(grid: Grid, other: Grid, name: str, other_name: str) -> None:
    """Without a geotransform on both, grids go together only pixel for pixel."""
    if (grid.transform is None or other.transform is None) and grid.window != other.window:
        raise RspcaError(
            f"{name} is {grid.width}×{grid.height} pixels and {other_name} is "
            f"{other.width}×{other.height}, and they cannot be aligned without a geotransform on "
            "both. Georeference them, or bring them to one size."
        )


def locate(grid: Grid, other: Grid, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Coordinates on `grid` as rows and columns of `other`; NaN where its CRS has no such place."""
    if (to_other := relation(grid, other)) is None:
        assert grid.crs and other.crs
        transformer = _transformer(grid.crs.to_wkt(), other.crs.to_wkt())
        x, y = transformer.transform(*_apply(grid.affine, columns, rows))
        columns, rows = (np.where(np.isfinite(axis), axis, np.nan) for axis in (x, y))
        to_other = ~other.affine
    return _apply(to_other, columns, rows)[::-1]


def _apply(affine: Affine, x: Any, y: Any) -> tuple[Any, Any]:
    return affine.a * x + affine.b * y + affine.c, affine.d * x + affine.e * y + affine.f


@lru_cache(maxsize=16)
def _transformer(source: str, target: str) -> Any:
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise RspcaError(
            "The inputs have coordinate systems with no transformation between them. "
            "Assign them the right CRS."
        ) from None


def bounding(rows: Array, columns: Array) -> Window:
    """The smallest window around finite coordinates."""
    known = np.isfinite(rows) & np.isfinite(columns)
    if not known.any():
        return Window(0, 0, 0, 0)
    top, left = (math.floor(axis[known].min() + _TOLERANCE) for axis in (rows, columns))
    bottom, right = (math.ceil(axis[known].max() - _TOLERANCE) for axis in (rows, columns))
    return Window(top, left, bottom - top, right - left)


def extent(grid: Grid, other: Grid) -> Window:
    """The window that `grid` reaches on the pixels of `other`, perhaps beyond its edges."""
    if (window := window_on(grid, other)) is not None:
        return window
    rows, columns = np.meshgrid(np.linspace(0, grid.height, 33), np.linspace(0, grid.width, 33))
    return bounding(*locate(grid, other, rows, columns))


def footprint(grid: Grid, other: Grid) -> Window:
    """The window of `other` that `grid` reaches; its size is 0 if they do not overlap."""
    return extent(grid, other).clip(other.window)


def steps(grid: Grid, other: Grid) -> tuple[float, float]:
    """The height and width of a pixel at the centre of `grid`, in pixels of `other`."""
    at = np.array([0.0, 1, 0]) + grid.height // 2, np.array([0.0, 0, 1]) + grid.width // 2
    rows, columns = locate(grid, other, *at)
    down, across = np.nan_to_num(np.hypot(rows[1:] - rows[0], columns[1:] - columns[0]), nan=1.0)
    return float(down), float(across)


def pixel_size(grid: Grid) -> tuple[float, float]:
    """Height and width in CRS units."""
    affine = grid.affine
    return math.hypot(affine.b, affine.e), math.hypot(affine.a, affine.d)


def finest(grids: Sequence[Grid]) -> Grid:
    """The grid with the smallest pixels; the first among equals, and georeferenced if any is."""
    best = grids[0]
    for grid in grids[1:]:
        if math.prod(steps(grid, best)) < 0.99 or (grid.transform and not best.transform):
            best = grid
    return best


def at_resolution(grids: Sequence[Grid], resolution: float, name: str) -> Grid:
    """The grid among `grids` that has square pixels of this size, else the finest, rescaled."""
    grid = finest(grids)
    if grid.transform is None:
        raise RspcaError(f"{name} has no geotransform, so --resolution cannot apply. Leave it out.")
    for native in grids:
        if native.crs == grid.crs and np.allclose(pixel_size(native), resolution, 1e-6, 0):
            return native
    tall, wide = pixel_size(grid)
    largest = min(grid.height * tall, grid.width * wide)
    if not largest * 1e-12 < resolution <= largest:
        raise RspcaError(
            f"--resolution {resolution:g} does not fit {name}, whose pixels are {wide:g} wide. "
            f"Give a size above 0 and up to {largest:g}, in the units of its CRS."
        )
    height, width = round(grid.height * tall / resolution), round(grid.width * wide / resolution)
    check_size(f"At --resolution {resolution:g}, {name}", height, width, 1)
    transform = _after(grid.transform, Affine.scale(resolution / wide, resolution / tall))
    return replace(grid, height=height, width=width, transform=transform, gcps=(), rpcs=None)


def row_hectares(grid: Grid) -> Array | None:
    """The area of one pixel in each row; None where the grid is not on the Earth.

    It is the area on the map if that is within 1% of the truth, and else that on the ellipsoid.
    """
    import pyproj

    crs = pyproj.CRS(grid.crs.to_wkt()) if grid.crs and grid.transform else None
    if crs is None or not (crs.is_projected or crs.is_geographic):
        return None
    rows = np.linspace(0, grid.height - 1, 65)
    corners = _apply(
        grid.affine, grid.width // 2 + np.array([0, 1, 1, 0]), rows[:, None] + [0, 0, 1, 1]
    )
    places = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(*corners)
    geod: Any = crs.get_geod()
    true = np.abs([geod.polygon_area_perimeter(*one)[0] for one in zip(*places, strict=True)])
    mapped = abs(grid.affine.determinant) * crs.axis_info[0].unit_conversion_factor ** 2
    if crs.is_projected and not (np.abs(true / mapped - 1) > 0.01).any():
        return np.full(grid.height, mapped / 1e4)
    return np.interp(np.arange(grid.height), rows, np.nan_to_num(true)) / 1e4
