"""Write features or plain rows as GeoPackage, GeoParquet, GeoJSON or CSV, by suffix."""

import itertools
import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import pyogrio
import pyogrio.errors
import shapely
from arro3.core import Array, DataType, RecordBatch, RecordBatchReader
from pandas.api.types import infer_dtype

from rspca.errors import RspcaError
from rspca.io.vector.csvfile import write_csv

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}
INDEX_BYTES = 100_000_000  # GDAL would otherwise build a spatial index in up to a tenth of memory


def write_table(path: Path, name: str, batches: Iterable[pandas.DataFrame]) -> None:
    """Write one or more frames with the same columns, holding one at a time.

    `name` is the file's final name, which its layer takes. CSV has no geometry.
    """
    others = iter(batches)
    first, suffix = next(others), path.suffix.lower()
    if suffix == ".csv":
        geometry = getattr(first, "active_geometry_name", None)
        columns = [column for column in first.columns if column != geometry]
        frames = itertools.chain([first], others)
        plain = (pandas.DataFrame(frame[columns]).astype(object) for frame in frames)
        rows = (frame.where(frame.notna(), None).itertuples(index=False) for frame in plain)
        write_csv(path, columns, itertools.chain.from_iterable(rows))
    elif suffix == ".parquet":
        from rspca.io.vector.parquet import write_parquet

        write_parquet(path, first, others)
    else:
        _write_with_gdal(path, name, first, others)


def _batch(frame: pandas.DataFrame) -> RecordBatch:
    return RecordBatch.from_pydict({str(name): _column(values) for name, values in frame.items()})


def _column(values: pandas.Series) -> Array:
    """As an Arrow array, with NaN as null. What GDAL has no field for becomes text."""
    if isinstance(values, geopandas.GeoSeries):
        return Array(shapely.to_wkb(values.array).tolist(), DataType.binary())
    missing, kind = values.isna().to_numpy(), infer_dtype(values)
    if values.dtype.kind == "M":
        zone = values.dt.tz and "UTC"
        counts = pandas.Series(values.dt.as_unit("ms").array.asi8, dtype="Int64").mask(missing)
        return _column(counts).cast(DataType.timestamp("ms", tz=zone))
    if values.dtype.kind in "biuf":
        filled = values.fillna(values.dtype.type(0))
        numbers = np.ascontiguousarray(filled.to_numpy(values.dtype.type))  # as Arrow needs
        array = Array(numbers.tolist(), DataType.bool()) if kind == "boolean" else Array(numbers)
        return Array(_or_none(numbers, missing), array.type) if missing.any() else array
    cells = _or_none(values.to_numpy(object), missing)
    if kind in ("bytes", "boolean"):
        return Array(cells, DataType.binary() if kind == "bytes" else DataType.bool())
    array = Array(cells if kind == "string" else list(map(_text, cells)), DataType.string())
    return array.cast(DataType.date32()) if kind == "date" else array


def _or_none(values: Any, missing: Any) -> list[Any]:
    return np.where(missing, np.array(None), values).tolist()


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, default=lambda part: getattr(part, "tolist", part.__str__)())
    return None if cell is None else str(cell)


def _write_with_gdal(path: Path, name: str, first: Any, others: Iterable[Any]) -> None:
    """Stream the frames into a GeoPackage or GeoJSON file. `first` gives the geometry and CRS."""
    driver = DRIVERS[path.suffix.lower()]
    options: dict[str, Any] = {}
    if isinstance(first, geopandas.GeoDataFrame):
        kinds = set(first.geom_type.dropna()) or {"Point"}
        options = {
            "geometry_name": first.geometry.name,
            "geometry_type": kinds.pop() if len(kinds) == 1 else "Unknown",
            "crs": first.crs and first.crs.to_wkt(),
        }
        if driver == "GeoJSON" and first.crs and not first.crs.to_epsg(min_confidence=100):
            options["layer_options"] = {"RFC7946": "YES"}  # it can name no other CRS
    if driver == "GPKG":
        # Version 1.2 opens without a warning in every QGIS. A user's "fid" may hold anything.
        options["dataset_options"] = {"VERSION": "1.2"}
        if "fid" in map(str.lower, map(str, first.columns)):
            options["layer_options"] = {"FID": "feature_id"}
    # One stream lets GDAL build the spatial index once, which halves the time of appending.
    head = _batch(first)
    reader = RecordBatchReader.from_batches(
        head.schema, itertools.chain([head], map(_batch, others))
    )
    pyogrio.set_gdal_config_options({"OGR_GPKG_MAX_RAM_USAGE_RTREE": INDEX_BYTES})
    try:
        with warnings.catch_warnings(action="ignore"):  # a scene may have no CRS
            pyogrio.write_arrow(reader, path, layer=Path(name).stem, driver=driver, **options)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise RspcaError(f"Cannot write {name}: {error}. Check that the disk has room.") from None
