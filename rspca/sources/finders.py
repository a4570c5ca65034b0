"""Calibrate a detector on a source's fixed sample."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect import impulses
from rspca.kernels.detect.residual import calibrate_residual
from rspca.sources.sampling import read_sample
from rspca.sources.source import Source


class Finder(Protocol):
    """Finds impulses. Its results are exact at least `halo` pixels from a cut edge."""

    @property
    def halo(self) -> int: ...

    @property
    def noise_ratios(self) -> Array: ...

    def __call__(self, values: Array, valid: Array | None) -> tuple[Array, Array, Array, Array]:
        """Band, row, column and score of each impulse in C-contiguous (band, y, x) values."""


@dataclass(frozen=True)
class JointFinder:
    detector: impulses.Detector
    noise_ratios: Array
    halo: int = impulses.HALO

    def __call__(self, values: Array, valid: Array | None) -> tuple[Array, Array, Array, Array]:
        return impulses.find_impulses(values, valid, self.detector)


def calibrated(source: Source, method: str, **limits: float) -> Finder | None:
    """What finds impulses in the source's blocks; None if there is nothing to calibrate on."""
    blocks = read_sample(source)
    tiles = [(np.ascontiguousarray(block.values), block.valid_samples) for block in blocks]
    if method == "residual":
        return calibrate_residual(tiles, limits["gate"], limits["threshold"])
    detector = impulses.calibrate(tiles, **limits)
    return JointFinder(detector, detector.noise_ratios)
