"""The report's small pictures, gathered during a pass that the run makes anyway."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rspca.engine.passes import Job
from rspca.kernels import Array
from rspca.kernels.fit.groups import COLOR_WAVELENGTHS
from rspca.kernels.lattice import on_lattice
from rspca.kernels.missing import physical
from rspca.model import Model, Transform
from rspca.report.facts import Thumbnail
from rspca.runtime.results import Fit
from rspca.runtime.run import Run
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.linear import COLORS
from rspca.sources.source import Band, Block, Source

SIDE = 512  # the most cells along a picture's longer side
MOST_SAMPLES = 12_000_000  # averaged into a picture; a larger scene is thinned to a lattice first
MOST_LAYERS = 6
MOST_CELLS = 13 * SIDE**2  # of all layers together; a picture of more bands is coarser

_Part = tuple[Window, Array]  # some cells, and in them the sums of each layer, valid and all pixels


@dataclass(frozen=True)
class CellSums:
    """A kernel that sums `weights` @ (physical values of `bands` − `centre`) over square cells.

    Without `weights` it sums the bands themselves, each over its own valid samples.
    """

    source: Source
    bands: list[int]
    centre: Array
    weights: Array | None
    cell: int
    step: int  # of the lattice; at most `cell`

    def __call__(self, read: Reads, window: Window) -> _Part | None:
        down, across = on_lattice(window.top, window.left, self.step)
        (top, bottom), (left, right) = window.ranges
        rows = np.arange(top, bottom)[down] // self.cell
        columns = np.arange(left, right)[across] // self.cell
        if not len(rows) or not len(columns):
            return None
        sums = self._layers(read(self.source, window), down, across)
        for axis, cells in ((2, columns), (1, rows)):
            sums = np.add.reduceat(sums, np.unique(cells, return_index=True)[1], axis)
        return Window(rows[0], columns[0], *sums.shape[1:]), sums

    def _layers(self, whole: Block, down: slice, across: slice) -> Array:
        mask = None if whole.mask is None else whole.mask[:, down, across]
        block = Block(whole.window, whole.values[:, down, across], whole.nodata, mask)
        block, layout = block.take(self.bands), self.source.layout
        scales, offsets = layout.scales[self.bands], layout.offsets[self.bands]
        if self.weights is None:
            values = physical(block.values, block.valid_samples, scales, offsets)
            valid = np.isfinite(values)
        else:
            working = np.result_type(block.values.dtype, np.float32)
            centre = ((self.centre - offsets) / scales).astype(working)[:, None, None]
            weights = (self.weights * scales).astype(working)
            with np.errstate(over="ignore", invalid="ignore"):  # missing values may be anything
                values = np.tensordot(weights, block.values - centre, 1)
            valid = np.ones_like(values[:1], bool) if block.valid is None else block.valid[None]
        layers = [np.where(valid, values, 0), valid, np.ones_like(valid[:1])]
        return np.concatenate(layers, dtype=np.float32)


class Preview:
    """A picture that is built up block by block."""

    def __init__(
        self, source: Source, bands: list[int], centre: Any = 0, weights: Array | None = None
    ) -> None:
        window = source.layout.grid.window
        self.layers = len(bands if weights is None else weights)
        side = min(SIDE, math.isqrt(MOST_CELLS // self.layers))
        self.cell = cell = -(-max(window.shape) // side)
        step = min(cell, math.ceil(math.sqrt(window.size * len(bands) / MOST_SAMPLES)))
        shape = [(side - 1) // step * step // cell + 1 for side in window.shape]
        counts = self.layers if weights is None else 1
        self.sums = np.zeros((self.layers + counts + 1, *shape), np.float32)
        kernel = CellSums(source, bands, centre, weights, cell, step)
        self.job = Job(source.layout, kernel, self._take)

    def _take(self, window: Window, part: _Part | None) -> None:
        if part:
            self.sums[:, *part[0].inside(Window(0, 0, *self.sums.shape[1:]))] += part[1]

    def thumbnail(self, layers: Any = slice(None)) -> Thumbnail:
        sums = self.sums[: self.layers]
        valid = np.broadcast_to(self.sums[self.layers : -1], sums.shape)[layers]
        means = sums[layers] / np.where(valid, valid, np.nan)
        return Thumbnail(means, valid.min(axis=0) / self.sums[-1], self.cell)


def follow_previews(run: Run) -> dict[str, Preview]:
    """Have the last pass make the report's pictures."""
    return _of_scene(run) | _of_change(run)


