"""Sums that compare each detector with the next, gathered cell by cell.

A detector is a column of the (band, line, detector) arrays here; for stripes along rows, the
caller swaps the axes. A step is the difference from one detector to the next on one line.
"""

from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single
from rspca.kernels.stripes.levels import Levels

RUNS = 8  # of lines in a cell; how far they disagree shows how much of a step is ground
WIDEST_DEAD = 4  # adjoining detectors
HALO = WIDEST_DEAD + 1
_ROUNDS = 4
_CALM = 0.05  # squared steps below this share of the usual ones all weigh about the same
_CLIP = 3.5  # in units of the other bands' steps at the pixel; beyond it, a step is an impulse
_CACHED = 1 << 17  # samples worked on at once


@dataclass(frozen=True)
class Survey:
    """Sums over lines, so that the surveys of cells add. Step c is from detector c to c + 1.

    With weights w, steps d in units of the band's detail, and levels v in its deviations:
    """

    weight: Array  # (run, detector): Σ w
    sums: Array  # (4, run, band, detector): Σ w d, Σ w v, Σ w v², Σ w v d
    # (4, band, detector): samples with data; those that follow one on the line before; those of
    # them that differ from it; and the sum of the values of those that do not.
    counts: Array

    @classmethod
    def empty(cls, bands: int, detectors: int) -> "Survey":
        return cls(
            np.zeros((RUNS, detectors), np.float32),
            np.zeros((4, RUNS, bands, detectors), np.float32),
            np.zeros((4, bands, detectors), np.float32),
        )

    def part(self, detectors: slice) -> "Survey":
        """A view of these detectors."""
        return Survey(*(array[..., detectors] for array in vars(self).values()))

    def add(self, other: "Survey") -> None:
        for own, more in zip(vars(self).values(), vars(other).values(), strict=True):
            own += more


