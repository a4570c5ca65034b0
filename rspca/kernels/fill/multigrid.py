"""Conjugate gradients with a multigrid preconditioner, on any set of pixels.

Only the set's own pixels are stored, so thin stripes cost what their area does. Each coarser
level merges 2×2 cells. Vectors end with one extra element, always 0, which stands in for every
neighbour outside the set.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.kernels.compiled import compiled

# Merged cells are twice as stiff as the surface they stand for, so their correction falls short.
_OVERCORRECTION = 1.7
_MOST_ITERATIONS = 500
# Weights that are all 1. An array rather than None, so that each loop is compiled once.
_UNIT = np.empty((0, 4), np.float32)


class _Level(NamedTuple):
    links: Array  # (node, 4): the neighbours to the left, right, top and bottom
    weights: Array  # (node, 4), or `_UNIT`
    inverse: Array  # of the diagonal
    reds: int  # nodes on the red squares of a chessboard, which come first
    parent: Array  # the node of the next level
    load: Array
    correction: Array


class Multigrid:
    """The Laplacian (A x)_i = diagonal_i x_i − Σ weights_i x[links_i], which must be definite.

    `pixels` are flat positions in an image of that `shape`, those with even y + x first. Without
    `weights`, all are 1.
    """

    def __init__(
        self,
        pixels: Array,
        shape: tuple[int, int],
        links: Array,
        diagonal: Array,
        weights: Array | None = None,
    ):
        weights = _UNIT if weights is None else weights
        self._operator = links, weights, diagonal
        self._levels: list[_Level] = []
        y, x = (part.astype(np.int32) for part in np.divmod(pixels, shape[1]))
        reds = len(y) - int(np.count_nonzero((y ^ x) & 1))
        load = np.empty(0)
        while len(y):
            parent, y, x, next_reds = _merge_cells(y, x, links, weights, diagonal)
            correction = np.zeros(len(parent) + 1)
            self._levels.append(
                _Level(links, weights, 1 / diagonal, reds, parent, load, correction)
            )
            shape = len(y), 4
            merged = (
                np.full(shape, len(y), np.uint32),
                np.zeros(shape, np.float32),
                np.zeros(len(y)),
            )
            _merge_links(parent, links, weights, diagonal, *merged)
            links, weights, diagonal = merged
            reds, load = next_reds, np.zeros(len(y) + 1)

    def solve(
        self, load: Array, tolerance: float, extra: Callable[[Array, Array], None] | None = None
    ) -> Array:
        """x with (A + E) x = `load`, to about `tolerance` in every element.

        `extra(x, out)` adds E x to `out`, for a positive semidefinite E. Raises an error rather
        than return an x that has not converged.
        """
        residual = np.append(load, 0.0)
        solution, direction, image = (np.zeros_like(residual) for _ in range(3))
        previous = 1.0
        for _ in range(_MOST_ITERATIONS):
            # A cycle nearly inverts A, so its result is an estimate of the error.
            error = self._cycle(0, residual)
            energy, unsettled = _measure(error, residual, tolerance)
            if not unsettled:
                return solution[:-1]
            _turn(direction, error, energy / previous)
            _multiply(*self._operator, direction, image)
            if extra is not None:
                extra(direction, image)
            _advance(solution, residual, direction, image, energy)
            previous = energy
        raise RspcaError(
            f"The heat equation did not converge in {_MOST_ITERATIONS} steps, for holes of "
            f"{len(load):,} pixels. Fill smaller areas, or use the plain method."
        )

    def _cycle(self, depth: int, load: Array) -> Array:
        links, weights, inverse, reds, parent, _, x = self._levels[depth]
        np.multiply(load[:reds], inverse[:reds], out=x[:reds])  # relaxed from x = 0
        _relax(links, weights, inverse, load, x, reds, len(links))
        if depth + 1 < len(self._levels):
            coarse = self._levels[depth + 1].load
            coarse.fill(0)
            _restrict(links, weights, reds, parent, x, coarse)
            _prolong(reds, parent, self._cycle(depth + 1, coarse), x)
            _relax(links, weights, inverse, load, x, reds, len(links))
        _relax(links, weights, inverse, load, x, 0, reds)
        return x


def _merge_cells(
    y: Array, x: Array, links: Array, weights: Array, diagonal: Array
) -> tuple[Array, Array, Array, int]:
    """Each node's parent, the parents' coordinates, and how many of them are red.

    A node held mostly by fixed neighbours gets no parent: relaxation alone settles it.
    """
    y, x = y // 2 - y.min() // 2, x // 2 - x.min() // 2
    number = np.zeros((y.max() + 1, x.max() + 1), np.uint32)
    parent, first = np.empty(len(y), np.uint32), np.empty(len(y), np.uint32)
    merged, reds = _number_cells(y, x, links, weights, diagonal, number, parent, first)
    return parent, y[first[:merged]], x[first[:merged]], reds


@compiled()
def _number_cells(
    y: Array, x: Array, links: Array, weights: Array, diagonal: Array,
    number: Array, parent: Array, first: Array,
) -> tuple[int, int]:  # fmt: skip
    """Number the cells (y, x), red before black. Sets `parent`, and each cell's `first` node."""
    count = len(y)
    for node in range(count):
        linked = 0.0
        for side in range(4):
            if links[node, side] < count:
                linked += weights[node, side] if len(weights) else 1.0
        parent[node] = 2 * linked > diagonal[node]  # for now, whether it gets one
    merged = reds = 0
    for color in range(2):
        reds = merged
        for node in range(count):
            if (y[node] + x[node]) & 1 == color and parent[node] and not number[y[node], x[node]]:
                first[merged] = node
                merged += 1
                number[y[node], x[node]] = merged
    for node in range(count):
        parent[node] = number[y[node], x[node]] - 1 if parent[node] else merged
    return merged, reds


