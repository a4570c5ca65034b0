"""Impulse detection: calibrate on a fixed sample of a scene, then judge any block of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.candidates import candidate_batches
from rspca.kernels.detect.detail import DetailModel, fit_detail
from rspca.kernels.detect.noise_ratio import caution, measure_noise
from rspca.kernels.detect.prediction import CENTRE, LARGEST, Details, explain
from rspca.kernels.detect.sample import Tiles, counts_and_limits, scattered_patches
from rspca.kernels.detect.tuning import (
    FEW_BANDS,
    FEWEST_PIXELS,
    FIT_PIXELS,
    GATE,
    LARGE_HEIGHT,
    LARGE_WEIGHT,
    LONE_THRESHOLD,
    PANEL_BANDS,
    THRESHOLD,
)
from rspca.kernels.detect.whole_pixels import at_scale_ends, dropouts, whole_pixel_scores

__all__ = ["HALO", "Detector", "Impulses", "calibrate", "find_impulses"]

HALO = 1


class Impulses(NamedTuple):
    """Positions in a cube, from 0, sorted by band, row and column; and float32 scores."""

    band: Array
    row: Array
    col: Array
    score: Array


@dataclass(frozen=True)
class Panel:
    """Bands that are predicted from one another, and the thresholds for impulses in them."""

    model: DetailModel
    thresholds: Array  # per band
    quiet: Array  # per band: the sample showed no impulse noise, so only lone impulses are taken
    dropouts: Array  # per band: a value that only pepper takes, or NaN
    saturates: tuple[bool, bool]  # whether real spots reach the lower and upper end of the scale
    pixel_threshold: float  # for a pixel hit in most bands; infinite if the sample showed none
    lone_threshold: float


@dataclass(frozen=True)
class Detector:
    """Everything `find_impulses` needs to know about a scene."""

    noise_ratios: Array  # per band, RMS over mean absolute score; NaN where unknown
    panels: tuple[Panel, ...]


def calibrate(
    tiles: Tiles,
    *,
    gate: float = GATE,
    threshold: float = THRESHOLD,
    lone_threshold: float = LONE_THRESHOLD,
) -> Detector:
    """Learn a scene from (values, valid) tiles, as `find_impulses` takes them.

    A sample scoring above `lone_threshold` is an impulse in any band. A band whose noise ratio is
    above `gate` may get a lower threshold: `threshold` if one sample in a thousand is hit, less if
    more are. A band with hardly any valid sample in the tiles is left alone.
    """
    counts, limits = counts_and_limits(tiles)
    ratios, panels = np.full(len(counts), np.nan), []
    # Hyperspectral cubes have many panels to fit, and smoother spectra to fit them on.
    pixels = FIT_PIXELS if len(counts) <= 2 * PANEL_BANDS else FIT_PIXELS // 3
    for bands in _split_bands(np.flatnonzero(counts >= FEWEST_PIXELS)):
        patches = scattered_patches(tiles, bands, pixels / counts[bands].max())
        model = fit_detail(bands, patches, limits[:, bands].copy(), tiles[0][0].dtype)
        seen = measure_noise(tiles, model, patches, counts[bands], threshold)
        ratios[bands], gated = seen.noise_ratios, seen.noise_ratios > gate
        lone = lone_threshold * caution(len(bands))
        quiet = ~gated | (seen.thresholds >= lone)
        panels.append(
            Panel(
                model=model,
                thresholds=np.where(quiet, lone, seen.thresholds),
                quiet=quiet,
                dropouts=dropouts(tiles, model),
                saturates=seen.saturates,
                pixel_threshold=seen.pixel_threshold if gated.any() else np.inf,
                lone_threshold=lone_threshold,
            )
        )
    return Detector(ratios, tuple(panels))


def find_impulses(values: Array, valid: Array | None, detector: Detector) -> Impulses:
    """The impulses of a (band, y, x) cube in its stored type.

    `valid` is False at missing samples, or None if there are none. They are never flagged and never
    used. A pixel's result depends on nothing but the detector and the pixels within `HALO` of it.
    """
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))]
    for panel in detector.panels:
        model = panel.model
        margins = model.margins(panel.quiet)
        for rows, cols, patches in candidate_batches(
            values, valid, model.bands, margins, panel.dropouts
        ):
            scores = _score_pixels(model.describe(patches, panel.quiet), panel)
            pixel, band = np.nonzero(scores)
            found.append((model.bands[band], rows[pixel], cols[pixel], scores[pixel, band]))
    band, row, col, score = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.lexsort((col, row, band))
    return Impulses(band[order], row[order], col[order], score[order].astype(np.float32))


def _score_pixels(details: Details, panel: Panel) -> Array:
    """(pixel, band) scores, 0 where there is no impulse."""
    model = panel.model
    weighed = _weigh_large(details, panel) if len(model.bands) < FEW_BANDS else details
    verdict = explain(weighed, model.precision, panel.thresholds, model.floors)
    scores = np.where(verdict.excess > 1, verdict.scores, 0.0)

    pixels, lengths, cautious = whole_pixel_scores(details, model)
    hit = (lengths > panel.pixel_threshold) | (cautious > panel.lone_threshold)
    # One impulse on a small real object also makes a long detail, but is explained already.
    hit &= ~scores[pixels].any(axis=1)
    if any(panel.saturates):
        # Clipping in some bands garbles the spectrum of a real object too.
        hit &= ~(details.patches[pixels, None, :, CENTRE] == model.limits).any(axis=(1, 2))
    scores[pixels[hit]] = lengths[hit, None] * (details.sides[pixels[hit]] != 0)

    values = details.patches[..., CENTRE]
    ended = values == panel.dropouts
    pixels, sides = at_scale_ends(details, model)
    ended[pixels[~np.where(sides < 0, *panel.saturates)]] = True
    at = np.nonzero(ended & ((values < details.low) | (values > details.high)))
    with np.errstate(over="ignore"):
        heights = np.abs(values[at] - details.median[at]) / model.units[at[1]]
    # Their value makes these unmistakable, however small the move.
    heights = np.clip(heights, LONE_THRESHOLD, LARGEST)
    scores[at] = np.where(heights >= panel.lone_threshold, heights, scores[at])
    return scores


def _weigh_large(details: Details, panel: Panel) -> Details:
    """Weigh up the large outliers of bands that hold impulse noise: ground makes few of those.

    This finds impulses in busy parts of a band that the others predict badly, such as the only
    infrared one. It does not apply where a quiet band stands out too, or is missing.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        heights = np.abs(details.patches[..., CENTRE] - details.median) / panel.model.sizes
    calm = (details.sides[:, panel.quiet] == 0).all(axis=1, keepdims=True)
    weights = np.where(calm & ~panel.quiet, np.clip(heights / LARGE_HEIGHT, 1, LARGE_WEIGHT), 1)
    return details._replace(sides=details.sides * weights)


def _split_bands(bands: Array) -> list[Array]:
    """Split bands into panels of about 16 at most, each spanning the spectrum.

    Small panels keep the cost linear in the bands, and most of a panel's pixels free of impulses.
    Dealing by the golden ratio spreads any run of bands, or every k-th, evenly over the panels.
    """
    count = -(-len(bands) // PANEL_BANDS)
    seats = (np.arange(len(bands)) * 0.6180339887 % 1 * count).astype(int)
    return [bands[seats == seat] for seat in np.unique(seats)]
