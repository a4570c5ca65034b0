"""How far rebuilt bands are from the originals."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.runs import flat


def error_sums(
    values: Array, valid: Array | None, scales: Array, offsets: Array, rebuilt: Array
) -> Array:
    """Sum the errors of a block's rebuilt bands, over its `valid` (y, x) pixels.

    `values` are stored and `rebuilt` physical, both (band, y, x), so a sample's error is
    e = value × scale + offset − rebuilt. Returns (3, band): the count, Σ|e| and Σe². The results
    of several blocks add up.
    """
    bands = len(values)
    sums = np.zeros((3, bands))
    sums[0] = values[0].size if valid is None else np.count_nonzero(valid)
    _add_errors(*flat(values, valid), scales, offsets, flat(rebuilt, None)[0], sums)
    return sums


@compiled(fastmath={"reassoc", "contract"})
def _add_errors(
    values: Array, valid: Array, scales: Array, offsets: Array, rebuilt: Array, sums: Array
) -> None:
    for band in range(len(values)):
        stored, estimates = values[band], rebuilt[band]
        scale, offset = scales[band], offsets[band]
        first = second = 0.0
        for x in range(len(stored)):
            error = stored[x] * scale + offset - estimates[x]
            error = 0.0 if len(valid) and not valid[x] else error
            first += abs(error)
            second += error * error
        sums[1, band], sums[2, band] = first, second
