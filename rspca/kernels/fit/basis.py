"""Rebuild bands from three channels by least squares.

A basis lists the terms that the rebuild may use: the channels Y, their Laplacians DY, and their
squares Y2. The last two recover some of the detail that three channels cannot hold.
"""

from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import Moments
from rspca.kernels.fit.pca import pseudo_inverse

TERMS = {
    "linear": ("Y",),
    "laplacian": ("Y", "DY"),
    "quadratic": ("Y", "Y2"),
    "full": ("Y", "DY", "Y2"),
}


class Regression(NamedTuple):
    """The fit of each band: band ≈ `intercepts` + `coefficients` @ terms."""

    intercepts: Array  # (band,)
    coefficients: Array  # (band, term)
    rmse: Array  # (band,), over the pixels fitted


def halo(basis: str) -> int:
    """How many pixels of margin a block needs for this basis: 1 with a Laplacian, else 0."""
    return int("DY" in TERMS[basis])


def laplacian(image: Array, out: Array) -> None:
    """Write the five-point Laplacian of a (y, x) image into `out`, of the same shape.

    out = up + down + left + right − 4 × centre. A neighbour that is NaN, or past the edge,
    counts as equal to the centre.
    """
    down, right = image[1:] - image[:-1], image[:, 1:] - image[:, :-1]
    if np.isnan(image.min()):
        for step in (down, right):
            np.copyto(step, 0, where=np.isnan(step))
    out[:-1], out[-1] = down, 0
    out[1:] -= down
    out[:, :-1] += right
    out[:, 1:] -= right


def basis_terms(channels: Array, basis: str, units: Array) -> Array:
    """Turn (channel, y, x) channels into the (term, y, x) float32 terms of a basis.

    The terms are Y of every channel, then DY, then Y², as far as the basis has them. Each channel
    is first divided by its entry in `units`, so that squares of tiny or huge data fit float32.
    """
    terms = np.empty((len(TERMS[basis]), *channels.shape), np.float32)
    plain = np.divide(channels, units.astype(np.float32)[:, None, None], out=terms[0])
    for kind, out in zip(TERMS[basis], terms, strict=True):
        if kind == "Y2":
            np.square(plain, out=out)
        elif kind == "DY":
            for channel, target in zip(plain, out, strict=True):
                laplacian(channel, target)
    return terms.reshape(-1, *channels.shape[1:])


def with_terms(values: Array, terms: Array) -> Array:
    """Stack bands on terms as (band + term, y, x), the order that `regress` expects."""
    return np.concatenate([values, terms])


def regress(moments: Moments, bands: int, terms: list[int] | None = None) -> Regression:
    """Fit each band to the terms by least squares, from their joint moments.

    The first `bands` variables of `moments` are the bands x, and the rest are the terms t.
    `terms` picks some of those, counted from 0. With C for covariance:

        coefficients = C_xt C_tt⁻¹        intercepts = mean(x) − coefficients @ mean(t)
    """
    used = np.arange(bands, len(moments.mean))[slice(None) if terms is None else terms]
    covariance = moments.covariance
    cross = covariance[:bands, used]
    coefficients = cross @ pseudo_inverse(covariance[np.ix_(used, used)])
    left = np.maximum(np.diag(covariance)[:bands] - (coefficients * cross).sum(axis=1), 0)
    return Regression(
        moments.mean[:bands] - coefficients @ moments.mean[used],
        coefficients,
        np.sqrt(left * (moments.count - 1) / moments.count),
    )
