"""How much impulse noise each band of the sample holds, and the threshold that suits it."""

from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.candidates import candidate_batches
from rspca.kernels.detect.detail import DetailModel
from rspca.kernels.detect.prediction import explain
from rspca.kernels.detect.sample import Tiles
from rspca.kernels.detect.tuning import LOWEST_THRESHOLD, ORDINARY_SCORE, THIN_EVIDENCE
from rspca.kernels.detect.whole_pixels import count_at_scale_ends, saturates, whole_pixel_scores


class Noise(NamedTuple):
    noise_ratios: Array  # per band; NaN where unknown
    thresholds: Array  # per band; infinite where the sample shows no impulse noise
    pixel_threshold: float  # likewise, for pixels hit in most bands
    saturates: tuple[bool, bool]


def caution(bands: int) -> float:
    """What thresholds are multiplied by in a panel of so many bands."""
    return THIN_EVIDENCE if bands < 3 else 1.0


def measure_noise(
    tiles: Tiles, model: DetailModel, patches: Array, counts: Array, threshold: float
) -> Noise:
    """Score the tiles, which hold `counts` valid samples in each of the model's bands.

    The noise ratio is ε2/ε1 of the scores. The rare large ones are taken from all the tiles, and
    the ordinary ones from `patches`, a scatter of their pixels.
    """
    bands = len(model.bands)
    quiet, least = np.zeros(bands, bool), np.full(bands, threshold * LOWEST_THRESHOLD)
    rules = model.precision, least, model.floors
    found, lengths, rails = [np.empty((3, 0))], [np.empty((2, 0))], np.zeros((2, 2), int)
    for values, valid in tiles:
        for *_, outliers in candidate_batches(values, valid, model.bands, model.margins(quiet)):
            details = model.describe(outliers, quiet)
            verdict = explain(details, *rules)
            at = np.nonzero(verdict.excess > 1)
            found.append(np.stack([at[1], verdict.scores[at], verdict.excess[at]]))
            lengths.append(np.array(whole_pixel_scores(details, model)[1:]))
            rails += count_at_scale_ends(details, model)
    owners, scores, excess = np.concatenate(found, axis=1)

    details = model.describe(patches, quiet)
    bulk = explain(details, *rules, every_band=True)
    ordinary = np.isfinite(details.sides) & (details.high > details.low) & (bulk.excess <= 1)
    ratios, thresholds = np.full(bands, np.nan), np.full(bands, np.inf)
    for band in np.flatnonzero(np.isfinite(model.sizes)):
        own, samples = owners == band, counts[band]
        small = np.minimum(bulk.scores[ordinary[:, band], band], ORDINARY_SCORE)
        weight = (samples - own.sum()) / max(len(small), 1)
        first, second = ((scores[own] ** k).sum() + weight * (small**k).sum() for k in (1, 2))
        if first > 0:
            ratios[band] = np.sqrt(second * samples) / first
        thresholds[band] = _threshold_for(
            excess[own] * least[band], samples, threshold * caution(bands)
        )
    bold, cautious = (_threshold_for(row, counts.max(), threshold) for row in np.hstack(lengths))
    pixel_threshold = bold * THIN_EVIDENCE if np.isfinite(cautious) else np.inf
    return Noise(ratios, thresholds, pixel_threshold, saturates(rails))


def _threshold_for(scores: Array, samples: int, threshold: float) -> float:
    """The least t that is exceeded by a share (threshold / t)⁵ / 1000 of the samples, and two more.

    Scores of real ground thin out at about that power, from a far lower level. So this is the
    Benjamini–Hochberg rule: of what scores above t, only a small fixed share is ground.
    """
    falling = np.sort(scores)[::-1][2:]
    needed = threshold * (samples / 1000 / np.arange(1, len(falling) + 1)) ** 0.2
    return max(float(needed[falling >= needed].min(initial=np.inf)), threshold * LOWEST_THRESHOLD)
