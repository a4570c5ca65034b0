"""The fitting pass: moments and a fixed sample of the pixels, in physical units."""

import operator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from rspca.engine.cost import FITTING, Want
from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments, block_moments, merge_moments, neighbour_moments
from rspca.kernels.lattice import lattice_pixels, lattice_step
from rspca.runtime.run import Run
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Block, Source

FEWEST_SAMPLED = 5000  # pixels, for percentiles


@dataclass(frozen=True)
class Statistics:
    moments: Moments
    sample: Array  # (band, pixel)
    noise: Moments  # of neighbours' differences; empty unless wanted
    cloudy: int  # valid pixels that flags kept out of the fit
    lost: Array  # pixels with data in only some bands: how many lack each band, and then in all


def measure(run: Run) -> Statistics:
    """Statistics of everything that is fitted on: all that the stages declared, measured once."""
    if FITTING not in run.scenes.pool.measured:
        run.scenes.pool.measured[FITTING] = _measure(run)
    known = run.scenes.pool.measured[FITTING]
    if known.cloudy:
        share = known.cloudy / (known.cloudy + known.moments.count)
        run.results.summary["cloud_share"] = share
        run.results.note(f"Flagged pixels cover {share:.1%} and stay out of the fit.")
    *lost, total = known.lost.tolist()
    run.results.summary |= {"pixels_used": known.moments.count, "pixels_lost": total}
    if total:
        run.results.record(run.bands, lost=lost)
        worst = sorted(zip(lost, run.bands, strict=True), key=lambda pair: -pair[0])
        causes = listed((f"{band.name} ({count:,})" for count, band in worst if count), 4)
        run.results.note(
            f"The fit lost {total:,} pixels ({total / (total + known.moments.count):.1%}) that "
            f"hold data in only some bands. They are missing in {causes}."
        )
    return known


def _measure(run: Run) -> Statistics:
    sources = run.scenes.fitted
    bands = len(sources[0].layout.bands)
    pixels = sum(source.layout.grid.window.size for source in sources)

    def sampling(step: int) -> Statistics:
        kernel = partial(_block, run.engine.cost.wants, step)
        parts = (run.engine.reduce(source, kernel, _merge, FITTING.label) for source in sources)
        moments, samples, noise, cloudy, lost = reduce(_merge, parts)
        return Statistics(moments, np.concatenate(samples, axis=1), noise, cloudy, lost)

    found = sampling(lattice_step(pixels, bands))
    count = found.moments.count
    if count < 2:
        raise RspcaError(_why_empty(run, found))
    if not np.isfinite(found.moments.m2).all():
        raise RspcaError(
            f"{run.name} holds values too large to square. If they mark missing data, give their "
            "value with --nodata."
        )
    if found.sample.shape[1] < min(
        FEWEST_SAMPLED, count // lattice_step(count, bands) ** 2 // 2 + 1
    ):
        # The valid pixels are so small a part of the scene that the lattice missed them.
        found = sampling(lattice_step(count, bands))
    return found


_Part = tuple[Moments, list[Array], Moments, int, Array]


def _block(wants: frozenset[Want], step: int, source: Source, read: Reads, window: Window) -> _Part:
    scales, offsets = source.layout.scales, source.layout.offsets
    noise = Moments.empty(0)
    if "noise" in wants:
        # Each pair belongs to the block that holds its upper left pixel.
        pairs = read(source, window._replace(height=window.height + 1, width=window.width + 1))
        noise = neighbour_moments(pairs.values, pairs.fitted).rescaled(scales, 0 * scales)
    block = read(source, window)
    fitted = block.fitted
    moments = block_moments(block.values, fitted, extremes="extremes" in wants)
    sample = lattice_pixels(block.values, fitted, window.top, window.left, step)
    cloudy = 0
    if block.fit is not None:
        cloudy = int(
            np.count_nonzero(~block.fit if block.valid is None else block.valid > block.fit)
        )
    sample = (sample.T * scales + offsets).T
    return moments.rescaled(scales, offsets), [sample], noise, cloudy, _lost(block)


def _lost(block: Block) -> Array:
    valid = block.valid_samples
    if valid is None or block.valid is None:
        return np.zeros(len(block.values) + 1, int)
    held = np.array([*map(np.count_nonzero, valid), np.count_nonzero(block.valid)])
    return np.count_nonzero(valid.any(axis=0)) - held if np.ptp(held) else 0 * held


def _merge(a: _Part, b: _Part) -> _Part:
    a[1].extend(b[1])
    return merge_moments(a[0], b[0]), a[1], merge_moments(a[2], b[2]), a[3] + b[3], a[4] + b[4]


def _why_empty(run: Run, found: Statistics) -> str:
    source, name = run.scenes.fitted[0], run.name
    if found.moments.count:
        return f"{name} has only one valid pixel, and a fit needs more."
    if found.cloudy:
        return f"{name} has only cloudy or flagged pixels. Fit on another scene, and use --model."
    common = run.engine.reduce(source, _common_pixels, operator.add, "Looking for valid pixels")
    names = [band.name for band in source.layout.bands]
    where = f" inside {run.options.fit_on}" if run.options.fit_on else ""
    if not common.any():
        return f"{name} has no valid pixel{where}. Check what counts as missing with rspca info."
    if not np.diag(common).all():
        empty = names[np.diag(common).argmin()]
        return f"Band {empty} of {name} has no valid pixel{where}. Leave it out with --bands."
    if not common.all():
        first, second = np.argwhere(common == 0)[0]
        return (
            f"Bands {names[first]} and {names[second]} of {name} have no valid pixel in "
            f"common{where}. Leave one out with --bands."
        )
    return f"No pixel of {name}{where} is valid in every band. Choose fewer with --bands."


def _common_pixels(source: Source, read: Reads, window: Window) -> Array:
    """(band, band): positive where two bands are both valid somewhere."""
    valid, bands = read(source, window).valid_samples, len(source.layout.bands)
    flags = np.ones((bands, 1)) if valid is None else valid.reshape(bands, -1).astype(np.float32)
    return (flags @ flags.T).astype(float)