def survey_cell(values: Array, valid: Array | None, levels: Levels) -> Survey:
    """The survey of stored (band, line, detector) values, exact `HALO` detectors from a cut.

    A pixel's weight is 1 / (c + m), where m is the mean square, over the bands, of how far its
    steps lie from the detector's mean step. Calm ground therefore counts most, and an edge hardly
    at all. Each half of the lines finds its own mean, so that the halves are independent.
    """
    bands, lines, detectors = values.shape
    survey = Survey.empty(bands, detectors)
    run = np.arange(lines) * RUNS // lines
    with np.errstate(divide="ignore"):
        per_detail, per_deviation = (
            np.where(size > 0, 1 / size, 0) for size in (levels.detail, levels.deviation)
        )
    for half in np.split(np.arange(lines), [np.searchsorted(run, RUNS // 2)]):
        if len(half):
            part = slice(half[0], half[-1] + 1)
            cube = values[:, part].astype(np.float32, order="C")
            if valid is not None:
                np.copyto(cube, np.nan, where=~valid[:, part])
            _screen(cube, levels.piles, survey.counts)
            scales = levels.mean, per_detail, per_deviation
            _sum_steps(cube, *scales, run[part], survey.weight, survey.sums)
    return survey


@compiled(fastmath=FAST)
def _screen(cube: Array, piles: Array, counts: Array) -> None:
    """Add to `counts`, blank the piled values, and bridge detectors that say nothing."""
    bands, lines, detectors = cube.shape
    one, zero = single(1), single(0)
    for band in range(bands):
        own = np.zeros((4, detectors), np.float32)
        held, pairs, changes, stuck = own[0], own[1], own[2], own[3]
        for y in range(lines):
            row = cube[band, y]
            for x in range(detectors):
                held[x] += one if row[x] == row[x] else zero
            if y:
                before = cube[band, y - 1]
                for x in range(detectors):
                    step = abs(row[x] - before[x])
                    pairs[x] += one if step >= 0 else zero
                    changes[x] += one if step > 0 else zero
                for x in range(detectors):
                    stuck[x] += row[x] if row[x] == before[x] else zero
        counts[:, band] += own
        for value in piles[band]:
            if value == value:
                plane = cube[band].ravel()
                for x in range(len(plane)):
                    plane[x] = single(np.nan) if plane[x] == value else plane[x]
        left = -1
        for x in range(detectors):
            if changes[x] > 0.1 * pairs[x]:
                if left >= 0 and x - left <= WIDEST_DEAD + 1:
                    for between in range(left + 1, x):
                        if 4 * changes[between] < min(changes[left], changes[x]):
                            share = single((between - left) / (x - left))
                            for y in range(lines):
                                row = cube[band, y]
                                row[between] = row[left] + share * (row[x] - row[left])
                left = x


@compiled(fastmath=FAST, error_model="numpy")
def _sum_steps(
    cube: Array,
    mean: Array,
    per_detail: Array,
    per_deviation: Array,
    run: Array,
    weight: Array,
    sums: Array,
) -> None:
    bands, lines, detectors = cube.shape
    zero, half = single(0), single(0.5)
    width = max(_CACHED // (bands * lines) // 64, 1) * 64
    for start in range(0, detectors - 1, width):
        count = min(width, detectors - 1 - start)
        stop = start + count
        steps = np.empty((lines, bands, count), np.float32)
        for y in range(lines):
            for band in range(bands):
                here, beside = cube[band, y, start:stop], cube[band, y, start + 1 : stop + 1]
                step, scale = steps[y, band], per_detail[band]
                for x in range(count):
                    step[x] = (beside[x] - here[x]) * scale
        centre, w = _settle(steps), np.empty(count, np.float32)
        limit = np.empty(count, np.float32)
        for y in range(lines):
            _weigh(steps[y], centre, w, limit)
            weight[run[y], start:stop] += w
            for band in range(bands):
                here, beside = cube[band, y, start:stop], cube[band, y, start + 1 : stop + 1]
                step, middle = steps[y, band], centre[band]
                shift, scale = mean[band], per_deviation[band]
                sd, sv = sums[0, run[y], band, start:stop], sums[1, run[y], band, start:stop]
                svv, svd = sums[2, run[y], band, start:stop], sums[3, run[y], band, start:stop]
                for x in range(count):
                    d = middle[x] + _clipped(step[x] - middle[x], limit[x])
                    v = (half * (here[x] + beside[x]) - shift) * scale
                    v = v if v == v else zero
                    sd[x] += w[x] * d
                    sv[x] += w[x] * v
                    svv[x] += w[x] * v * v
                    svd[x] += w[x] * v * d


@compiled(fastmath=FAST, error_model="numpy")
def _settle(steps: Array) -> Array:
    """(band, detector): the weighted mean of (line, band, detector) steps, by reweighting."""
    lines, bands, count = steps.shape
    centre = np.zeros((bands, count), np.float32)
    w, limit = np.empty(count, np.float32), np.empty(count, np.float32)
    for turn in range(_ROUNDS):
        pull, total = np.zeros((bands, count), np.float32), np.zeros((bands, count), np.float32)
        for y in range(lines):
            if turn:
                _weigh(steps[y], centre, w, limit)
            else:
                w[:], limit[:] = 1, np.inf
            for band in range(bands):
                step, middle, moved, mass = steps[y, band], centre[band], pull[band], total[band]
                for x in range(count):
                    moved[x] += w[x] * _clipped(step[x] - middle[x], limit[x])
                    mass[x] += w[x] if step[x] == step[x] else single(0)
        centre += pull / (total + single(1e-20))
    return centre


@compiled(fastmath=FAST, error_model="numpy")
def _weigh(steps: Array, centre: Array, w: Array, limit: Array) -> None:
    """Set each pixel's weight, and how far one band's step may lie from the centre."""
    zero, one = single(0), single(1)
    w[:], limit[:] = 0, 0
    for band in range(len(steps)):
        step, middle = steps[band], centre[band]
        for x in range(len(w)):
            size = abs(step[x] - middle[x])
            w[x] += size if size == size else zero
            limit[x] += one if size == size else zero
    for x in range(len(w)):
        size = w[x] / max(limit[x], one)
        w[x] = limit[x] / (single(len(steps)) * (single(_CALM) + size * size))
        limit[x] = single(_CLIP) * size + one


@compiled(inline="always")
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit) if value == value else single(0)
