"""Impulse detection: calibrate on a fixed sample of a scene, then judge any block of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect import dense, stuck
from rspca.kernels.detect.classes import is_class_map
from rspca.kernels.detect.panel import Panel
from rspca.kernels.detect.sample import Sample, Tiles, textured_ground
from rspca.kernels.detect.thresholds import Limits, fit_panel
from rspca.kernels.detect.tuning import (
    FEWEST_PIXELS,
    FIT_PIXELS,
    GATE,
    LONE_THRESHOLD,
    PANEL_BANDS,
    THRESHOLD,
)

HALO = stuck.HALO + dense.HALO + 1


class Impulses(NamedTuple):
    """Positions in a cube, from 0, sorted by band, row and column; and float32 scores."""

    band: Array
    row: Array
    col: Array
    score: Array


@dataclass(frozen=True)
class Detector:
    """Everything `find_impulses` needs to know about a scene."""

    noise_ratios: Array  # per band, RMS over mean absolute score; NaN where unknown
    dense: dense.DenseNoise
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
    more are. Maps of classes, and bands with hardly a valid sample in the tiles, are left alone.
    """
    sample = textured_ground(tiles)
    counts = np.array([np.count_nonzero(plane) for plane in sample.valid & sample.inner()])
    seen = np.flatnonzero(counts >= FEWEST_PIXELS).tolist()
    measured = np.array([one for one in seen if not is_class_map(sample.image(one))], int)
    noise = dense.fit_noise(sample, measured, lone_threshold)
    found, valid = noise.find(*sample)
    rest, inner = Sample(sample.values, sample.valid if valid is None else valid), sample.inner()
    band, row, col, score = _joined(found)
    known = {one: score[(band == one) & inner[row, col]] for one in np.unique(band).tolist()}

    ratios, panels = np.full(len(counts), np.nan), []
    limits = Limits(gate, threshold, lone_threshold)
    # Hyperspectral cubes have many panels to fit, and smoother spectra to fit them on.
    pixels = FIT_PIXELS if len(measured) <= 2 * PANEL_BANDS else FIT_PIXELS // 3
    for bands in _split_bands(measured):
        panel, ratios[bands] = fit_panel(rest, bands, pixels, limits, known)
        panels.append(panel)
    return Detector(ratios, noise, tuple(panels))


def find_impulses(values: Array, valid: Array | None, detector: Detector) -> Impulses:
    """The impulses of a (band, y, x) cube in its stored type.

    `valid` is False at missing samples, or None if there are none. They are never flagged and never
    used. A pixel's result depends on nothing but the detector and the pixels within `HALO` of it.
    """
    found, valid = detector.dense.find(values, valid)
    for panel in detector.panels:
        found += panel.find(values, valid)
    band, row, col, score = _joined(found)
    order = np.argsort((band * values.shape[1] + row) * values.shape[2] + col)
    return Impulses(band[order], row[order], col[order], score[order].astype(np.float32))


def _joined(batches: list[tuple[Array, ...]]) -> Impulses:
    nothing = np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0, np.float32)
    return Impulses(*map(np.concatenate, zip(nothing, *batches, strict=True)))


def _split_bands(bands: Array) -> list[Array]:
    """Split bands into panels of about 16 at most, each spanning the spectrum.

    Small panels keep the cost linear in the bands, and most of a panel's pixels free of impulses.
    Stepping by the golden ratio spreads any run of bands, or every k-th, evenly over the panels.
    """
    count = -(-len(bands) // PANEL_BANDS)
    panels = (np.arange(len(bands)) * 0.6180339887 % 1 * count).astype(int)
    return [bands[panels == panel] for panel in np.unique(panels)]
