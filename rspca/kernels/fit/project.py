"""Apply a linear transform to every pixel of a block."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.runs import centre_run, flat, run_length

_FEW_WEIGHTS = 64
PERCENTS = 2.0, 98.0  # of the usual stretch


def project(
    values: Array,
    valid: Array | None,
    centre: Array,
    weights: Array,
    bias: Array,
    *,
    as_bytes: bool = False,
) -> Array:
    """Transform each pixel x of a (band, y, x) block to `weights` @ (x − `centre`) + `bias`.

    `weights` is (channel, band). Returns (channel, y, x) float32, with NaN outside the `valid`
    (y, x) pixels. With `as_bytes` it is rounded and clipped to uint8 instead, with 0 outside them.
    """
    working = np.result_type(values.dtype, np.float32)
    rounded = centre.astype(working)
    # Rounding the centre would shift the scores of bright, flat scenes, so carry what it lost.
    bias = (bias + weights @ (rounded - centre) + 0.5 * as_bytes).astype(working)
    out = np.empty((len(weights), *values.shape[1:]), np.uint8 if as_bytes else np.float32)
    levels = np.array([0, 255, 0] if as_bytes else [-np.inf, np.inf, np.nan], working)
    length = run_length(len(values))
    _project(
        *flat(values, valid), rounded, np.array(weights, working, order="C"), bias, levels,
        np.empty((len(values), length), working), np.empty((len(weights), length), working),
        out.reshape(len(out), -1),
    )  # fmt: skip
    return out


@compiled()
def _project(
    values: Array,
    valid: Array,
    centre: Array,
    weights: Array,
    bias: Array,
    levels: Array,
    run: Array,
    scores: Array,
    out: Array,
) -> None:
    low, high, missing = levels[0], levels[1], levels[2]
    for start in range(0, values.shape[1], run.shape[1]):
        centre_run(values, valid, centre, start, run)
        _multiply(weights, run, scores)
        flags = valid[start : start + run.shape[1]]
        for channel in range(len(out)):
            source, shift = scores[channel], bias[channel]
            target = out[channel, start : start + run.shape[1]]
            for x in range(len(target)):
                level = source[x] + shift
                level = low if level < low else high if level > high else level
                target[x] = missing if len(flags) and not flags[x] else level


@compiled(fastmath={"contract"})
def _multiply(weights: Array, run: Array, scores: Array) -> None:
    """scores = weights @ run. A few weights do not repay the time that loading BLAS takes."""
    if weights.size > _FEW_WEIGHTS:
        np.dot(weights, run, scores)
        return
    for channel in range(len(scores)):
        total = scores[channel]
        for x in range(len(total)):
            total[x] = 0
        for band in range(len(run)):
            weight, row = weights[channel, band], run[band]
            for x in range(len(total)):
                total[x] += weight * row[x]


def stretch_limits(channels: Array, percents: tuple[float, float]) -> Array:
    """Choose the values to show as 0 and 255: two percentiles of (channel, pixel) samples.

    Returns (channel, 2). A channel that is flat between the percentiles takes its whole range, and
    a constant one is shown as mid grey.
    """
    low, high = np.percentile(channels, percents, axis=1)
    low, high = np.where(high <= low, [channels.min(axis=1), channels.max(axis=1)], [low, high])
    margin = np.where(high <= low, np.abs(low) + 1, 0)
    return np.column_stack([low - margin, high + margin])
