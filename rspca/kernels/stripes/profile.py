"""From the steps between detectors to each detector's own error.

A mean step is d[c] = s[c + 1] − s[c] + g[c]. The errors s are independent from band to band and
from detector to detector. The ground's part g is shared among the bands, with a covariance G / n[c]
that the disagreement between runs of lines reveals; n is the step's weight.
"""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.stripes.levels import MAD

FEWEST_DETECTORS = 16
_GROUND = 1.5  # ground that runs on through all lines is not seen to disagree
_EVIDENT = 2.0  # stripes' variance over the ground's, given the other bands, in a striped band
_LONE = 6.0  # deviations by which a single detector must stand out
_FAINT = 0.15  # and the least by which it must, in units of the band's detail
_EDGE = 3.0  # a step this many deviations out, in most bands, is a feature of the ground
_UNDONE = 0.3
_PURSUITS = 40
_WIDEST = 4  # adjoining detectors that may be off together


def detector_errors(steps: Array, weights: Array, *, lone: bool) -> Array:
    """(band, detector) errors from (run, band, step) mean steps and their (run, step) weights.

    Bands without evident stripes get exact zeros. With `lone`, single detectors that stand out
    are found first, whether or not the rest of their band is striped.
    """
    errors = np.zeros((steps.shape[1], steps.shape[2] + 1))
    n = weights.sum(axis=0)
    if np.count_nonzero((weights > 0).sum(axis=0) > 1) < FEWEST_DETECTORS - 1:
        return errors
    mean = _mean(steps, weights).astype(float)
    ground, n = _ground(steps, weights, mean)
    n = n * _not_edges(mean, n)
    if lone:
        errors = _lone_errors(mean, n, ground, _follows(weights.sum(axis=0)))
        mean = mean - np.diff(errors)
    variance = _stripe_variance(mean, n, ground)
    return errors + _wiener(mean, n, ground, variance) if variance.any() else errors


def _mean(steps: Array, weights: Array) -> Array:
    return np.einsum("kbc,kc->bc", steps, weights) / np.maximum(weights.sum(axis=0), 1e-30)


def _ground(steps: Array, weights: Array, mean: Array) -> tuple[Array, Array]:
    """G, and weights n with a median of 1 that are lower where the runs disagree more."""
    bands, n = len(mean), weights.sum(axis=0)
    spread = (steps - mean.astype(steps.dtype)) * np.sqrt(weights[:, None])
    freedom = np.maximum((weights > 0).sum(axis=0) - 1, 0)
    squares = np.einsum("kbc,kbc->bc", spread, spread) / np.maximum(freedom, 1)
    usual = np.median(squares[:, freedom > 0], axis=1, keepdims=True)
    unrest = np.maximum((squares / (usual + 1e-12)).mean(axis=0) / 2, 1)
    spread /= np.sqrt(unrest)
    ground = np.sum([run @ run.T for run in spread], axis=0, dtype=float) / freedom.sum()

    # The halves also show ground that is longer than a run, but give few samples for many bands.
    middle = len(steps) // 2
    upper, lower = weights[:middle], weights[middle:]
    both = upper.sum(axis=0) * lower.sum(axis=0) / np.maximum(n * unrest, 1e-30)
    gap = (_mean(steps[:middle], upper) - _mean(steps[middle:], lower)) * np.sqrt(both)
    count = np.count_nonzero(both)
    ground += (gap @ gap.T - count * ground) / (count + 4 * bands)

    # A covariance from few samples promises better predictions than it can give.
    doubt = bands / freedom.sum()
    unique = 1 / np.diag(np.linalg.inv(ground + np.diag(1e-4 * np.diag(ground) + 1e-9)))
    ground += np.diag(3 * doubt * unique + 1e-4 * np.diag(ground) + 1e-9)
    n = np.where(freedom > 0, n / unrest, 0)
    typical = np.median(n[n > 0])
    return _GROUND * ground / typical, n / typical


def _deviation(values: Array, used: Array) -> Array:
    """(band, 1): the robust deviation about zero of the `used` columns."""
    return MAD * np.median(np.abs(values[:, used]), axis=1, keepdims=True) + 1e-12


