"""What changed between two dates, by iteratively reweighted multivariate alteration detection.

Canonical correlation pairs combinations uᵢ of one date's bands with combinations vᵢ of the other's.
Their differences, the variates, are blind to each date's gains and offsets:

    Mᵢ = (uᵢ − vᵢ) / √(2 (1 − ρᵢ))        χ² = Σ Mᵢ²

The fit is repeated with each pixel weighted by its probability of no change, P(χ²ₙ > χ²), until the
correlations ρ settle (Nielsen, 2007).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load at first use, and cleaning needs none

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fit.project import project

SMOOTHING = 0.7  # σ of the Gaussian over the magnitude, in pixels
HALO = 2
_TAPS = np.exp(-0.5 * (np.arange(-HALO, HALO + 1) / SMOOTHING) ** 2).astype(np.float32)
_MOST_COMPONENTS = 13  # of a date; further ones hold little but noise, which would drown the rest
_MOST_PIXELS = 60_000
_MOST_ROUNDS = 30
_SETTLED = 1e-3
_LAG = 3  # pixels; detail is compared at this scale, which forgives a small shift
_LEAST_LIKENESS = 0.07  # unrelated scenes reach about 0.02, and summer against winter 0.3
_CHANCE = 1e-6  # that unchanged ground is taken for changed
_FAR = 4  # times the tail of unchanged ground; Otsu's threshold is then above that tail twice over
_NEGLIGIBLE = 0.03  # of a band's deviation


@dataclass(frozen=True)
class Alteration:
    """For a pixel x with the bands of both dates, the variates are `weights` @ (x − `centre`)."""

    centre: Array  # (band,)
    weights: Array  # (variate, band)
    correlations: Array  # ρ, falling

    def variates(self, values: Array, valid: Array | None) -> Array:
        """(variate, y, x) float32 of (band, y, x) values; NaN where not `valid` (y, x)."""
        return project(values, valid, self.centre, self.weights, np.zeros(len(self.weights)))

    def unchanged(self, values: Array) -> Array:
        """(y, x), True where (band, y, x) values are all there and show no change."""
        limit = scipy.special.chdtri(len(self.weights), _CHANCE)
        return np.square(self.variates(values, None)).sum(axis=0) < limit


def fit_alteration(samples: Sequence[Array], split: int) -> Alteration | None:
    """Fit to (band, y, x) windows with one date's bands up to `split`, and then the other's.

    They are NaN where unusable. Returns None if the dates share no detail, so that no ground can
    be called unchanged.
    """
    pixels = _complete(samples)
    if pixels.shape[1] < 10 * min(len(pixels), 2 * _MOST_COMPONENTS):
        return None
    centre = np.median(pixels, axis=1)
    pixels -= centre[:, None]
    reduce = _components(pixels, split)
    first = int(reduce[:, :split].any(axis=1).sum())
    if not 0 < first < len(reduce) or not _share_detail(samples, reduce, first):
        return None
    # No agreement counts as closer than rounding allows, or than is negligible. Without this floor
    # the weights collapse onto calm water, or onto pixels that happen to lie on an exact line.
    least = [max(_step(band) ** 2 / 12, _NEGLIGIBLE**2 * band.var()) for band in pixels]
    floor = (reduce * least) @ reduce.T
    reduced, trust, before = reduce @ pixels, np.ones(pixels.shape[1]), 0.0
    for _ in range(_MOST_ROUNDS):
        share = trust / trust.sum()
        centred = reduced - (reduced @ share)[:, None]
        weights, correlations = _canonical((centred * share) @ centred.T + floor, first)
        weights /= np.sqrt(2 * (1 - correlations))[:, None]
        if np.abs(np.log(1 - correlations) - before).max() < _SETTLED:
            break
        before = np.log(1 - correlations)
        trust = scipy.special.chdtrc(len(weights), np.square(weights @ centred).sum(axis=0)) + 1e-30
    weights = _balanced(weights, correlations, centred, first)
    unchanged = np.square(weights @ centred).sum(axis=0) < scipy.special.chdtri(
        len(weights), _CHANCE
    )
    mean, spread, weights = pixels @ share, pixels[:, unchanged].std(axis=1), weights @ reduce
    # A variate rises where the later date's band that counts most in it rises.
    leading = split + np.abs(weights * spread)[:, split:].argmax(axis=1)
    weights *= np.sign(weights[range(len(weights)), leading])[:, None]
    return Alteration(centre + mean, weights, correlations)


def _balanced(weights: Array, correlations: Array, centred: Array, first: int) -> Array:
    """The weights of v − s u at unit variance, with s the median of v / u at extreme pixels.

    s = 1 takes the dates to be equally noisy. If they are not, the true slope lies between ρ and
    1 / ρ, and the brightest roofs would seem to have changed.
    """
    weights = weights * np.sqrt(2 * (1 - correlations))[:, None]
    for row, rho in zip(weights, correlations.clip(1e-3), strict=True):
        u, v = -row[:first] @ centred[:first], row[first:] @ centred[first:]
        extreme = np.argsort(np.abs(u + v))[-max(len(u) // 500, 25) :]
        angle = np.median(np.arctan2(*(one[extreme] * np.sign(u + v)[extreme] for one in (v, u))))
        slope = np.tan(np.clip(angle, np.arctan(rho), np.arctan(1 / rho)))
        row[:first] *= slope
        row /= np.sqrt((slope - rho) ** 2 + (1 - rho) * (1 + rho))
    return weights


def _complete(cubes: Sequence[Array]) -> Array:
    """(band, pixel): an even selection of the pixels that hold data in all bands."""
    parts = [cube[:, np.isfinite(cube).all(axis=0)] for cube in cubes]
    pixels = np.concatenate(parts, axis=1) if parts else np.zeros((1, 0))
    return pixels[:, :: -(-pixels.shape[1] // _MOST_PIXELS) or 1].copy()


def _step(values: Array) -> float:
    """The smallest difference between two values, if there are enough of them to tell."""
    gaps = np.diff(np.unique(values))
    return float(gaps.min()) if len(gaps) > 4 else 0.0


def _components(pixels: Array, split: int) -> Array:
    """(component, band): the leading principal components of each date's standardised bands."""
    rows = []
    for bands in (slice(split), slice(split, None)):
        spread = np.where(np.ptp(pixels[bands], axis=1) > 0, pixels[bands].std(axis=1), np.inf)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pixels[bands] / spread[:, None])))
        kept = np.flatnonzero(variances > 1e-8)[-_MOST_COMPONENTS:]
        rows.append(np.zeros((len(kept), len(pixels))))
        rows[-1][:, bands] = axes[:, kept].T / spread
    return np.concatenate(rows)


