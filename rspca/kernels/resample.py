"""Bilinear and area-average resampling that never mixes missing samples in.

Coordinates are in native pixels from the grid's corner, so pixel i spans [i, i + 1). An output
sample is Σ w v / Σ w over its valid native samples v, rounded to the stored type.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array

AVERAGE_FROM = 1.5  # native pixels per output pixel, beyond which bilinear would skip some


class Taps(NamedTuple):
    """Along one axis, the native pixels that make each output pixel."""

    pixels: Array  # (output, tap)
    weight: Array  # (output, tap); each row sums to 1
    nearest: Array  # (output,): the pixel that holds the output's centre

    def shift(self, by: int) -> "Taps":
        return Taps(self.pixels + by, self.weight, self.nearest + by)


def containing(centres: Array) -> Array:
    """The pixel that holds each coordinate. One on a border goes to the later, despite rounding."""
    return np.floor(centres + 1e-6).astype(np.intp)


def axis_taps(centres: Array, step: float, size: int) -> Taps:
    """Taps for outputs centred on `centres`, each `step` wide, on an axis of `size` pixels."""
    # Bilinear weights are the overlaps of a box one native pixel wide.
    width = step if step >= AVERAGE_FROM else 1.0
    start = (centres - width / 2)[:, None]
    index = containing(start) + np.arange(int(np.ceil(width - 1e-6)) + 1)
    overlap = np.minimum(index + 1, start + width) - np.maximum(index, start)
    weight = np.where((overlap > 1e-6) & (index >= 0) & (index < size), overlap, 0.0)
    weight /= weight.sum(axis=1, keepdims=True)
    return Taps(index.clip(0, size - 1), weight, containing(centres).clip(0, size - 1))


def resample(
    values: Array, valid: Array | None, rows: Taps, columns: Taps
) -> tuple[Array, Array | None]:
    """Resample (band, y, x) values along both axes; return them and which are valid.

    A bilinear output is valid where the sample under its centre is, so that gaps keep their
    size; an average is valid where at least half of its area is.
    """
    shape = len(rows.pixels), len(columns.pixels)
    result = np.empty((len(values), *shape), values.dtype)
    kept = None if valid is None else np.ones(result.shape, bool)
    blend, rounded = _compiled(), values.dtype.kind != "f"
    taps = rows.pixels, rows.weight, columns.pixels.astype(np.uintp), columns.weight
    for band, plane in enumerate(values):
        if valid is None or kept is None or valid[band].all():
            blend(np.require(plane, requirements=("C", "W")), *taps, rounded, result[band])
            continue
        if not valid[band].any():
            result[band], kept[band] = 0, False
            continue
        total, lost = np.empty(shape), np.empty(shape)
        blend(np.where(valid[band], plane, 0).astype(float, order="C"), *taps, False, total)
        blend((~valid[band]).astype(float, order="C"), *taps, False, lost)
        if max(rows.pixels.shape[1], columns.pixels.shape[1]) > 2:
            kept[band] = lost <= 0.5 + 1e-9
        else:
            kept[band] = valid[band][rows.nearest][:, columns.nearest]
        result[band] = weighted_mean(total, lost, kept[band], rounded)
    return result, kept


def step_off(values: Array, mark: np.generic) -> Array:
    """`values`, with those that landed on the nodata value moved to the next one up."""
    if values.dtype.kind == "f":
        above = np.nextafter(mark, np.finfo(values.dtype).max)
    elif np.iinfo(values.dtype).min < mark < np.iinfo(values.dtype).max:  # type: ignore[operator]
        above = values.dtype.type(mark.item() + 1)
    else:
        return values  # no mean of other values reaches the end of the type's range
    hit = values == mark
    return np.where(hit, above, values) if hit.any() else values


def weighted_mean(total: Array, lost: Array | float, kept: Array, rounded: bool) -> Array:
    """`total` / (1 − `lost`) where `kept`, else 0. `lost` is the weight of the missing samples."""
    # `lost` is exactly 0 away from missing samples, so the result there does not depend on
    # whether the block holds any.
    mean = np.divide(total, 1 - lost, out=np.zeros_like(total), where=kept)
    return np.rint(mean, out=mean) if rounded else mean


@cache
def _compiled() -> Callable[..., None]:
    from rspca.kernels.compiled import compiled

    return compiled()(_blend)


def _blend(
    plane: Array,
    row_index: Array,
    row_weight: Array,
    column_index: Array,
    column_weight: Array,
    rounded: bool,
    out: Array,
) -> None:
    height, width = out.shape
    depth, reach = row_index.shape[1], column_index.shape[1]
    # Each native row is resampled across once, and kept while output rows still need it.
    lines, held, total = np.empty((depth, width)), np.full(depth, -1), np.empty(width)
    for y in range(height):
        total[:] = 0.0
        for tap in range(depth):
            row, weight = row_index[y, tap], row_weight[y, tap]
            line, native = lines[row % depth], plane[row]
            if held[row % depth] != row:
                held[row % depth] = row
                if reach == 2:
                    for x in range(width):
                        line[x] = (
                            column_weight[x, 0] * native[column_index[x, 0]]
                            + column_weight[x, 1] * native[column_index[x, 1]]
                        )
                else:
                    for x in range(width):
                        value = 0.0
                        for k in range(reach):
                            value += column_weight[x, k] * native[column_index[x, k]]
                        line[x] = value
            for x in range(width):
                total[x] += weight * line[x]
        if rounded:
            for x in range(width):
                out[y, x] = np.rint(total[x])
        else:
            for x in range(width):
                out[y, x] = total[x]
