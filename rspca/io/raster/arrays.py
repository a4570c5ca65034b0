"""Any xarray array as a raster: from rioxarray, stackstac, odc-stac, or made by hand."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray
from rasterio import Affine
from rasterio.crs import CRS

from rspca.errors import RspcaError, listed
from rspca.io.raster.bands import nanometres_per, number
from rspca.io.raster.dataset import Raster, RasterSource
from rspca.sources.grid import Grid, Window
from rspca.sources.limits import check_size
from rspca.sources.source import Band, Block, Layout

AXES = (
    ("y", "x"),
    ("latitude", "longitude"),
    ("lat", "lon"),
    ("northing", "easting"),
    ("row", "col"),
)
# Other libraries would apply these to values that are physical already.
ENCODING_KEYS = ("scale_factor", "add_offset", "_FillValue", "nodata", "missing_value")
# Attributes that other libraries keep about the array, and that are no dataset tags.
OWN_KEYS = (
    *ENCODING_KEYS,
    "long_name",
    "units",
    "crs",
    "grid_mapping",
    "wavelength",
    "wavelength_units",
    "fwhm",
)


class ArraySource(Raster):
    """A DataArray, or a Dataset whose variables are the bands, read by slicing."""

    driver = "xarray"

    def __init__(self, data: xarray.DataArray | xarray.Dataset) -> None:
        y, x = _axes(data)
        if isinstance(data, xarray.Dataset):
            named = {str(key): one for key, one in data.items() if {y, x} <= set(one.dims)}
            arrays = [_as_cube(one, y, x) for one in named.values()]
            bands = [
                replace(
                    band, name=name if len(array) == 1 else f"{name} {band.name}", described=True
                )
                for name, array in zip(named, arrays, strict=True)
                for band in _bands(array)
            ]
        else:
            arrays = [_as_cube(data, y, x)]
            bands = _bands(arrays[0])
        self.location = str(getattr(data, "name", None) or "array")
        self.notes, self.masks = [], []
        self.files = tuple({Path(file) for one in arrays if (file := _file_of(one))})
        self.wavelength_origin = "the array" if any(band.wavelength for band in bands) else None
        self._indexes = list(range(1, len(bands) + 1))
        self._parts = [array.variable for array in arrays]
        dtype = np.result_type(*(array.dtype for array in arrays))
        if dtype.kind not in "iufcb":
            raise RspcaError(f"{self.location} holds {dtype} values. Give numbers.")
        chunks = arrays[0].chunks
        check_size(self.location, data.sizes[y], data.sizes[x], len(bands))
        self.layout = Layout(
            grid=_grid(arrays[0], {**data.attrs, **arrays[0].attrs}),
            bands=tuple(bands),
            dtype=np.dtype(_STORED.get(dtype.name, dtype.name)),
            tags={
                str(key): value
                for key, value in data.attrs.items()
                if isinstance(value, str)
                and key not in OWN_KEYS
                and not str(key).startswith("STATISTICS_")
            },
            tile=(max(chunks[1]), max(chunks[2])) if chunks else (1, 1),
            storage="compressed" if chunks else "plain",
            work=len(bands) * dtype.itemsize,
        )

    def read(self, window: Window) -> Block:
        if self.refusal:
            raise RspcaError(self.refusal)
        rows, columns = window.inside(self.layout.grid.window)
        # Here and now, unless the user has set dask a scheduler: the blocks are the parallelism.
        pieces = dask.compute(
            *(part[:, rows, columns].data for part in self._parts),
            scheduler=dask.config.get("scheduler", None) or "sync",
        )
        values = np.asarray(pieces[0]) if len(pieces) == 1 else np.concatenate(pieces)
        if self._indexes != list(range(1, len(values) + 1)):
            values = values[np.array(self._indexes) - 1]
        return Block(window, values.astype(self.layout.dtype, copy=False), self.layout.nodata)


_STORED = {
    "bool": "uint8",
    "float16": "float32",
    "float128": "float64",
    "int64": "float64",
    "uint64": "float64",
}


def _axes(data: Any) -> tuple[Hashable, Hashable]:
    dims = {str(dim).lower(): dim for dim in data.dims}
    for y, x in AXES:
        if y in dims and x in dims:
            return dims[y], dims[x]
    raise RspcaError(
        f"The array has the dimensions {listed(data.dims)}. Rename two of them to y and x."
    )


def _as_cube(array: xarray.DataArray, y: Hashable, x: Hashable) -> xarray.DataArray:
    """With the dimensions (bands, y, x), whatever the first is called."""
    others = [dim for dim in array.dims if dim not in (y, x)]
    long = [dim for dim in others if array.sizes[dim] != 1]
    if len(long) > 1:
        raise RspcaError(
            f"The array varies along {listed(long)} besides {y} and {x}. Keep one of them, as with "
            f".isel({long[0]}=0)."
        )
    kept = long or ["band"] * ("band" in others) or others[:1]
    cube = array.squeeze([dim for dim in others if dim not in kept])
    cube = cube.transpose(*kept, y, x) if kept else cube.transpose(y, x).expand_dims("_band")
    cube.encoding = array.encoding
    return cube


def _per_band(cube: xarray.DataArray, *keys: str) -> list[Any]:
    """A value for each band from the first of these coordinates or attributes, or Nones."""
    for key in keys:
        found = cube.coords[key].values if key in cube.coords else cube.attrs.get(key)
        if found is not None and np.size(found) == len(cube) and np.ndim(found) <= 1:
            return np.ravel(found).tolist()
    return [None] * len(cube)


def _shared(cube: xarray.DataArray, plural: str, *keys: str) -> list[Any]:
    """Like `_per_band`, where one attribute may also stand for every band."""
    single = next((cube.attrs[key] for key in keys if np.ndim(cube.attrs.get(key, ())) == 0), None)
    return [single if value is None else value for value in _per_band(cube, plural, *keys)]


def _file_of(cube: xarray.DataArray) -> str | None:
    source = cube.encoding.get("source")
    return source if isinstance(source, str) and Path(source).is_file() else None


def _bands(cube: xarray.DataArray) -> list[Band]:
    labels = cube[cube.dims[0]].values
    times: Sequence[str | None] = [None] * len(cube)
    if labels.dtype.kind == "M":
        times = [text.removesuffix("T00:00:00") for text in np.datetime_as_string(labels, "s")]
    names = labels.tolist() if labels.dtype.kind in "UO" else _per_band(cube, "long_name")
    centres = [
        number(value) for value in _per_band(cube, "wavelength", "center_wavelength", "wavelengths")
    ]
    unit = cube.coords["wavelength"].attrs.get("units", "") if "wavelength" in cube.coords else ""
    size = nanometres_per(unit, [centre for centre in centres if centre]) or math.nan
    facts = zip(
        _in_file(cube), names, times, centres, _per_band(cube, "fwhm", "full_width_half_max"),
        _shared(cube, "scales", "scale_factor"), _shared(cube, "offsets", "add_offset"),
        _shared(cube, "nodatavals", "_FillValue", "nodata", "missing_value"),
        _shared(cube, "unit", "units"), _per_band(cube, "color"), strict=True,
    )  # fmt: skip
    return [
        replace(
            band,
            name=str(name or time or band.name),
            described=bool(name or time) or band.described,
            wavelength=number((centre or 0) * size) or band.wavelength,
            fwhm=number((number(width) or 0) * size) or band.fwhm,
            scale=number(scale) or 1.0,
            offset=number(offset) or 0.0,
            nodata=number(nodata),
            unit=unit if unit and unit != "1" else band.unit,
            color=color or band.color,
            tags={**band.tags, "time": time} if time else band.tags,
        )
        for band, name, time, centre, width, scale, offset, nodata, unit, color in facts
    ]


def _in_file(cube: xarray.DataArray) -> list[Band]:
    """The bands as their file describes them, since rioxarray keeps no band tags; else bare."""
    numbers, file = cube[cube.dims[0]].values, _file_of(cube)
    if file and cube.dims[0] == "band" and numbers.dtype.kind == "i" and "band" in cube.coords:
        with suppress(RspcaError):
            bands = RasterSource(file).layout.bands
            if numbers.min() >= 1 and numbers.max() <= len(bands):
                return [bands[number - 1] for number in numbers]
    return [Band(f"band {index + 1}", described=False) for index in range(len(cube))]


def _grid(cube: xarray.DataArray, attrs: dict[Any, Any]) -> Grid:
    _, y, x = cube.dims
    mapping = cube.encoding.get("grid_mapping") or attrs.get("grid_mapping") or "spatial_ref"
    reference = cube.coords[mapping].attrs if mapping in cube.coords else {}
    named = reference.get("crs_wkt") or reference.get("spatial_ref") or attrs.get("crs")
    named = named or (int(cube.coords["epsg"]) if "epsg" in cube.coords else None)
    crs = CRS.from_user_input(named or 4326) if named or str(x).lower().startswith("lon") else None

    declared = attrs.get("transform") if isinstance(attrs.get("transform"), Affine) else None
    if "GeoTransform" in reference:
        declared = Affine.from_gdal(*map(float, reference["GeoTransform"].split()))
    transform = declared
    if y in cube.coords and x in cube.coords and cube[x].ndim == 1:
        rotated = declared is not None and bool(declared.b or declared.d)
        usual = Affine.identity() if rotated or declared is None else declared
        (left, width), (top, height) = _axis(cube[x], usual.a), _axis(cube[y], usual.e)
        # stackstac labels a pixel by its corner unless told otherwise; all others by its centre.
        column = (left - usual.c) / usual.a
        half = 0 if "spec" in attrs and abs(column - round(column)) < 0.01 else 0.5
        transform = Affine(width, 0, left - half * width, 0, height, top - half * height)
        transform = declared * transform if rotated else transform
        if declared is not None and transform.almost_equals(declared, 1e-9 * abs(declared.a or 1)):
            transform = declared
    placed = transform is not None and not transform.is_identity
    return Grid(cube.sizes[y], cube.sizes[x], crs, transform if placed else None)


def _axis(coordinate: xarray.DataArray, usual: float) -> tuple[float, float]:
    """The first value and the step."""
    values = coordinate.values.astype(float)
    step = (values[-1] - values[0]) / (len(values) - 1) if len(values) > 1 else usual
    if not step or np.abs(np.diff(values) - step).max(initial=0) > 0.05 * abs(step):
        raise RspcaError(
            f"The {coordinate.name} coordinates are not evenly spaced. Use a regular grid."
        )
    return float(values[0]), float(usual if math.isclose(step, usual, rel_tol=1e-9) else step)