def _of_change(run: Run) -> dict[str, Preview]:
    """Three bands of each date, and the share of each cell that changed."""
    if not (changed := run.results.change):
        return {}
    pair, split = run.outputs.part(changed.change.variates.pair), len(run.bands)
    previews = {"changed": Preview(run.outputs.part(changed), [0])}
    for key, first, end in (("earlier", 0, split), ("later", split, None)):
        bands = [first + band for band in shown_bands(pair.layout.bands[first:end])]
        previews[key] = Preview(pair, bands)
    run.engine.pending += [preview.job for preview in previews.values()]
    return previews


def _of_scene(run: Run) -> dict[str, Preview]:
    """Without a last pass to ride on, only a small scene gets any."""
    tally = run.results.tally
    if not (fits := fits_of(run)) and not run.engine.cost.counts:
        return {}
    window = run.outputs.window._replace(top=0, left=0)
    pending = any(job.layout.grid.window == window for job in run.engine.pending)
    rides = pending or run.engine.cost.result
    if not rides and window.size * len(run.bands) > MOST_SAMPLES:
        return {}
    previews = {key: preview for fit in fits for key, preview in _of_fit(run, fit)}
    fills = bool(tally and tally.fills)
    previews |= _of_bands(run, fills) if not fits or fills else {}
    read = Reads()
    for job in (preview.job for preview in previews.values()):
        if rides:
            run.engine.pending.append(job)
        else:
            job.take(window, job.kernel(read, window))
    return previews


def fits_of(run: Run) -> list[Fit]:
    """The last model of each kind that the stages used."""
    used = run.results.fits or ([Fit(run.given, run.given.transform)] if run.given else [])
    return list({fit.kind: fit for fit in used}.values())


def shown_bands(bands: Sequence[Band]) -> list[int]:
    """Red, green and blue, or the nearest to them; else the last, middle and first; else one."""
    colors = [band.color for band in bands]
    if set(COLORS) <= set(colors):
        return [colors.index(name) for name in COLORS]
    lengths = np.array([band.wavelength or np.inf for band in bands])
    nearest = [int(np.abs(lengths - COLOR_WAVELENGTHS[name]).argmin()) for name in COLORS]
    if len(set(nearest)) == 3:
        return nearest
    return [len(bands) - 1, len(bands) // 2, 0] if len(bands) >= 3 else [0]


def bands_to_show(run: Run) -> list[int]:
    """Of the bands in use. After filling, they are among those with most of the filled samples."""
    tally = run.results.tally
    counts = (
        dict(zip((band.name for band in tally.bands), tally.filled, strict=True)) if tally else {}
    )
    filled = np.array([counts.get(band.name, 0) for band in run.bands])
    among = np.flatnonzero(filled >= 0.1 * filled.max()).tolist()
    if filled.any() and len(among) < 3:
        return among
    return [among[index] for index in shown_bands([run.bands[band] for band in among])]


def _of_fit(run: Run, fit: Fit) -> Iterator[tuple[str, Preview]]:
    if run.reads == "components":
        return  # the input is not the model's bands
    source = run.outputs.part(run.source.select(fit.bands) if fit.bands else run.source)

    def preview(model: Model, transform: Transform, count: int) -> Preview:
        weights = transform.forward[:count] / model.scales
        return Preview(source, list(range(len(model.bands))), np.array(model.means), weights)

    yield fit.kind, preview(fit.model, fit.transform, MOST_LAYERS)
    if not fit.is_channels:
        return
    if (groups := run.results.groups) and fit.transform.method != "groups":
        yield "groups", preview(groups, groups.transform, 3)
    plain = fit.model.components
    if len(plain.names) >= 3 and fit.transform.names != plain.names[:3]:
        yield "pca", preview(fit.model, plain, 3)


def _of_bands(run: Run, fills: bool) -> dict[str, Preview]:
    """Three bands, from the source that the pass reads; with filling, all, before and after it.

    Which bands have holes is known only once the pass is over.
    """
    used = run.bands if fills else [run.bands[band] for band in shown_bands(run.bands)]
    copied = run.results.raster is run.scenes.corrected.complete and not run.given
    sources = {"after": run.scenes.corrected.complete if copied else run.source}
    if fills:
        sources["before"] = run.scenes.uncleaned
    previews = {}
    for key, source in sources.items():
        names = [band.name for band in source.layout.bands]
        bands = [names.index(band.name) for band in used]
        previews[key] = Preview(run.outputs.part(source), bands)
    return previews
