"""Walk a block in runs of pixels that are small enough to stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from rspca.kernels import Array

RUN_SAMPLES = 80_000
SHORTEST_RUN = 1024  # pixels; BLAS needs this many to reach its speed on many bands


def centred_runs(
    values: Array, centre: Array, dtype: DTypeLike, valid: Array | None = None
) -> Iterator[tuple[slice, Array]]:
    """Yield (rows, values − centre as a (band, pixel) matrix), with 0 where not `valid`.

    `values` is (band, y, x) in any memory order. Rows without a valid pixel may be skipped.
    The matrix is overwritten by the next one.
    """
    bands, height, width = values.shape
    step = -(-max(RUN_SAMPLES // bands, SHORTEST_RUN) // width)
    buffer = np.empty_like(values[:, :step], dtype)
    # Laid out like the buffer, so that the subtraction is one flat loop in either memory order.
    centres = np.empty_like(buffer)
    centres[...] = centre[:, None, None]
    for top in range(0, height, step):
        rows, count = slice(top, top + step), min(step, height - top)
        missing = None if valid is None or valid[rows].all() else ~valid[rows]
        if missing is not None and missing.all():
            continue
        run = buffer[:, :count]
        with np.errstate(over="ignore", invalid="ignore"):  # missing samples hold anything
            np.copyto(run, values[:, rows], casting="unsafe")
            run -= centres[:, :count]
        if missing is not None:
            run[:, missing] = 0
        yield rows, run.reshape(bands, -1)
