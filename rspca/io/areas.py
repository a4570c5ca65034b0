"""The areas of --aoi, --fit-on and --mask: polygons or a raster, read as 1 inside, 0 outside."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio import Affine

from rspca.errors import RspcaError
from rspca.io.arrays.formats import SUFFIXES, find_variable, is_store, split_variable
from rspca.io.locations import file_name, local_file, redact
from rspca.io.raster.dataset import Raster, RasterSource
from rspca.io.raster.handles import FILTERING, files_behind
from rspca.io.vector.reading import read_vectors
from rspca.kernels import Array
from rspca.sources.flags import Flags, flag_block, flag_layout, flags_on
from rspca.sources.geometry import bounding, check_alignable, same_grid
from rspca.sources.grid import Grid, Window
from rspca.sources.probes import scan
from rspca.sources.scene import Scene
from rspca.sources.source import Block, Source
from rspca.sources.stack import Cropped, Screened

_VECTOR_SUFFIXES = (".shp", ".geojson", ".json", ".parquet", ".geoparquet", ".fgb", ".kml", ".gml")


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
        self.layout = flag_layout(grid, ["area"])

    def reaching(self, window: Window) -> Array:
        """The polygons whose bounding boxes touch the window."""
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
        return flag_block(window, inside)


def open_area(location: str, grid: Grid) -> Source:
    """Polygons, or each band of a raster (non-zero is inside), as uint8 0 and 1 on `grid`."""
    location = str(location)
    name = file_name(location).lower()
    if name.endswith(_VECTOR_SUFFIXES):
        return _Polygons(location, grid)
    try:
        raster = _raster(location)
    except RspcaError:
        if name.endswith((".tif", ".tiff", ".vrt", ".png", ".jp2", ".img", ".zarr", *SUFFIXES)):
            raise
        return _Polygons(location, grid)
    check_alignable(raster.layout.grid, grid, raster.location, "the scene")
    bands = [index for index, band in enumerate(raster.layout.bands) if band.left_out != "alpha"]
    return flags_on(Flags(raster.select(bands)), grid)


def _raster(location: str) -> Raster:
    file, variable = split_variable(location)
    if not is_store(file):
        return RasterSource(location)
    from rspca.io.arrays.store import Store

    store = Store(file)
    names = [find_variable(store.variables, variable, file)] if variable else store.images()
    if len(names) != 1:
        raise RspcaError(f'Name one variable of {store.location}, as NETCDF:"file":variable.')
    return store.raster(store.array(names[0]))


def area_files(location: str) -> list[Path]:
    """The local files of an area, with a Shapefile's or a raster's sidecars."""
    file = local_file(str(location))
    if file is None or not file.is_file():
        return []
    beside = [file.with_suffix(suffix) for suffix in (".shx", ".dbf", ".prj", ".cpg", ".hdr")]
    beside += [file.with_name(file.name + suffix) for suffix in (".msk", ".aux.xml")]
    beside += filter(None, map(local_file, files_behind([str(file)])[1:]))
    return [path.absolute() for path in (file, *beside) if path.exists()]


def located_area(location: str, grid: Grid) -> tuple[Source, Window]:
    """An area on `grid`, and the smallest window around it. Refuses one that holds no pixel."""
    area, whole = open_area(location, grid), grid.window
    if isinstance(area, _Polygons):
        import shapely

        bounds = shapely.bounds(area.reaching(whole))
        window = bounding(bounds[:, 1::2], bounds[:, ::2]).clip(whole)
        if window.size and any(area.read(part).values.any() for part in scan(area.layout, window)):
            return area, window
    else:
        rows, columns = np.zeros(whole.height, bool), np.zeros(whole.width, bool)
        for part in scan(replace(area.layout, tile=(512, 512))):
            inside, (down, across) = area.read(part).values, part.inside(whole)
            rows[down] |= inside.any(axis=(0, 2))
            columns[across] |= inside.any(axis=(0, 1))
        if rows.any():
            ends = (np.flatnonzero(axis)[[0, -1]] + (0, 1) for axis in (rows, columns))
            return area, bounding(*ends)
    raise RspcaError(
        f"The area in {redact(str(location))} covers no pixel of the scene. "
        "Check its place and its CRS."
    )


def clipped(source: Source, area: str) -> Source:
    """`source` cropped to the bounding window of an area, and blanked outside the area."""
    flags, window = located_area(area, source.layout.grid)
    return Screened(Cropped(source, window), Cropped(flags, window), invert=True)


def within(scene: Scene, area: str) -> Scene:
    """The scene cropped to an area, and blanked outside it.

    Each layer is cut on its own grid, before resampling, so no outside pixel bleeds into the area.
    """
    flags, window = located_area(area, scene.grid)
    native = all(same_grid(layer.layout.grid, scene.grid) for layer in scene.layers)
    return replace(
        scene,
        layers=tuple(clipped(layer, area) for layer in scene.layers),
        grid=scene.grid.crop(window),
        files=(*scene.files, *area_files(area)),
        area=None if native else Cropped(flags, window),
        mask=scene.mask and Cropped(scene.mask, window),
    )
