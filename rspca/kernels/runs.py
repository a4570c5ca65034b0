"""Cut a block into runs of pixels that are small enough to stay in the processor's cache."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled


def flat(values: Array, valid: Array | None) -> tuple[Array, Array]:
    """A (band, y, x) cube as (band, pixel), and its flags as (pixel,), or empty if all are valid.

    Both have the one memory layout that loops are compiled for.
    """
    flags = np.empty(0, bool) if valid is None else valid
    values, flags = (np.require(array, requirements=("C", "W")) for array in (values, flags))
    return values.reshape(len(values), -1), flags.ravel()


def run_length(bands: int) -> int:
    """In pixels; no power of two, at which all rows would compete for the same cache lines."""
    return 272 if bands < 16 else 528


@compiled()
def centre_run(values: Array, valid: Array, centre: Array, start: int, run: Array) -> None:
    """Set a row of `run` for each band: values − centre from pixel `start`, 0 where missing."""
    end = start + run.shape[1]
    flags = valid[start:end]
    for band in range(len(values)):
        source, target, shift = values[band, start:end], run[band], centre[band]
        if len(flags):
            for x in range(len(source)):
                step = run.dtype.type(source[x]) - shift
                target[x] = step if flags[x] else run.dtype.type(0)
        else:
            for x in range(len(source)):
                target[x] = run.dtype.type(source[x]) - shift
        for x in range(len(source), len(target)):
            target[x] = 0
