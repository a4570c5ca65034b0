"""Filling the holes of a cube, band by band."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fill.borrowed import Borrowed
from rspca.kernels.fill.guide import Guide
from rspca.kernels.fill.heat import Batch, Loan, batches
from rspca.kernels.fill.holes import BORDER, CUT, HOLE, KNOWN, WALL, narrow_gaps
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
    dead: Array  # (band, 4): at each side, the lines that are gaps though they end the scene
    borrowed: Borrowed | None = None
    inside: Array | None = None  # (y, x): where missing data of any width is filled if borrowed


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
        borrowed = canvas.borrowed if canvas.borrowed and canvas.borrowed.bands[bands[0]] else None
        state = _state(canvas, bands[0], method.max_gap, borrowed)
        guided = (state == HOLE) & guidable
        alone = [band for band in bands if gain[band]] if guided.any() else []
        together = [band for band in bands if band not in alone]
        loan = Loan(borrowed, np.zeros_like(guidable)) if borrowed else None
        if together and not _fill_alike(
            canvas, together, batches(state, wanted, None, loan), wanted, strict
        ):
            return False
        loan = Loan(borrowed, guidable) if borrowed else None
        for band in alone:
            if not _fill_guided(canvas, band, state, guided, wanted, method, loan, strict):
                return False
    return True


def coarsened(canvas: Canvas, cell: int) -> tuple[Array, Array, Array, Array]:
    """`values`, `held`, `valid` and `named` for square cells: the mean of the valid samples in
    each, and whether any of its samples is flagged."""

    def summed(plane: Array, dtype: type) -> Array:
        rows, columns = (np.arange(0, size, cell) for size in plane.shape[-2:])
        return np.add.reduceat(np.add.reduceat(plane, columns, -1, dtype), rows, -2, dtype)

    assert canvas.named is not None
    means = [
        to_stored(
            summed(np.where(valid, plane, 0), float) / summed(valid, int).clip(1), plane.dtype, None
        )
        for plane, valid in zip(canvas.values, canvas.valid, strict=True)
    ]
    held, valid, named = (summed(one, bool) for one in (canvas.held, canvas.valid, canvas.named))
    return np.stack(means), held, valid, named


def _fill_alike(
    canvas: Canvas,
    bands: list[int],
    holes: tuple[Iterator[Batch], bool],
    wanted: Array,
    strict: bool,
) -> bool:
    """Fill bands that have the same holes, and no other band to guide them there."""
    found, adrift = holes
    for batch in found:
        if strict and batch.leaks(wanted):
            return False
        at = batch.rows * wanted.shape[1] + batch.cols
        for band in bands:
            _store(canvas, band, at, batch.solve(canvas.values, band))
    return not (strict and adrift)


def _fill_guided(
    canvas: Canvas,
    band: int,
    state: Array,
    guided: Array,
    wanted: Array,
    method: Method,
    loan: Loan | None,
    strict: bool,
) -> bool:
    values, guide = canvas.values, method.guide
    assert guide is not None
    heat = guided_heat(values, canvas.valid, band, state, guided, guide, canvas.origin)
    found, adrift = batches(state, wanted, guided if guide.tension[band] else None, loan)
    filled = []
    for batch in found:
        if strict and batch.leaks(wanted):
            return False
        at = batch.rows * wanted.shape[1] + batch.cols
        estimates = batch.solve(values, band, heat, guide.tension[band])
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
        pattern += bytes([bool(canvas.borrowed and canvas.borrowed.bands[band])])
        sets.setdefault(pattern + canvas.dead[band].tobytes(), []).append(band)
    return iter(sets.values())


def _state(canvas: Canvas, band: int, max_gap: int, borrowed: Borrowed | None) -> Array:
    """What each pixel of a band is to the heat equation, padded."""
    shown = canvas.held[band]
    if borrowed and canvas.inside is not None:
        shown = shown | (canvas.inside & borrowed.covered[BORDER:-BORDER, BORDER:-BORDER])
    holes = narrow_gaps(shown, max_gap) | shown
    for turns, lines in zip((0, 2, 3, 1), canvas.dead[band], strict=True):
        edge = np.rot90(holes, turns)
        if 0 < lines < len(edge):  # they reach as far as the line beside them does
            edge[:lines] = edge[lines]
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
