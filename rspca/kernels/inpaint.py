"""Filling the holes of a cube, band by band."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.guide import Guide
from rspca.kernels.heat import BORDER, batches
from rspca.kernels.holes import CUT, HOLE, KNOWN, WALL, narrow_gaps
from rspca.kernels.slopes import guided_heat
from rspca.kernels.stored import to_stored

# Pixels of slope. Slopes are a fraction of a band's deviation, so this keeps the effect of
# cutting a hole below a thousandth of that deviation.
_MOST_LEAK = 1e-3

Sides = tuple[bool, bool, bool, bool]  # top, bottom, left, right


@dataclass(frozen=True)
class Canvas:
    """A part of a scene being filled. Its cubes are C-contiguous (band, y, x)."""

    values: Array  # written in place
    held: Array  # holds data
    valid: Array  # holds data, and is not named
    named: Array | None  # (1 or band, y, x): to be filled at any size
    done: Array  # set where a sample is filled; those set beforehand are kept as they are
    nodata: Sequence[float | None]
    origin: tuple[int, int]  # the scene's row and column of the first pixel
    cut: Sides  # whether the scene goes on there


def inpaint(canvas: Canvas, wanted: Array, max_gap: int, guide: Guide | None, strict: bool) -> bool:
    """Fill the named areas and narrow gaps that reach the `wanted` pixels (y, x).

    If `strict`, give up and return False where the result would depend on what lies beyond the
    canvas.
    """
    values = canvas.values
    step = 0.0 if values.dtype.kind == "f" else 1.0
    guidable = np.zeros(wanted.shape, bool)
    for band in np.flatnonzero(guide.gain) if guide else ():
        guidable |= canvas.valid[band]
    guidable = np.pad(guidable, BORDER)

    for bands in _alike(canvas):
        state = _state(canvas, bands[0], max_gap)
        holes = state == HOLE
        if not holes.any():
            continue
        guided = holes & guidable
        # Without a guide, the bands share each batch; with one, they take turns with the memory.
        for turn in [[band] for band in bands] if guided.any() else [bands]:
            heat, tension = None, 0.0
            if guide and guide.gain[turn[0]] and guided.any():
                heat = guided_heat(
                    values, canvas.valid, turn[0], state, guided, guide, canvas.origin
                )
                tension = guide.tension[turn[0]]
            found, adrift = batches(state, wanted, guided if tension else None)
            if strict and adrift:
                return False
            for batch in found:
                if (
                    strict
                    and turn[0] == bands[0]
                    and batch.leak(wanted, _MOST_LEAK / 4) > _MOST_LEAK
                ):
                    return False
                at = batch.rows.astype(np.intp) * wanted.shape[1] + batch.cols
                for band in turn:
                    estimates = batch.solve(values[band], step, heat, tension)
                    stored = to_stored(estimates, values.dtype, canvas.nodata[band])
                    values[band].ravel()[at] = stored
                    canvas.done[band].ravel()[at] = True
    return True


def _alike(canvas: Canvas) -> Iterator[list[int]]:
    """The bands, in sets that have the same holes."""
    flags = [canvas.held, canvas.done]
    if canvas.named is not None and len(canvas.named) > 1:
        flags.append(canvas.named)
    sets: dict[bytes, list[int]] = {}
    for band in range(len(canvas.values)):
        pattern = b"".join(np.packbits(flag[band]).tobytes() for flag in flags)
        sets.setdefault(pattern, []).append(band)
    return iter(sets.values())


def _state(canvas: Canvas, band: int, max_gap: int) -> Array:
    """What each pixel of a band is to the heat equation, padded."""
    holes = narrow_gaps(canvas.held[band], max_gap)
    if canvas.named is not None:
        holes |= canvas.named[band % len(canvas.named)]
    known = canvas.valid[band] | canvas.done[band]
    inner = known * np.uint8(KNOWN) + (holes & ~known) * np.uint8(HOLE)
    state = np.pad(inner, BORDER, constant_values=WALL)
    # Near a cut, a gap that seems wide may be narrow.
    doubt = BORDER + max_gap
    margins = state[:doubt], state[-doubt:], state[:, :doubt], state[:, -doubt:]
    for margin, cut in zip(margins, canvas.cut, strict=True):
        if cut:
            margin[margin == WALL] = CUT
    return state
