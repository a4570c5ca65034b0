"""The mean steps between detectors, and how much of them is ground.

A mean step is d[c] = s[c + 1] − s[c] + g[c]. The detectors' errors s are independent from band to
band. The ground's part g is shared among the bands, with a covariance G / n[c] that the
disagreement between runs of lines reveals; n is the step's weight.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.stripes.levels import MAD

FEWEST = 12  # steps that an estimate needs
FAINT = 0.15  # of a band's detail; an odd stripe that is weaker may well be ground
_GROUND = 1.5  # ground that runs on through all lines is not seen to disagree
_EDGE = 3.0  # a step this many deviations out, in most bands, is a feature of the ground
_SPAN = 4  # steps over which the ground's slow part is measured


@dataclass(frozen=True)
class Steps:
    mean: Array  # (band, step): d
    n: Array  # (step,), with a median of 1; 0 where nothing is known, or at a road or an edge
    ground: Array  # (band, band): G of one step
    slow: Array  # G of adjoining steps together, which decides how wide a stripe can be found
    follows: Array  # (step,): whether its detectors see the same ground as often as those nearby

    @classmethod
    def of(cls, steps: Array, weights: Array) -> "Steps | None":
        """From the (run, band, step) means of runs and their (run, step) weights, if enough."""
        runs, total = (weights > 0).sum(axis=0), weights.sum(axis=0)
        if np.count_nonzero(runs > 1) < FEWEST:
            return None
        mean, freedom = weighted_mean(steps, weights), np.maximum(runs - 1, 0)
        spread = (steps - mean) * np.sqrt(weights[:, None])
        squares = np.einsum("kbc,kbc->bc", spread, spread) / np.maximum(freedom, 1)
        usual = np.median(squares[:, freedom > 0], axis=1, keepdims=True)
        unrest = np.maximum((squares / (usual + 1e-12)).mean(axis=0) / 2, 1)
        spread /= np.sqrt(unrest)
        upper, lower = np.split(weights, 2)
        both = upper.sum(axis=0) * lower.sum(axis=0) / np.maximum(total * unrest, 1e-30)
        gap = np.subtract(*map(weighted_mean, np.split(steps, 2), (upper, lower))) * np.sqrt(both)
        n = np.where(freedom > 0, total / unrest, 0)
        typical = np.median(n[n > 0])
        ground, slow = (
            _covariance(spread, int(freedom.sum()), gap, int(np.count_nonzero(both)), span)
            * (_GROUND / typical)
            for span in (1, _SPAN)
        )
        n = n / typical
        if len(mean) > 2:
            size = np.abs(mean) * np.sqrt(np.minimum(n, 1))
            n *= (size > _EDGE * deviation(size[:, n > 0])).mean(axis=0) <= 0.5
        nearby = np.median(sliding_window_view(np.pad(total, 5, "reflect"), 11), axis=1)
        return cls(mean.astype(float), n, ground, slow, total > 0.5 * nearby)

    def without(self, errors: Array) -> "Steps":
        """What is left once these (band, detector) errors are corrected."""
        return replace(self, mean=self.mean - np.diff(errors))


def weighted_mean(steps: Array, weights: Array) -> Array:
    """(band, step) from (run, band, step) values and (run, step) weights."""
    return np.einsum("kbc,kc->bc", steps, weights) / np.maximum(weights.sum(axis=0), 1e-30)


def deviation(values: Array) -> Array:
    """(band, 1): the robust deviation of (band, step) values about zero."""
    return MAD * np.median(np.abs(values), axis=1, keepdims=True) + 1e-12


def _covariance(spread: Array, freedom: int, gap: Array, gaps: int, span: int) -> Array:
    """Of the ground for a unit of weight, from sums of `span` adjoining steps.

    The gap between the halves also shows ground that is longer than a run, but has too few
    samples for many bands, so the runs' spread is blended in.
    """

    def products(values: Array) -> Array:
        sums = np.sum([np.roll(values, shift, axis=1) for shift in range(span)], axis=0)
        return (sums @ sums.T).astype(float) / span

    bands = len(gap)
    ground = np.sum([products(run) for run in spread], axis=0) / freedom
    ground += (products(gap) - gaps * ground) / (gaps + 4 * bands)
    ground += np.diag(1e-4 * np.diag(ground) + 1e-9)
    # A covariance from few samples promises better predictions than it can give.
    return ground + np.diag(3 * bands / freedom / np.diag(np.linalg.inv(ground)))
