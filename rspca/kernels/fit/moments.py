"""Count, mean and centred cross-products: computed per block, merged in any order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array


@dataclass(frozen=True)
class Moments:
    """Float64 statistics of a set of pixels, from which their covariance follows.

    `low` and `high` are each band's minimum and maximum, or None if they were not asked for.
    """

    count: int
    mean: Array  # (band,)
    m2: Array  # (band, band): Σ (x − mean)(x − mean)ᵀ
    low: Array | None = None
    high: Array | None = None

    @classmethod
    def empty(cls, bands: int) -> Moments:
        """The moments of no pixels, which change nothing when merged."""
        return cls(0, np.zeros(bands), np.zeros((bands, bands)))

    @property
    def covariance(self) -> Array:
        """C = M2 / (n − 1), in squared input units; exactly 0 for constant bands."""
        varies = ~self.constant
        return self.m2 * np.outer(varies, varies) / max(self.count - 1, 1)

    @property
    def constant(self) -> Array:
        """True for bands whose spread is within rounding of zero."""
        return np.diag(self.m2) <= self.count * (1e-13 * self.mean) ** 2

    def take(self, bands: list[int]) -> Moments:
        """The moments of these bands alone, without `low` and `high`."""
        return Moments(self.count, self.mean[bands], self.m2[np.ix_(bands, bands)])

    def rescaled(self, scale: Array, offset: Array) -> Moments:
        """The moments of x × scale + offset."""
        low = high = None
        if self.low is not None and self.high is not None:
            low, high = np.sort([self.low * scale + offset, self.high * scale + offset], axis=0)
        mean = self.mean * scale + offset
        return Moments(self.count, mean, self.m2 * np.outer(scale, scale), low, high)


def block_moments(values: Array, valid: Array | None = None, *, extremes: bool = False) -> Moments:
    """Moments of the `valid` (y, x) pixels of a (band, y, x) block.

    With `extremes`, they include each band's minimum and maximum.
    """
    from rspca.kernels.fit.cross_products import sums_of_products

    bands = len(values)
    count = values[0].size if valid is None else int(np.count_nonzero(valid))
    if count == 0:
        return Moments.empty(bands)
    # Centre first: raw sums of squares cancel on bright, flat scenes.
    shift = _typical_pixel(values, valid)
    total, products = sums_of_products(values, valid, shift)
    low = high = None
    if extremes:
        kept = [band if valid is None else band[valid] for band in values]
        low = np.array([band.min() for band in kept], float)
        high = np.array([band.max() for band in kept], float)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        m2 = products - np.outer(total, total) / count
    return Moments(count, shift + total / count, m2, low, high)


def _typical_pixel(values: Array, valid: Array | None) -> Array:
    """Per band, the middle one of a few valid samples: near the mean, and exact to subtract."""
    _, height, width = values.shape
    places = np.linspace(0, height * width - 1, 61).astype(int)
    if valid is not None:
        flat = valid.ravel()
        places = places[flat[places]] if flat[places].any() else np.array([flat.argmax()])
    return np.sort(values[:, places // width, places % width], axis=1)[:, len(places) // 2]


def merge_moments(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of pixels together, by Chan, Golub and LeVeque's formula.

    With n = n_a + n_b and d = mean_b − mean_a:

        mean = mean_a + d n_b / n        M2 = M2_a + M2_b + d dᵀ n_a n_b / n

    >>> a, b = (block_moments(np.array([[row]])) for row in ([1.0, 2.0], [3.0, 6.0]))
    >>> both = merge_moments(a, b)
    >>> both.count, both.mean, both.m2
    (4, array([3.]), array([[14.]]))
    """
    if a.count == 0 or b.count == 0:
        return b if a.count == 0 else a
    count, step = a.count + b.count, b.mean - a.mean
    return Moments(
        count,
        a.mean + step * (b.count / count),
        a.m2 + b.m2 + np.outer(step, step * (a.count * b.count / count)),
        None if a.low is None or b.low is None else np.minimum(a.low, b.low),
        None if a.high is None or b.high is None else np.maximum(a.high, b.high),
    )


def neighbour_moments(values: Array, valid: Array | None) -> Moments:
    """Moments of the differences between each pixel and the one below and to its right.

    Where the ground is smooth, half their covariance is that of the noise.
    """
    working = np.result_type(values.dtype, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # missing samples hold anything
        steps = np.subtract(values[:, :-1, :-1], values[:, 1:, 1:], dtype=working)
    pairs = None if valid is None else valid[:-1, :-1] & valid[1:, 1:]
    return block_moments(steps, pairs)
