"""Running the detector on an array, and planting impulses for it."""

import numpy as np

from rspca.kernels.detect.impulses import calibrate, find_impulses
from rspca.sources.sampling import read_sample
from tests.sources.cubes import Cube


def as_flags(found, shape):
    flags = np.zeros(shape, bool)
    flags[found.band, found.row, found.col] = True
    return flags


def detect(values, valid=None, **settings):
    tiles = [(block.values, block.valid_samples) for block in read_sample(Cube(values, valid))]
    return as_flags(find_impulses(values, valid, calibrate(tiles, **settings)), values.shape)


def plant(values, hits, sizes=(3, 8)):
    """Move the samples in `hits` by that many deviations: down for half of those with room."""
    rng = np.random.default_rng(1)
    moves = rng.uniform(*sizes, values.shape) * values.std(axis=(1, 2), keepdims=True)
    moves[(rng.random(values.shape) < 0.5) & (values > moves)] *= -1
    moved = np.clip(np.rint(values + moves), 0, np.iinfo(values.dtype).max)
    return np.where(hits, moved, values).astype(values.dtype)


def scatter(shape, rate, bands=slice(None, None, 3)):
    hits = np.zeros(shape, bool)
    hits[bands] = np.random.default_rng(2).random(hits[bands].shape) < rate
    return hits


def assert_found(flags, hits, precision=0.98, recall=0.95):
    assert hits[flags].mean() >= precision
    assert flags[hits].mean() >= recall
