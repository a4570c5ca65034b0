"""What other dates add to the heat equation in the holes of a part of a scene.

With p a band's prediction from another date, the filled band u minimises

    Σ c (Δu − Δp)² + Σ (u − p)² / REACH²

The first sum is over pairs of neighbours, and takes p from the first date that shows both. The
conductance c falls where p has an edge, so that a field's level comes from that field's own rim.
The second sum lets the rim's influence fade in a wide hole, which can thus be solved in parts.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fill.holes import BORDER, HOLE, KNOWN
from rspca.kernels.fill.transfer import Transfer

REACH = 20  # pixels
HOLD = 1 / REACH**2
HALO = 6 * REACH
_LEVELS = 32  # conductances are multiples of 1 / this, and so add up without rounding


@dataclass(frozen=True)
class Borrowed:
    """Predictions in and beside the holes, from each date in turn."""

    rows: Array  # (date, padded y, padded x): a pixel's row of `values`; −1 if it has none
    values: Array  # (row, band): a band is `mean` + `spread` × this
    mean: Array  # (date, band)
    spread: Array  # (date, band)
    contrast: Array  # (date, band)
    covered: Array  # (padded y, padded x): whether some date has a prediction
    bands: Array  # flags of those that are predicted

    def conductances(self, state: Array, pixels: Array, guided: Array) -> tuple[Array, Array]:
        """(pixel, side): c, and the date that gives Δp or −1, to the four neighbours of `pixels`.

        Pairs that are both flagged as `guided` are left to the scene's own bands.
        """
        weights, dates = (
            np.ones((len(pixels), 4), np.float32),
            np.full((len(pixels), 4), -1, np.int16),
        )
        traits = np.flatnonzero(self.contrast.any(axis=0))
        _conduct(
            state.ravel(), guided.ravel(), state.shape[1], pixels, self._flat, self.values,
            traits, self.contrast, weights, dates,
        )  # fmt: skip
        return weights, dates

    def heat(self, band: int, pixels: Array, weights: Array, dates: Array, level: float) -> Array:
        """At each pixel, Σ c (p − p of a neighbour) + (p − `level`) / REACH², in stored units."""
        out, offsets = np.zeros(len(pixels)), self.mean[:, band] - level
        spread = self.spread[:, band].copy()
        _heat(
            self.rows.shape[2],
            pixels,
            self._flat,
            self.values,
            band,
            offsets,
            spread,
            weights,
            dates,
            out,
        )
        return out

    @property
    def _flat(self) -> Array:
        return self.rows.reshape(len(self.rows), -1)


def borrow(
    holes: Array,
    bands: Array,
    transfers: Sequence[Transfer],
    cubes: Iterable[tuple[Array, Array | None]],
) -> Borrowed | None:
    """Predict in and beside the `holes` (y, x) from each date's values and their validity.

    A cube is not asked for once the earlier ones cover all. Returns None if none covers a hole.
    """
    rows: list[Array] = []
    values: list[Array] = []
    wanted, count = np.pad(holes, 1), 0
    for transfer, cube in zip(transfers, cubes, strict=True):
        components = transfer.features.components(cube[0], transfer.features.shown(*cube))
        shown = ~np.isnan(components[..., 0])
        pixels = np.flatnonzero(_grown(wanted) & shown)
        values.append(transfer.predict(components, pixels))
        row = np.full(wanted.shape, -1, np.int32)
        row.ravel()[pixels] = np.arange(count, count := count + len(pixels))
        rows.append(np.pad(row, BORDER - 1, constant_values=-1))
        wanted &= _grown(np.pad(~shown[1:-1, 1:-1], 1))
        if not wanted.any():
            break
    if not count:
        return None
    used, stacked = transfers[: len(rows)], np.stack(rows)
    mean, spread, contrast = (
        np.array([getattr(one, name) for one in used]) for name in ("mean", "spread", "contrast")
    )
    covered = stacked.max(axis=0) >= 0
    return Borrowed(stacked, np.concatenate(values), mean, spread, contrast, covered, bands)


def _grown(flags: Array) -> Array:
    """With the four neighbours of each flagged pixel."""
    grown = flags.copy()
    grown[1:] |= flags[:-1]
    grown[:-1] |= flags[1:]
    grown[:, 1:] |= flags[:, :-1]
    grown[:, :-1] |= flags[:, 1:]
    return grown


@compiled(error_model="numpy")
def _conduct(
    state: Array, guided: Array, width: int, pixels: Array, rows: Array, values: Array,
    traits: Array, contrast: Array, weights: Array, dates: Array,
) -> None:  # fmt: skip
    for node in range(len(pixels)):
        for side, step in enumerate((-1, 1, -width, width)):
            here, there = pixels[node], pixels[node] + step
            if state[there] != KNOWN and state[there] != HOLE:
                weights[node, side] = 0
            elif not (guided[here] and guided[there]):
                for date in range(len(rows)):
                    a, b = rows[date, here], rows[date, there]
                    if a >= 0 and b >= 0:
                        edge = 0.0
                        for band in traits:
                            rise = (values[a, band] - values[b, band]) * contrast[date, band]
                            edge += rise * rise
                        weights[node, side] = (int(2 * _LEVELS / (1 + edge)) + 1) / _LEVELS
                        dates[node, side] = date
                        break


@compiled()
def _heat(
    width: int, pixels: Array, rows: Array, values: Array, band: int,
    offsets: Array, spread: Array, weights: Array, dates: Array, out: Array,
) -> None:  # fmt: skip
    for node in range(len(pixels)):
        here, total = pixels[node], 0.0
        for first in range(len(rows)):
            if rows[first, here] >= 0:
                total = HOLD * (offsets[first] + spread[first] * values[rows[first, here], band])
                break
        for side, step in enumerate((-1, 1, -width, width)):
            date = int(dates[node, side])
            if date >= 0:
                rise = values[rows[date, here], band] - values[rows[date, here + step], band]
                total += weights[node, side] * spread[date] * rise
        out[node] = total
