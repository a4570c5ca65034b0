"""Each band's noise, from the finest detail of the calmest ground."""

from collections.abc import Sequence

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise.spatial import DCT, SIDE

_CALMEST = 0.4  # the share of the patches that is used
_FINE = np.add.outer(range(SIDE), range(SIDE)).ravel() >= 5


def noise_level(tiles: Sequence[Array], detail: Array) -> Array:
    """(band,): the noise's deviation in (band, y, x) tiles that are NaN where bad; 0 if unknown.

    The patches are chosen by their coarse DCT coefficients, and the noise is measured in their
    three finest, where white noise is independent of that choice and stripes do not show. What
    the other bands predict of these is ground, and is taken off. `detail` scales the bands.
    """
    bands, parts = len(detail), []
    stride = 2 if sum(tile[0].size for tile in tiles) < 50_000 else SIDE
    for tile in (tile for tile in tiles if min(tile.shape[1:]) >= SIDE):
        patches = np.lib.stride_tricks.sliding_window_view(tile, (SIDE, SIDE), axis=(1, 2))
        parts.append(patches[:, ::stride, ::stride].reshape(bands, -1, SIDE**2))
    if not parts:
        return np.zeros(bands)
    patches = np.concatenate(parts, axis=1)
    patches = (patches - patches[..., :1]) / detail[:, None, None]
    coefficients = patches @ np.kron(DCT, DCT).T
    coarse = (coefficients[..., ~_FINE][..., 1:] ** 2).sum(axis=2)
    held = coarse > 0  # neither missing nor flat, as saturated ground is
    if not (usable := 2 * held.sum(axis=0) >= max(held.sum(axis=0).max(), 1)).any():
        return np.zeros(bands)
    unrest = np.where(held, coarse, 0).sum(axis=0) / np.maximum(held.sum(axis=0), 1)
    calm = usable & (unrest <= np.quantile(unrest[usable], _CALMEST))
    fine = np.nan_to_num(coefficients[:, calm][..., _FINE]).reshape(bands, -1).astype(float)
    counts = np.isfinite(coarse[:, calm]).sum(axis=1) * np.count_nonzero(_FINE)
    products = fine @ fine.T
    if fine.shape[1] < 3 * bands:  # too few to predict one band from the others
        return np.sqrt(np.diag(products) / np.maximum(counts, 1)) * detail
    ridge = np.diag(1e-6 * np.diag(products) + 1e-20)
    unexplained = 1 / np.diag(np.linalg.inv(products + ridge)) * (np.diag(products) > 0)
    return np.sqrt(unexplained / np.maximum(counts - bands + 1, 1)) * detail


def signal_to_noise(variance: Array, noise: Array) -> Array:
    """The deviation of the ground over that of the noise, given the variance of both together."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(np.maximum(variance - noise**2, 0)) / noise
