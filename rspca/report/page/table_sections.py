"""Sections on rows: rated regions, objects, and the figures of each band."""

from collections.abc import Iterator

import numpy as np

from rspca.report.charts import components as component_charts
from rspca.report.charts.maps import region_map
from rspca.report.facts import Findings, Regions
from rspca.report.page.parts import Exhibit, Section, Table, chart, figure, image, percent

MOST_REGIONS = 200
MOST_IMAGES = 8
COLUMNS = {
    "name": "name",
    "color": "starts in",
    "time": "time",
    "wavelength": "wavelength (nm)",
    "noise": "noise",
    "snr": "signal / noise",
    "stripes": "stripes",
    "dead": "dead detectors",
    "noise_ratio": "noise ratio",
    "impulses": "impulses",
    "filled": "filled",
    "unfilled": "left missing",
    "mae": "mean absolute error",
    "rmse": "RMS error",
    "residual_ratio": "RMS / mean absolute",
}
WORDS = ("name", "color", "time")


def ranking(found: Findings) -> Iterator[Section]:
    if not (regions := found.regions):
        return
    summary, ranked = found.summary, np.isfinite(regions.ranks)
    shown = []
    if drawn := region_map(regions):
        caption = "Rank 1 has the highest score." + " Grey has no rank." * (not ranked.all())
        shown.append(chart("Map of ranks", caption, drawn))
    held = [*component_charts.shares(summary["eigenvalues"]), 0]
    axes = [f"PC{row + 1} score ({percent(held[row])} of variance)" for row in range(2)]
    scatter = component_charts.scatter_chart(
        regions.scores[ranked, :2], regions.labels[ranked], *axes
    )
    shown.append(chart("Regions", "The further right, the higher the rank.", scatter))
    caption = "An indicator with a positive PC1 loading raises a region's rank."
    caption += " Loadings follow from how the indicators vary together, not from their importance."
    if len(summary["columns"]) > component_charts.MOST_INDICATORS:
        caption += f" These are the {component_charts.MOST_INDICATORS} that weigh most."
    bars = component_charts.indicators_chart(summary["columns"], np.array(summary["loadings"]))
    shown.append(chart("Loadings", caption, bars))
    variance = component_charts.variance_chart(summary["eigenvalues"])
    shown.append(chart("Explained variance", "The share of each principal component.", variance))
    text = "Each indicator is scaled by its range. A high rank means a high score, not a good one."
    yield Section("ranking", "Ranking", text, charts=shown, tables=[_ranks(regions)])


def _ranks(regions: Regions) -> Table:
    count = np.count_nonzero(np.isfinite(regions.ranks))
    best = np.argsort(regions.ranks, kind="stable")[: min(count, MOST_REGIONS)]
    rows = [
        [str(regions.labels[row]), figure(int(regions.ranks[row]))]
        + [f"{score:+.3f}" for score in regions.scores[row]]
        for row in best
    ]
    title = "Regions by rank" if len(rows) == count else f"The highest of {count:,} regions"
    return Table(title, ["region", "rank", "PC1", "PC2", "PC3"], rows)


def objects(found: Findings) -> Iterator[Section]:
    if not found.objects or not len(images := found.objects.basis_images[:MOST_IMAGES]):
        return
    eigenvalues = found.objects.eigenvalues
    held = component_charts.shares(eigenvalues)
    tiles = [
        Exhibit(f"KL{row + 1}", f"{percent(held[row])} of the variance.", [image("", one[None])])
        for row, one in enumerate(images)
    ]
    caption = "The share of each basis image."
    shown = [chart("Explained variance", caption, component_charts.variance_chart(eigenvalues))]
    if len(images) > 1:
        points = found.objects.coordinates[:, :2]
        rows = np.flatnonzero(np.isfinite(points).all(axis=1))
        scatter = component_charts.scatter_chart(
            points[rows], rows + 1, "kl1 coordinate", "kl2 coordinate"
        )
        caption = "Similar chips lie close together. Labels count the table's rows from 1."
        shown.append(chart("Objects", caption, scatter))
    text = "The Karhunen–Loève basis images are the patterns in which the chips differ most."
    yield Section("objects", "Objects", text, charts=shown, crops=tiles)


def bands(found: Findings) -> Iterator[Section]:
    facts = found.summary.get("bands", ())
    keys = [key for key in COLUMNS if any(band.get(key) is not None for band in facts)]
    if all(band.get("time") == band["name"] for band in facts):
        keys = [key for key in keys if key != "time"]
    if len(keys) < 2:
        return
    rows = [[_cell(key, band.get(key)) for key in keys] for band in facts]
    words = sum(key in WORDS for key in keys)
    table = Table("Figures per band", [COLUMNS[key] for key in keys], rows, words)
    text = "Errors are in each band's units." if "rmse" in keys else ""
    yield Section("bands", "Bands", text, tables=[table])


def _cell(key: str, value: object) -> str:
    return f"{value:g}" if key == "wavelength" and value else figure(value)
