"""The verdict on isolated outliers, in a few bands that predict one another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.candidates import candidate_batches
from rspca.kernels.detect.detail import DetailModel
from rspca.kernels.detect.ground import Points, WholePixels, points, whole_pixels
from rspca.kernels.detect.prediction import CENTRE, Details, explain
from rspca.kernels.detect.tuning import (
    FEW_BANDS,
    LARGE_HEIGHT,
    LARGE_WEIGHT,
    SPREAD_ALONE,
    SPREAD_LIKELY,
    SPREAD_NOISY,
)


class Judgement(NamedTuple):
    scores: Array  # (pixel, band), 0 where there is no impulse
    excess: Array  # (pixel, band), over 1 where a band's threshold is met, by an object too
    points: Points
    whole: WholePixels


@dataclass(frozen=True)
class Panel:
    """Bands that are predicted from one another, and what marks an impulse in them."""

    model: DetailModel
    thresholds: Array  # per band
    quiet: Array  # per band: the sample showed no impulse noise, so only lone impulses are taken
    margins: Array  # per band: how far an outlier must clear its neighbours
    lit: Array  # (2, band): the sample showed bright objects in the band alone; with a partner
    pixel_threshold: float = np.inf  # for a pixel that stands out in most bands
    garbles: bool = False  # such pixels are common with random spectra, so no spectrum saves one
    saturates: bool = False  # small real objects reach the end of the scale in every band

    def find(self, values: Array, valid: Array | None) -> Iterator[tuple[Array, ...]]:
        """Band, row, column and score of the impulses in a cube, in batches."""
        bands = self.model.bands
        for rows, cols, patches in candidate_batches(values, valid, bands, self.margins):
            scores = self.judge(patches).scores
            at = np.flatnonzero(scores > 0)
            pixel, band = np.divmod(at, len(bands))
            yield bands[band], rows[pixel], cols[pixel], scores.take(at)

    def judge(self, patches: Array) -> Judgement:
        """Score the centres of (pixel, band, 9) patches.

        An outlier that the other bands do not predict is an impulse, unless it spreads into its
        neighbours. A pixel that is bright, or dark, in most bands is ground, unless it is at the
        end of the scale or the scene `garbles` pixels.
        """
        model = self.model
        details = model.describe(patches, self.margins)
        scores, excess = explain(
            patches, self._weigh_large(details), model.precision, self.thresholds
        )
        found = points(details, excess, model)
        scores *= (excess > 1) & (found.spread <= self._spread_needed(found))[:, None]

        whole = whole_pixels(patches, details, found, scores, model)
        pixels = whole.pixels
        scores[pixels] *= ~(whole.smooth(model)[:, None] | (whole.aligned[:, None] & self.quiet))
        odd = (~whole.aligned | self.garbles) & (found.outliers[pixels] > 2) & ~whole.explained
        hit = np.where(whole.ended, not self.saturates, odd)
        hit &= (whole.score > self.pixel_threshold) & (whole.spread < SPREAD_ALONE)
        scores[pixels[hit]] = whole.score[hit, None] * (np.abs(details.sides[pixels[hit]]) > 0)
        return Judgement(scores, excess, found, whole)

    def _spread_needed(self, found: Points) -> Array:
        """The spread at which each point is likelier ground than not.

        Impulses seldom meet in adjacent bands, unless both are noisy. Where the scene has many
        bright objects of a kind, one more is likely too.
        """
        paired = found.partner >= 0
        likely = self.lit[paired.astype(int), found.band] & (found.band >= 0)
        likely |= paired & (self.quiet[found.band] | self.quiet[found.partner])
        return np.where(likely, SPREAD_LIKELY, np.where(paired, SPREAD_NOISY, SPREAD_ALONE))

    def _weigh_large(self, details: Details) -> Details:
        """Weigh up the large outliers of noisy bands, where no quiet band stands out.

        This finds impulses in busy parts of a band that few others predict, and badly, such as
        the only infrared one. Ground makes few outliers of that size.
        """
        model = self.model
        if len(model.bands) >= FEW_BANDS or self.quiet.all():
            return details
        gains = (model.units / model.sizes / LARGE_HEIGHT).astype(np.float32)
        weights = np.clip(np.abs(details.relative[..., CENTRE]) * gains, 1, LARGE_WEIGHT)
        weights[(details.sides[:, self.quiet] != 0).any(axis=1)] = 1
        return details._replace(sides=details.sides * weights)
