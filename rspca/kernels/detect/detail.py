"""How the fine detail of a few bands varies together, fitted so that impulses do not bend it."""

from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.prediction import CENTRE, Details, describe
from rspca.kernels.detect.tuning import FEWEST_PIXELS, LARGEST_SIZE


@dataclass(frozen=True)
class DetailModel:
    """What is ordinary in a set of bands. Arrays are per band, and in stored units."""

    bands: Array  # positions in the cube, rising
    steps: Array  # the gap between levels
    units: Array  # the usual size of the detail, which is a sample less its neighbours' mean
    sizes: Array  # the least error worth calling an impulse; infinite in a band hardly seen
    limits: Array  # (2, band): the least and greatest values if they repeat, else NaN
    precision: Array  # (band, band): the inverse covariance of detail / units

    @property
    def floors(self) -> Array:
        """`sizes`, in units."""
        return self.sizes / self.units

    def margins(self, quiet: Array) -> Array:
        """How far an outlier must clear its neighbours: further in a `quiet` band."""
        return np.maximum(np.where(quiet, 1.0, 0.5) * self.sizes, 2 * self.units)

    def describe(self, patches: Array, quiet: Array) -> Details:
        details = describe(patches, self.units, self.margins(quiet))
        details.sides[:, np.isinf(self.sizes)] = np.nan
        return details


def fit_detail(bands: Array, patches: Array, limits: Array, dtype: np.dtype) -> DetailModel:
    """Fit a model to (pixel, band, 9) patches taken without regard to their values."""
    ones, integer = np.ones(len(bands)), dtype.kind != "f"
    plain = describe(patches, ones, ones * np.inf)
    detail = np.abs(patches[..., CENTRE] - plain.median)
    ranges = plain.high - plain.low
    # Flat pixels (fill, saturation) would make every textured one look extreme.
    textured = (ranges > 0).any(axis=1)
    steps, units, sizes = ones.copy(), ones.copy(), ones * np.inf
    for band, seen in enumerate(np.isfinite(detail).T):
        if seen.sum() < FEWEST_PIXELS:
            continue
        if (seen & textured).sum() >= FEWEST_PIXELS:
            seen = seen & textured
        medians = plain.median[seen, band]
        steps[band] = _step(ranges[seen, band], medians, integer)
        units[band] = max(np.quantile(detail[seen, band], 0.75), steps[band])
        with np.errstate(over="ignore", invalid="ignore"):
            deviation = np.hypot(np.std(medians / units[band]), 1)
        sizes[band] = np.fmin(deviation, LARGEST_SIZE) * units[band]
    details = describe(patches[textured], units, np.maximum(2 * sizes, 5 * units))
    precision = _robust_precision(details, steps / units)
    return DetailModel(bands, steps, units, sizes, limits, precision)


def _step(ranges: Array, medians: Array, integer: bool) -> float:
    """The gap between a band's levels: 16 for 12 bits stored in the top of 16, say."""
    positive = ranges[ranges > 0]
    resolution = 1.0 if integer else max(1e-7 * np.median(np.abs(medians)), 1e-100)
    # Only a gap that recurs is a step; in a flat band, the least one may be an object's edge.
    if len(positive) and (positive < 1.5 * positive.min()).sum() > max(len(ranges) / 50, 2):
        return max(positive.min(), resolution)
    return resolution


def _robust_precision(details: Details, steps: Array) -> Array:
    """Invert the covariance of the details, without outliers and the least predictable tenth."""
    ordinary = details.sides == 0
    detail = np.where(ordinary, details.relative[..., CENTRE], 0.0)
    faults = (~ordinary).sum(axis=1)
    if len(faults):
        # Normally the pixels without a fault. Where nearly all have one, the best quarter.
        best = faults <= np.quantile(faults, 0.25)
        detail, ordinary = detail[best], ordinary[best]
    kept = np.ones(len(detail), bool)
    for _ in range(4):
        counts = ordinary[kept].sum(axis=0)
        scaled = detail[kept] / np.sqrt(np.maximum(counts, 1))
        covariance = scaled.T @ scaled
        # Rounding noise, and shrinkage, which keeps few pixels from faking exact relations.
        shrinkage = 1e-4 + (len(steps) / np.maximum(counts, 1)) ** 2
        ridge = steps**2 / 6 + shrinkage * np.maximum(covariance.diagonal(), 0.25)
        precision = np.linalg.inv(covariance + np.diag(np.where(counts, ridge, 1.0)))
        lengths = ((detail @ precision) * detail).sum(axis=1)
        kept = lengths <= np.quantile(lengths, 0.9) if len(lengths) else kept
    return np.ascontiguousarray(precision)
