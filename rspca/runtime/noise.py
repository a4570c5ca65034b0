"""The pass that finds a layer's stripes, and the figures on noise that a run gives its bands."""

import math
from collections.abc import Sequence

import numpy as np

from rspca.engine.cost import Cost, Pass
from rspca.engine.passes import Job
from rspca.engine.planner import Plan
from rspca.kernels.stripes.detectors import Along, Detectors, fit_detectors
from rspca.kernels.stripes.levels import measure_levels
from rspca.kernels.stripes.survey import Survey
from rspca.runtime.results import WORST
from rspca.runtime.run import Run
from rspca.sources.grid import Window
from rspca.sources.source import Layout, Source
from rspca.sources.stripes import CellSurvey, Restored, Sample

LABEL = "Finding stripes"
_CELL = 256, 512  # rows and columns, whatever the block size, so that it cannot change the result
_CELLS_BYTES = 150_000_000  # for the cells in work, unless two need more; later for the sample
_DETECTOR_BYTES = 200  # in each band, for the sums and the fit


def survey_cost(run: Run, key: str) -> Cost:
    layout = run.layout
    cells = _cell_bytes(layout) * min(run.engine.workers, _most_workers(layout))
    sums = _DETECTOR_BYTES * len(layout.bands) * sum(layout.grid.window.shape)
    return Cost((Pass(LABEL, "corrected", key),), fixed=max(cells + sums, _CELLS_BYTES))


def _cell_shape(layout: Layout) -> tuple[int, int]:
    """A small scene is cut evenly, so that no cell is a sliver."""
    shape = layout.grid.window.shape
    if min(shape) > 8 * _CELL[0] and len(layout.bands) < 32:
        return _CELL[1], _CELL[1]
    rows, columns = (
        most if side > 4 * most else math.ceil(side / math.ceil(side / most))
        for side, most in zip(shape, _CELL, strict=True)
    )
    return rows, columns


def _cell_bytes(layout: Layout) -> int:
    return math.prod(_cell_shape(layout)) * len(layout.bands) * (layout.dtype.itemsize + 2)


def _most_workers(layout: Layout) -> int:
    return max(_CELLS_BYTES // _cell_bytes(layout), 2)


def find_stripes(run: Run, layer: Source, sample: Sample, along: Along | None) -> Detectors:
    """The detectors of the sample's bands. Without `along`, in the direction that is worse."""
    layout, levels = layer.layout, measure_levels(sample.tiles)
    directions: tuple[Along, ...] = (along,) if along else ("columns", "rows")
    counts = {"columns": layout.grid.width, "rows": layout.grid.height}
    totals = {way: Survey.empty(len(sample.bands), counts[way]) for way in directions}

    def take(window: Window, parts: list[tuple[slice, Survey]]) -> None:
        for way, (detectors, part) in zip(directions, parts, strict=True):
            totals[way].part(detectors).add(part)

    workers = min(run.engine.plan(layout).workers, _most_workers(layout))
    plan = Plan(layout, Cost(result=len(layout.bands)), *_cell_shape(layout), workers)
    job = Job(layout, CellSurvey(layer, sample.bands, levels, directions), take)
    run.engine.make_pass([job], LABEL, plan)
    fits = [fit_detectors(totals.pop(way), levels, way) for way in directions]
    return max(fits, key=lambda one: one.harm)


def record_restored(run: Run, layers: Sequence[Restored]) -> None:
    """Give the summary what a correction found in the layers. Stripes found earlier are kept."""
    results = run.results
    results.restored += layers
    lines = results.summary.setdefault("dead_detectors", {})
    for layer in layers:
        bands, found = layer.described, layer.detectors
        scales = np.abs([band.scale for band in bands])
        results.record_noise(bands, layer.noise * scales, layer.snr)
        earlier = [results.bands[band.name].get("stripes", 0) for band in bands]
        for band, dead in zip(bands, found.dead, strict=True):
            if dead.any():
                lines[band.name] = sorted(
                    {*lines.get(band.name, ()), *np.flatnonzero(dead).tolist()}
                )
        results.record(
            bands,
            stripes=np.hypot(earlier, found.strength * scales),
            dead=[len(lines.get(band.name, ())) for band in bands],
        )
    worst = max(results.restored, key=lambda layer: layer.detectors.harm).detectors
    results.summary["stripes_along"] = worst.along if worst.harm else None
    shares = {
        band.name: share
        for layer in reversed(results.restored)
        for band, share in zip(layer.described, layer.detectors.harms, strict=True)
        if share
    }
    results.summary["most_striped"] = sorted(shares, key=lambda name: -shares[name])[:WORST]