@compiled()
def _merge_links(
    parent: Array, links: Array, weights: Array, diagonal: Array,
    coarse_links: Array, coarse_weights: Array, coarse_diagonal: Array,
) -> None:  # fmt: skip
    """The Galerkin operator Pᵀ A P, where P copies a parent's value to its nodes."""
    merged = len(coarse_links)
    for node in range(len(parent)):
        cell = parent[node]
        if cell == merged:
            continue
        coarse_diagonal[cell] += diagonal[node]
        for side in range(4):
            if links[node, side] == len(parent):
                continue
            other = parent[links[node, side]]
            weight = weights[node, side] if len(weights) else 1.0
            if other == cell:
                coarse_diagonal[cell] -= weight
            elif other < merged:
                coarse_links[cell, side] = other
                coarse_weights[cell, side] += weight


@compiled(no_cpython_wrapper=True)
def _around(links: Array, weights: Array, x: Array, node: int) -> float:
    a, b, c, d = x[links[node, 0]], x[links[node, 1]], x[links[node, 2]], x[links[node, 3]]
    if not len(weights):
        return (a + b) + (c + d)
    return a * weights[node, 0] + b * weights[node, 1] + c * weights[node, 2] + d * weights[node, 3]


@compiled()
def _relax(
    links: Array, weights: Array, inverse: Array, load: Array, x: Array, start: int, end: int
) -> None:
    for node in range(np.uint64(start), np.uint64(end)):
        x[node] = (load[node] + _around(links, weights, x, node)) * inverse[node]


@compiled()
def _restrict(
    links: Array, weights: Array, reds: int, parent: Array, x: Array, coarse: Array
) -> None:
    # After relaxing from zero, all that is left is the pull of black nodes on red ones.
    for node in range(np.uint64(reds)):
        coarse[parent[node]] += _around(links, weights, x, node)


@compiled()
def _prolong(reds: int, parent: Array, coarse: Array, x: Array) -> None:
    # Black nodes are about to be computed from the red ones.
    for node in range(reds):
        x[node] += _OVERCORRECTION * coarse[parent[node]]


@compiled()
def _multiply(links: Array, weights: Array, diagonal: Array, x: Array, out: Array) -> None:
    for node in range(np.uint64(len(links))):
        out[node] = diagonal[node] * x[node] - _around(links, weights, x, node)


@compiled(fastmath={"reassoc", "contract"})
def _measure(error: Array, residual: Array, tolerance: float) -> tuple[float, int]:
    energy, unsettled = 0.0, 0
    for node in range(len(error)):
        energy += error[node] * residual[node]
        unsettled += abs(error[node]) > tolerance
    return energy, unsettled


@compiled()
def _turn(direction: Array, error: Array, keep: float) -> None:
    for node in range(len(error)):
        direction[node] = error[node] + keep * direction[node]


@compiled(fastmath={"reassoc", "contract"})
def _advance(x: Array, residual: Array, direction: Array, image: Array, energy: float) -> None:
    curvature = 0.0
    for node in range(len(x)):
        curvature += direction[node] * image[node]
    step = energy / curvature
    for node in range(len(x)):
        x[node] += step * direction[node]
        residual[node] -= step * image[node]
