"""Impulse detection: calibrate on a fixed sample of a scene, then judge any block of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.dead_pixels import garbled, railed, saturates
from rspca.kernels.detail import FEWEST_PIXELS, DetailModel, fit_detail
from rspca.kernels.spikes import patches_at, spike_pixels, strips
from rspca.kernels.surprise import CENTRE, Details, explain

HALO = 1
GATE, THRESHOLD, LONE_THRESHOLD = 1.3, 7.0, 16.0

_SAMPLE_PIXELS, _SAMPLE_VALUES = 400_000, 6_000_000
_FIT_PIXELS = 6000  # of the sample, for the covariance and the bulk of the errors
_PANEL_BANDS = 16
_BATCH_SAMPLES = 1 << 14  # patches judged at once

Tile = tuple[Array, Array | None]


class Impulses(NamedTuple):
    """Positions in a cube, from 0, sorted by band, row and column; and float32 scores."""

    band: Array
    row: Array
    col: Array
    score: Array


@dataclass(frozen=True)
class Panel:
    """Bands that vouch for one another, and what it takes to be an impulse in them."""

    model: DetailModel
    thresholds: Array  # per band
    quiet: Array  # per band: the sample showed no impulse noise, so only lone impulses are taken
    saturates: tuple[bool, bool]  # whether real spots reach the lower and upper end of the scale
    lone_threshold: float


@dataclass(frozen=True)
class Detector:
    """Everything `find_impulses` needs to know about a scene."""

    noise_ratios: Array  # per band, RMS over mean absolute score; NaN where unknown
    panels: tuple[Panel, ...]


def sample_windows(height: int, width: int, bands: int) -> list[tuple[int, int, int, int]]:
    """(top, left, height, width) of the windows to calibrate on: the whole scene if it is small.

    They lie in up to six rows of six, each row shifted so that a narrow footprint is still met.
    """
    pixels = min(_SAMPLE_PIXELS, _SAMPLE_VALUES // bands)
    if height * width <= pixels:
        return [(0, 0, height, width)]
    count = min(max(isqrt(pixels) // 16, 1), 6)
    side = max(isqrt(pixels) // count, 3)
    rows, columns = (min(max(extent // side, 1), count) for extent in (height, width))
    tall = min(max(side, pixels // (rows * width)), height // rows)
    wide = min(max(side, pixels // (rows * columns * tall)), width // columns)
    slack_y, slack_x = height // rows - tall, width // columns - wide
    return [
        (
            row * height // rows + slack_y // 2,
            column * width // columns + slack_x * (2 * row + 1) // (2 * rows),
            tall,
            wide,
        )
        for row in range(rows)
        for column in range(columns)
    ]


def calibrate(
    tiles: Sequence[Tile],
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
    counts, limits = _census(tiles)
    ratios, panels = np.full(len(counts), np.nan), []
    for bands in _deal(np.flatnonzero(counts >= FEWEST_PIXELS)):
        patches = _fit_patches(tiles, bands, counts[bands].max())
        integer = tiles[0][0].dtype.kind != "f"
        model = fit_detail(bands, patches, limits[:, bands].copy(), integer=integer)
        spikes = _sample_spikes(tiles, model)
        ratios[bands], thresholds = _rate_bands(model, patches, spikes, counts[bands], threshold)
        quiet = ~(ratios[bands] > gate) | (thresholds >= lone_threshold)
        thresholds[quiet] = lone_threshold
        panels.append(Panel(model, thresholds, quiet, saturates(spikes, model), lone_threshold))
    return Detector(ratios, tuple(panels))


def find_impulses(values: Array, valid: Array | None, detector: Detector) -> Impulses:
    """The impulses of a (band, y, x) cube in its stored type.

    `valid` is False at missing samples, or None if there are none. They are never flagged and never
    used. A pixel's result depends on nothing but the detector and the pixels within `HALO` of it.
    """
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))]
    for panel in detector.panels:
        model = panel.model
        for rows, cols, patches in _spikes(values, valid, model.bands, model.margins(panel.quiet)):
            scores = _judge(model.describe(patches, panel.quiet), panel)
            pixel, band = np.nonzero(scores)
            found.append((model.bands[band], rows[pixel], cols[pixel], scores[pixel, band]))
    band, row, col, score = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.lexsort((col, row, band))
    return Impulses(band[order], row[order], col[order], score[order].astype(np.float32))


def _judge(details: Details, panel: Panel) -> Array:
    """(pixel, band) scores, 0 where there is no impulse."""
    model = panel.model
    floors = model.sizes / model.units
    verdict = explain(details, model.precision, panel.thresholds, floors, panel.quiet)
    scores = np.where(verdict.standing > 1, verdict.scores, 0.0)

    pixels, lengths = garbled(details, model)
    hit = (lengths > panel.lone_threshold) & ~scores[pixels].any(axis=1)
    scores[pixels[hit]] = lengths[hit, None] * np.abs(details.sides[pixels[hit]])

    pixels, sides = railed(details, model)
    pixels = pixels[~np.where(sides < 0, *panel.saturates)]
    values = details.patches[pixels, :, CENTRE]
    outside = (values < details.low[pixels]) | (values > details.high[pixels])
    with np.errstate(over="ignore"):
        heights = np.minimum(np.abs(values - details.median[pixels]) / model.units, 1e15)
    scores[pixels] = np.where(outside, heights, 0.0)
    return scores


def _spikes(
    values: Array, valid: Array | None, bands: Array, margins: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, columns and patches of the pixels where some band spikes, in batches."""
    batch, size = [], 0
    for top, strip in strips(values, valid, bands):
        positions = spike_pixels(strip, margins)
        for start in range(0, len(positions), step := _BATCH_SAMPLES // len(bands)):
            part = positions[start : start + step]
            rows, cols = np.divmod(part, strip.shape[2])
            batch.append((rows + (top - 1), cols - 1, patches_at(strip, part)))
            size += len(part)
            if size >= step:
                yield _joined(batch)
                batch, size = [], 0
    if batch:
        yield _joined(batch)


def _joined(batch: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    rows, cols, patches = map(np.concatenate, zip(*batch, strict=True))
    return rows, cols, patches


def _census(tiles: Sequence[Tile]) -> tuple[Array, Array]:
    """Valid samples per band, and (2, band) least and greatest values, NaN unless they repeat."""
    bands = len(tiles[0][0]) if tiles else 0
    counts, limits = np.zeros(bands, int), np.full((2, bands), np.nan)
    for band in range(bands):
        samples = np.concatenate(
            [cube[band].ravel() if ok is None else cube[band][ok[band]] for cube, ok in tiles]
        )
        counts[band] = len(samples)
        for end, value in enumerate((samples.min(), samples.max()) if len(samples) else ()):
            if np.count_nonzero(samples == value) > 2:
                limits[end, band] = value
    return counts, limits


def _deal(bands: Array) -> list[Array]:
    """Split bands into panels of about 16 at most, each spanning the spectrum.

    Small panels keep the cost linear in the bands, and most of a panel's pixels free of impulses.
    Dealing by the golden ratio spreads any run of bands, or every k-th, evenly over the panels.
    """
    count = -(-len(bands) // _PANEL_BANDS)
    seats = (np.arange(len(bands)) * 0.6180339887 % 1 * count).astype(int)
    return [bands[seats == seat] for seat in np.unique(seats)]


def _fit_patches(tiles: Sequence[Tile], bands: Array, pixels: int) -> Array:
    """Patches at a fixed scatter of about `_FIT_PIXELS` of the tiles' `pixels` valid ones."""
    # Hyperspectral cubes have many panels to fit, and smoother spectra to fit them on.
    wanted = _FIT_PIXELS if len(tiles[0][0]) <= 2 * _PANEL_BANDS else _FIT_PIXELS // 3
    rng, patches = np.random.default_rng(0), []
    for values, valid in tiles:
        for _, strip in strips(values, valid, bands):
            inside = np.zeros(strip.shape[1:], bool)
            inside[1:-1, 1:-1] = ~np.isnan(strip[:, 1:-1, 1:-1]).all(axis=0)
            positions = np.flatnonzero(inside)
            chosen = rng.random(len(positions)) < wanted / pixels
            patches.append(patches_at(strip, positions[chosen]))
    return np.concatenate(patches)


def _sample_spikes(tiles: Sequence[Tile], model: DetailModel) -> Details:
    noisy = np.zeros(len(model.bands), bool)
    patches = [np.empty((0, len(model.bands), 9))]
    for values, valid in tiles:
        patches += [part[2] for part in _spikes(values, valid, model.bands, model.margins(noisy))]
    return model.describe(np.concatenate(patches), noisy)


def _rate_bands(
    model: DetailModel, patches: Array, spikes: Details, counts: Array, threshold: float
) -> tuple[Array, Array]:
    """Each band's noise ratio, and the threshold that the sample's scores justify."""
    bands = len(model.bands)
    noisy, floors = np.zeros(bands, bool), model.sizes / model.units
    least = np.full(bands, threshold * 4 / 7)
    tail = explain(spikes, model.precision, least, floors, noisy)
    details = model.describe(patches, noisy)
    bulk = explain(details, model.precision, least, floors, noisy, every_band=True)
    ratios, thresholds = np.full(bands, np.nan), np.full(bands, np.inf)
    textured = (details.high > details.low).any(axis=1)
    for band in np.flatnonzero(np.isfinite(model.sizes)):
        # Rare large errors come from the whole sample, ordinary ones from a part of it.
        large = tail.standing[:, band] > 1
        seen = np.isfinite(details.sides[:, band]) & textured & (bulk.standing[:, band] <= 1)
        ordinary = np.minimum(bulk.scores[seen, band], 8)
        errors = np.concatenate([tail.scores[large, band], ordinary])
        weights = np.ones(len(errors))
        weights[large.sum() :] = (counts[band] - large.sum()) / max(len(ordinary), 1)
        if (mean := weights @ errors / counts[band]) > 0:
            ratios[band] = np.sqrt(weights @ errors**2 / counts[band]) / mean
        levels = tail.standing[large, band] * least[band]
        thresholds[band] = max(_justified(levels, counts[band], threshold), least[band])
    return ratios, thresholds * (1.5 if bands < 3 else 1.0)


def _justified(scores: Array, samples: int, threshold: float) -> float:
    """The least t that is exceeded by a share (threshold / t)⁵ / 1000 of the samples, and two more.

    Scores of real ground thin out at about that power, from a far lower level. So this is the
    Benjamini–Hochberg rule: of what scores above t, only a small fixed share is ground.
    """
    falling = np.sort(scores)[::-1][2:]
    needed = threshold * (samples / 1000 / np.arange(1, len(falling) + 1)) ** 0.2
    return float(needed[falling >= needed].min(initial=np.inf))
