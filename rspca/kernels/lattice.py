"""A regular sample of a scene's pixels that does not depend on how it is cut into blocks."""

import math

import numpy as np

from rspca.kernels import Array

MOST_PIXELS = 1 << 18
MOST_SAMPLES = 1 << 22


def lattice_step(pixels: int, bands: int) -> int:
    """The spacing that keeps the sample of so many pixels small; odd, to miss tile patterns."""
    return math.ceil(math.sqrt(pixels / min(MOST_PIXELS, MOST_SAMPLES // bands))) | 1


def on_lattice(top: int, left: int, step: int) -> tuple[slice, slice]:
    """Slices that take the lattice from a block whose corner is at (top, left) in the scene."""
    return slice(-top % step, None, step), slice(-left % step, None, step)


def lattice_pixels(values: Array, valid: Array | None, top: int, left: int, step: int) -> Array:
    """(band, pixel): a copy of the block's valid pixels that lie on the lattice."""
    rows, columns = on_lattice(top, left, step)
    picked = values[:, rows, columns]
    return picked[:, np.ones(picked.shape[1:], bool) if valid is None else valid[rows, columns]]
