"""Predicting a scene from another date of the same ground, by a regression fitted to a sample.

    prediction = W [x, max(0, A m + b)]

x holds the reference's leading components at a pixel and its eight neighbours, which absorbs a
small shift or a difference in sharpness. m holds them at the pixel and averaged over the nine. A
and b are random, and let the relation bend: water, crops and clouds each change in their own way.
W is fitted mostly to differences between nearby pixels, because the heat equation supplies the
level from a hole's rim.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fill.holes import squares
from rspca.kernels.missing import in_every_band

_MOST_COMPONENTS = 13
_BENDS = 64  # rows of A
_LAG = 3  # pixels between the ends of a fitted difference
_LEVEL = 0.3  # weight of the values themselves beside their differences
_MOST_PIXELS = 20_000
_LEAST_PIXELS = 50
_RIDGES = 10.0 ** np.arange(-8, 2)
_MOST_TRAITS = 8
_FRINGE = 4  # pixels of thin cloud around a bright patch
_CHUNK = 2048  # pixels whose features fit the processor's cache


@dataclass(frozen=True)
class Features:
    """What the regression knows of a pixel of the reference."""

    bands: Array  # of the reference, those that hold data
    low: Array  # each one's range in the sample. Nothing is known of values beyond it.
    high: Array
    bright: Array  # each one's level above all ground in the sample, bar a few pixels
    centre: Array
    rotation: Array  # (band, component)
    bends: Array  # (9 × component, bend): A, written for the nine pixels
    knees: Array  # b

    def components(self, values: Array, shown: Array | None) -> Array:
        """(y + 2, x + 2, component) of (band, y, x) values: NaN if not `shown`, and all around."""
        out = np.full((*np.add(values.shape[1:], 2), self.rotation.shape[1]), np.nan, np.float32)
        working = np.result_type(values, np.float32)
        low, high, centre = np.array([self.low, self.high, self.centre], working)[..., None, None]
        rows = max(_CHUNK * 8 // values.shape[2], 1)
        for top in range(0, values.shape[1], rows):
            part = values[self.bands, top : top + rows].astype(working)
            part = np.minimum(np.maximum(part, low, out=part), high, out=part) - centre
            if shown is not None:
                part[0, ~shown[top : top + rows]] = np.nan
            turned = part.reshape(len(part), -1).T @ self.rotation.astype(part.dtype)
            out[1 + top : 1 + top + part.shape[1], 1:-1] = turned.reshape(*part.shape[1:], -1)
        return out

    def shown(self, values: Array, valid: Array | None) -> Array:
        """(y, x): where the reference has data, and no patch that outshines the sample.

        Those are clouds. The regression has learnt to ignore the ones that its sample holds.
        """
        held = (
            np.ones(values.shape[1:], bool) if valid is None else in_every_band(valid[self.bands])
        )
        if len(self.bands) < 3:
            return held
        votes = np.zeros(values.shape[1:], np.uint16)
        for band, level in zip(self.bands, self.bright.tolist(), strict=True):
            votes += values[band] > level
        patch = squares(held & (2 * votes >= len(self.bands)), 7)
        if not patch.any():
            return held
        from scipy.ndimage import maximum_filter

        return np.asarray(held & ~maximum_filter(np.pad(patch, 3), 7 + 2 * _FRINGE))

    def at(self, components: Array, pixels: Array) -> tuple[Array, Array]:
        """x and max(0, A m + b) for flat positions in `components`, each as (pixel, feature)."""
        _, width, count = components.shape
        steps = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()
        near = components.reshape(-1, count).take(pixels[:, None] + steps, axis=0)
        pixel, absent = np.nonzero(np.isnan(near[..., 0]))
        near[pixel, absent] = near[pixel, 4]
        near = near.reshape(len(pixels), 9 * count)
        bent = near @ self.bends
        bent += self.knees
        return near, np.maximum(bent, 0, out=bent)


@dataclass(frozen=True)
class Transfer:
    """A band of the scene, in stored units, is about `mean` + `spread` × its prediction."""

    features: Features
    weights: Array  # (feature, band): W
    mean: Array  # NaN for a band that had too little data to be fitted
    spread: Array
    error: float  # the share of the scene's detail that it leaves unexplained
    # By band: Σ (contrast × difference of predictions)² is 1 between typical neighbours.
    contrast: Array

    def predict(self, components: Array, pixels: Array) -> Array:
        """(pixel, band) float32, for flat positions in what `Features.components` gives."""
        out = np.empty((len(pixels), len(self.mean)), np.float32)
        for start in range(0, len(pixels), _CHUNK):
            near, bent = self.features.at(components, pixels[start : start + _CHUNK])
            out[start : start + _CHUNK] = (
                near @ self.weights[:-_BENDS] + bent @ self.weights[-_BENDS:]
            )
        return out


def fit_transfer(samples: Sequence[Array], split: int) -> Transfer | None:
    """Fit to (band, y, x) windows that have the scene's bands up to `split`, then the reference's.

    They are NaN where unusable. Returns None if too few pixels hold data in both.
    """
    if not samples:
        return None
    cube = _side_by_side(samples)
    counts = np.isfinite(cube).sum(axis=(1, 2))
    own, other = (np.flatnonzero(part > part.max() / 20) for part in np.split(counts, [split]))
    usable = in_every_band(np.isfinite(cube[[*own, *(split + other)]]))
    down = np.roll(usable, -_LAG, 0) & np.roll(usable, -_LAG, 1)
    y, x = np.nonzero(usable & down)
    if len(y) < _LEAST_PIXELS or not (len(own) and len(other)):
        return None
    y, x = (
        axis[np.linspace(0, len(y) - 1, min(len(y), _MOST_PIXELS)).astype(int)] for axis in (y, x)
    )
    reference, width = cube[split:], cube.shape[2] + 2
    at = (y + 1) * width + x + 1
    features, components = _fit_features(reference, other, usable, at)

    here, *beside = (np.hstack(features.at(components, at + _LAG * n)) for n in (0, 1, width))
    mean, spread = np.full(split, np.nan), np.zeros(split)
    mean[own], spread[own] = _mean_and_spread(cube[:split, y, x][own].T)
    level, *others = (
        np.nan_to_num((cube[:split, v, u].T - mean) / np.where(spread, spread, 1))
        for v, u in ((y, x), (y, x + _LAG), (y + _LAG, x))
    )
    rows = [(_LEVEL * (here - here.mean(axis=0)), _LEVEL * level)]
    rows += [(there - here, value - level) for there, value in zip(beside, others, strict=True)]
    weights, error = _ridge(rows)
    mean -= spread * (here.mean(axis=0) @ weights)
    transfer = Transfer(features, weights.astype(np.float32), mean, spread, error, np.zeros(split))

    at = at[np.isfinite(components[y + 1, x + 2, 0])]
    traits = own[np.unique(np.linspace(0, len(own) - 1, _MOST_TRAITS).astype(int))]
    steps = (transfer.predict(components, at + 1) - transfer.predict(components, at))[:, traits]
    contrast = np.zeros(split)
    if (moved := steps[steps.any(axis=1)].astype(float)).size:
        scale = 1 / np.maximum(np.sqrt((moved**2).mean(axis=0)), 1e-6)
        contrast[traits] = scale / np.sqrt(np.median(((moved * scale) ** 2).sum(axis=1)))
    return replace(transfer, contrast=contrast)


def _side_by_side(samples: Sequence[Array]) -> Array:
    """The windows as one cube, with NaN between them and after them."""
    height, width = np.max([cube.shape[1:] for cube in samples], axis=0) + _LAG
    joined = np.full((len(samples[0]), len(samples), height, width), np.nan)
    for number, cube in enumerate(samples):
        joined[:, number, : cube.shape[1], : cube.shape[2]] = cube
    return joined.reshape(len(joined), -1, width)


def _mean_and_spread(rows: Array) -> tuple[Array, Array]:
    """Of each column, without squaring values that may be near the ends of the float range."""
    mean = rows.mean(axis=0)
    peak = np.abs(rows - mean).max(axis=0) * (np.ptp(rows, axis=0) > 0)
    return mean, peak * ((rows - mean) / np.where(peak, peak, 1)).std(axis=0)


def _fit_features(
    reference: Array, bands: Array, usable: Array, at: Array
) -> tuple[Features, Array]:
    """The features, and the sample's components. Bends pass through the pixels `at`."""
    pixels = reference[:, usable][bands].T
    centre, spread = _mean_and_spread(pixels)
    spread = np.where(spread, spread, np.inf)
    scaled = (pixels - centre) / spread
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    variances, axes = variances[-_MOST_COMPONENTS:].clip(1e-6), axes[:, -_MOST_COMPONENTS:]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(len(variances))])
    rng = np.random.default_rng(0)
    # Weak components get more than their share of the bends, since they tell kinds of ground apart.
    own, around = rng.normal(size=(2, len(variances), _BENDS)) * variances[:, None] ** -0.25
    bends = np.tile(around / 9, (9, 1, 1))
    bends[4] += own
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    margin, (middle, top) = (high - low) / 10, np.percentile(pixels, [50, 99.9], axis=0)
    limits = low - margin, high + margin, top + (top - middle) / 4
    flat, level = bends.reshape(-1, _BENDS).astype(np.float32), np.zeros(_BENDS, np.float32)
    features = Features(bands, *limits, centre, axes / spread[:, None], flat, level)
    components = features.components(reference, None)
    along = features.at(components, at)[0] @ features.bends
    gain = 1 / np.maximum(along.std(axis=0), 1e-6)
    knees = -along[rng.integers(len(at), size=_BENDS), range(_BENDS)] * gain
    return replace(features, bends=features.bends * gain, knees=knees), components


