"""Areas that the user names, and the clouds that a product flags, as sources of 0 and 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio import Affine

from rspca.errors import RspcaError
from rspca.io.align import aligned
from rspca.io.grid import Grid, Window
from rspca.io.grids import bounding, check_alignable
from rspca.io.handles import FILTERING, files_behind
from rspca.io.locations import file_name, local_file, redact
from rspca.io.probes import scan
from rspca.io.raster import RasterSource
from rspca.io.source import Band, Block, Layout, Source
from rspca.io.stack import Cropped, Screened
from rspca.io.vectors import read_vectors
from rspca.kernels import Array

_VECTOR_SUFFIXES = (".shp", ".geojson", ".json", ".parquet", ".geoparquet", ".fgb", ".kml", ".gml")
# A pixel is cloudy if it has all the bits of any one pattern.
_CLOUD_BITS = {
    "QA_PIXEL": (1 << 1, 1 << 2, 1 << 3, 1 << 4),  # dilated cloud, cirrus, cloud, shadow
    "BQA": (1 << 4, 3 << 7, 3 << 11),  # Collection 1: cloud, confident shadow and cirrus
    "BQA before Collection 1": (3 << 14, 3 << 12),  # confident cloud and cirrus
    "PIXEL_QA": (1 << 3, 1 << 5, 3 << 8),  # shadow, cloud, confident cirrus
}
_CLOUD_CLASSES = (3, 8, 9, 10)  # SCL: shadow, medium and high probability, thin cirrus
CLOUD_LAYERS = ("QA_PIXEL", "PIXEL_QA", "SCL", "BQA")  # best first


def _flag_layout(grid: Grid, names: Sequence[str], work: int = 0) -> Layout:
    bands = tuple(Band(name) for name in names)
    return Layout(grid=grid, bands=bands, dtype=np.dtype("uint8"), work=work)


def _flag_block(window: Window, flags: Array) -> Block:
    return Block(window, flags.view("uint8"), (None,) * len(flags))


class Flags(Source):
    """1 where a valid sample is not zero or, given the name of a cloud layer, flags a cloud."""

    def __init__(self, parent: Source, rule: str | None = None) -> None:
        self.parent, self.rule = parent, rule
        layout = parent.layout
        flags = _flag_layout(layout.grid, [band.name for band in layout.bands], layout.pixel_bytes)
        self.layout = replace(flags, tile=layout.tile, storage=layout.storage)

    def read(self, window: Window) -> Block:
        block = self.parent.read(window)
        values, valid = block.values, block.valid_samples
        if valid is not None:
            values = np.where(valid, values, 0)
        if self.rule is None:
            return _flag_block(window, values != 0)
        if self.rule == "SCL":
            tests = [values == label for label in _CLOUD_CLASSES]
        else:
            bits = values if values.dtype == "uint16" else values.astype("int64")
            tests = [bits & pattern == pattern for pattern in _CLOUD_BITS[self.rule]]
        return _flag_block(window, np.logical_or.reduce(tests))


class AnyOf(Source):
    """One band on `grid`: 1 where any band of any of the flags is."""

    def __init__(self, flags: Sequence[Source], grid: Grid, name: str) -> None:
        self.flags = [flags_on(source, grid) for source in flags]
        self.layout = _flag_layout(grid, [name], max(f.layout.pixel_bytes for f in self.flags))

    def read(self, window: Window) -> Block:
        found = [source.read(window).values.any(axis=0) for source in self.flags]
        return _flag_block(window, np.logical_or.reduce(found)[None])


def flags_on(flags: Source, grid: Grid) -> Source:
    """Flags on another grid, by nearest pixel, and 0 beyond their extent."""
    moved = aligned(flags, grid, nearest=True)
    return Flags(moved) if moved.layout.masked else moved


class _Polygons(Source):
    """1 where a pixel's centre lies in a polygon."""

    def __init__(self, location: str, grid: Grid) -> None:
        import shapely

        shapes = read_vectors(location, grid).geometry.affine_transform((~grid.affine).to_shapely())
        parts = shapely.get_parts(shapely.get_parts(shapes.to_numpy()))
        parts = parts[(shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)]
        if not len(parts):
            raise RspcaError(f"{redact(location)} holds no polygons. Give polygons or a raster.")
        # In pixel coordinates a window only shifts them by whole numbers, which is exact.
        self.tree = shapely.STRtree(parts[np.isfinite(shapely.bounds(parts)).all(axis=1)])
        self.layout = _flag_layout(grid, ["area"])

    def reaching(self, window: Window) -> Array:
        import shapely

        (top, bottom), (left, right) = window.ranges
        return self.tree.geometries[self.tree.query(shapely.box(left, top, right, bottom))]

    def read(self, window: Window) -> Block:
        import shapely
        from rasterio.features import rasterize

        inside = np.zeros((1, *window.shape), "uint8")
        if len(shapes := self.reaching(window)):
            # Doubled, since GDAL takes a transform of unit pixels at the origin for a missing one.
            doubled = shapely.transform(shapes, lambda points: 2 * points)
            corner = Affine(2, 0, 2 * window.left, 0, 2, 2 * window.top)
            with FILTERING:  # rasterize changes the warning filters
                rasterize(doubled, out=inside[0], transform=corner)
        return _flag_block(window, inside)


