"""Tell fill that a file does not declare from data that happens to have the same value."""

import numpy as np

from rspca.kernels import Array

RUN = 6  # zeros in a line make a gap; impulses and dark pixels come singly or in small clumps
MARKERS = (-999, -9999, -32767, -32768, -99999, 9999, 32767, 65535)
STEP = 4  # how much higher a collar's edge is than the steps between pixels of the image
VARIED = 0.4  # share of neighbours that differ, below which an image is a map of flat classes
LONG = 12  # pixels that a border of an unusual value must reach; resampling makes smaller patches


def is_marker(fill: Array) -> bool:
    """Whether the (band,) values are all one of those that software writes for missing data."""
    return bool(
        (fill == fill[0]).all() and (fill[0].item() in MARKERS or abs(float(fill[0])) > 1e30)
    )


def zero_gaps(zero: Array, outside: Array) -> Array:
    """Flag the zeros that belong to a gap: those in a line of RUN, and those that touch one.

    `zero` is (y, x). `outside` flags the pixels that are missing anyway, which count as such a
    line. The result is exact RUN pixels or more from the arrays' edges.
    """
    gap, empty = outside.copy(), zero | outside
    for lines, found in ((empty, gap), (empty.T, gap.T)):
        count = max(len(lines) - RUN + 1, 0)
        starts = np.logical_and.reduce([lines[at : at + count] for at in range(RUN)])
        for at in range(RUN):
            found[at : at + count] |= starts
    for found in (gap, gap.T):
        found[1:] |= found[:-1]
        found[:-1] |= found[1:].copy()
    return gap & zero


def is_collar(values: Array, valid: Array, fill: Array) -> bool:
    """Whether the pixels that equal `fill` are a border around the image, and not a part of it.

    `values` is a (band, y, x) window across their edge, `valid` its (y, x) flags, and `fill` has
    a value for each band. Rain, sea level and saturated cloud fade into their constant, band by
    band. A collar ends in a step, or in all of several bands at once.
    """
    same = values == fill[:, None, None]
    flat = same.all(axis=0) & valid
    image, usual = valid & ~flat, is_marker(fill) or not fill.any()
    if not (usual or max(flat.any(axis=0).sum(), flat.any(axis=1).sum()) >= LONG):
        return False
    if is_marker(fill) and not same[:, image].any():
        return True
    beside, texture = _edge(values, flat, image)
    if not (beside.any() and texture.any()):
        return usual and len(values) > 1
    if not usual and np.mean(texture > 0) < VARIED:
        return False
    if _ends_in_step(values, fill, beside, texture):
        return True
    low, high = values[:, image].min(axis=1), values[:, image].max(axis=1)
    foreign = usual or ((fill < low) | (fill > high)).all()
    fading = same[:, beside].mean(axis=0) > 0.1  # a few noisy bands of many reach zero anywhere
    return bool(len(values) > 1 and foreign and fading.mean() < 0.1)


def ragged_bands(values: Array, valid: Array, fill: Array) -> list[int]:
    """The bands in which a collar of zeros or a marker ends in a step, if each at its own place.

    A scanner's bands start some pixels apart, so the pixels beside its collar lack some of them.
    The arguments are those of `is_collar`. The list is empty where the bands end together.
    """
    same = values == fill[:, None, None]
    flat = same.all(axis=0) & valid
    beside = _edge(values[:1], flat, valid & ~flat)[0]
    if (fill.any() and not is_marker(fill)) or not same[:, beside].any():
        return []
    stepped = [
        band
        for band, (plane, own) in enumerate(zip(values[:, None], same, strict=True))
        if _ends_in_step(plane, fill[[band]], *_edge(plane, own & valid, ~own & valid))
    ]
    lacking = same[stepped][:, beside].any(axis=0)
    return stepped if 2 * len(stepped) >= len(values) and lacking.mean() >= 0.5 else []


def _edge(values: Array, flat: Array, image: Array) -> tuple[Array, Array]:
    """The (y, x) pixels of the image that touch the flat area, and the differences between
    neighbours in the image, summed over the bands."""
    beside, steps = np.zeros_like(flat), []
    for axis in (0, 1):
        cube = np.moveaxis(values, 1 + axis, 1).astype(float)
        edge, border, data = (np.moveaxis(flags, axis, 0) for flags in (beside, flat, image))
        edge[1:] |= data[1:] & border[:-1]
        edge[:-1] |= data[:-1] & border[1:]
        pairs = data[1:] & data[:-1]
        steps.append(np.abs(cube[:, 1:][:, pairs] - cube[:, :-1][:, pairs]).sum(axis=0))
    return beside, np.concatenate(steps)


def _ends_in_step(values: Array, fill: Array, beside: Array, texture: Array) -> bool:
    if not (beside.any() and texture.any()):
        return False
    jumps = np.abs(values[:, beside] - fill[:, None].astype(float)).sum(axis=0)
    return bool(np.median(jumps) > STEP * np.median(texture[texture > 0]))
