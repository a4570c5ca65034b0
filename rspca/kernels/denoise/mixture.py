"""Splitting each band's residuals into normal noise and impulses, by expectation-maximisation."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single
from rspca.kernels.denoise.subspace import chance_sound, within

_TRIAL_PIXELS = 4096
_BETTER = 6.0  # the gain in log-likelihood that earns a band its narrow limits


def fit_mixtures(
    y: Array,
    fitted: Array,
    held: Array,
    weight: Array,
    leverage: Array,
    limits: Array,
    mixed: Array,
    boxed: Array,
    trial: bool,
) -> tuple[Array, Array]:
    """Each band's deviation of the noise and share of impulses, from (band, pixel) samples.

    Only `mixed` bands may hold impulses. These are first taken to fall anywhere in the band's
    range. Dense impulses that stay within the range of the ground then pass for noise, and
    flatten the fit; so a `trial` starts again from such a guess, and marks the bands that it
    explains better as `boxed`. Updates `fitted`, `weight`, `limits` and `boxed`.
    """
    sigma, share = np.empty((2, len(y)))
    for band, (samples, ok, w, h) in enumerate(zip(y, held, weight, leverage, strict=True)):
        # What the other bands predict, which a sample's own noise has not drawn towards itself.
        apart = samples - (samples - fitted[band]) / (1 - h * w)
        start = np.array([0, 1, 0, 0, *limits[band]], np.float32)
        found = _improve(samples, apart, ok, w, start, 8, mixed[band], boxed[band])
        if trial and mixed[band]:
            few = slice(None, None, -(-len(w) // _TRIAL_PIXELS))
            data = samples[few].copy(), apart[few].copy(), ok[few].copy()
            other, likelihood = _best_box(*data, start)
            if likelihood > _likelihood(*data, found) + _BETTER:
                boxed[band], found = True, _improve(samples, apart, ok, w, other, 8, True, True)
        if boxed[band]:
            fitted[band], limits[band] = found[0] + found[1] * fitted[band], found[4:]
        sigma[band], share[band] = found[2] * np.sqrt(1 - h), found[3]
    return sigma, share


def _best_box(y: Array, fit: Array, held: Array, start: Array) -> tuple[Array, float]:
    """The likeliest mixture from three guesses at the ground: all samples, the low, or the high."""
    guesses = 0.6, np.where(y < fit, 0.9, 0.02), np.where(y > fit, 0.9, 0.02)
    weights = [np.asarray(held * guess, np.float32) for guess in guesses]
    found = [_improve(y, fit, held, w, start, 50, True, True) for w in weights]
    return max(((one, _likelihood(y, fit, held, one)) for one in found), key=lambda pair: pair[1])


def _likelihood(y: Array, fit: Array, held: Array, mixture: Array) -> float:
    shift, slope, sigma, share, low, high = mixture.tolist()
    normal = np.exp(-0.5 * ((y - shift - slope * fit) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    flat = np.clip(np.minimum(y - low, high - y) * 12 / (high - low) + 0.5, 0.01, 1) / (high - low)
    return float(np.log((1 - share) * normal + share * flat + 1e-30)[held].sum())


@compiled(fastmath=FAST, error_model="numpy")
def _improve(
    y: Array, fit: Array, held: Array, w: Array, start: Array, rounds: int, mixed: bool, boxed: bool
) -> Array:
    """A better mixture: shift and slope of the fit, deviation, share, and the two limits.

    It begins from the weights `w` if `start` has no deviation, and leaves its own there.
    """
    shift, slope, sigma, share, low, high = start
    samples = single(np.count_nonzero(held))
    for _ in range(rounds if mixed else 1):
        if sigma > 0:
            odds = single(share / (1 - share) * np.sqrt(2 * np.pi) * sigma / (high - low))
            scale = single(1 / sigma)
            for x in range(len(y)):
                r = (y[x] - shift - slope * fit[x]) * scale
                w[x] = chance_sound(r * r, odds * within(y[x], low, high)) * single(held[x])
        n = f = ff = r1 = rf = rr = o1 = o2 = single(0)
        for x in range(len(y)):
            r, rest = y[x] - fit[x], single(held[x]) - w[x]
            n, f, ff = n + w[x], f + w[x] * fit[x], ff + w[x] * fit[x] * fit[x]
            r1, rf, rr = r1 + w[x] * r, rf + w[x] * r * fit[x], rr + w[x] * r * r
            o1, o2 = o1 + rest * y[x], o2 + rest * y[x] * y[x]
        n = max(n, single(1e-3))
        if boxed:
            more = (rf - f * r1 / n) / max(ff - f * f / n, 1e-9)
            shift, slope = single((r1 - more * f) / n), single(1 + more)
            rr -= shift * r1 + single(more) * rf
            centre = o1 / max(samples - n, 1e-3)
            half = np.sqrt(3 * max(o2 / max(samples - n, 1e-3) - centre**2, 1e-3))
            low, high = single(centre - half), single(centre + half)
        sigma = single(np.sqrt(max(rr / n, 1e-8)))
        before, share = share, single(min(max(1 - n / samples, 1e-6), 0.85) if mixed else 0)
        if abs(share - before) < 2e-4 and before > 0:
            break
    return np.array([shift, slope, sigma, share, low, high], np.float32)
