"""Spectra as a few factors, with noise and impulses: each pixel's scores, and the way back.

In units of each band's noise, a centred spectrum is y = W z + e. The scores z and the noise e have
unit variance, and the columns of W are orthogonal. In each band, a share of the samples are
impulses instead, spread evenly between two limits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single

RUNS = 5, 9  # adjoining bands over which a rare feature is looked for
_RUN_SCORE = 4.3  # deviations of a run's mean from which it is put back; in full at 0.5 more
_PAD = max(RUNS)
_VOTE = 3.0  # deviations that one band may add to a run, so that an impulse cannot make one
_DENSE = 0.05  # the share of impulses from which a band has no vote


@dataclass(frozen=True)
class Subspace:
    """Stored units, apart from `loadings`. All arrays are float32."""

    mean: Array  # (band,)
    sigma: Array  # (band,): the deviation of the noise
    loadings: Array  # (band, factor): W
    share: Array  # (band,) of impulses, among the samples that are not known to be bad
    limits: Array  # (band, 2) of the impulses' values
    trusted: Array  # (band,): the mean weight of a sample

    @cached_property
    def _solver(self) -> tuple[Array, ...]:
        w = self.loadings.astype(float)
        identity, span = np.eye(w.shape[1]), np.ptp(self.limits, axis=1) / self.sigma
        inverse = np.linalg.inv(w.T @ (self.trusted[:, None] * w) + identity)
        leverage = np.minimum(np.einsum("bi,ij,bj->b", w, inverse, w) * self.trusted, 0.9)
        # The first guess is the best linear one, to which impulses are just more noise.
        first = 1 / (1 + self.share * span**2 / 6)
        rough = np.linalg.inv(w.T @ ((first * self.trusted)[:, None] * w) + identity)
        doubt = np.einsum("bi,ij,bj->b", w, rough, w)
        odds = self.share / (1 - self.share) * np.sqrt(2 * np.pi) / span
        arrays = (w.T, inverse, rough, first, doubt, leverage, odds)
        return tuple(np.ascontiguousarray(array, np.float32) for array in arrays)

    @property
    def covariance(self) -> Array:
        """(factor, factor): of the errors of a usual pixel's scores."""
        return self._solver[1]

    @property
    def leverage(self) -> Array:
        """(band,): how much of a sample's own noise its fitted value follows."""
        return self._solver[5]

    def solve(self, pixels: Array, rounds: int) -> tuple[Array, Array]:
        """Scores (factor, pixel) and weights (band, pixel) of spectra that are NaN where bad.

        The scores minimise Σ w (y − W z)² + |z|², where a weight w is the chance that its sample
        is no impulse. Conjugate gradients improve the scores, and the weights follow each step.
        """
        model = self.mean, self.sigma, self.limits, self.loadings
        return _solve(pixels, *model, *self._solver, rounds)

    def quick_solve(self, pixels: Array, rounds: int) -> tuple[Array, Array]:
        """Like `solve`, but spectra that show no sign of an impulse take a single product."""
        if np.sum(1 - self.trusted) > 1:  # hardly any would
            return self.solve(pixels, rounds)
        scores, suspect = _project(pixels, self.mean, self.sigma, self.loadings, *self._projector)
        weight = np.ones(pixels.shape, np.float32)
        if len(at := np.flatnonzero(suspect)):
            scores[:, at], weight[:, at] = self.solve(pixels.take(at, axis=1), rounds)
        return scores, weight

    @cached_property
    def _projector(self) -> tuple[Array, Array]:
        """The matrix that scores sound spectra, and each band's largest sound squared residual."""
        w, odds = self.loadings.astype(float), self._solver[6].astype(float)
        inverse = np.linalg.solve(w.T @ w + np.eye(w.shape[1]), w.T)
        limit = 2 * np.log(0.3 / np.maximum(odds, 1e-300)) * (1 - self.leverage)
        return inverse.astype(np.float32, order="C"), np.where(odds > 0, limit, np.inf).astype(
            np.float32
        )

    def rebuild(self, fitted: Array, pixels: Array) -> None:
        """Replace (band, pixel) spectra by mean + σ `fitted`, and the rare features it misses."""
        _rebuild(fitted, self.mean, self.sigma, self.share < _DENSE, pixels)


@compiled(fastmath=FAST, inline="always")
def chance_sound(square: float, odds: float) -> float:
    """1 / (1 + odds × exp(square / 2)) for a squared residual, by a power that vectorises."""
    x = min(square, single(80)) * single(1 / 32)
    power = single(1) + x * (single(1) + single(0.5) * x)
    power *= power
    power *= power
    power *= power
    return single(1) / (single(1) + odds * power * power)


@compiled(fastmath=FAST, inline="always")
def within(value: float, low: float, high: float) -> float:
    """1 between the limits and 0.01 beyond them, with a short ramp at each."""
    inside = min(value - low, high - value) * (single(12) / (high - low)) + single(0.5)
    return min(max(inside, single(0.01)), single(1))


@compiled(fastmath=FAST, error_model="numpy")
def _project(
    pixels: Array, mean: Array, sigma: Array, loadings: Array, inverse: Array, limit: Array
) -> tuple[Array, Array]:
    white, suspect = np.empty_like(pixels), np.zeros(pixels.shape[1], np.int32)
    for band in range(len(pixels)):
        y, target, shift, scale = pixels[band], white[band], mean[band], single(1) / sigma[band]
        for x in range(len(y)):
            target[x] = (y[x] - shift) * scale
    scores = inverse @ white
    fitted = loadings @ scores
    for band in range(len(pixels)):
        y, fit, most = white[band], fitted[band], limit[band]
        for x in range(len(y)):
            suspect[x] |= np.int32(not (y[x] - fit[x]) * (y[x] - fit[x]) <= most)  # or it is NaN
    return scores, suspect


