"""Ground with a known answer, and noise to put on it."""

import json
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

import rspca
from tests.support import OLINDA, read, write_scene


@cache
def olinda():
    """(6, 160, 200) real Landsat bands as float32. Copy before changing."""
    return read(OLINDA)[:, 40:200, :200].astype("float32")


@cache
def mixtures(bands=60, side=72):
    """Four smooth spectra, mixed by real images. The values lie about 0 to 1."""
    spectra = gaussian_filter(np.random.default_rng(0).normal(size=(bands, 4)), (5, 0))
    shares = olinda()[[0, 2, 3, 4], :side, :side]
    shares = (shares - shares.mean((1, 2), keepdims=True)) / shares.std((1, 2), keepdims=True)
    return (0.5 + 0.25 * np.tensordot(spectra, shares, 1)).astype("float32")


def with_stripes(ground, seed=0, offset=0.1, gain=0.02):
    """Every column of every band gets its own offset, in deviations, and its own gain."""
    a, b = np.random.default_rng(seed).normal(size=(2, len(ground), 1, ground.shape[2]))
    mean, spread = (f(ground, (1, 2), keepdims=True) for f in (np.nanmean, np.nanstd))
    return (ground + offset * a * spread + gain * b * (ground - mean)).astype("float32")


def with_noise(ground, sigma, seed=1):
    noise = np.random.default_rng(seed).normal(size=ground.shape)
    return (ground + np.reshape(sigma, (-1, 1, 1)) * noise).astype("float32")


def rms(values, axis=None):
    return np.sqrt(np.nanmean(np.square(values, dtype=float), axis))


def corrected(folder, stage, values, profile=(), own=(), **shared):
    """The values that one stage writes for a scene of these values, and its summary."""
    write_scene(folder / "in.tif", values, **dict(profile))
    stages = [{stage: {"output": "out.tif", **dict(own)}}]
    content = {"input": "in.tif", "overwrite": True, "workers": 1, "stages": stages, **shared}
    (folder / "p.yaml").write_text(json.dumps(content))
    summary = rspca.run(folder / "p.yaml")
    return read(folder / "out.tif"), summary


def figures(summary, key):
    return np.array([band.get(key) for band in summary["bands"]], float)
