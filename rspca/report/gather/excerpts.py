"""What the report reads for itself: crops, single spectra, and the errors of the four bases.

Each reads a bounded number of pixels, whatever the size of the scene.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit import basis
from rspca.kernels.fit.moments import Moments, merge_moments
from rspca.model import Model
from rspca.report.facts import Crop, Rebuilding, Spectra, Thumbnail
from rspca.runtime.run import Run
from rspca.runtime.tally import Tally
from rspca.sources import linear
from rspca.sources.derived import Reads
from rspca.sources.geometry import footprint
from rspca.sources.grid import Window
from rspca.sources.sampling import sample_of
from rspca.sources.source import Source, physical_block

CROPS = 4
IMPULSE_REACH, HOLE_REACH = 10, 48  # pixels from a crop's centre to its edge
MOST_POINTS = 6
ROUNDING = 1e-5  # of a band's spread, since channels are float32


def _values(source: Source, window: Window) -> Array:
    return physical_block(source.read(window), source.layout)


def _around(row: int, col: int, reach: int, source: Source) -> Window:
    """A square about a pixel, moved inside the grid where it would cross an edge."""
    grid, side = source.layout.grid.window, 2 * reach + 1
    top = max(min(row - reach, grid.height - side), 0)
    return Window(top, max(min(col - reach, grid.width - side), 0), side, side).clip(grid)


def _position(tally: Tally, patch: Array) -> tuple[int, int]:
    """The pixel of the scene's grid at which the page shows one impulse, in every section."""
    window = tally.repairs.window
    at = tally.repairs.pixels(patch[None])[:, 0].clip(0, np.subtract(window.shape, 1))
    return window.top + int(at[0]), window.left + int(at[1])


def impulse_crops(tally: Tally) -> Iterator[Crop]:
    """The strongest impulses, each on its band's native grid; one of every band comes first."""
    firsts = np.sort(np.unique(tally.strongest["band"], return_index=True)[1])
    layers = {
        band.name: (index, layer.parent, layer)
        for layer in tally.repairs.layers
        for index, band in enumerate(layer.layout.bands)
    }
    for place in list(dict.fromkeys([*firsts, *range(len(tally.strongest))]))[:CROPS]:
        patch = tally.strongest[place]
        band, row, col = tally.bands[patch["band"]], int(patch["row"]), int(patch["col"])
        index, original, cleaned = layers[band.name]
        window = _around(row, col, IMPULSE_REACH, original)
        before, after = (_values(one, window)[index] for one in (original, cleaned))
        old, new = (float(patch[k]) * band.scale + band.offset for k in ("original", "replacement"))
        yield Crop(band.name, *_position(tally, patch), before, after, (old, new))


def hole_crops(run: Run, before: Thumbnail, after: Thumbnail) -> Iterator[Crop]:
    """Where the pictures differ most, in the band that changed most there."""
    spread = np.abs(np.nan_to_num(after.values)).max() or 1
    change = np.nan_to_num(np.abs(after.values - before.values)).max(axis=0) / spread
    change += after.cover - before.cover
    original, cleaned = run.outputs.part(run.scenes.uncleaned), run.outputs.part(run.source)
    (top, left), apart = run.outputs.window[:2], 2 * HOLE_REACH // after.cell + 1
    for _ in range(2):
        if change.max() <= 0:
            return
        y, x = map(int, np.unravel_index(change.argmax(), change.shape))
        change[max(y - apart, 0) : y + apart, max(x - apart, 0) : x + apart] = 0
        row, col = y * after.cell + after.cell // 2, x * after.cell + after.cell // 2
        window = _around(row, col, HOLE_REACH, cleaned)
        old, new = _values(original, window), _values(cleaned, window)
        band = int(((old != new) & np.isfinite(new)).sum(axis=(1, 2)).argmax())
        yield Crop(cleaned.layout.bands[band].name, top + row, left + col, old[band], new[band])


def rebuilding(run: Run, model: Model) -> tuple[Rebuilding, Spectra] | None:
    """The bases' errors and a typical pixel's spectra; None if the sample has too few pixels."""
    source = run.source if run.scenes.pool.scenes else run.scenes.fitted[0]
    windows, read = sample_of(source), Reads()
    parts = (_moments(source, model, read, window) for window in windows)
    moments = reduce(merge_moments, parts)
    if moments.count <= 3 * len(basis.TERMS["full"]) + 1:
        return None
    rmse = {name: _regress(moments, len(model.bands), name).rmse for name in basis.TERMS}
    result = Rebuilding(
        rmse=rmse,
        lossless=bool((rmse["linear"] <= ROUNDING * np.sqrt(model.variances)).all()),
        pixels=moments.count,
        sampled=sum(window.size for window in windows) < source.layout.grid.window.size,
        basis=model.rebuild.basis if model.rebuild else "linear",
    )
    origin = footprint(source.layout.grid, run.layout.grid)[:2]
    return result, _typical(source, model, windows, read, origin)


