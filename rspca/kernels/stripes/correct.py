"""Destriping one block."""

from collections.abc import Sequence

import numpy as np

from rspca.kernels import Array
from rspca.kernels.stored import to_stored
from rspca.kernels.stripes.detectors import Detectors
from rspca.kernels.stripes.mending import Guides, places


def destripe(
    values: Array,
    valid: Array | None,
    origin: tuple[int, int],
    nodata: Sequence[float | None],
    detectors: Detectors,
    guides: Guides,
) -> Array:
    """A stored (band, y, x) block at (row, column) with its detectors evened out, in its own type.

    Dead detectors are filled; where their samples are missing, only between valid ones. Other
    missing samples stay, as do all that have no stripe. Exact `mending.REACH` pixels from a cut.
    """
    out = np.empty_like(values)
    plane = np.empty((1, *values.shape[1:]), np.result_type(values.dtype, np.float32))
    for band, offsets in enumerate(detectors.offset):
        if not offsets.any():
            out[band] = values[band]
            continue
        detectors.even_out(values, origin, slice(band, band + 1), plane)
        held = None if valid is None else valid[band]
        out[band] = stored_like(plane[0], values[band], held, nodata[band])
    if detectors.of_block(detectors.dead, origin, values.shape).any():
        dead = detectors.dead_in(origin, values.shape)
        at = places(dead)
        estimates, enclosed = guides.estimate(out, ~dead if valid is None else valid & ~dead, at)
        filled = ~np.isnan(estimates) & (True if valid is None else valid[at] | enclosed)
        ends = np.searchsorted(at[0], np.arange(len(out) + 1))
        for band in np.flatnonzero(np.diff(ends)).tolist():
            own = ends[band] + np.flatnonzero(filled[ends[band] : ends[band + 1]])
            out[band, at[1][own], at[2][own]] = to_stored(estimates[own], out.dtype, nodata[band])
    return out


def stored_like(plane: Array, original: Array, valid: Array | None, nodata: float | None) -> Array:
    """Float `plane`, which is overwritten, with the type and missing samples of `original`."""
    if valid is None:
        return to_stored(plane, original.dtype, nodata)
    missing = ~valid
    np.copyto(plane, 1, where=missing)
    stored = to_stored(plane, original.dtype, nodata)
    np.copyto(stored, original, where=missing)
    return stored
