"""Spatial evidence of impulses: samples that stand clear of their eight neighbours."""

from collections.abc import Iterator

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled

_STRIP_SAMPLES = 1 << 18  # a strip stays in the processor's cache from being filled to being read
_BATCH_SAMPLES = 1 << 14


def _strips(values: Array, valid: Array | None, bands: Array) -> Iterator[tuple[int, Array]]:
    """Cut these bands of a cube into runs of rows, and yield each with its first row's number.

    A strip is (band, rows + 2, columns + 2) in a floating type that holds the values exactly, with
    NaN where a sample is missing or past the cube's edge. The next strip overwrites it.
    """
    _, height, width = values.shape
    step = max(_STRIP_SAMPLES // (len(bands) * (width + 2)), 8)
    memory = np.empty(len(bands) * (step + 2) * (width + 2), _exact_float(values))
    # A slice takes a view, where an index array would copy.
    index = slice(bands[0], bands[-1] + 1) if np.ptp(bands) < len(bands) else bands
    for top in range(0, height, step):
        rows = min(step, height - top)
        first, end = max(top - 1, 0), min(top + rows + 1, height)
        present = None if valid is None else valid[index, first:end]
        if present is not None and not present.any():
            continue
        strip = memory[: len(bands) * (rows + 2) * (width + 2)].reshape(-1, rows + 2, width + 2)
        strip[:, :: rows + 1] = strip[:, :, :: width + 1] = np.nan
        inside = strip[:, first - top + 1 : end - top + 1, 1:-1]
        inside[...] = values[index, first:end]
        if present is not None and not present.all():
            np.copyto(inside, np.nan, where=~present)
        yield top, strip


def candidate_batches(
    values: Array, valid: Array | None, bands: Array, margins: Array
) -> Iterator[tuple[Array, ...]]:
    """Rows, columns and patches of pixels with an outlier in one of these bands, in batches.

    An outlier is more than its band's margin above, or below, all but two of its valid neighbours.
    """
    batch, size, step = [], 0, _BATCH_SAMPLES // len(bands)
    with np.errstate(over="ignore"):
        margins = margins.astype(_exact_float(values))
    for top, strip in _strips(values, valid, bands):
        marks = np.zeros(strip.shape[1:], bool)
        _mark_outliers(strip, margins, marks)
        positions = np.flatnonzero(marks)
        for start in range(0, len(positions), step):
            part = positions[start : start + step]
            rows, cols = np.divmod(part, strip.shape[2])
            batch.append((rows + (top - 1), cols - 1, _patches_at(strip, part)))
            size += len(part)
            if size >= step:
                yield tuple(map(np.concatenate, zip(*batch, strict=True)))
                batch, size = [], 0
    if batch:
        yield tuple(map(np.concatenate, zip(*batch, strict=True)))


def _exact_float(values: Array) -> np.dtype:
    return np.result_type(values.dtype, np.float32)


@compiled()
def _mark_outliers(strip: Array, margins: Array, marks: Array) -> None:
    for band in range(strip.shape[0]):
        margin = margins[band]
        for y in range(1, strip.shape[1] - 1):
            above, row, below, out = (
                strip[band, y - 1],
                strip[band, y],
                strip[band, y + 1],
                marks[y],
            )
            for x in range(len(row) - 2):
                value = row[x + 1]
                # NaN compares false, so a missing neighbour rivals nothing.
                over = under = np.int32(0)
                for other in (
                    above[x], above[x + 1], above[x + 2], row[x], row[x + 2],
                    below[x], below[x + 1], below[x + 2],
                ):  # fmt: skip
                    over = np.int32(over + (other >= value - margin))
                    under = np.int32(under + (other <= value + margin))
                out[x + 1] |= ((over <= 2) | (under <= 2)) & (value == value)


def _patches_at(strip: Array, positions: Array) -> Array:
    """The 3×3 patches around flat positions of a strip's plane: (pixel, band, 9)."""
    width = strip.shape[2]
    offsets = np.array([-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1, 0])
    patches = np.empty((len(positions), len(strip), 9), strip.dtype)
    _gather(strip.reshape(len(strip), -1), positions, offsets, patches)
    return patches


@compiled()
def _gather(planes: Array, positions: Array, offsets: Array, patches: Array) -> None:
    for pixel in range(len(positions)):
        for band in range(len(planes)):
            for place in range(9):
                patches[pixel, band, place] = planes[band, positions[pixel] + offsets[place]]
