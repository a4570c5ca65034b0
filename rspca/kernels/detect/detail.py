"""How the fine detail of a few bands varies together, fitted so that impulses do not bend it."""

from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.prediction import CENTRE, Details, describe
from rspca.kernels.detect.tuning import FEWEST_PIXELS, LARGEST_SIZE
from rspca.kernels.texture import middle_value


@dataclass(frozen=True)
class DetailModel:
    """What is ordinary in a set of bands. Arrays are per band, and in stored units."""

    bands: Array  # positions in the cube, rising
    units: Array  # the usual size of the detail, which is a sample less its neighbours' mean
    sizes: Array  # the ground's standard deviation; infinite in a band hardly seen
    tops: Array  # the greatest value if it repeats, else NaN
    precision: Array  # (band, band): the inverse covariance of detail / units

    def margins(self, quiet: Array) -> Array:
        """How far an outlier must clear its neighbours: further in a `quiet` band."""
        return np.maximum(np.where(quiet, 1.0, 0.5) * self.sizes, 2 * self.units)

    def describe(self, patches: Array, margins: Array) -> Details:
        details = describe(patches, self.units, margins)
        details.sides[:, np.isinf(self.sizes)] = np.nan
        return details


def fit_detail(bands: Array, patches: Array, tops: Array, integer: bool) -> DetailModel:
    """Fit a model to (pixel, band, 9) patches taken without regard to their values.

    A band's unit is the 75th percentile of |sample − neighbours' median|.
    """
    medians = middle_value(patches[..., :CENTRE]).astype(float)
    with np.errstate(over="ignore"):
        detail = np.abs(patches[..., CENTRE] - medians)
    steps, units, sizes = np.ones(len(bands)), np.ones(len(bands)), np.full(len(bands), np.inf)
    for band, seen in enumerate(np.isfinite(detail).T):
        if seen.sum() < FEWEST_PIXELS:
            continue
        own, levels = np.sort(detail[seen, band]), medians[seen, band]
        steps[band] = _step(own, levels, integer)
        units[band] = max(own[len(own) * 3 // 4], steps[band])
        with np.errstate(over="ignore", invalid="ignore"):
            deviation = np.hypot(np.std(levels / units[band]), 1)
        sizes[band] = np.fmin(deviation, LARGEST_SIZE) * units[band]
    details = describe(patches, units, np.maximum(2 * sizes, 5 * units))
    covariance = _robust_covariance(details, steps / units)
    precision = np.ascontiguousarray(np.linalg.inv(covariance))
    return DetailModel(bands, units, sizes, tops, precision)


def _step(details: Array, levels: Array, integer: bool) -> float:
    """The gap between a band's levels: 16 for 12 bits stored in the top of 16, say."""
    positive = details[details > 0]
    resolution = 1.0 if integer else max(1e-7 * float(middle_value(np.abs(levels))), 1e-100)
    # Only a gap that recurs is a step; in a flat band, the least one may be an object's edge.
    if len(positive) and (positive < 1.5 * positive.min()).sum() > max(len(details) / 50, 2):
        return max(float(positive.min()), resolution)
    return resolution


def _robust_covariance(details: Details, steps: Array) -> Array:
    """The covariance of the details, without outliers and the least predictable tenth."""
    ordinary = details.sides == 0
    detail = np.where(ordinary, details.relative[..., CENTRE], 0).astype(float)
    faults = (~ordinary).sum(axis=1)
    # Normally the pixels without a fault. Where nearly all have one, the best quarter.
    best = faults <= np.sort(faults)[len(faults) // 4]
    detail, ordinary = detail[best], ordinary[best]
    kept = np.ones(len(detail), bool)
    for _ in range(4):
        counts = ordinary[kept].sum(axis=0)
        scaled = detail[kept] / np.sqrt(np.maximum(counts, 1))
        covariance = scaled.T @ scaled
        # Rounding noise, and shrinkage, which keeps few pixels from faking exact relations.
        shrinkage = 1e-4 + (len(steps) / np.maximum(counts, 1)) ** 2
        ridge = steps**2 / 6 + shrinkage * np.maximum(covariance.diagonal(), 0.25)
        covariance += np.diag(np.where(counts, ridge, 1.0))
        lengths = ((detail @ np.linalg.inv(covariance)) * detail).sum(axis=1)
        kept = lengths <= np.sort(lengths)[len(lengths) * 9 // 10]
    return np.asarray(covariance)
