"""The fixed sample of a scene that the detector learns from."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.candidates import patches_at, strips

# With a common seed, the scatter would fall on the very pixels of noise simulated with that seed.
_SEED = 0x9E3779B97F4A7C15

# Each tile is (band, y, x) values, and valid flags or None.
Tiles: TypeAlias = Sequence[tuple[Array, Array | None]]


def counts_and_limits(tiles: Tiles) -> tuple[Array, Array]:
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


def scattered_patches(tiles: Tiles, bands: Array, share: float) -> Array:
    """(pixel, band, 9) patches at a fixed scatter of that share of the valid pixels."""
    rng, patches = np.random.default_rng(_SEED), []
    for values, valid in tiles:
        for _, strip in strips(values, valid, bands):
            inside = np.zeros(strip.shape[1:], bool)
            inside[1:-1, 1:-1] = ~np.isnan(strip[:, 1:-1, 1:-1]).all(axis=0)
            positions = np.flatnonzero(inside)
            chosen = rng.random(len(positions)) < share
            patches.append(patches_at(strip, positions[chosen]))
    return np.concatenate(patches)
