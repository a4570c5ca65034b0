"""Replacing listed, isolated samples, at a cost that depends only on how many there are."""

from collections.abc import Sequence

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fill.guide import Guide
from rspca.kernels.stored import to_stored

HALO = 4  # the three rounds reach 1, 1 and 2 pixels
_GOOD, _MISSING, _IMPULSE = 0, 1, 2
# Edge neighbours, corner neighbours, then those two steps away: the stencil of L².
_DY = np.array([0, 0, -1, 1, -1, -1, 1, 1, 0, 0, -2, 2])
_DX = np.array([-1, 1, 0, 0, -1, 1, -1, 1, -2, 2, 0, 0])


def replace_impulses(
    values: Array,
    valid: Array | None,
    at: tuple[Array, Array, Array],
    nodata: Sequence[float | None],
    guide: Guide | None,
) -> None:
    """Overwrite the samples `at` (band, row, column) of C-contiguous `values`.

    A sample becomes the mean of its good neighbours; one without any stays. With a guide, it
    also gets the detail d (value − that mean) that the pixel's other bands predict:
    d_u = −P_uu⁻¹ P_uk d_k, where P is the guide's precision, k the bands that are good at the
    pixel and u the rest. Later rounds use the earlier estimates of neighbouring impulses.
    """
    order = np.argsort(at[1].astype(np.int64) * values.shape[2] + at[2], kind="stable")
    band, row, col = (index[order].astype(np.int64) for index in at)
    state = np.zeros(values.shape, np.uint8) if valid is None else np.logical_not(valid, order="C")
    state = state.view(np.uint8)
    state[band, row, col] = _IMPULSE

    nothing = np.zeros(len(values))
    rounds = [(nothing, np.zeros((1, 1)), nothing)]
    if guide is not None:
        rounds += [(guide.gain, guide.precision, tension) for tension in (nothing, guide.tension)]
    marks = list(dict.fromkeys(nodata))
    mark_of = np.array([marks.index(mark) for mark in nodata])[band]
    estimates = np.empty(len(band))
    scratch = np.empty(12), np.empty(len(values), np.int64), np.empty(len(values))
    for gain, precision, tension in rounds:
        system = np.empty((len(precision), len(precision) + 1))
        _estimate(
            values, state, band, row, col, gain, precision, tension, estimates, system, *scratch
        )
        for number, mark in enumerate(marks):
            part = (mark_of == number) & np.isfinite(estimates)
            stored = to_stored(estimates[part], values.dtype, mark)
            values[band[part], row[part], col[part]] = stored


@compiled(error_model="numpy")
def _estimate(
    values: Array,
    state: Array,
    bands: Array,
    rows: Array,
    cols: Array,
    gain: Array,
    precision: Array,
    tension: Array,
    estimates: Array,
    system: Array,
    weights: Array,
    unknown: Array,
    detail: Array,
) -> None:
    """Estimate every impulse from the present values; NaN where there is nothing to go on."""
    # Unsigned positions in a plane spare the inner loop a test for negative indices.
    width, places = values.shape[2], np.empty(12, np.uint64)
    planes, states = values.reshape(len(values), -1), state.reshape(len(values), -1)
    for number in range(len(bands)):
        band, y, x = bands[number], rows[number], cols[number]
        # All twelve neighbours if they are good and the band has tension; else the good edges, or
        # failing those the good corners.
        tense, used, edges = tension[band], 0, 0
        for n in range(12):
            v, u = y + _DY[n], x + _DX[n]
            if 0 <= v < state.shape[1] and 0 <= u < width:
                places[used] = v * width + u
                used += states[band, places[used]] == _GOOD
            edges = used if n < 4 else edges
            if n >= 3 and (n >= 7 if edges == 0 else tense == 0 or used <= n):
                break
        if used == 12:
            share = 1 / (4 + 20 * tense)
            for n in range(12):
                weights[n] = (1 + 8 * tense if n < 4 else -2 * tense if n < 8 else -tense) * share
        else:
            used = edges if edges else used
            for n in range(used):
                weights[n] = 1 / used
        mean = 0.0 if used else np.nan
        for n in range(used):
            mean += weights[n] * planes[band, places[n]]
        estimates[number] = mean
        if gain[band] == 0 or used == 0:
            continue

        count = 0
        for other in range(len(gain)):
            detail[other] = 0
            if gain[other] == 0 or other == band:
                continue
            known = state[other, y, x] == _GOOD
            around = 0.0
            for n in range(used):
                known &= states[other, places[n]] != _MISSING
                around += weights[n] * planes[other, places[n]]
            if known:
                detail[other] = (values[other, y, x] - around) * gain[other]
            else:
                unknown[count] = other
                count += 1
        unknown[count] = band
        count += 1

        # P_uu d_u = −P_uk d_k. This band comes last, so elimination alone gives its detail.
        for i in range(count):
            pull = 0.0
            for other in range(len(gain)):
                pull -= precision[unknown[i], other] * detail[other]
            system[i, count] = pull
            for j in range(i, count):
                system[i, j] = precision[unknown[i], unknown[j]]
        for i in range(count):
            for below in range(i + 1, count):
                factor = system[i, below] / system[i, i]
                for j in range(below, count + 1):
                    system[below, j] -= factor * system[i, j]
        estimates[number] += system[count - 1, count] / system[count - 1, count - 1] / gain[band]