def open_area(location: str, grid: Grid) -> Source:
    """Polygons, or each band of a raster (non-zero is inside), as uint8 0 and 1 on `grid`."""
    location = str(location)
    name = file_name(location).lower()
    if name.endswith(_VECTOR_SUFFIXES):
        return _Polygons(location, grid)
    try:
        raster = RasterSource(location)
    except RspcaError:
        if name.endswith((".tif", ".tiff", ".vrt", ".png", ".jp2", ".img")):
            raise
        return _Polygons(location, grid)
    check_alignable(raster.layout.grid, grid, raster.location, "the scene")
    bands = [index for index, band in enumerate(raster.layout.bands) if band.left_out != "alpha"]
    return flags_on(Flags(raster.select(bands)), grid)


def area_files(location: str) -> list[Path]:
    """The local files of an area, with a Shapefile's or a raster's sidecars."""
    file = local_file(str(location))
    if file is None or not file.is_file():
        return []
    beside = [file.with_suffix(suffix) for suffix in (".shx", ".dbf", ".prj", ".cpg", ".hdr")]
    beside += [file.with_name(file.name + suffix) for suffix in (".msk", ".aux.xml")]
    beside += filter(None, map(local_file, files_behind([str(file)])[1:]))
    return [path.absolute() for path in (file, *beside) if path.exists()]


def area_window(area: Source, location: str) -> Window:
    """The bounding window of an area from `open_area`. Refuses one that holds no pixel."""
    whole = area.layout.grid.window
    if isinstance(area, _Polygons):
        import shapely

        bounds = shapely.bounds(area.reaching(whole))
        window = bounding(bounds[:, 1::2], bounds[:, ::2]).clip(whole)
        if window.size and any(area.read(part).values.any() for part in scan(area.layout, window)):
            return window
    else:
        rows, columns = np.zeros(whole.height, bool), np.zeros(whole.width, bool)
        for part in scan(replace(area.layout, tile=(512, 512))):
            inside, (down, across) = area.read(part).values, part.inside(whole)
            rows[down] |= inside.any(axis=(0, 2))
            columns[across] |= inside.any(axis=(0, 1))
        if rows.any():
            ends = (np.flatnonzero(axis)[[0, -1]] + (0, 1) for axis in (rows, columns))
            return bounding(*ends)
    raise RspcaError(
        f"The area in {redact(str(location))} covers no pixel of the scene. "
        "Check its place and its CRS."
    )


def clipped(source: Source, area: str) -> Source:
    """`source` cropped to the bounding window of an area, and blanked outside the area."""
    flags = open_area(area, source.layout.grid)
    window = area_window(flags, area)
    return Screened(Cropped(source, window), Cropped(flags, window), invert=True)