def _ridge(rows: Sequence[tuple[Array, Array]]) -> tuple[Array, float]:
    """W for (features, targets) pairs, and the share of the targets' squares that it leaves.

    Each target is damped as suits predicting either half of the rows from the other.
    """
    grams, pulls = [], []
    for half in (0, 1):
        x, y = (
            np.vstack([np.array_split(part, 2)[half] for part in side])
            for side in zip(*rows, strict=True)
        )
        x = x.astype(float)
        grams.append(x.T @ x)
        pulls.append(x.T @ y)
    unit = np.eye(len(grams[0])) * (np.trace(sum(grams)) / len(grams[0]) + 1e-12)
    changes = np.zeros((len(_RIDGES), pulls[0].shape[1]))
    for own, other in ((0, 1), (1, 0)):
        for number, ridge in enumerate(_RIDGES):
            weights = np.linalg.solve(grams[own] + ridge * unit, pulls[own])
            changes[number] += (weights * (grams[other] @ weights - 2 * pulls[other])).sum(axis=0)
    weights, best = np.zeros_like(pulls[0]), changes.argmin(axis=0)
    for number in np.unique(best):
        system = sum(grams) + _RIDGES[number] * unit
        weights[:, best == number] = np.linalg.solve(system, sum(pulls))[:, best == number]
    total = sum(float((targets**2).sum()) for _, targets in rows)
    return weights, 1 + changes.min(axis=0).sum() / (total or 1)