def _canonical(covariance: Array, first: int) -> tuple[Array, Array]:
    """The weights of each vᵢ − uᵢ, and ρ, where the u combine the `first` variables."""
    own, other = (
        np.linalg.inv(np.linalg.cholesky(part))
        for part in (covariance[:first, :first], covariance[first:, first:])
    )
    left, correlations, right = np.linalg.svd(own @ covariance[:first, first:] @ other.T, False)
    return np.hstack([-left.T @ own, right @ other]), correlations.clip(max=1 - 1e-12)


def _share_detail(samples: Sequence[Array], reduce: Array, first: int) -> bool:
    """Whether differences between nearby pixels correlate between the dates, beyond chance.

    The pixels' own correlation cannot tell: reweighting finds some in any two scenes.
    """
    across = [cube[:, :, _LAG:] - cube[:, :, :-_LAG] for cube in samples]
    steps = reduce @ _complete(across + [cube[:, _LAG:] - cube[:, :-_LAG] for cube in samples])
    for date in (steps[:first], steps[first:]):  # the edges of clouds count as any others
        date /= np.maximum(np.linalg.norm(date, axis=0), 1e-12)
    count = max(steps.shape[1], 1)
    likeness = _canonical(steps @ steps.T / count + 1e-9 * np.eye(len(steps)), first)[1][0]
    return bool(likeness > max(_LEAST_LIKENESS, min(3 * np.sqrt(len(steps) / count), 0.9)))


def magnitude(variates: Array) -> Array:
    """(y, x) float32: √χ² of (variate, y, x), smoothed over the pixels that are not NaN."""
    length = np.sqrt(np.einsum("ijk,ijk->jk", variates, variates))
    missing = np.isnan(length)
    np.copyto(length, 0, where=missing)
    total, weight = (_blurred(plane) for plane in (length, (~missing).astype(np.float32)))
    np.copyto(weight, np.nan, where=missing)
    return np.divide(total, weight, out=total)


def _blurred(plane: Array) -> Array:
    out, line = np.empty_like(plane), np.zeros(plane.shape[1] + 2 * HALO, np.float32)
    _blur(plane, _TAPS, line, out)
    return out


@compiled()
def _blur(plane: Array, taps: Array, line: Array, out: Array) -> None:
    height, width = plane.shape
    inner = line[HALO:]
    for y in range(height):
        for x in range(width):
            inner[x] = 0
        for row in range(max(y - HALO, 0), min(y + HALO + 1, height)):
            tap, source = taps[row - y + HALO], plane[row]
            for x in range(width):
                inner[x] += tap * source[x]
        for x in range(width):
            total = np.float32(0)
            for n in range(2 * HALO + 1):
                total += taps[n] * line[x + n]
            out[y, x] = total


def change_threshold(magnitudes: Sequence[Array], variates: int) -> float:
    """Otsu's threshold for (y, x) windows of magnitudes, if they fall into two classes.

    An upper class far beyond the noise, such as a cloud, would hide all lesser change. It is set
    aside with its blurred rim, and the rest is parted again if that too has two classes.

    Where the upper class is only the tail of the lower, nothing changed. The threshold is then
    what one pixel in a billion would pass, were the magnitudes χ-distributed about their median.
    """
    middle, rare, rarest = np.sqrt(scipy.special.chdtri(variates, [0.5, 1e-3, 1e-9]))
    threshold = None
    while (values := np.sort(np.concatenate([m[np.isfinite(m)] for m in magnitudes]))).size > 1:
        cut, upper = _otsu(values.astype(float))
        # Variates have unit variance on unchanged ground, or less where rounding is all there is.
        tail = rare * max(values[cut // 2] / middle, 1)
        if upper <= tail:
            return threshold or float(rarest * max(values[len(values) // 2] / middle, 1))
        threshold = float(values[cut])
        if upper < _FAR * tail:
            break
        near = (_blurred((one > threshold).astype(np.float32)) > 0 for one in magnitudes)
        magnitudes = [np.where(far, np.nan, one) for far, one in zip(near, magnitudes, strict=True)]
    return threshold or float(rarest)


def _otsu(values: Array) -> tuple[int, float]:
    """For sorted values, the last index of the lower class and the mean of the upper."""
    values = values.clip(max=values[len(values) * 999 // 1000])  # a few fires are not a class
    below, count = np.cumsum(values)[:-1], np.arange(1, len(values))
    lower, upper = below / count, (values.sum() - below) / (len(values) - count)
    cut = int((count * (len(values) - count) * (upper - lower) ** 2).argmax())
    return cut, upper[cut]
