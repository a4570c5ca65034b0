"""The stationary heat equation in the holes of one pattern, set up once for many bands.

At each hole pixel i, Σ (u_i − u_j) = heat_i over its four neighbours j. Known neighbours keep
their values, and those that are walls are left out, so no heat crosses them.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.fill.borrowed import HOLD, Borrowed
from rspca.kernels.fill.holes import BORDER, CUT, HOLE, KNOWN, WALL, connect
from rspca.kernels.fill.multigrid import Multigrid

_BATCH = 30_000  # pixels of small holes solved together, so that they stay in the cache
_PRECISION = 1e-6  # of a solution, as a share of the range of the values that hold it
_ROUGH = 5e-4  # the same with another date, whose uneven conductances take more steps
# Pixels of slope. Slopes are a fraction of a band's deviation, so this keeps the effect of
# cutting a hole below a thousandth of that deviation.
_MOST_LEAK = 1e-3


class Loan(NamedTuple):
    """Other dates' predictions, for the pixels where the scene's own bands give no slope."""

    borrowed: Borrowed
    guided: Array  # padded flags of the pixels where they do


class Batch:
    """Some whole holes, whose pixels are at `rows` and `cols` of a band.

    `state` tells what each pixel is (`WALL`, `KNOWN`, `HOLE` or `CUT`), with a `BORDER` of walls
    around the band. Arrays called padded have its shape.
    """

    def __init__(
        self, state: Array, pixels: Array, number: Array, smooth: Array | None, loan: Loan | None
    ) -> None:
        self._state, self._smooth, self._number = state, smooth, number
        self._pixels, links, diagonal, contacts, self._rim_pixels, self._cut = _link(
            state, pixels, number
        )
        self._rim, self._rim_weights = contacts // 4, np.ones(len(contacts), np.float32)
        self._borrowed, weights = None, None
        if loan and (covered := loan.borrowed.covered.ravel()[self._pixels]).any():
            weights, dates = loan.borrowed.conductances(state, self._pixels, loan.guided)
            self._borrowed = partial(
                loan.borrowed.heat, pixels=self._pixels, weights=weights, dates=dates
            )
            self._rim_weights = weights.ravel()[contacts]
            diagonal = weights @ np.ones(4, np.float32) + HOLD * covered
        self._multigrid = Multigrid(
            self._pixels, (len(state), state.shape[1]), links, diagonal, weights
        )
        self.rows, self.cols = self._unpad(self._pixels)
        self._rim_at = self._unpad(self._rim_pixels)

    def _unpad(self, pixels: Array) -> tuple[Array, Array]:
        rows, cols = np.divmod(pixels.astype(np.int32), self._state.shape[1])
        return rows - np.intp(BORDER), cols - np.intp(BORDER)

    def leaks(self, wanted: Array) -> bool:
        """Whether ground beyond the array could change a `wanted` pixel (y, x).

        That is, whether one would move if the slope across every cut were 1 instead of 0.
        """
        if self._borrowed or not len(self._cut):  # another date holds a hole at every pixel
            return False
        load = np.bincount(self._cut, minlength=len(self.rows))
        response = self._multigrid.solve(load, _MOST_LEAK / 4)
        return response[wanted[self.rows, self.cols]].max(initial=0) > _MOST_LEAK

    @cached_property
    def _bends(self) -> tuple[Array, Array, Array, tuple[Array, Array]]:
        """The five-pixel crosses over which Δu is penalised.

        Returns their centres; their members' nodes (cross, 5); and for the members that are known
        pixels, (cross, member) and the position in the band.
        """
        assert self._smooth is not None
        width = self._state.shape[1]
        cross = np.array([0, -1, 1, -width, width])
        most = 5 * len(self._pixels)
        centres, nodes = np.empty(most, np.int32), np.empty((most, 5), np.uint32)
        flags = self._state.ravel(), self._smooth.ravel()
        count = _find_bends(*flags, cross, self._pixels, self._number, centres, nodes)
        centres, nodes = centres[:count], nodes[:count]
        bend, side = np.nonzero(nodes == len(self._pixels))
        return centres, nodes, np.stack([bend, side]), self._unpad(centres[bend] + cross[side])

    def solve(
        self, values: Array, band: int, heat: Array | None = None, tension: float = 0
    ) -> Array:
        """A band of (band, y, x) at (`rows`, `cols`), to a quarter of a step if it holds integers.

        The result u minimises |∇u − g|² + `tension` |Δu − div g|², where padded `heat` is −div g,
        or None for the plain equation. A loan adds the terms that `borrowed` describes.
        """
        count, plane = len(self.rows), values[band]
        rim = plane[self._rim_at].astype(float)
        middle = rim.min() / 2 + rim.max() / 2 if len(rim) else 0.0
        unit = rim.max(initial=middle) - middle
        sources = [] if heat is None else [heat.ravel()[self._pixels]]
        if self._borrowed:
            sources.append(self._borrowed(band, level=middle))
        unit = max([unit, *(np.abs(source).max() for source in sources)])
        if unit == 0:
            return np.full(count, middle)
        # Only differences matter, and in these units no square overflows.
        load = np.bincount(self._rim, (rim - middle) / unit * self._rim_weights, count)
        load, extra = sum((source / unit for source in sources), load), None
        if heat is not None and tension > 0:
            centres, nodes, (bend, side), known = self._bends
            held = np.where(side == 0, 4, -1) * ((plane[known] - np.float64(middle)) / unit)
            wanted = heat.ravel()[centres] / unit - np.bincount(bend, held, len(centres))
            _spread_bends(nodes, tension * wanted, load)
            extra = partial(_add_bending, nodes, tension)
        step = 0 if plane.dtype.kind == "f" else 1
        tolerance = min(max(step / 4 / unit, _ROUGH if self._borrowed else _PRECISION), 1e-3)
        return middle + unit * self._multigrid.solve(load, tolerance, extra)


def batches(
    state: Array, wanted: Array, smooth: Array | None, loan: Loan | None = None
) -> tuple[Iterator[Batch], bool]:
    """The holes of padded `state` that reach a `wanted` pixel and touch a known or borrowed one.

    Padded `smooth` marks the hole pixels around which curvature counts. Also returns whether a
    hole was passed over that might touch a known pixel beyond a cut.
    """
    width = state.shape[1]
    steps = np.array([-1, 1, -width, width])
    seeds = np.flatnonzero(np.pad(wanted, BORDER) & (state == HOLE))
    held = loan.borrowed.covered.ravel() if loan else np.zeros(state.size, bool)
    pixels, ends, adrift = connect(state.ravel(), seeds, steps, held)
    if smooth is not None:
        # Curvature ties holes up to two steps apart, but cannot hold one that touches nothing.
        anchored = connect(state.ravel(), np.flatnonzero(state == HOLE), steps, held)[0]
        state = np.where(state == HOLE, np.uint8(WALL), state)
        state.ravel()[anchored] = HOLE
        corners = [-width - 1, -width + 1, width - 1, width + 1]
        pixels, ends, _ = connect(state.ravel(), seeds, np.r_[steps, corners, 2 * steps], held)
    last_of_batch = np.flatnonzero(np.diff(ends // _BATCH)) + 1
    parts = np.split(pixels, ends[last_of_batch - 1]) if len(pixels) else []
    number = np.empty(state.size, np.uint32)
    return (Batch(state, part, number, smooth, loan) for part in parts), adrift


def _link(state: Array, found: Array, number: Array) -> tuple[Array, ...]:
    """Number the `found` pixels as nodes, red before black, and list their neighbours.

    Returns each node's pixel, links and diagonal; 4 × node + side, and the known pixel, of each
    contact between the two; and the node of each contact with a cut.
    """
    count = len(found)
    nodes = np.empty(count, np.int32), np.full((count, 4), count, np.uint32), np.zeros(count)
    rim, rim_pixels, cut = np.empty((3, 4 * count), np.int32)
    rims, cuts = _walk(state.ravel(), state.shape[1], found, number, *nodes, rim, rim_pixels, cut)
    return *nodes, rim[:rims].copy(), rim_pixels[:rims].copy(), cut[:cuts].copy()


@compiled()
def _walk(
    state: Array, width: int, found: Array, number: Array,
    pixels: Array, links: Array, diagonal: Array, rim: Array, rim_pixels: Array, cut: Array,
) -> tuple[int, int]:  # fmt: skip
    count = len(found)
    red, black = 0, count - 1
    for pixel in found:
        y = pixel // width
        if (y + pixel - y * width) & 1:
            node, black = black, black - 1
        else:
            node, red = red, red + 1
        pixels[node], number[pixel] = pixel, node
    rims = cuts = 0
    for node in range(count):
        for side, step in enumerate((-1, 1, -width, width)):
            pixel = pixels[node] + step
            if state[pixel] == HOLE:
                links[node, side] = number[pixel]
                diagonal[node] += 1
            elif state[pixel] == KNOWN:
                rim[rims], rim_pixels[rims] = 4 * node + side, pixel
                rims += 1
                diagonal[node] += 1
            elif state[pixel] == CUT:
                cut[cuts] = node
                cuts += 1
    return rims, cuts


@compiled()
def _find_bends(
    state: Array, smooth: Array, cross: Array, pixels: Array, number: Array,
    centres: Array, nodes: Array,
) -> int:  # fmt: skip
    """List the crosses of known and smooth pixels that include a hole. Returns how many."""
    count = 0
    for pixel in pixels:
        for centre in range(5):
            first, usable = -1, True
            for side in range(5):
                member = pixel + cross[centre] + cross[side]
                if state[member] == KNOWN:
                    nodes[count, side] = len(pixels)
                elif state[member] == HOLE and smooth[member]:
                    nodes[count, side] = number[member]
                    first = member if first < 0 else first
                else:
                    usable = False
            # A cross is met once for each of its hole pixels.
            if usable and first == pixel:
                centres[count] = pixel + cross[centre]
                count += 1
    return count


@compiled()
def _spread_bends(nodes: Array, bends: Array, out: Array) -> None:
    """out += Lᵀ bends, at hole pixels; `out` has one element for each."""
    for cross in range(len(nodes)):
        for side in range(5):
            if nodes[cross, side] < len(out):
                out[nodes[cross, side]] += (4 if side == 0 else -1) * bends[cross]


def _add_bending(nodes: Array, tension: float, x: Array, out: Array) -> None:
    """out += `tension` Lᵀ L x, where L is the five-point Laplacian at the crosses."""
    bends = np.empty(len(nodes))
    _measure_bends(nodes, tension, x, bends)
    _spread_bends(nodes, bends, out[:-1])


@compiled()
def _measure_bends(nodes: Array, tension: float, x: Array, bends: Array) -> None:
    for cross in range(len(nodes)):
        around = x[nodes[cross, 1]] + x[nodes[cross, 2]] + x[nodes[cross, 3]] + x[nodes[cross, 4]]
        bends[cross] = tension * (4 * x[nodes[cross, 0]] - around)
