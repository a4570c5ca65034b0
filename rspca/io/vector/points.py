"""The points of `spectrum`, and the pixel that each falls in."""

import geopandas
import numpy as np

from rspca.errors import RspcaError, listed
from rspca.io.vector.csvfile import CSV_SUFFIXES, read_csv
from rspca.io.vector.reading import read_vectors
from rspca.sources.grid import Grid

MOST_POINTS = 100_000
PLANAR = (("x", "y"), ("easting", "northing"))
GEOGRAPHIC = (("lon", "lat"), ("longitude", "latitude"), ("long", "lat"), ("lng", "lat"))
LABELS = ("name", "label", "id", "point")


def read_points(
    file: str | None, at: tuple[float, float] | None, grid: Grid
) -> geopandas.GeoDataFrame:
    """The points of a vector file or a CSV or, without a file, the single point `at`.

    The columns are `point` (a label), `x` and `y` in the grid's CRS, and the pixel's `row` and
    `col`, which are empty for a point outside the grid.
    """
    crs = grid.crs.to_wkt() if grid.crs and grid.transform else None
    if file is None:
        frame = geopandas.GeoDataFrame(
            geometry=geopandas.points_from_xy(*np.array([at]).T), crs=crs
        )
    elif file.lower().endswith(CSV_SUFFIXES):
        frame = _from_csv(file, crs)
    else:
        frame = read_vectors(file, grid).explode(ignore_index=True)
        if other := set(frame.geom_type.dropna()) - {"Point"}:
            raise RspcaError(f"{file} holds {listed(sorted(other))} features. Give points.")
    if len(frame) > MOST_POINTS:
        raise RspcaError(f"{file} has {len(frame):,} points, and the limit is {MOST_POINTS:,}.")
    columns = {str(column).casefold(): column for column in frame.columns}
    label = next((columns[name] for name in LABELS if name in columns), None)
    x, y = frame.geometry.x.to_numpy(), frame.geometry.y.to_numpy()
    with np.errstate(invalid="ignore"):
        col, row = np.floor(~grid.affine * (x, y))
    inside = (row >= 0) & (row < grid.height) & (col >= 0) & (col < grid.width)
    located = {
        "point": frame[label].to_numpy() if label else np.arange(1, len(frame) + 1),
        "x": x,
        "y": y,
        "row": np.where(inside, row, np.nan),
        "col": np.where(inside, col, np.nan),
    }
    points = geopandas.GeoDataFrame(located, geometry=frame.geometry.array)
    return points.astype({"row": "Int64", "col": "Int64"})


def _from_csv(file: str, crs: str | None) -> geopandas.GeoDataFrame:
    """Points from columns x and y, which are in `crs`, or from longitude and latitude."""
    table = read_csv(file)
    columns = {column.casefold(): column for column in table.columns}
    pair = next((pair for pair in (*PLANAR, *GEOGRAPHIC) if set(pair) <= set(columns)), None)
    if pair is None:
        raise RspcaError(
            f"{file} needs columns x and y in the scene's CRS, or lon and lat; it has "
            f"{listed(table.columns)}."
        )
    x, y = (table.numbers(columns[name]) for name in pair)
    for line in np.array(table.lines)[np.isnan(x) | np.isnan(y)][:1]:
        raise RspcaError(
            f"{file}, line {line}: {' or '.join(pair)} is empty. Fill it in, or remove the row."
        )
    labels = {name: table.columns[columns[name]] for name in LABELS if name in columns}
    geometry = geopandas.points_from_xy(x, y)
    if pair in GEOGRAPHIC and crs:
        return geopandas.GeoDataFrame(labels, geometry=geometry, crs="EPSG:4326").to_crs(crs)
    return geopandas.GeoDataFrame(labels, geometry=geometry, crs=crs)
