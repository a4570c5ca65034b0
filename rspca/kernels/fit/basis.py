"""Rebuild bands from channels, their Laplacians and their squares."""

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
    """band ≈ intercept + coefficients @ terms."""

    intercepts: Array  # (band,)
    coefficients: Array  # (band, term)
    rmse: Array  # (band,), over the pixels fitted


def halo(basis: str) -> int:
    return int("DY" in TERMS[basis])


def laplacian(image: Array, out: Array) -> None:
    """The five-point filter [[0,1,0],[1,−4,1],[0,1,0]] of a (y, x) image, into `out`.

    A neighbour that is NaN, or past the edge, counts as equal to the centre.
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
    """(term, y, x) from (channel, y, x): Y, then DY and Y² as the basis has them.

    Channels are first divided by `units`, so that squares of tiny or huge data fit float32.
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
    """Bands and then terms in one (band + term, y, x) array, whose moments `regress` takes."""
    return np.concatenate([values, terms])


def regress(moments: Moments, bands: int, terms: list[int] | None = None) -> Regression:
    """Least squares of the first `bands` variables on the others, or on these `terms` of them."""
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
