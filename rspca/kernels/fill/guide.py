"""How the detail of each band can be predicted from the other bands, estimated from a sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array

_ROUNDS = 5
_MOST_IMPUTED = 32  # per observation; more cost too much and say too little
_SAMPLES = 1_500_000  # observations × bands
_MOST_OBSERVATIONS = 30_000
_MOST_TENSION = 16.0  # its square root is the reach of a slope into a hole, in pixels
_RIDGE = 1e-7  # on a unit diagonal; keeps duplicated bands solvable


@dataclass(frozen=True)
class Guide:
    """How differences between neighbouring pixels vary together across the bands.

    A band that is empty or constant in the sample has a `gain` of 0, and neither guides nor is
    guided. `tension` is τ in the energy |∇r|² + τ |Δr|² of the part r of a band that the other
    bands do not explain: 0 where r is rough, large where it is smooth.
    """

    gain: Array  # (band,): 1 / RMS difference, in stored units
    correlation: Array  # (band, band)
    precision: Array  # its inverse
    tension: Array  # (band,)


def fit_guide(samples: Sequence[Array]) -> Guide | None:
    """Fit to (band, y, x) float windows, NaN where unusable. None if no band can guide another.

    With d the differences between neighbouring pixels in all bands, the covariance is
    Σ w d dᵀ / Σ w. The weights w hold down outliers, and absent elements of d are imputed.
    """
    bands = len(samples[0])
    steps = _observations([np.diff(cube, axis=axis) for cube in samples for axis in (1, 2)])
    counts = np.isfinite(steps).sum(axis=0)
    peak = np.nan_to_num(np.abs(steps)).max(axis=0, initial=0)
    live = np.flatnonzero((peak > 1e-300) & (counts >= max(8, counts.max() / 20)))
    if len(live) < 2:
        return None
    steps = _most_complete(steps[:, live] / peak[live])
    if len(steps) < 8:
        return None
    spread, correlation, precision = _robust_correlation(steps)

    gain, tension = np.zeros(bands), np.zeros(bands)
    gain[live] = 1 / spread / peak[live]
    scaled = [cube[live] * gain[live, None, None] for cube in samples]
    tension[live] = _fit_tension(scaled, precision)
    matrices = np.stack([np.eye(bands)] * 2)
    matrices[:, live[:, None], live] = correlation, precision
    return Guide(gain, matrices[0], matrices[1], tension)


def _observations(cubes: Sequence[Array]) -> Array:
    """An evenly spaced selection of the cubes' pixels that hold data, as (pixel, band)."""
    bands = len(cubes[0])
    pixels = [cube.reshape(bands, -1) for cube in cubes]
    held = [np.flatnonzero(np.isfinite(part).any(axis=0)) for part in pixels]
    step = 1 + sum(map(len, held)) // max(min(_SAMPLES // bands, _MOST_OBSERVATIONS), 3 * bands)
    return np.concatenate([part[:, at[::step]].T for part, at in zip(pixels, held, strict=True)])


def _most_complete(rows: Array) -> Array:
    """The rows with the fewest NaNs, as many as a covariance needs."""
    absent = np.isnan(rows).sum(axis=1)
    if not len(rows):
        return rows
    enough = min(max(20 * rows.shape[1], len(rows) // 10), len(rows) // 2)
    return rows[absent <= min(np.sort(absent)[enough], _MOST_IMPUTED, rows.shape[1] - 1)]


def _impute(rows: Array, precision: Array) -> Array:
    """Rows whose NaNs are replaced by their conditional means, −P_mm⁻¹ P_mo x_o."""
    absent = np.isnan(rows)
    filled = np.where(absent, 0, rows)
    counts = absent.sum(axis=1)
    for count in set(counts.tolist()) - {0}:
        at = np.flatnonzero(counts == count)
        bands = np.nonzero(absent[at])[1].reshape(-1, count)
        pull = np.take_along_axis(filled[at] @ precision, bands, axis=1)
        among = precision[bands[:, :, None], bands[:, None, :]]
        filled[at[:, None], bands] = -np.linalg.solve(among, pull[..., None])[..., 0]
    return filled


def outlier_weights(squares: Array) -> Array:
    """min(1, q / `squares`), where q is the 90th percentile of the observations' squared sizes."""
    moved = squares[squares > 0]
    limit = np.sort(moved)[len(moved) * 9 // 10] if len(moved) else 1.0
    return limit / np.maximum(squares, limit)


def _robust_correlation(steps: Array) -> tuple[Array, Array, Array]:
    """RMS, correlation and its inverse, for rows with outliers and NaNs."""
    count, bands = steps.shape
    filled = np.nan_to_num(steps)
    weights = outlier_weights((filled**2).sum(axis=1))
    # A sample that is small for its bands fits chance relations unless they are damped.
    ridge = _RIDGE + (bands / count) ** 2 / 100
    for _ in range(_ROUNDS):
        weighted = filled * np.sqrt(weights / weights.sum())[:, None]
        covariance = weighted.T @ weighted
        spread = np.sqrt(np.diag(covariance))
        spread = np.where(spread > 0, spread, 1)
        correlation = covariance / spread / spread[:, None]
        np.fill_diagonal(correlation, 1 + ridge)
        precision = np.linalg.inv(correlation)
        scaled = _impute(steps / spread, precision)
        weights = outlier_weights((scaled @ precision * scaled).sum(axis=1))
        filled = scaled * spread
    return spread, correlation, precision


def _laplacian(cube: Array) -> Array:
    around = cube[:, :-2, 1:-1] + cube[:, 2:, 1:-1] + cube[:, 1:-1, :-2] + cube[:, 1:-1, 2:]
    return 4 * cube[:, 1:-1, 1:-1] - around


def _fit_tension(cubes: Sequence[Array], precision: Array) -> Array:
    """The τ of each band that best predicts single samples left out.

    With L the five-point Laplacian, that error is (1 − t) L r / 4 + t L² r / 20, where
    t = 5τ / (1 + 5τ), so t comes from a regression.
    """
    bands = len(precision)
    once = [_laplacian(cube) for cube in cubes]
    twice = [_laplacian(cube) / 20 for cube in once]
    pairs = [
        np.concatenate([np.where(np.isnan(second), np.nan, first[:, 1:-1, 1:-1] / 4), second])
        for first, second in zip(once, twice, strict=True)
    ]
    rows = _most_complete(_observations(pairs))
    rough, smooth = (
        _impute(half, precision) @ precision for half in (rows[:, :bands], rows[:, bands:])
    )
    weights = outlier_weights((rough**2 / np.diag(precision)).sum(axis=1))
    change = rough - smooth
    share = weights @ (rough * change) / np.maximum(weights @ change**2, 1e-300)
    share = np.clip(share, 0, 5 * _MOST_TENSION / (1 + 5 * _MOST_TENSION))
    return share / (1 - share) / 5
