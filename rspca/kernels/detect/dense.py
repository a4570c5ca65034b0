"""Impulses that need not stand clear of their neighbours: stuck values, and dense noise.

These are found first, and count as missing when the remaining samples are judged.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.detect.sample import Sample
from rspca.kernels.detect.stuck import find_stuck, level_step, stuck_values
from rspca.kernels.detect.tuning import (
    CERTAIN,
    CLUSTERED,
    DENSE_HEIGHT,
    DENSE_NOISE,
    DENSE_PREDICTORS,
    DENSE_SHARE,
    DENSE_SUPPORT,
    DENSE_VALLEY,
    FEWEST_FOR_SHARE,
    FIT_PIXELS,
)
from rspca.kernels.texture import as_floats

HALO = 2
_SIDE = 2 * HALO + 1
_CENTRE = _SIDE**2 // 2
_STRIP_PIXELS = 1 << 13
_LARGEST = 1e9  # in scales; keeps fourth powers within float32


@dataclass(frozen=True)
class DenseNoise:
    """The stuck values and dense impulses of a scene. They score `CERTAIN` or more."""

    stuck: dict[int, dict[float, float]]  # see `stuck_values`
    bands: tuple[DenseBand, ...] = ()

    def find(
        self, values: Array, valid: Array | None
    ) -> tuple[list[tuple[Array, ...]], Array | None]:
        """Band, row, column and score of those in a cube, in batches; and `valid` without them."""
        found: list[tuple[Array, ...]] = []
        if not (self.stuck or self.bands):
            return found, valid
        valid = np.ones(values.shape, bool) if valid is None else np.array(valid, order="C")
        for band, shares in self.stuck.items():
            for value, share in shares.items():
                rows, cols = find_stuck(values[band], valid[band], value, share)
                found.append((np.full(len(rows), band), rows, cols, np.full(len(rows), CERTAIN)))
                valid[band, rows, cols] = False
        for model in self.bands:
            excess = model.errors(values, valid) / model.limit
            at = np.nonzero(excess > 1)
            found.append((np.full(len(at[0]), model.band), *at, CERTAIN * excess[at]))
            valid[model.band][at] = False
        return found, valid


def fit_noise(sample: Sample, bands: Array, lone_threshold: float) -> DenseNoise:
    """Find which of these bands have stuck values, and which have dense impulses besides.

    Both are left alone if `lone_threshold` is above their score.
    """
    if lone_threshold >= CERTAIN:
        return DenseNoise({})
    stuck = stuck_values(sample, bands)
    valid = DenseNoise(stuck).find(*sample)[1]
    rest = sample if valid is None else Sample(sample.values, valid)
    noisy = [band for band in bands.tolist() if _is_noisy(rest.image(band))]
    sound = np.setdiff1d(bands, np.array([*noisy, *stuck], int))
    return DenseNoise(stuck, tuple(filter(None, (_fit_band(rest, band, sound) for band in noisy))))


def _is_noisy(image: Array) -> bool:
    """Whether much of a (y, x) band's variance is unrelated between neighbours, as noise is."""
    above, below = image[:-1:3].astype(float), image[1::3]
    with np.errstate(over="ignore", invalid="ignore"):
        steps = above - below
        steps, above = steps[~np.isnan(steps)], above[~np.isnan(steps)]
        return len(steps) > FEWEST_FOR_SHARE and bool(steps.var() / 2 > DENSE_NOISE * above.var())


