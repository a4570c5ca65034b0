"""Single detectors, or a few side by side, that stand out from the rest of their band."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled
from rspca.kernels.stripes.steps import FAINT, Steps, deviation

_LONE = 6.0  # deviations by which they must stand out
_SEVERAL, _ONE_OF_SEVERAL = 0.02, 0.6  # in a band with this share of them, this much will do
_NEARLY = 0.8  # as clear as the clearest; a weaker one may only be its echo
_WIDEST = 4
_ROUNDS = 30


def find_lone(steps: Steps) -> Array:
    """(band, detector) errors that show as a step out and a step back, in few bands at a time.

    Each round takes the bands that stand out most at each place, and refits all that were taken.
    """
    n, rest = np.minimum(steps.n, 1), steps.mean.copy()
    errors = np.zeros((len(rest), len(n) + 1))
    taken, root = np.zeros(errors.shape, bool), np.sqrt(n) * steps.follows
    # Only other bands can tell a wider stripe from a strip of ground.
    widths = range(1, (_WIDEST if len(rest) > 2 else 1) + 1)
    trusts = [np.minimum(root[:-width], root[width:]) for width in widths]
    for turn in range(_ROUNDS if trusts[-1].any() else 0):
        if turn % 6 == 0:
            precision = _precision(steps, rest)
            own = np.diag(precision)
        surprise = precision @ rest / own[:, None]
        if turn % 6 == 0:
            size = np.diff(surprise) / 2 * trusts[0]
            usual = np.maximum(deviation(size[:, trusts[0] > 0])[:, 0], np.sqrt(0.25 / own))
        several = taken.sum(axis=1) > max(_SEVERAL * taken.shape[1], _WIDEST)
        least = np.maximum(_LONE * usual, FAINT) * np.where(several, _ONE_OF_SEVERAL, 1)
        # Narrow ones first, or the gap between two stripes would pass for a wide one.
        bands = np.arange(len(rest))
        for trust in trusts:
            waiting = _take_clearest(surprise, rest, trust, least, np.sqrt(own), bands, taken)
            bands = bands[~waiting[bands]]
        if len(bands) == len(rest):
            break
        _refit(rest, n, precision, errors, *np.nonzero(taken), 2 * _WIDEST)
    return errors


def errors_at(steps: Steps, taken: Array, least: float = 0) -> Array:
    """(band, detector): the errors of the `taken` detectors; 0 if under `least` standard errors."""
    errors = np.zeros(taken.shape)
    if taken.any():
        n, precision = np.clip(steps.n, 1e-3, 1), _precision(steps, steps.mean)
        _refit(steps.mean.copy(), n, precision, errors, *np.nonzero(taken), 4 * _WIDEST**2)
        errors *= 2 * errors**2 * np.diag(precision)[:, None] >= least**2
    return errors


def _precision(steps: Steps, rest: Array) -> Array:
    """Of a usual step: the ground, and whatever stripes all the band's detectors have."""
    total = deviation((rest * np.sqrt(np.minimum(steps.n, 1)))[:, steps.n > 0])[:, 0] ** 2
    return np.linalg.inv(steps.ground + np.diag(np.maximum(total - np.diag(steps.ground), 0)))


@compiled()
def _take_clearest(
    surprise: Array,
    rest: Array,
    trust: Array,
    least: Array,
    scale: Array,
    bands: Array,
    taken: Array,
) -> Array:
    """Mark the stripes of one width that are about the clearest at their place in these bands.

    Returns flags of the bands that show any stripe of that width.
    """
    width = rest.shape[1] - len(trust)
    found, best = [], np.zeros(len(trust) + 2)
    for band in bands:
        for c in range(len(trust)):
            out, back = surprise[band, c], -surprise[band, c + width]
            size = abs(out + back) / 2 * trust[c]
            if size < least[band]:
                continue
            alike = abs(out - back) * trust[c] < 1.2 * size + least[band] / 3
            seen = out * (rest[band, c] - rest[band, c + width]) > 0  # not only against the others
            if alike and seen and not taken[band, c + 1 : c + 1 + width].all():
                found.append((band, c, size * scale[band]))
                best[c + 1] = max(best[c + 1], size * scale[band])
    showing = np.zeros(len(rest), np.bool_)
    for band, c, score in found:
        showing[band] = True
        if score >= _NEARLY * max(best[c], best[c + 1], best[c + 2]):
            taken[band, c + 1 : c + 1 + width] = True
    return showing


@compiled(fastmath=FAST)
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
    columns = np.ascontiguousarray(rest.T)
    for _ in range(rounds):
        for index in range(len(bands)):
            band, c, pull = bands[index], detectors[index], 0.0
            row, out, back = precision[band], columns[c - 1], columns[c]
            for other in range(len(row)):
                pull += row[other] * (n[c - 1] * out[other] - n[c] * back[other])
            change = pull / (precision[band, band] * (n[c - 1] + n[c] + 1e-9))
            errors[band, c] += change
            out[band] -= change
            back[band] += change
    rest[:] = columns.T
