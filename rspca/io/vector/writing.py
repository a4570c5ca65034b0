"""Write features or plain rows as GeoPackage, GeoParquet, GeoJSON or CSV, by suffix."""

import itertools
import json
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import geopandas
import pandas
import pyarrow
import pyarrow.parquet
import pyogrio
import pyogrio.errors

from rspca.errors import RspcaError
from rspca.io.vector.csvfile import write_csv

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}
INDEX_BYTES = 100_000_000  # GDAL would otherwise build a spatial index in up to a tenth of memory


def write_table(path: Path, name: str, batches: Iterable[pandas.DataFrame]) -> None:
    """Write one or more frames with the same columns, holding one at a time.

    `name` is the file's final name, which its layer takes. CSV has no geometry.
    """
    frames = iter(batches)
    first = next(frames)
    frames = itertools.chain([first], frames)
    geometry = first.geometry.name if isinstance(first, geopandas.GeoDataFrame) else None
    suffix = path.suffix.lower()
    if suffix == ".csv":
        columns = [column for column in first.columns if column != geometry]
        plain = (pandas.DataFrame(frame[columns]).astype(object) for frame in frames)
        rows = (frame.where(frame.notna(), None).itertuples(index=False) for frame in plain)
        write_csv(path, columns, itertools.chain.from_iterable(rows))
        return

    tables: Iterator[pyarrow.Table] = map(_arrow, frames)
    head = next(tables)
    tables = itertools.chain([head], tables)
    if suffix == ".parquet":
        schema = head.schema.with_metadata({"geo": _geo_metadata(first)} if geometry else {})
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for table in tables:
                writer.write_table(table)
    else:
        _write_with_gdal(path, name, first, head.schema, tables)


def _arrow(frame: pandas.DataFrame) -> pyarrow.Table:
    """The frame as an Arrow table, with its geometry as WKB."""
    plain = frame.to_wkb() if isinstance(frame, geopandas.GeoDataFrame) else frame
    table = pyarrow.Table.from_pandas(plain, preserve_index=False)
    # A column without a single value has no type of its own.
    geometry = getattr(frame, "active_geometry_name", None)
    fields = [
        field.with_type(pyarrow.binary() if field.name == geometry else pyarrow.string())
        if field.type == pyarrow.null()
        else field
        for field in table.schema
    ]
    return table.cast(pyarrow.schema(fields))


def _geo_metadata(frame: geopandas.GeoDataFrame) -> str:
    """The metadata that makes a Parquet file GeoParquet."""
    name, crs = frame.geometry.name, frame.crs and frame.crs.to_json_dict()
    column = {"encoding": "WKB", "geometry_types": [], "crs": crs}
    return json.dumps({"version": "1.0.0", "primary_column": name, "columns": {name: column}})


def _write_with_gdal(
    path: Path, name: str, first: Any, schema: pyarrow.Schema, tables: Iterator[pyarrow.Table]
) -> None:
    """Stream the tables into a GeoPackage or GeoJSON file. `first` gives the geometry and CRS."""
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
        if "fid" in map(str.lower, schema.names):
            options["layer_options"] = {"FID": "feature_id"}
    batches = (batch for table in tables for batch in table.to_batches())
    reader = pyarrow.RecordBatchReader.from_batches(schema, batches)
    pyogrio.set_gdal_config_options({"OGR_GPKG_MAX_RAM_USAGE_RTREE": INDEX_BYTES})
    try:
        with warnings.catch_warnings(action="ignore"):  # a scene may have no CRS
            pyogrio.write_arrow(reader, path, layer=Path(name).stem, driver=driver, **options)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise RspcaError(f"Cannot write {name}: {error}. Check that the disk has room.") from None
