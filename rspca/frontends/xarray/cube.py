"""A scene as the lazy, dask-backed cube that users see."""

import uuid
import weakref
from typing import Any

import dask.array
import numpy as np
import xarray

from rspca.io.arrays.labels import ENCODING_KEYS
from rspca.kernels import Array
from rspca.sources.grid import Window
from rspca.sources.scene import Scene
from rspca.sources.source import Layout, physical_block

CHUNK_BYTES = 32_000_000


class Pixels:
    """A scene's physical values, sliced like an array. It lives as long as a graph holds it."""

    def __init__(self, scene: Scene, made: dict[str, Any]) -> None:
        self.scene, self.source, self.made = scene, scene.source, made
        layout = self.source.layout
        self.shape = (len(layout.bands), *layout.grid.window.shape)
        self.dtype, self.ndim = np.result_type(layout.dtype, np.float32), 3

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        bands, rows, columns = (
            np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)
        )
        shape = (*bands.shape, *rows.shape, *columns.shape)
        if 0 in shape:
            return np.empty(shape, self.dtype)
        top, left = int(rows.min()), int(columns.min())
        window = Window(top, left, int(rows.max()) - top + 1, int(columns.max()) - left + 1)
        values = physical_block(self.source.read(window), self.source.layout)
        steps = (slice(None, None, getattr(part, "step", None)) for part in key[1:])
        return values[key[0], *steps].reshape(shape)


_BEHIND: weakref.WeakValueDictionary[str, Pixels] = weakref.WeakValueDictionary()


def to_cube(scene: Scene, made: dict[str, Any] | None = None) -> xarray.DataArray:
    """(band, y, x) in physical units, NaN where missing. `made` describes the run behind it."""
    pixels, layout = Pixels(scene, made or {}), scene.source.layout
    name = f"rspca-{uuid.uuid4().hex}"
    _BEHIND[name] = pixels
    side = max(int((CHUNK_BYTES / (4 * len(layout.bands))) ** 0.5) // 128 * 128, 128)
    chunks = [-1, *(max(side // tile, 1) * tile for tile in layout.tile)]
    meta = np.empty((0, 0, 0), pixels.dtype)
    data = dask.array.from_array(pixels, chunks, name=name, fancy=False, asarray=False, meta=meta)
    return _labelled(data, layout).rename(scene.name)


def pixels_behind(cube: xarray.DataArray) -> Pixels | None:
    """What `to_cube` made this cube from, unless its values or its labels have changed since."""
    pixels = _BEHIND.get(cube.data.name) if cube.chunks and cube.ndim == 3 else None
    if pixels is None or cube.dims != ("band", "y", "x"):
        return None
    fresh = _labelled(cube.data, pixels.source.layout)
    labels = (one.coords.to_dataset().assign_attrs(one.attrs) for one in (cube, fresh))
    return pixels if xarray.Dataset.identical(*labels) else None


def _labelled(data: Any, layout: Layout) -> xarray.DataArray:
    grid, bands = layout.grid, layout.bands
    # A rotated grid has no x and y axes: its coordinates count pixels; GeoTransform places them.
    a, b, c, d, e, f = tuple(grid.affine)[:6]
    a, c, e, f = (1, 0, 1, 0) if b or d else (a, c, e, f)
    reference = {"GeoTransform": " ".join(map(str, grid.affine.to_gdal()))}
    if grid.crs:
        reference |= {"crs_wkt": grid.crs.to_wkt(), "spatial_ref": grid.crs.to_wkt()}
    coords: dict[str, Any] = {
        "band": [band.name for band in bands],
        "y": f + e * (np.arange(grid.height) + 0.5),
        "x": c + a * (np.arange(grid.width) + 0.5),
        "spatial_ref": ((), 0, reference),
    }
    for key in ("wavelength", "fwhm"):
        if any(values := [getattr(band, key) for band in bands]):
            coords[key] = ("band", np.array(values, float), {"units": "nm"})
    if any(band.unit for band in bands):
        coords["unit"] = ("band", [band.unit or "" for band in bands])
    if any(band.color not in ("undefined", "gray") for band in bands):
        coords["color"] = ("band", [band.color for band in bands])
    attrs: dict[str, Any] = {
        key: text for key, text in layout.tags.items() if key not in ENCODING_KEYS
    }
    cube = xarray.DataArray(data, coords, ("band", "y", "x"), attrs=attrs | {"_FillValue": np.nan})
    cube.encoding["grid_mapping"] = "spatial_ref"
    return cube
