"""Filling the holes of a cube, band by band."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fill.guide import Guide
from rspca.kernels.fill.heat import BORDER, batches
from rspca.kernels.fill.holes import CUT, HOLE, KNOWN, WALL, narrow_gaps
from rspca.kernels.fill.slopes import guided_heat
from rspca.kernels.fill.stencil import Stencil, correct_single_pixels
from rspca.kernels.stored import to_stored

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


@dataclass(frozen=True)
class Method:
    """How holes are filled. Without a `guide`, by the plain heat equation."""

    max_gap: int
    guide: Guide | None = None
    stencils: tuple[Stencil | None, ...] = ()  # one for each band, with a guide


def inpaint(canvas: Canvas, wanted: Array, method: Method, strict: bool) -> bool:
    """Fill the named areas and narrow gaps that reach the `wanted` pixels (y, x).

    Values are final at least `stencil.REACH` pixels inside `wanted`. If `strict`, give up and
    return False where they would depend on what lies beyond the canvas.
    """
    gain = np.zeros(len(canvas.values)) if method.guide is None else method.guide.gain
    guidable = np.zeros(wanted.shape, bool)
    for band in np.flatnonzero(gain).tolist():
        guidable |= canvas.valid[band]
    guidable = np.pad(guidable, BORDER)

    for bands in _alike(canvas):
        state = _state(canvas, bands[0], method.max_gap)
        guided = (state == HOLE) & guidable
        alone = [band for band in bands if gain[band]] if guided.any() else []
        together = [band for band in bands if band not in alone]
        if together and not _fill_plain(canvas, together, state, wanted, strict):
            return False
        for band in alone:
            if not _fill_guided(canvas, band, state, guided, wanted, method, strict):
                return False
    return True


def _fill_plain(
    canvas: Canvas, bands: list[int], state: Array, wanted: Array, strict: bool
) -> bool:
    found, adrift = batches(state, wanted, None)
    for batch in found:
        if strict and batch.leaks(wanted):
            return False
        at = batch.rows * wanted.shape[1] + batch.cols
        for band in bands:
            _store(canvas, band, at, batch.solve(canvas.values[band]))
    return not (strict and adrift)


def _fill_guided(
    canvas: Canvas,
    band: int,
    state: Array,
    guided: Array,
    wanted: Array,
    method: Method,
    strict: bool,
) -> bool:
    values, guide = canvas.values, method.guide
    assert guide is not None
    heat = guided_heat(values, canvas.valid, band, state, guided, guide, canvas.origin)
    found, adrift = batches(state, wanted, guided if guide.tension[band] else None)
    filled = []
    for batch in found:
        if strict and batch.leaks(wanted):
            return False
        at = batch.rows * wanted.shape[1] + batch.cols
        estimates = batch.solve(values[band], heat, guide.tension[band])
        _store(canvas, band, at, estimates)
        filled.append((at, estimates))
    if filled and (stencil := method.stencils[band]):
        at, estimates = map(np.concatenate, zip(*filled, strict=True))
        y, x = np.divmod(at, wanted.shape[1])
        estimates += correct_single_pixels(
            values, canvas.valid, canvas.done, y, x, stencil, guide.gain
        )
        _store(canvas, band, at, estimates)
    return not (strict and adrift)


def _store(canvas: Canvas, band: int, at: Array, estimates: Array) -> None:
    canvas.values[band].ravel()[at] = to_stored(estimates, canvas.values.dtype, canvas.nodata[band])
    canvas.done[band].ravel()[at] = True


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
