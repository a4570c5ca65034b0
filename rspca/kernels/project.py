"""Apply a linear transform to every pixel of a block."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.runs import centred_runs


def project(
    values: Array,
    valid: Array | None,
    centre: Array,
    weights: Array,
    bias: Array,
    *,
    as_bytes: bool = False,
) -> Array:
    """`weights` @ (values − `centre`) + `bias` as (channel, y, x) float32, NaN where not `valid`.

    With `as_bytes` the result is rounded and clipped to uint8 instead, and is 0 where not valid.
    """
    working = np.result_type(values.dtype, np.float32)
    rounded = centre.astype(working)
    # Rounding the centre would shift the scores of bright, flat scenes, so carry what it lost.
    bias = (bias + weights @ (rounded - centre) + 0.5 * as_bytes).astype(working)[:, None]
    weights = weights.astype(working)
    out = np.empty((len(weights), *values.shape[1:]), np.uint8 if as_bytes else np.float32)
    for rows, run in centred_runs(values, rounded, working, valid):
        target = out[:, rows].reshape(len(weights), -1)
        if as_bytes:
            levels = weights @ run
            levels += bias
            np.copyto(target, levels.clip(0, 255, out=levels), casting="unsafe")
        else:
            np.matmul(weights, run, out=target)
            target += bias
    if valid is not None:
        np.copyto(out, 0 if as_bytes else np.nan, where=~valid, casting="unsafe")
    return out


def physical(values: Array, valid: Array | None, scales: Array, offsets: Array) -> Array:
    """Stored (band, …) values × scale + offset, NaN where not `valid`; float32 if it suffices."""
    out = values.astype(np.result_type(values.dtype, np.float32))
    if valid is not None:
        np.copyto(out, np.nan, where=~valid)
    for band, scale, offset in zip(out, scales, offsets, strict=True):
        if scale != 1 or offset != 0:
            band[...] = band * scale + offset  # in float64, so that it is rounded once
    return out


def stretch_limits(channels: Array, percents: tuple[float, float]) -> Array:
    """(channel, 2): the values shown as 0 and 255, from (channel, pixel) samples.

    A channel that is flat between the percentiles takes its whole range, or else lands on grey.
    """
    low, high = np.percentile(channels, percents, axis=1)
    flat = high <= low
    low, high = (
        np.where(flat, channels.min(axis=1), low),
        np.where(flat, channels.max(axis=1), high),
    )
    margin = np.where(high <= low, np.abs(low) + 1, 0)
    return np.column_stack([low - margin, high + margin])
