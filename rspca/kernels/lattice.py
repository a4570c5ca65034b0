"""A regular sample of a scene: every step-th pixel of every step-th row.

It is counted from the scene's corner, so it does not depend on how the scene is cut into blocks.
"""

import math

import numpy as np

from rspca.kernels import Array

MOST_PIXELS = 1 << 18
MOST_SAMPLES = 1 << 22


def lattice_step(pixels: int, bands: int) -> int:
    """The step that keeps the sample of a scene within MOST_PIXELS and MOST_SAMPLES.

    It is odd, so that the sample does not fall in step with tiles or with pairs of detectors.
    """
    return math.ceil(math.sqrt(pixels / min(MOST_PIXELS, MOST_SAMPLES // bands))) | 1


def on_lattice(top: int, left: int, step: int) -> tuple[slice, slice]:
    """The row and column slices that sample a block whose corner is at (top, left)."""
    return slice(-top % step, None, step), slice(-left % step, None, step)


def lattice_pixels(values: Array, valid: Array | None, top: int, left: int, step: int) -> Array:
    """Sample the `valid` pixels of a (band, y, x) block at (top, left), as (band, pixel)."""
    rows, columns = on_lattice(top, left, step)
    picked = values[:, rows, columns]
    return picked[:, np.ones(picked.shape[1:], bool) if valid is None else valid[rows, columns]]
