"""A band's slopes inside its holes, predicted from the other bands with local weights."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fill.guide import Guide
from rspca.kernels.fill.heat import BORDER
from rspca.kernels.fill.holes import HOLE, KNOWN

_CELL = 8  # side of the squares that share weights, on a lattice laid from the scene's origin
_MARGIN = 8  # around a cell, from which its weights are learnt
_MOST_GUIDES = 12
_PRIOR = 0.02  # weight of the scene's relation against the local one, for each band in it
HALO = _CELL + _MARGIN + 2


def guided_heat(
    values: Array,
    valid: Array,
    band: int,
    state: Array,
    guided: Array,
    guide: Guide,
    origin: tuple[int, int],
) -> Array:
    """−div g, where g is the predicted difference between neighbours in and beside the holes.

    Each difference is predicted from the bands that are valid at both of its ends. `state`, the
    flags `guided` of the holes where some other band is valid, and the result are padded;
    `origin` is the scene position of the first pixel of `values`.
    """
    heat = np.zeros(state.shape)
    rows, cols = np.nonzero(guided)
    top, left = (-(start % _CELL) for start in origin)
    cells = np.zeros((len(state) // _CELL + 3, state.shape[1] // _CELL + 3), bool)
    for down in (-2, 1):
        for across in (-2, 1):
            y, x = rows - BORDER + down - top, cols - BORDER + across - left
            cells[np.maximum(y, 0) // _CELL, np.maximum(x, 0) // _CELL] = True
    corners = np.argwhere(cells) * _CELL + (top, left)
    _predict(values, valid, band, state, guided, guide.gain, guide.correlation, corners, heat)
    return heat


@compiled()
def _predict(
    values: Array,
    valid: Array,
    band: int,
    state: Array,
    guided: Array,
    gain: Array,
    correlation: Array,
    corners: Array,
    heat: Array,
) -> None:
    bands, height, width = values.shape
    offered, present = np.zeros(bands, np.bool_), np.zeros(bands, np.bool_)
    chosen = np.full(1, band)
    steps = np.empty((_MOST_GUIDES + 1, 2 * (_CELL + 2 * _MARGIN) ** 2))
    for cell in range(len(corners)):
        top, left = corners[cell, 0], corners[cell, 1]
        present[:] = False
        for y in range(max(top - 1, 0), min(top + _CELL + 2, height)):
            for x in range(max(left - 1, 0), min(left + _CELL + 2, width)):
                if guided[y + BORDER, x + BORDER]:
                    for other in range(bands):
                        present[other] |= valid[other, y, x] and gain[other] > 0
        if (present != offered).any():
            offered[:] = present
            chosen = choose_guides(correlation, offered, band)
        if len(chosen) > 1:
            count = _gather(values, valid, chosen, gain, top, left, steps)
            moments = _moments(steps, count, chosen, correlation)
            _emit(values, valid, chosen, gain, moments, state, top, left, heat)


@compiled()
def choose_guides(correlation: Array, offered: Array, band: int) -> Array:
    """Forward selection: the offered bands that explain most of `band`, and then `band`."""
    bands = len(offered)
    chosen = np.empty(_MOST_GUIDES + 1, np.int64)
    factors = np.empty((_MOST_GUIDES, bands))
    variance, shared, free = np.diag(correlation).copy(), correlation[band].copy(), offered.copy()
    count = 0
    while count < _MOST_GUIDES:
        best, most = -1, -1.0
        for other in range(bands):
            if free[other] and shared[other] ** 2 / variance[other] > most:
                best, most = other, shared[other] ** 2 / variance[other]
        if best < 0:
            break
        chosen[count], free[best] = best, False
        root = np.sqrt(variance[best])
        explained = shared[best] / root
        for other in range(bands):
            factor = correlation[best, other]
            for earlier in range(count):
                factor -= factors[earlier, best] * factors[earlier, other]
            factors[count, other] = factor / root
            variance[other] -= factors[count, other] ** 2
            shared[other] -= factors[count, other] * explained
        count += 1
    chosen[count] = band
    return chosen[: count + 1]


@compiled()
def _gather(
    values: Array, valid: Array, chosen: Array, gain: Array, top: int, left: int, steps: Array
) -> int:
    """Fill `steps` (band, difference) from around a cell, tapered with distance from it."""
    first_row, first_col = max(top - _MARGIN, 0), max(left - _MARGIN, 0)
    height = min(top + _CELL + _MARGIN, values.shape[1]) - first_row
    width = min(left + _CELL + _MARGIN, values.shape[2]) - first_col
    complete = np.ones((height, width), np.bool_)
    for band in chosen:
        for y in range(height):
            flags = valid[band, first_row + y, first_col:]
            for x in range(width):
                complete[y, x] &= flags[x]
    count = 0
    taper = np.empty(width)
    for down in range(2):
        across = 1 - down
        for y in range(height - down):
            for x in range(width - across):
                v = first_row + y + down / 2 - top - (_CELL - 1) / 2
                u = first_col + x + across / 2 - left - (_CELL - 1) / 2
                usable = complete[y, x] & complete[y + down, x + across]
                taper[x] = usable / (1 + (v * v + u * u) * 2 / _CELL**2)
            for number, band in enumerate(chosen):
                here = values[band, first_row + y, first_col:]
                there = values[band, first_row + y + down, first_col + across :]
                out, scale = steps[number, count:], gain[band]
                for x in range(width - across):
                    step = (np.float64(there[x]) - np.float64(here[x])) * scale * taper[x]
                    out[x] = step if taper[x] > 0 else 0.0
            count += width - across
    return count


@compiled(fastmath={"reassoc", "contract"})
def _moments(steps: Array, count: int, chosen: Array, correlation: Array) -> Array:
    """Local cross-products, drawn towards the scene's correlation at the local contrast."""
    size = len(chosen)
    moments = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for n in range(count):
                total += steps[i, n] * steps[j, n]
            moments[i, j] = moments[j, i] = total
    prior = _PRIOR * (np.trace(moments) + 1)
    for i in range(size):
        for j in range(size):
            moments[i, j] += prior * correlation[chosen[i], chosen[j]]
    return moments


