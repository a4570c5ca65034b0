"""A learnt correction for one-pixel holes, from the 5×5 pixels around them in several bands.

The heat equation treats all directions alike, and takes the bands to be equally sharp and exactly
registered. Real sensors are none of these, and a regression on the sample finds out how: the
error of the guided solution ≈ Σ w (neighbour − mean of the four nearest), over pixels and bands.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fill.guide import Guide, outlier_weights
from rspca.kernels.fill.slopes import choose_guides

REACH = 2
_DY, _DX = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
_DISTANCE = _DY**2 + _DX**2
_MOST_BANDS = 6  # in a stencil, the band itself included
_SAMPLES = 200_000  # pixels × bands fitted
_PIXELS = (3_000, 16_000)  # least and most for one band
_RIDGES = 10.0 ** np.arange(-6, 2)
_CHUNK = 10_000


class Stencil(NamedTuple):
    bands: Array  # the band itself, then its best guides
    weights: Array  # (band, 25)


def fit_stencils(samples: Sequence[Array], guide: Guide) -> tuple[Stencil | None, ...]:
    """For each band, the stencil that predicts the guided solution's error, if one does.

    `samples` are (band, y, x) float windows of one shape, NaN where unusable.
    """
    cube = np.concatenate(samples, axis=1)
    inner = np.zeros((len(samples), *samples[0].shape[1:]), bool)
    inner[:, REACH:-REACH, REACH:-REACH] = True
    y, x = np.nonzero(inner.reshape(cube.shape[1:]) & np.isfinite(cube).any(axis=0))
    step = 1 + len(y) // np.clip(_SAMPLES // len(cube), *_PIXELS)
    return tuple(
        _fit(cube, y[::step], x[::step], band, guide) if gain else None
        for band, gain in enumerate(guide.gain)
    )


def _details(values: Array, bands: Array, y: Array, x: Array, gain: Array) -> Array:
    """(band, pixel, 25): neighbourhoods less the mean of the centre's four neighbours."""
    at = (y * values.shape[2] + x)[:, None] + (_DY * values.shape[2] + _DX)
    around = np.stack([values[band].ravel()[at] * gain[band] for band in bands])
    return around - around[..., _DISTANCE == 1].mean(axis=-1, keepdims=True)


def _features(details: Array) -> Array:
    features = details[:_MOST_BANDS].transpose(1, 0, 2).copy()
    features[:, 0, _DISTANCE == 0] = 0
    return features.reshape(len(features), features.shape[1] * len(_DISTANCE))


def _fit(cube: Array, y: Array, x: Array, band: int, guide: Guide) -> Stencil | None:
    offered = (guide.gain > 0) & (np.arange(len(cube)) != band)
    bands = np.roll(choose_guides(guide.correlation, offered, band), 1)
    details = _details(cube, bands, y, x, guide.gain)
    tension = guide.tension[band]
    by_distance = np.array(
        [4 + 20 * tension, -1 - 8 * tension, 2 * tension, 0, tension, 0, 0, 0, 0]
    )
    mix = np.linalg.inv(guide.correlation[bands[:, None], bands])[0]
    error = mix / mix[0] @ (details @ (by_distance[_DISTANCE] / by_distance[0]))
    features, error = _features(details[:, np.isfinite(error)]), error[np.isfinite(error)]
    if len(error) < 4 * features.shape[1]:
        return None
    root = np.sqrt(outlier_weights((features**2).sum(axis=1) + error**2))
    weights = _validated_ridge(features * root[:, None], error * root)
    return None if weights is None else Stencil(bands[:_MOST_BANDS], weights)


def _validated_ridge(features: Array, target: Array) -> Array | None:
    """Ridge regression, damped as suits predicting each half of the rows from the other."""
    halves = list(zip(np.array_split(features, 2), np.array_split(target, 2), strict=True))
    grams = [part.T @ part for part, _ in halves]
    pulls = [part.T @ wanted for part, wanted in halves]
    unit = np.eye(features.shape[1]) * (np.trace(sum(grams)) / features.shape[1] + 1e-12)
    changes = np.zeros(len(_RIDGES))  # in the squared error of the rows left out
    for own, other in ((0, 1), (1, 0)):
        for number, ridge in enumerate(_RIDGES):
            weights = np.linalg.solve(grams[own] + ridge * unit, pulls[own])
            changes[number] += weights @ (grams[other] @ weights - 2 * pulls[other])
    if changes.min() >= 0:
        return None
    return np.linalg.solve(sum(grams) + _RIDGES[changes.argmin()] * unit, sum(pulls))


def correct_single_pixels(
    values: Array, valid: Array, done: Array, y: Array, x: Array, stencil: Stencil, gain: Array
) -> Array:
    """What to add to the filled samples (y, x) of the stencil's band; 0 where it does not fit.

    It fits where the four neighbours are `valid`, the rest of the neighbourhood is valid or
    `done`, and all of it is valid in the guides.
    """
    band, (height, width) = stencil.bands[0], values.shape[1:]
    fits = np.flatnonzero((y >= REACH) & (y < height - REACH) & (x >= REACH) & (x < width - REACH))
    for near in np.flatnonzero(_DISTANCE == 1):
        fits = fits[valid[band, y[fits] + _DY[near], x[fits] + _DX[near]]]
    corrections = np.zeros(len(y))
    for part in np.split(fits, range(_CHUNK, len(fits), _CHUNK)):
        v, u = y[part, None] + _DY, x[part, None] + _DX
        usable = valid[band, v, u] | done[band, v, u]
        for other in stencil.bands[1:]:
            usable &= valid[other, v, u]
        part = part[usable.all(axis=1)]
        features = _features(_details(values, stencil.bands, y[part], x[part], gain))
        corrections[part] = features @ stencil.weights / gain[band]
    return corrections
