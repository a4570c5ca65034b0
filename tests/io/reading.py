"""Ways to read a source whole."""

import numpy as np
from rasterio import Affine


def noise(bands=3, height=24, width=30, dtype="uint16", seed=0, low=100, high=250):
    return np.random.default_rng(seed).integers(low, high, (bands, height, width)).astype(dtype)


def transform(size=10, left=500000, top=4200000):
    return Affine(size, 0, left, 0, -size, top)


def whole(source):
    return source.read(source.layout.grid.window)


def names(source):
    return [band.name for band in source.layout.bands]


def left_out(scene):
    return {band.name: band.left_out for band in scene.catalog if band.left_out}


def physical(source, block_shape=None):
    """float64 in physical units, NaN where missing; read at once, or in blocks of this shape."""
    layout, window = source.layout, source.layout.grid.window
    values = np.empty((len(layout.bands), *window.shape))
    for part in window.split(*(block_shape or window.shape)):
        block = source.read(part)
        assert block.window == part and block.values.dtype == layout.dtype
        assert layout.masked or block.mask is None
        valid = True if block.valid_samples is None else block.valid_samples
        values[(..., *part.inside(window))] = np.where(valid, block.values.astype(float), np.nan)
    return (values.T * layout.scales + layout.offsets).T