# The sample is small, so NumPy is done with it sooner than loops for its types would compile.
def _moments(source: Source, model: Model, read: Reads, window: Window) -> Moments:
    """Of the bands and the terms of the full basis."""
    channels, units = linear.channels(source, model), np.ptp(model.stretch or [[0, 1]] * 3, 1)
    terms, centre = linear.read_terms(read, channels, window, "full", units)
    both = basis.with_terms(physical_block(read(source, window), source.layout), terms)
    pixels = both.reshape(len(both), -1) if centre.fitted is None else both[:, centre.fitted]
    if not (count := pixels.shape[1]):
        return Moments.empty(len(both))
    return Moments(count, pixels.mean(axis=1, dtype=float), count * np.cov(pixels, bias=True))


def _rebuilt(source: Source, model: Model, read: Reads, window: Window) -> Array:
    """(band, y, x), by the model's coefficients if it has any, else by its loadings."""
    if rebuild := model.rebuild:
        name, units = rebuild.basis, np.array(rebuild.units)
        weights, bias = np.array(rebuild.coefficients), rebuild.intercepts
    else:
        name, units = "linear", np.ones(3)
        weights, bias = (np.array(model.transform.loadings) * model.scales).T, model.means
    terms = linear.read_terms(read, linear.channels(source, model), window, name, units)[0]
    return np.tensordot(weights, terms, 1) + np.reshape(bias, (-1, 1, 1))


def _regress(moments: Moments, bands: int, name: str) -> basis.Regression:
    """One basis, from the moments of the full one."""
    kinds = [basis.TERMS["full"].index(kind) for kind in basis.TERMS[name]]
    return basis.regress(moments, bands, [3 * kind + row for kind in kinds for row in range(3)])


def _typical(
    source: Source, model: Model, windows: list[Window], read: Reads, origin: tuple[int, int]
) -> Spectra:
    """The sampled pixel with the median error."""

    def spectra(window: Window) -> dict[str, Array]:
        original = physical_block(read(source, window), source.layout)
        return {"original": original, "rebuilt": _rebuilt(source, model, read, window)}

    errors = np.stack([np.abs(np.subtract(*spectra(one).values())).sum(axis=0) for one in windows])
    median = np.argsort(errors, axis=None)[np.count_nonzero(np.isfinite(errors)) // 2]
    which, y, x = map(int, np.unravel_index(median, errors.shape))
    pixel = Window(windows[which].top + y, windows[which].left + x, 1, 1)
    series = {name: values.ravel() for name, values in spectra(pixel).items()}
    top, left = origin
    return f"A typical pixel: row {top + pixel.top}, column {left + pixel.left}", series


def impulse_spectrum(run: Run, tally: Tally, model: Model | None) -> Iterator[Spectra]:
    """At the strongest impulse in a band that is in use."""
    source = run.source
    names = {band.name for band in source.layout.bands}
    used = np.array([band.name in names for band in tally.bands])
    patch = tally.strongest[used[tally.strongest["band"]]][:1]
    if not len(patch):
        return
    row, col = _position(tally, patch[0])
    pixel = Window(row, col, 1, 1)
    sources = {"cleaned": source} if tally.applied else {}
    sources["original"] = run.scenes.uncleaned
    series = {name: _values(one, pixel).ravel() for name, one in sources.items()}
    if model:
        series["rebuilt"] = _rebuilt(source, model, Reads(), pixel).ravel()
    band = tally.bands[patch["band"][0]]
    where = f" at {band.wavelength:.0f} nm" if band.wavelength else ""
    yield f"An impulse in {band.name}{where}: row {row}, column {col}", series


def point_spectra(run: Run) -> Iterator[Spectra]:
    """The first of the points that the `spectrum` stage was asked for."""
    if (table := run.results.spectra) is None:
        return
    bands = len(run.bands)
    for start in range(0, len(table), bands)[:MOST_POINTS]:
        rows = table.iloc[start : start + bands]
        point, x, y = (rows[key].iloc[0] for key in ("point", "x", "y"))
        series = {key: rows[key].to_numpy(float) for key in ("original", "rebuilt")}
        yield f"Point {point}: x {x:.10g}, y {y:.10g}", series
