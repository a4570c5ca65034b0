"""Write GeoParquet. Only this format needs pyarrow, which is an extra."""

import json
from collections.abc import Iterable
from pathlib import Path

import geopandas
import pandas
import pyarrow
import pyarrow.parquet


def write_parquet(path: Path, first: pandas.DataFrame, others: Iterable[pandas.DataFrame]) -> None:
    head = _arrow(first)
    placed = isinstance(first, geopandas.GeoDataFrame)
    schema = head.schema.with_metadata({"geo": _geo_metadata(first)} if placed else {})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        writer.write_table(head)
        for frame in others:
            writer.write_table(_arrow(frame))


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
