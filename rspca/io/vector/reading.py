"""Points and polygons from any vector file."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from rspca.errors import RspcaError, check_parquet
from rspca.io.locations import file_name, is_path, is_remote, redact
from rspca.sources.grid import Grid

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def read_vectors(location: str, grid: Grid | None = None) -> GeoDataFrame:
    """The features of a file's first layer, in the CRS of `grid` if both have one."""
    import geopandas
    import pyogrio

    location = str(location)
    shown = redact(location)
    if is_path(location) and not Path(location).exists():
        raise RspcaError(f"{shown} does not exist. Check the path.")
    parquet = file_name(location).lower().endswith((".parquet", ".geoparquet"))
    if parquet and is_remote(location):
        raise RspcaError(f"{shown} is not read from a URL. Download it first.")
    check_parquet(location)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Not read_file, whose urllib takes a URL's user and password for the host's name.
            features = (geopandas.read_parquet if parquet else pyogrio.read_dataframe)(location)
    except Exception as error:  # each reader behind these two has errors of its own
        reason = redact(str(error)).partition("\n")[0].split("; It might help")[0].rstrip(".")
        raise RspcaError(
            f"Cannot read {shown} as a vector file: {reason}. "
            "Give a complete GeoPackage, Shapefile, GeoJSON or GeoParquet file."
        ) from None
    if not isinstance(features, geopandas.GeoDataFrame) or features.geometry.isna().all():
        raise RspcaError(f"{shown} holds no geometry. Give a file of polygons or points.")
    if grid is None or features.crs is None:
        return features
    if grid.transform is None and (grid.gcps or grid.rpcs):
        raise RspcaError(
            f"{shown} cannot be placed on a scene that has only GCPs or RPCs. "
            "Warp the scene first, or give coordinates in pixels, without a CRS."
        )
    if grid.crs is None or grid.transform is None:
        return features
    try:
        return features.to_crs(grid.crs.to_wkt())
    except RuntimeError:
        raise RspcaError(
            f"There is no transformation from the CRS of {shown} to the scene's. Check its CRS."
        ) from None
