"""A band's slopes inside its holes, predicted from the other bands with local weights."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fill.guide import Guide
from rspca.kernels.fill.holes import BORDER, HOLE, KNOWN

_CELL = 8  # side of the squares that share weights, on a lattice laid from the scene's origin
_MARGIN = 8  # around a cell, from which its weights are learnt
_MOST_GUIDES = 12
_PRIOR = 0.02  # weight of the scene's relation against the local one, for each band in it
_AT_ONCE = 1024  # cells whose moments are held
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
    present = np.zeros((len(corners), len(values)), bool)
    _find_present(valid, guided, corners, present)
    present &= guide.gain > 0
    patterns = np.packbits(present, axis=1)
    _, first, kind = np.unique(patterns.view(f"V{patterns.shape[1]}")[:, 0], True, True)
    ends = np.cumsum(np.bincount(kind))[:-1]
    steps = np.empty((_MOST_GUIDES + 2, 2 * (_CELL + 2 * _MARGIN) ** 2))
    for cell, alike in zip(first, np.split(corners[kind.argsort()], ends), strict=False):
        chosen = choose_guides(guide.correlation, present[cell], band)
        prior, gain = guide.correlation[chosen[:, None], chosen], guide.gain[chosen]
        for start in range(0, len(alike) if len(chosen) > 1 else 0, _AT_ONCE):
            some = alike[start : start + _AT_ONCE]
            moments = np.empty((len(some), *prior.shape))
            _local_moments(values, valid, chosen, gain, some, steps, moments)
            # Drawn towards the scene's correlation, at the local contrast.
            moments += _PRIOR * (moments.trace(0, 1, 2) + 1)[:, None, None] * prior
            _emit(values, valid, chosen, gain, moments, state, some, heat, np.empty_like(prior))
    return heat


@compiled()
def _find_present(valid: Array, guided: Array, corners: Array, present: Array) -> None:
    """Flag (cell, band) the bands that are valid at some hole in or beside each cell."""
    bands, height, width = valid.shape
    for cell in range(len(corners)):
        top, left = corners[cell, 0], corners[cell, 1]
        for y in range(max(top - 1, 0), min(top + _CELL + 2, height)):
            for x in range(max(left - 1, 0), min(left + _CELL + 2, width)):
                if guided[y + BORDER, x + BORDER]:
                    for other in range(bands):
                        present[cell, other] |= valid[other, y, x]


def choose_guides(correlation: Array, offered: Array, band: int) -> Array:
    """Up to 12 of the `offered` bands (flags), and then `band` itself.

    Each in turn is the one that explains most of what those before it leave of `band`.
    """
    chosen, factors = np.empty(_MOST_GUIDES + 1, np.int64), np.empty((_MOST_GUIDES, len(offered)))
    left = np.diag(correlation).copy(), correlation[band].copy(), offered.copy()
    count = _select(correlation, *left, factors, chosen)
    chosen[count] = band
    return chosen[: count + 1]


@compiled(error_model="numpy")
def _select(
    correlation: Array, variance: Array, shared: Array, free: Array, factors: Array, chosen: Array
) -> int:
    """A pivoted Cholesky factorisation. Sets `chosen`, and returns how many there are."""
    for count in range(_MOST_GUIDES):
        best, most = -1, -1.0
        for other in range(len(free)):
            if free[other] and shared[other] * shared[other] / variance[other] > most:
                best, most = other, shared[other] * shared[other] / variance[other]
        if best < 0:
            return count
        chosen[count], free[best] = best, False
        root = np.sqrt(variance[best])
        explained = shared[best] / root
        for other in range(len(free)):
            factor = correlation[best, other]
            for earlier in range(count):
                factor -= factors[earlier, best] * factors[earlier, other]
            factors[count, other] = factor = factor / root
            variance[other] -= factor * factor
            shared[other] -= factor * explained
    return _MOST_GUIDES


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def _local_moments(
    values: Array, valid: Array, chosen: Array, gain: Array, corners: Array,
    steps: Array, moments: Array,
) -> None:  # fmt: skip
    """Set `moments` (cell, band, band) to Σ w² d dᵀ over the differences d around each cell.

    The weight w falls with the distance from the cell, and is 0 where a chosen band is missing.
    """
    size, taper = len(chosen), steps[-1]
    for cell in range(len(corners)):
        top, left = corners[cell, 0], corners[cell, 1]
        first, count = max(left - _MARGIN, 0), 0
        for down in range(2):
            across = 1 - down
            width = min(left + _CELL + _MARGIN, values.shape[2]) - first - across
            for y in range(
                max(top - _MARGIN, 0), min(top + _CELL + _MARGIN, values.shape[1]) - down
            ):
                v = y + down / 2 - top - (_CELL - 1) / 2
                for x in range(width):
                    u = first + x + across / 2 - left - (_CELL - 1) / 2
                    taper[x] = 1 / (1 + (v * v + u * u) * (2 / _CELL / _CELL))
                for band in chosen:
                    here, there = valid[band, y, first:], valid[band, y + down, first + across :]
                    for x in range(width):
                        taper[x] *= here[x] & there[x]
                for i in range(size):
                    near = values[chosen[i], y, first:]
                    far = values[chosen[i], y + down, first + across :]
                    out, scale = steps[i, count:], gain[i]
                    for x in range(width):
                        step = (np.float64(far[x]) - np.float64(near[x])) * scale
                        out[x] = step * taper[x] if taper[x] > 0 else 0.0
                count += width
        for i in range(size):
            for j in range(i + 1):
                total = 0.0
                for n in range(count):
                    total += steps[i, n] * steps[j, n]
                moments[cell, i, j] = moments[cell, j, i] = total


@compiled(error_model="numpy", no_cpython_wrapper=True)
def _regress(moments: Array, usable: int, system: Array) -> None:
    """Regress the last variable on those in the bit set `usable`, by Gauss-Jordan elimination.

    The weights are left in the last column of `system`.
    """
    last = len(moments) - 1
    for i in range(last):
        for j in range(last + 1):
            system[i, j] = moments[i, j]
    for i in range(last):
        for other in range(last if usable >> i & 1 else 0):
            if other != i:
                factor = system[other, i] / system[i, i]
                for j in range(i, last + 1):
                    system[other, j] -= factor * system[i, j]
    for i in range(last):
        system[i, last] /= system[i, i]


@compiled(error_model="numpy")
def _emit(
    values: Array, valid: Array, chosen: Array, gain: Array, moments: Array,
    state: Array, corners: Array, heat: Array, system: Array,
) -> None:  # fmt: skip
    """Add the predicted differences from each cell's pixels to their right and lower neighbours."""
    guides = len(chosen) - 1
    for cell in range(len(corners)):
        top, left, solved = corners[cell, 0], corners[cell, 1], 0
        for down in range(2):
            for y in range(max(top, 0), min(top + _CELL, values.shape[1])):
                for x in range(max(left, 0), min(left + _CELL, values.shape[2])):
                    v, u = y + down, x + 1 - down
                    here, there = state[y + BORDER, x + BORDER], state[v + BORDER, u + BORDER]
                    if (here != KNOWN and here != HOLE) or (there != KNOWN and there != HOLE):
                        continue
                    usable = int(np.int64(0))  # typed, so that `_regress` is compiled once
                    for i in range(guides):
                        usable |= (valid[chosen[i], y, x] & valid[chosen[i], v, u]) << i
                    if usable and usable != solved:
                        _regress(moments[cell], usable, system)
                        solved = usable
                    rise = 0.0
                    for i in range(guides):
                        if usable >> i & 1:
                            other = chosen[i]
                            step = np.float64(values[other, v, u]) - np.float64(values[other, y, x])
                            rise += system[i, guides] * (step * gain[i])
                    if np.isfinite(rise := rise / gain[guides]):
                        heat[v + BORDER, u + BORDER] += rise
                        heat[y + BORDER, x + BORDER] -= rise