def _not_edges(mean: Array, n: Array) -> Array:
    """False at steps that are far out in most of three or more bands: a road, or a field's edge."""
    if len(mean) < 3:
        return np.ones(len(n), bool)
    size = np.abs(mean) * np.sqrt(np.minimum(n, 1))
    return (size > _EDGE * _deviation(size, n > 0)).mean(axis=0) <= 0.5


def _follows(weight: Array) -> Array:
    """True at steps whose two detectors see the same ground about as often as those nearby do."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(weight, 5, "reflect"), 11)
    return weight > 0.5 * np.median(around, axis=1)


def _lone_errors(mean: Array, n: Array, ground: Array, follows: Array) -> Array:
    """Errors of single detectors: a step out and a step back that the other bands do not share.

    Each round takes the band that stands out most at each detector, and refits all that were taken.
    """
    n = np.minimum(n, 1)
    errors = np.zeros((len(mean), len(n) + 1))
    taken = np.zeros(errors.shape, bool)
    rest, root = mean.copy(), np.sqrt(n)
    sound = (n > 0) & follows
    # Only other bands can tell a wider stripe from a strip of ground.
    widths = list(range(1, (_WIDEST if len(mean) > 2 else 1) + 1))
    fresh = True
    for turn in range(_PURSUITS):
        width = widths[0]
        trust = np.minimum(root[:-width], root[width:]) * (sound[:-width] & sound[width:])
        if not trust.any():
            break
        if fresh := fresh or turn % 8 == 0:
            total = _deviation(rest * root, n > 0)[:, 0] ** 2
            precision = np.linalg.inv(ground + np.diag(np.maximum(total - np.diag(ground), 0)))
            own = np.diag(precision)[:, None]
        surprise = precision @ rest / own
        if fresh:
            size = (surprise[:, :-width] - surprise[:, width:]) / 2 * trust
            usual = np.maximum(_deviation(size, trust > 0), np.sqrt(0.25 / own))
            least = np.maximum(_LONE * usual, _FAINT)[:, 0]
        band, best = _standing_out(surprise, rest, trust, taken, least, np.sqrt(own[:, 0]))
        near = np.lib.stride_tricks.sliding_window_view(np.pad(best, width), 2 * width + 1)
        found = np.flatnonzero((best > 0) & (near.argmax(axis=1) == width))
        taken[band[found, None], found[:, None] + np.arange(1, width + 1)] = True
        _refit(rest, n, precision, errors, *np.nonzero(taken), 4 * width**2)
        if (fresh := not len(found)) and not (widths := widths[1:]):
            break
    return errors


@compiled()
def _standing_out(
    surprise: Array, rest: Array, trust: Array, taken: Array, least: Array, scale: Array
) -> tuple[Array, Array]:
    """For each step, the band with the clearest stripe that starts there, and its score or 0."""
    width = rest.shape[1] - len(trust)
    chosen, best = np.zeros(len(trust), np.intp), np.zeros(len(trust))
    for band in range(len(rest)):
        for c in range(len(trust)):
            out, back = surprise[band, c], -surprise[band, c + width]
            size = abs(out + back) / 2 * trust[c]
            if size < least[band] or size * scale[band] <= best[c]:
                continue
            alike = abs(out - back) * trust[c] < 1.2 * size + least[band] / 3
            seen = out * (rest[band, c] - rest[band, c + width]) > 0  # not only against the others
            if alike and seen and not taken[band, c + 1 : c + 1 + width].all():
                chosen[c], best[c] = band, size * scale[band]
    return chosen, best


@compiled()
def _refit(
    rest: Array,
    n: Array,
    precision: Array,
    errors: Array,
    bands: Array,
    detectors: Array,
    rounds: int,
) -> None:
    """Move these errors towards their least-squares values, and take the change out of `rest`."""
    for _ in range(rounds):
        for index in range(len(bands)):
            band, c, pull = bands[index], detectors[index], 0.0
            for other in range(len(rest)):
                pull += precision[band, other] * (
                    n[c - 1] * rest[other, c - 1] - n[c] * rest[other, c]
                )
            change = pull / (precision[band, band] * (n[c - 1] + n[c]))
            errors[band, c] += change
            rest[band, c - 1] -= change
            rest[band, c] += change


def _stripe_variance(mean: Array, n: Array, ground: Array) -> Array:
    """(band,): the variance Λ of the errors; 0 where they are not evident.

    The difference of two adjoining steps has the covariance 2 G + 6 Λ. Λ is its most likely
    diagonal, with the detectors that fit worst left out.
    """
    usual = (n[:-1] > 0.25) & (n[1:] > 0.25)
    bends = np.diff(mean)[:, usual]
    if bends.shape[1] < FEWEST_DETECTORS // 2:
        return np.zeros(len(mean))
    bends = bends[:, :: -(-bends.shape[1] // 1024)]
    floor = 2 * ground * np.mean(1 / n[n > 0.25])
    excess = _deviation(bends, np.ones(bends.shape[1], bool))[:, 0] ** 2 + np.diag(floor)
    for _ in range(16):
        precision = np.linalg.inv(floor + np.diag(excess))
        pull = precision @ bends
        misfit = np.einsum("bc,bc->c", pull, bends)
        keep = misfit <= np.median(misfit) * (1.5 + 20 / len(mean))
        excess *= (pull[:, keep] ** 2).mean(axis=1) / np.diag(precision)
    share = excess * np.diag(precision)  # of what the other bands do not explain
    needed = _EVIDENT * (1 + 4 / np.sqrt(bends.shape[1]))
    evident = share > needed / (1 + needed)
    if evident.mean() > 1 / 3:  # the sensor is striped, so weaker signs count in the other bands
        evident = share > 0.3
    return (
        excess
        / 6
        * evident
        * _alternates(precision @ mean * (n > 0.25), bool(evident.mean() > 1 / 3))
    )


def _alternates(steps: Array, pooled: bool) -> Array:
    """(band,): whether a step tends to undo the one before, as the steps of stripes do by half.

    The steps of ground do not, even where the same fields repeat all down the scene.
    """
    steps = np.clip(steps / _deviation(steps, np.asarray(steps.any(axis=0))), -3, 3)
    undone = -np.sum(steps[:, 1:] * steps[:, :-1], axis=1) / np.sum(steps**2 + 1e-12, axis=1)
    return np.asarray((np.median(undone) if pooled else undone) > _UNDONE)


def _wiener(mean: Array, n: Array, ground: Array, variance: Array) -> Array:
    """The s that minimises Σ n (d − Δs)ᵀ G⁻¹ (d − Δs) + Σ sᵀ Λ⁻¹ s.

    In the basis that makes G and Λ diagonal, that is one tridiagonal system for each component.
    """
    root = np.sqrt(variance)[:, None]
    precision = np.linalg.inv(ground)
    total = np.linalg.inv(ground + np.diag(2 * variance))
    misfit = np.einsum("bc,bc->c", total @ mean, mean) * np.minimum(n, 1)
    n = n * (misfit <= np.median(misfit[n > 0]) * (3 + 25 / len(mean)))
    strength, basis = np.linalg.eigh(root * precision * root.T)
    pull = basis.T @ (root * (precision @ mean)) * n
    pull = -np.diff(np.pad(pull, ((0, 0), (1, 1))))
    return root * (basis @ _tridiagonal(np.maximum(strength, 0), n, pull))


@compiled()
def _tridiagonal(strength: Array, n: Array, pull: Array) -> Array:
    """Solve (I + strength Δᵀ diag(n) Δ) s = pull for each row, in place."""
    ratio = np.empty(len(n))
    for row in range(len(pull)):
        s, link, pivot = pull[row], strength[row] * n, 1.0
        for c in range(len(n)):
            ratio[c] = link[c] / (pivot + link[c])
            s[c + 1] += ratio[c] * s[c]
            s[c] /= pivot + link[c]
            pivot = 1 + ratio[c] * pivot
        s[-1] /= pivot
        for c in range(len(n) - 1, -1, -1):
            s[c] += ratio[c] * s[c + 1]
    return pull
