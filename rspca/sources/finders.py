"""Calibrate a detector on a source's fixed sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect import impulses
from rspca.kernels.detect.residual import calibrate_residual
from rspca.sources.sampling import sample_of
from rspca.sources.source import Source

if TYPE_CHECKING:
    from rspca.sources.repair import Finder
    from rspca.stages.detect import Detect


@dataclass(frozen=True)
class JointFinder:
    detector: impulses.Detector
    halo: int = impulses.HALO

    def __call__(self, values: Array, valid: Array | None) -> tuple[Array, Array, Array, Array]:
        return impulses.find_impulses(values, valid, self.detector)


def calibrated(settings: Detect, source: Source) -> tuple[Finder | None, Array]:
    """What finds impulses in the source's blocks, and each band's noise ratio."""
    blocks = [source.read(window) for window in sample_of(source)]
    tiles = [(np.ascontiguousarray(block.values), block.valid_samples) for block in blocks]
    if settings.method == "joint":
        limits = settings.model_dump(include={"gate", "threshold", "lone_threshold"})
        detector = impulses.calibrate(tiles, **limits)
        return JointFinder(detector), detector.noise_ratios
    plain = calibrate_residual(tiles, settings.gate, settings.threshold)
    return plain, np.full(len(source.layout.bands), np.nan) if plain is None else plain.noise_ratios