@compiled(error_model="numpy")
def _regress(moments: Array, usable: int) -> Array:
    """Weights of the last variable on those in the bit set `usable`, by Gauss-Jordan."""
    last = len(moments) - 1
    system = moments.copy()
    for i in range(last):
        if usable >> i & 1:
            for other in range(last):
                if other != i:
                    factor = system[other, i] / system[i, i]
                    for j in range(i, last + 1):
                        system[other, j] -= factor * system[i, j]
    weights = np.zeros(last)
    for i in range(last):
        if usable >> i & 1:
            weights[i] = system[i, last] / system[i, i]
    return weights


@compiled()
def _emit(
    values: Array,
    valid: Array,
    chosen: Array,
    gain: Array,
    moments: Array,
    state: Array,
    top: int,
    left: int,
    heat: Array,
) -> None:
    """Add the predicted differences from each pixel of a cell to its right and lower neighbour."""
    guides = len(chosen) - 1
    solved = {0: np.zeros(guides)}
    last, weights = 0, solved[0]
    for y in range(max(top, 0), min(top + _CELL, values.shape[1])):
        for x in range(max(left, 0), min(left + _CELL, values.shape[2])):
            for v, u in ((y, x + 1), (y + 1, x)):
                here, there = state[y + BORDER, x + BORDER], state[v + BORDER, u + BORDER]
                if (here != KNOWN and here != HOLE) or (there != KNOWN and there != HOLE):
                    continue
                usable = 0
                for i in range(guides):
                    usable |= (valid[chosen[i], y, x] & valid[chosen[i], v, u]) << i
                if usable != last:
                    if usable not in solved:
                        solved[usable] = _regress(moments, usable)
                    last, weights = usable, solved[usable]
                rise = 0.0
                for i in range(guides):
                    if usable >> i & 1:
                        other = chosen[i]
                        step = np.float64(values[other, v, u]) - np.float64(values[other, y, x])
                        rise += weights[i] * (step * gain[other])
                if np.isfinite(rise := rise / gain[chosen[guides]]):
                    heat[v + BORDER, u + BORDER] += rise
                    heat[y + BORDER, x + BORDER] -= rise
