"""A scene as a cube, and a cube as a scene. All that a fit depends on travels in the cube.

Missing samples are NaN, and the rest is in coordinates, which follow any slicing.
"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np
import xarray
from dask.array.core import normalize_chunks

from rspca.errors import RspcaError
from rspca.frontends.xarray.lazy import Pixels, lazy_values, lazy_with_defects, usual_chunks
from rspca.io.arrays.axes import Data
from rspca.io.arrays.labels import ENCODING_KEYS
from rspca.io.arrays.source import ArraySource
from rspca.pipeline.runner import open_input
from rspca.settings.options import Reading
from rspca.sources.flags import Flags
from rspca.sources.grid import Grid
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Layout, Source

CLOUD = "cloud"  # (y, x): true where the product flags cloud, cirrus or shadow
DEFECT = "defect"  # (y, x): true where a band is saturated or faulty
MISSING = "missing"  # says that only NaN is, so that no zero is taken for a gap
ANALYSED = "analysed"  # says that the bands are chosen already, so that none is left out
TAGS = "tags"  # (band): each band's own, as JSON
_DIMS = ("band", "y", "x")


def to_cube(scene: Scene, token: str, chunks: Any = None) -> xarray.DataArray:
    """The bands in use as a lazy (band, y, x) cube. Equal `token`s must mean equal cubes."""
    # Without the clouds, what a block keeps out of fits is its defects.
    source = (scene if scene.mask_clouds else replace(scene, cloud_flags=())).source
    pixels, layout = Pixels(source, token, scene), source.layout
    chunks = _checked_chunks(chunks, layout)
    coords = band_coords(layout.bands, "band") | grid_coords(layout.grid) | marks(scene, True)
    coords |= flag_coords(scene, token, _DIMS[1:], chunks[1:])
    if any(band.saturated for band in layout.bands):
        values, defects = lazy_with_defects(pixels, chunks)
        coords[DEFECT] = _DIMS[1:], defects
    else:
        values = lazy_values(pixels, chunks)
    cube = labelled(xarray.Variable(_DIMS, values), coords, layout.tags, scene.name)
    pixels.stand_for(cube)
    return cube


def flag_coords(scene: Scene, token: str, dims: Any, chunks: Any = None) -> dict[Any, Any]:
    """What the scene's quality layers flag."""
    chunks = (1, *(chunks or usual_chunks(scene.source.layout)[1:]))
    return {
        name: (tuple(dims), lazy_values(Pixels(flags, f"{token}-{name}"), chunks)[0] != 0)
        for name, flags in ((CLOUD, scene.clouds), (DEFECT, scene.defects))
        if flags
    }


def _checked_chunks(chunks: Any, layout: Layout) -> tuple[tuple[int, ...], ...]:
    shape = len(layout.bands), *layout.grid.window.shape
    usual = dict(zip(_DIMS, normalize_chunks(usual_chunks(layout), shape), strict=True))
    given = tuple((usual | (chunks or {})).values()) if isinstance(chunks, dict | None) else chunks
    try:
        return normalize_chunks(given, shape, dtype="f4", previous_chunks=tuple(usual.values()))
    except (ValueError, TypeError, ZeroDivisionError):
        raise RspcaError(
            f"chunks={chunks!r} does not fit a cube of {shape}. Give one size, or one for each of "
            "band, y and x."
        ) from None


def labelled(values: xarray.Variable, coords: Any, attrs: Any, name: Any) -> xarray.DataArray:
    cube = xarray.DataArray(values, coords)
    cube.name = name
    cube.attrs = {key: value for key, value in attrs.items() if key not in ENCODING_KEYS}
    cube.attrs["_FillValue"] = np.nan
    if "spatial_ref" in cube.coords and "grid_mapping" not in attrs:
        cube.encoding["grid_mapping"] = "spatial_ref"
    return cube


def marks(scene: Scene, all_used: bool) -> dict[Any, Any]:
    # Encodings are written to no file, and that of a coordinate survives arithmetic.
    missing = xarray.Variable((), "NaN", encoding={"source": tuple(map(str, scene.files))})
    return {MISSING: missing, ANALYSED: "all bands"} if all_used else {MISSING: missing}


def grid_coords(grid: Grid, y: Any = "y", x: Any = "x") -> dict[Any, Any]:
    # A rotated grid has no x and y axes: its coordinates count pixels; GeoTransform places them.
    a, b, c, d, e, f = tuple(grid.affine)[:6]
    a, c, e, f = (1, 0, 1, 0) if b or d else (a, c, e, f)
    reference = {"GeoTransform": " ".join(map(str, grid.affine.to_gdal()))}
    if grid.crs:
        reference |= {"crs_wkt": grid.crs.to_wkt(), "spatial_ref": grid.crs.to_wkt()}
    return {
        y: (y, f + e * (np.arange(grid.height) + 0.5), {"axis": "Y"}),
        x: (x, c + a * (np.arange(grid.width) + 0.5), {"axis": "X"}),
        "spatial_ref": ((), 0, reference),
    }


def band_coords(bands: tuple[Band, ...], dim: Any, names: Any = None) -> dict[Any, Any]:
    """What is known of the bands. Their `names` go under that key, or else label `dim`."""
    coords: dict[Any, Any] = {}
    for key in ("wavelength", "fwhm"):
        if any(values := [getattr(band, key) for band in bands]):
            coords[key] = (dim, np.array(values, float), {"units": "nm"})
    if any(band.unit for band in bands):
        coords["unit"] = (dim, [band.unit or "" for band in bands])
    if any(band.color not in ("undefined", "gray") for band in bands):
        coords["color"] = (dim, [band.color for band in bands])
    if any(band.tags for band in bands):
        coords[TAGS] = (dim, [json.dumps(dict(band.tags)) for band in bands])
    return coords | {names or dim: (dim, [band.name for band in bands])}


def to_scene(data: Data, reading: Reading, frames: bool = False) -> tuple[Scene, Grid]:
    """Any array as a scene, and the array's own grid."""
    raster = ArraySource(data, reading.axes)
    bands, decided = raster.layout.bands, dict[str, Any]()
    tags = data.coords.get(TAGS)
    if MISSING in data.coords and tags is not None and tags.size == len(bands):
        own = map(json.loads, np.ravel(tags).tolist())
        raster = raster.with_bands([replace(b, tags=t) for b, t in zip(bands, own, strict=True)])
    undeclared = all(band.nodata is None or np.isnan(band.nodata) for band in bands)
    floats = raster.layout.dtype.kind == "f"
    if MISSING in data.coords and floats and undeclared and reading.nodata is None:
        decided["nodata"] = "none"
    raster.chosen = ANALYSED in data.coords
    clouds, defects = (_flags(data, name, raster) for name in (CLOUD, DEFECT))
    decided["mask_clouds"] = reading.mask_clouds and not clouds
    scene = open_input(reading.model_copy(update=decided), raster, frames)
    return replace(
        scene,
        cloud_flags=scene.cloud_flags + clouds,
        defect_flags=scene.defect_flags + defects,
        mask_clouds=reading.mask_clouds,
        self_marking=scene.self_marking and not reading.mask_clouds,
    ), raster.layout.grid


def _flags(data: Data, name: str, raster: ArraySource) -> tuple[Source, ...]:
    if name not in data.coords or not set(raster.axes) <= set(data[name].dims):
        return ()
    flags = ArraySource(xarray.DataArray(data[name].variable), list(map(str, raster.axes)), True)
    flags.layout = replace(flags.layout, grid=raster.layout.grid)
    return (Flags(flags),)
