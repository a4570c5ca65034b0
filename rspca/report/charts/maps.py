"""Maps: where impulses lie in a scene, and regions by their rank."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from rspca.kernels import Array
from rspca.report.charts.canvas import INK, panel, plain, styled
from rspca.report.charts.components import LABEL_SIZE, MOST_VECTOR_MARKS
from rspca.report.charts.images import stretched
from rspca.report.facts import Regions, Thumbnail
from rspca.sources.grid import Window

UNRANKED = "#cbd2d9"
MOST_DOTS = 3000  # more cells than this would merge, and are drawn as an image


def _map_panel(xlabel: str, ylabel: str, tallness: float) -> tuple[Figure, Axes]:
    height = float(np.clip(1 + 3 * tallness, 2.6, 4.0))
    figure, axes = panel(xlabel, ylabel, height=height, right=0.95)
    axes.grid(False)
    axes.locator_params(nbins=4)
    return figure, axes


def _color_bar(axes: Axes, colors: ScalarMappable, label: str) -> Axes:
    beside = axes.inset_axes((1.04, 0, 0.04, 1))
    axes.figure.colorbar(colors, beside, label=label, ticks=MaxNLocator(5, integer=True))
    return beside


@styled()
def impulse_map(density: Array, cell: int, window: Window, ground: Thumbnail | None) -> Figure:
    """Counts in square cells of a window of the scene, over a pale picture of it."""
    figure, axes = _map_panel("column (pixels)", "row (pixels)", window.height / window.width)
    top, left = window.top - 0.5, window.left - 0.5  # a pixel's number stands at its centre

    def extent(shape: Any, side: int) -> tuple[float, float, float, float]:
        return left, left + shape[1] * side, top + shape[0] * side, top

    if ground:
        grey = stretched(ground.values[:3]).mean(axis=0)
        axes.imshow(grey, "gray", vmin=-1.5, vmax=1.1, extent=extent(grey.shape, ground.cell))
    rows, columns = np.nonzero(density)
    scale: dict[str, Any] = {"cmap": "plasma", "norm": Normalize(1, max(density.max(), 2))}
    marks: ScalarMappable
    if len(rows) > MOST_DOTS:
        counts = np.ma.masked_equal(density, 0)
        marks = axes.imshow(
            counts, extent=extent(counts.shape, cell), interpolation="none", **scale
        )
    else:
        many = len(rows) > MOST_VECTOR_MARKS
        marks = axes.scatter(
            left + (columns + 0.5) * cell, top + (rows + 0.5) * cell, 3 if many else 12,
            density[rows, columns], linewidths=0, rasterized=many, **scale,
        )  # fmt: skip
    edges = extent(window.shape, 1)
    axes.set(xlim=edges[:2], ylim=edges[2:], aspect="equal")
    _color_bar(axes, marks, f"impulses per {f'{cell}×{cell} pixels' if cell > 1 else 'pixel'}")
    return figure


@styled()
def region_map(regions: Regions) -> Figure | None:
    """Polygons, or dots for other shapes, coloured by rank; None if no region has a shape."""
    import shapely

    if regions.shapes is None:
        return None
    drawn = np.isfinite(shapely.bounds(regions.shapes)).all(axis=1)
    if not drawn.any():
        return None
    shapes, ranks = regions.shapes[drawn], regions.ranks[drawn]
    west, south, east, north = shapely.total_bounds(shapes)
    xlabel, ylabel, aspect = _map_axes(regions.crs, (south + north) / 2)
    figure, axes = _map_panel(xlabel, ylabel, aspect * (north - south) / (east - west or 1))
    colors = ScalarMappable(Normalize(1, max(np.nanmax(regions.ranks), 2)), "viridis_r")
    faces = colors.cmap.with_extremes(bad=UNRANKED)(colors.norm(np.ma.masked_invalid(ranks)))

    parts, owners = shapely.get_parts(shapes, return_index=True)
    areal = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    edge = 0.3 * (len(shapes) <= MOST_VECTOR_MARKS)
    outlines = PathCollection(
        _outlines(parts[areal]), facecolors=faces[owners[areal]], edgecolors="white",
        linewidths=edge, rasterized=True,
    )  # fmt: skip
    axes.add_collection(outlines, autolim=False)
    # A region too small to cover a pixel of the map would not show.
    dotted = shapely.area(shapes) <= (max(east - west, north - south) / 300) ** 2
    dotted |= ~np.isin(np.arange(len(shapes)), owners[areal])
    x, y = shapely.get_coordinates(shapely.centroid(shapes[dotted])).T
    axes.scatter(x, y, 16 if edge else 3, faces[dotted], linewidths=0, rasterized=True)
    axes.update_datalim([(west, south), (east, north)])
    axes.autoscale_view()
    axes.set_aspect(aspect, "datalim")
    _color_bar(axes, colors, "rank").invert_yaxis()
    _name_leaders(axes, shapes, ranks, regions.labels[drawn])
    return figure


def _name_leaders(axes: Axes, shapes: Array, ranks: Array, labels: Array) -> None:
    """The three highest, above the map in their order from west to east, each with a line."""
    import shapely

    best = np.argsort(ranks, kind="stable")[: min(3, np.isfinite(ranks).sum())]
    spots = shapely.get_coordinates(shapely.point_on_surface(shapes[best]))
    slots = (0, 4, "left"), (0.5, 17, "center"), (1, 4, "right")
    line = {"arrowstyle": "-", "color": INK, "linewidth": 0.7, "shrinkA": 1, "shrinkB": 0}
    for index, (x, rise, side) in zip(spots[:, 0].argsort(), slots, strict=False):
        axes.annotate(
            f"{ranks[best[index]]:.0f}. {plain(labels[best[index]], 18)}", spots[index],
            (x, 1 + rise / (72 * axes.bbox.height / axes.figure.dpi)), textcoords="axes fraction",
            ha=side, va="bottom", fontsize=LABEL_SIZE, arrowprops=line,
        )  # fmt: skip


def _map_axes(crs: Any, middle: float) -> tuple[str, str, float]:
    """Both labels, and the ratio of the axes' scales that keeps shapes true."""
    if crs is None or not crs.axis_info:
        return "x", "y", 1
    if crs.is_geographic:
        return "longitude (°)", "latitude (°)", 1 / max(np.cos(np.radians(middle)), 0.1)
    unit = plain(crs.axis_info[0].unit_name, 20)
    return f"easting ({unit})", f"northing ({unit})", 1


def _outlines(polygons: Array) -> list[Path]:
    """One path for each polygon. Normalising winds the holes the other way, so they stay open."""
    import shapely

    if not len(polygons):
        return []
    _, points, (rings, firsts) = shapely.to_ragged_array(
        shapely.normalize(polygons), include_z=False
    )
    codes = np.full(len(points), Path.LINETO)
    codes[rings[:-1]] = Path.MOVETO
    cuts = rings[firsts[1:-1]]
    return list(map(Path, np.split(points[:, :2], cuts), np.split(codes, cuts)))
