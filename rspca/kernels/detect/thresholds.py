"""How much impulse noise each band of the sample holds, and the thresholds that suit it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.candidates import candidate_batches
from rspca.kernels.detect.detail import DetailModel, fit_detail
from rspca.kernels.detect.ground import WholePixels
from rspca.kernels.detect.panel import Panel
from rspca.kernels.detect.prediction import explain
from rspca.kernels.detect.sample import Sample
from rspca.kernels.detect.tuning import (
    LOWEST_THRESHOLD,
    ORDINARY_SCORE,
    THIN_EVIDENCE,
    WHOLE_PIXEL,
)

_PATCH_ORDER = [0, 1, 2, 3, 5, 6, 7, 8, 4]


class Limits(NamedTuple):
    """The settings of `calibrate`."""

    gate: float
    threshold: float
    lone_threshold: float


def fit_panel(
    sample: Sample, bands: Array, pixels: int, limits: Limits, known: dict[int, Array]
) -> tuple[Panel, Array]:
    """Learn these bands from a sample, and give their noise ratios: ε2/ε1 of the scores.

    The rare large scores are taken from all of the sample, and join those `known` by band. The
    model and the ordinary scores are from a scatter of that many `pixels`.
    """
    valid = sample.valid[bands] & sample.inner()
    counts = [int(np.count_nonzero(plane)) for plane in valid]
    tops = np.array(
        [_repeated_top(sample.values[b][ok]) for b, ok in zip(bands, valid, strict=True)]
    )
    patches = np.ascontiguousarray(sample.windows(bands, pixels, 3)[..., _PATCH_ORDER])
    model = fit_detail(bands, patches, tops, sample.values.dtype.kind != "f")

    trial = _trial_panel(model, limits.threshold * LOWEST_THRESHOLD)
    (owners, scores, excess, spread, kinds), whole = _judge_sample(sample, trial, patches[:0])
    details = model.describe(patches, trial.margins)
    bulk = explain(patches, details, model.precision, trial.thresholds, every_band=True)
    ordinary = (bulk.scores > 0) & (bulk.excess <= 1)
    caution = THIN_EVIDENCE if len(bands) < 3 else 1.0
    ratios, thresholds = np.full(len(bands), np.nan), np.full(len(bands), np.inf)
    for index in np.flatnonzero(np.isfinite(model.sizes)):
        own, count = (owners == index) & (scores > 0), counts[index]
        more = known.get(bands[index], scores[:0])
        rest = bulk.scores[ordinary[:, index], index]
        ratios[index] = _noise_ratio(np.append(scores[own], more), rest, count + len(more))
        reached = excess * trial.thresholds[index]
        least = _threshold(reached[own], count, limits.threshold * caution)
        if _mostly_sharp(spread[(owners == index) & (kinds < 1) & (reached >= least)]):
            thresholds[index] = least
    quiet = ~(ratios > limits.gate) | (thresholds >= limits.lone_threshold * caution)
    thresholds[quiet] = limits.lone_threshold * caution
    lit = np.zeros((2, len(bands)), bool)
    for kind, index in np.ndindex(lit.shape):
        taken = excess * trial.thresholds[index] >= thresholds[index]
        spreads = spread[(owners == index) & (kinds == kind) & taken]
        lit[kind, index] = len(spreads) > 2 and not _mostly_sharp(spreads)
    panel = Panel(model, thresholds, quiet, model.margins(quiet), lit, limits.lone_threshold)
    return _with_whole_pixels(panel, whole, bulk.scores[ordinary], max(counts), limits), ratios


def _trial_panel(model: DetailModel, threshold: float) -> Panel:
    """The panel that finds the most outliers, but gives ground the benefit of the doubt."""
    every = np.ones(len(model.bands), bool)
    return Panel(
        model,
        every * threshold,
        quiet=every,
        margins=model.margins(~every),
        lit=np.stack([~every] * 2),
    )


def _judge_sample(sample: Sample, panel: Panel, nothing: Array) -> tuple[Array, WholePixels]:
    """Rows of the band, score, excess, spread and kind of the outliers; and the whole pixels.

    The kind is 0 for a point that is bright in one band, 1 with a partner, and -1 if it is dark.
    """
    inner, found, whole = sample.inner(), [np.empty((5, 0))], [panel.judge(nothing).whole]
    for rows, cols, patches in candidate_batches(*sample, panel.model.bands, panel.margins):
        judged = panel.judge(patches[inner[rows, cols]])
        at = np.nonzero(judged.excess > 1)
        point = judged.points
        kinds = np.where(point.band < 0, -1, point.partner >= 0)
        columns = judged.scores[at], judged.excess[at], point.spread[at[0]], kinds[at[0]]
        found.append(np.stack([at[1], *columns]))
        whole.append(judged.whole)
    return np.hstack(found), WholePixels(*map(np.concatenate, zip(*whole, strict=True)))


def _with_whole_pixels(
    panel: Panel, whole: WholePixels, ordinary: Array, samples: int, limits: Limits
) -> Panel:
    """The panel with what the sample says about pixels that stand out in most bands."""
    sharp = whole.spread < 0
    high = whole.score > limits.threshold * LOWEST_THRESHOLD
    ended = whole.ended & high
    # Unlike salt, objects that saturate mostly show in their neighbours too.
    saturates = bool((ended & ~sharp).sum() > 1 + ended.sum() / 4)
    if not _noise_ratio(WHOLE_PIXEL * whole.score[high & sharp], ordinary, samples) > limits.gate:
        return replace(panel, saturates=saturates)
    others = high & sharp & ~ended & ~whole.explained
    salt, random = (
        _threshold(whole.score[part], samples, limits.threshold) for part in (ended & sharp, others)
    )
    above = (whole.score >= random) & ~ended
    rough = _threshold(whole.score[others & ~whole.smooth(panel.model)], samples, limits.threshold)
    garbles = (
        rough < np.inf and _mostly_sharp(whole.spread[above]) and whole.are_random(others & above)
    )
    least = min(limits.lone_threshold, np.inf if saturates else salt, random if garbles else np.inf)
    return replace(panel, pixel_threshold=least, garbles=garbles, saturates=saturates)


def _mostly_sharp(spread: Array) -> bool:
    """Whether these outliers are noise. Of a crowd of fires, a few look sharp by chance."""
    return bool(2 * np.count_nonzero(spread < 0) > len(spread))


def _repeated_top(samples: Array) -> float:
    top = samples.max() if len(samples) else np.nan
    return float(top) if np.count_nonzero(samples == top) > 2 else np.nan


def _noise_ratio(impulses: Array, ordinary: Array, samples: int) -> float:
    """RMS over mean of a band's scores, given all the `impulses` and a scatter of the rest."""
    impulses, ordinary = impulses.astype(float), np.minimum(ordinary, ORDINARY_SCORE)
    weight = (samples - len(impulses)) / max(len(ordinary), 1)
    first, second = ((impulses**k).sum() + weight * float((ordinary**k).sum()) for k in (1, 2))
    return float(np.sqrt(second * samples) / first) if first > 0 else np.nan


def _threshold(scores: Array, samples: int, threshold: float) -> float:
    """The least t that is exceeded by a share (threshold / t)⁵ / 1000 of the samples, and two more.

    Scores of real ground thin out at about that power, from a far lower level. So this is the
    Benjamini–Hochberg rule: of what scores above t, only a small fixed share is ground.
    """
    falling = np.sort(scores)[::-1][2:]
    needed = threshold * (samples / 1000 / np.arange(1, len(falling) + 1)) ** 0.2
    return max(float(needed[falling >= needed].min(initial=np.inf)), threshold * LOWEST_THRESHOLD)
