"""Cut a block into runs of pixels that are small enough to stay in the processor's cache."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled


def flat(values: Array, valid: Array | None) -> tuple[Array, Array]:
    """Flatten a (band, y, x) cube to (band, pixel), and its (y, x) flags to (pixel,).

    Flags of None, which mean that all pixels are valid, become an empty array. Both results have
    the one memory layout that the loops are compiled for.
    """
    flags = np.empty(0, bool) if valid is None else valid
    values, flags = (np.require(array, requirements=("C", "W")) for array in (values, flags))
    return values.reshape(len(values), -1), flags.ravel()


def run_length(bands: int) -> int:
    """The pixels in a run. At a power of two, all bands would share a few cache lines."""
    return 272 if bands < 16 else 528


@compiled()
def centre_run(values: Array, valid: Array, centre: Array, start: int, run: Array) -> None:
    """Fill the (band, pixel) buffer `run` with values − centre, from pixel `start` onwards.

    `values` and `valid` come from `flat`. Missing pixels, and those past the end, become 0.
    """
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
