"""How much impulse noise each band of the sample holds, and what threshold that justifies."""

from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.dead_pixels import count_railed, garbled, saturates
from rspca.kernels.detect.detail import DetailModel
from rspca.kernels.detect.isolation import spike_batches
from rspca.kernels.detect.prediction import explain
from rspca.kernels.detect.sample import Tiles

_LOWEST = 4 / 7  # of `threshold`, however many samples are hit; below it lies sensor noise
_THIN = 1.5  # raises a threshold where fewer than two sound bands bear witness
_ORDINARY = 8  # caps the errors of samples that are no impulses, which are only partly sampled


class Survey(NamedTuple):
    noise_ratios: Array  # per band; NaN where unknown
    thresholds: Array  # per band; infinite where the sample shows no impulse noise
    pixel_threshold: float  # likewise, for pixels hit in most bands
    saturates: tuple[bool, bool]


def caution(bands: int) -> float:
    """What thresholds are multiplied by in a panel of so many bands."""
    return _THIN if bands < 3 else 1.0


def survey(
    tiles: Tiles, model: DetailModel, patches: Array, counts: Array, threshold: float
) -> Survey:
    """Score the tiles, which hold `counts` valid samples in each of the model's bands.

    The noise ratio is ε2/ε1 of the scores. The rare large ones are taken from all the tiles, and
    the ordinary ones from `patches`, a scatter of their pixels.
    """
    bands = len(model.bands)
    quiet, least = np.zeros(bands, bool), np.full(bands, threshold * _LOWEST)
    rules = model.precision, least, model.floors, quiet
    found, lengths, rails = [np.empty((3, 0))], [np.empty((2, 0))], np.zeros((2, 2), int)
    for values, valid in tiles:
        for *_, spikes in spike_batches(values, valid, model.bands, model.margins(quiet)):
            details = model.describe(spikes, quiet)
            verdict = explain(details, *rules)
            at = np.nonzero(verdict.standing > 1)
            found.append(np.stack([at[1], verdict.scores[at], verdict.standing[at]]))
            pixels, *whole = garbled(details, model)
            explained = (verdict.standing[pixels] * least > threshold).any(axis=1)
            lengths.append(np.array(whole)[:, ~explained])
            rails += count_railed(details, model)
    owners, scores, standing = np.concatenate(found, axis=1)

    details = model.describe(patches, quiet)
    bulk = explain(details, *rules, every_band=True)
    ordinary = np.isfinite(details.sides) & (details.high > details.low) & (bulk.standing <= 1)
    ratios, thresholds = np.full(bands, np.nan), np.full(bands, np.inf)
    for band in np.flatnonzero(np.isfinite(model.sizes)):
        own, samples = owners == band, counts[band]
        small = np.minimum(bulk.scores[ordinary[:, band], band], _ORDINARY)
        weight = (samples - own.sum()) / max(len(small), 1)
        first, second = ((scores[own] ** k).sum() + weight * (small**k).sum() for k in (1, 2))
        if first > 0:
            ratios[band] = np.sqrt(second * samples) / first
        thresholds[band] = _justified(
            standing[own] * least[band], samples, threshold * caution(bands)
        )
    bold, cautious = (_justified(row, counts.max(), threshold) for row in np.hstack(lengths))
    pixel_threshold = bold * _THIN if np.isfinite(cautious) else np.inf
    return Survey(ratios, thresholds, pixel_threshold, saturates(rails))


def _justified(scores: Array, samples: int, threshold: float) -> float:
    """The least t that is exceeded by a share (threshold / t)⁵ / 1000 of the samples, and two more.

    Scores of real ground thin out at about that power, from a far lower level. So this is the
    Benjamini–Hochberg rule: of what scores above t, only a small fixed share is ground.
    """
    falling = np.sort(scores)[::-1][2:]
    needed = threshold * (samples / 1000 / np.arange(1, len(falling) + 1)) ** 0.2
    return max(float(needed[falling >= needed].min(initial=np.inf)), threshold * _LOWEST)