@compiled(fastmath=FAST, error_model="numpy")
def _solve(
    pixels: Array,
    mean: Array,
    sigma: Array,
    limits: Array,
    loadings: Array,
    transposed: Array,
    inverse: Array,
    rough: Array,
    first: Array,
    doubt: Array,
    leverage: Array,
    odds: Array,
    rounds: int,
) -> tuple[Array, Array]:
    bands, count = pixels.shape
    zero, one = single(0), single(1)
    residual, weight = np.empty((bands, count), np.float32), np.empty((bands, count), np.float32)
    work = np.empty((bands, count), np.float32)
    for band in range(bands):
        y, r, w, pull = pixels[band], residual[band], weight[band], work[band]
        shift, scale, start = mean[band], one / sigma[band], first[band]
        for x in range(count):
            r[x] = (y[x] - shift) * scale if y[x] == y[x] else zero
            w[x] = start if y[x] == y[x] else zero
        for x in range(count):
            pull[x] = w[x] * r[x]
    z = np.zeros((len(inverse), count), np.float32)
    direction = np.zeros_like(z)
    slope, before, curve = np.zeros((3, count), np.float32)
    previous = np.zeros_like(z)
    for turn in range(rounds):
        gradient = transposed @ work - z
        step = (rough if turn < 2 else inverse) @ gradient
        now, change = _dot(gradient, step), _dot(gradient - previous, step)
        if turn in (0, 2):  # where the problem changes, old directions do not help
            change[:] = 0
        for k in range(len(z)):
            d, s = direction[k], step[k]
            for x in range(count):
                d[x] = s[x] + max(change[x], zero) / (before[x] + single(1e-12)) * d[x]
        previous, before = gradient, now
        slope, curve = _dot(gradient, direction), _dot(direction, direction)
        np.dot(loadings, direction, work)
        for band in range(bands):
            q, w = work[band], weight[band]
            for x in range(count):
                curve[x] += w[x] * q[x] * q[x]
        length = slope / (curve + single(1e-12))
        for k in range(len(z)):
            d, s = direction[k], z[k]
            for x in range(count):
                s[x] += length[x] * d[x]
        for band in range(bands):
            r, w, q = residual[band], weight[band], work[band]
            for x in range(count):
                r[x] -= length[x] * q[x]
            if turn:
                # A residual is smaller than the noise where the sample drew the fit, else larger.
                h, chance, y = leverage[band], odds[band], pixels[band]
                low, high = limits[band]
                scale = one - h if turn > 1 else one / (one + doubt[band])
                h = h if turn > 1 else zero
                for x in range(count):
                    apart = r[x] / (one - h * w[x])
                    sound = chance_sound(apart * apart * scale, chance * within(y[x], low, high))
                    w[x] = sound if y[x] == y[x] else zero
            for x in range(count):
                q[x] = w[x] * r[x]
    return z, weight


@compiled(fastmath=FAST)
def _dot(a: Array, b: Array) -> Array:
    out = np.zeros(a.shape[1], np.float32)
    for k in range(len(a)):
        left, right = a[k], b[k]
        for x in range(len(out)):
            out[x] += left[x] * right[x]
    return out


@compiled(fastmath=FAST, error_model="numpy")
def _rebuild(fitted: Array, mean: Array, sigma: Array, votes: Array, pixels: Array) -> None:
    """A rare feature is a run of bands that all miss the fit on the same side."""
    bands, count = pixels.shape
    zero, one, vote = single(0), single(1), single(_VOTE)
    voters = np.flatnonzero(votes)
    residual = np.zeros((len(voters) + 2 * _PAD, count), np.float32)
    found = np.zeros((len(voters) + 2 * _PAD, count), np.float32)
    for n in range(len(voters)):
        band = voters[n]
        y, fit, r = pixels[band], fitted[band], residual[n + _PAD]
        shift, scale = mean[band], one / sigma[band]
        for x in range(count):
            r[x] = (y[x] - shift) * scale - fit[x] if y[x] == y[x] else zero
    for length in RUNS:
        run, per_run = np.zeros(count, np.float32), single(length**-0.5)
        for n in range(_PAD, _PAD + len(voters)):
            r, old, score = residual[n], residual[n - length], found[n - length // 2]
            for x in range(count):
                run[x] += min(max(r[x], -vote), vote) - min(max(old[x], -vote), vote)
            for x in range(count):
                excess = single(2) * (abs(run[x]) * per_run - single(_RUN_SCORE))
                score[x] = min(max(excess, score[x]), one)
    n = _PAD
    for band in range(bands):
        y, fit, shift, scale = pixels[band], fitted[band], mean[band], sigma[band]
        a, b, c, d, e = found[n - 5], found[n - 2], found[n], found[n + 2], found[n + 5]
        r, other = residual[n], residual[n if votes[band] else n - 1]
        for x in range(count):
            run[x] = max(max(max(a[x], b[x]), max(d[x], e[x])), c[x])
        for x in range(count):
            y[x] = shift + scale * (fit[x] + run[x] * single(0.5) * (r[x] + other[x]))
        n += votes[band]
