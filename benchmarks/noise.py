"""Noise to plant in cubes (band, y, x) whose bands are scaled from 0 to 1, and its score."""

import numpy as np

from tests.noisy import with_stripes
from tests.support import write_scene

# The range of a band's deviation, the largest stripe, and the range of a band's share of impulses.
LEVELS = {"heavy": ((0.04, 0.27), 0.25, (0.1, 0.7)), "mild": ((0.005, 0.03), 0.05, (0.005, 0.02))}
add_stripes = with_stripes


def add_noise(clean, case, level, seed):
    """Case a is Gaussian noise, d adds salt and pepper, and e also stripes and dead columns.

    Each addition is in 30% of the bands. A seed gives the same noise of a kind in every case.
    """
    (deviations, stripe, shares), rng = LEVELS[level], np.random.default_rng(seed)
    bands, lines = (len(clean), 1, 1), (len(clean), 1, clean.shape[2])
    striped, dead, salted = rng.random((3, *bands)) < 0.3
    noisy = clean + rng.normal(0, rng.uniform(*deviations, bands), clean.shape)
    offsets = rng.uniform(-stripe, stripe, lines) * (striped & (rng.random(lines) < 0.1))
    dead = dead & (rng.random(lines) < 0.1)
    hit = salted & (rng.random(clean.shape) < rng.uniform(*shares, bands))
    if case == "e":
        noisy = np.where(dead, 0, noisy + offsets)
    return noisy if case == "a" else np.where(hit, rng.integers(2, size=clean.shape), noisy)


def mpsnr(clean, restored):
    """The peak signal-to-noise ratio in dB, averaged over the bands."""
    return -10 * np.log10(np.square(restored - clean).mean(axis=(1, 2))).mean()


def write(path, cube):
    write_scene(path, cube.astype(np.float32))