@dataclass(frozen=True)
class DenseBand:
    """How to predict a band with dense impulses: `level` + `weights` · other bands + local mode."""

    band: int
    predictors: Array  # positions in the cube
    weights: Array
    level: float
    scale: float  # of the ground's errors in the regression
    limit: float = np.inf  # an error above this many scales marks an impulse

    def residuals(self, planes: Array) -> Array:
        """(2, …) in scales: the first of the planes less its regression on the rest, and itself."""
        with np.errstate(over="ignore", invalid="ignore"):
            own = planes[0].astype(float) - self.level
            terms = (weight * plane for weight, plane in zip(self.weights, planes[1:], strict=True))
            both = np.stack([own - sum(terms), own]) / self.scale
        return np.asarray(np.clip(both, -_LARGEST, _LARGEST), np.float32)

    def errors(self, values: Array, valid: Array | None) -> Array:
        """(y, x) errors of the band's samples in a cube, in scales; NaN where unknown."""
        bands, (height, width) = [self.band, *self.predictors], values.shape[1:]
        errors, step = np.empty((height, width), np.float32), max(_STRIP_PIXELS // width, 8)
        for top in range(0, height, step):
            first, end = max(top - HALO, 0), min(top + step + HALO, height)
            ok = None if valid is None else valid[bands, first:end]
            residuals = self.residuals(as_floats(values[bands, first:end], ok))
            rows = first - top + HALO, min(top + step, height) + HALO - end
            padded = np.pad(residuals, [(0, 0), rows, (HALO, HALO)], constant_values=np.nan)
            windows = sliding_window_view(padded, (_SIDE, _SIDE), (1, 2)).transpose(0, 3, 4, 1, 2)
            errors[top : top + step] = _errors(windows.reshape(2, _SIDE**2, -1)).reshape(-1, width)
        return errors


def _errors(windows: Array) -> Array:
    """How far the centres of (2, 25, pixel) residuals lie from the ground around them.

    Three steps of mean shift, from a residual of 0, weigh down the neighbours that are impulses.
    The error is the lesser of those with and without the regression, so that an outlier in a
    predictor does not count against this band. It is 0 if far more neighbours are like the centre
    than like the ground that was found.
    """
    absent = np.isnan(windows[0])
    absent[_CENTRE] = True
    around, mode = np.where(absent, 0, windows), np.zeros(windows.shape[2], np.float32)
    with np.errstate(invalid="ignore", divide="ignore"):
        for _ in range(3):
            weights = _weights(around[0] - mode) * ~absent
            total = sum(weights)  # in an order that the number of pixels does not change
            mode[:] = sum(weights * around[0]) / total
        modes = np.stack([mode, sum(weights * around[1]) / total])
    support = sum(_weights(around[0] - windows[0, _CENTRE]) * ~absent)
    return np.asarray(
        np.abs(windows[:, _CENTRE] - modes).min(axis=0) * (support < DENSE_SUPPORT * total)
    )


def _weights(errors: Array) -> Array:
    return np.square(1 / (1 + np.square(errors)))


def _fit_band(sample: Sample, band: int, others: Array) -> DenseBand | None:
    """Fit a noisy band to the nearest of `others`; None unless it holds dense impulses.

    It does if its errors fall into two groups with a valley between them, and the far group is
    6% to 60% of them, large, and scattered at random. Speckle leaves no valley.
    """
    predictors = others[np.argsort(np.abs(others - band), kind="stable")[:DENSE_PREDICTORS]]
    windows = sample.windows(np.array([band, *predictors]), FIT_PIXELS // 2, _SIDE)
    windows = windows[~np.isnan(windows[..., _CENTRE]).any(axis=1)]
    if len(windows) < FEWEST_FOR_SHARE:
        return None
    centres = np.clip(windows[..., _CENTRE].astype(float), -1e100, 1e100)
    own = centres[:, 0]
    inside = (own > own.min()) & (own < own.max())  # clipped impulses pile up at the ends
    if inside.sum() < FEWEST_FOR_SHARE:
        return None
    # Without predictors, the ground's errors come near the impulses, and may need narrower weights.
    for quartiles in (4,) if len(predictors) else (4, 2.5):
        model = DenseBand(band, predictors, *_regress(own[inside], centres[inside, 1:], quartiles))
        residuals = model.residuals(windows.transpose(1, 2, 0))
        errors = _errors(residuals)
        limit = _valley(errors, max(2 * level_step(own) / model.scale, 1))
        hit = errors > limit
        if not hit.any():
            continue
        far = np.abs(np.delete(residuals[0], _CENTRE, axis=0)) > limit
        scattered = far[:, hit].mean() < far[:, ~hit].mean() + CLUSTERED
        if scattered and np.median(errors[hit]) * model.scale > DENSE_HEIGHT * own[~hit].std():
            return replace(model, limit=limit)
    return None


def _valley(errors: Array, least: float) -> float:
    """The highest limit, from `least` up, with few errors near it; infinite if there is none."""
    errors, limits = np.sort(errors[~np.isnan(errors)]), least * 2 ** np.arange(0, 20, 0.25)
    beyond, low, high = (
        len(errors) - np.searchsorted(errors, limits * factor) for factor in (1, 2**-0.5, 2**0.5)
    )
    fewest, most = np.multiply(DENSE_SHARE, len(errors))
    depths = np.where(
        (beyond > fewest / 3) & (beyond < most), (low - high + 1) / (beyond + 1), np.inf
    )
    if depths.min() > DENSE_VALLEY:
        return np.inf
    best = np.flatnonzero(depths <= depths.min() + DENSE_VALLEY / 2)[-1]
    return float(limits[best]) if beyond[best] > fewest else np.inf


def _regress(target: Array, others: Array, quartiles: float) -> tuple[Array, float, float]:
    """Weights, intercept and scale of errors, for a (pixel,) target that is up to half outliers.

    Least squares is reweighted, starting from the densest quarter of the target's histogram.
    The scale is that many times the lower quartile of the errors' magnitudes.
    """
    ordered, quarter = np.sort(target), len(target) // 4
    start = ordered[(ordered[quarter:] - ordered[:-quarter]).argmin() + quarter // 2]
    mean, spread = others.mean(axis=0), np.maximum(others.std(axis=0), 1e-100)
    terms = np.column_stack([np.ones(len(target)), (others - mean) / spread])
    fit, floor = np.zeros(terms.shape[1]), max(level_step(target), 1e-7 * abs(start), 1e-100)
    for _ in range(12):
        errors = target - start - terms @ fit
        scale = max(quartiles * np.partition(np.abs(errors), quarter)[quarter], floor)
        weighted = terms.T * _weights(np.clip(errors / scale, -_LARGEST, _LARGEST))
        fit = np.linalg.lstsq(weighted @ terms, weighted @ (target - start), rcond=1e-6)[0]
    weights = fit[1:] / spread
    return weights, start + fit[0] - weights @ mean, scale
