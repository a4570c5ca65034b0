"""A source whose impulses are replaced and whose holes are filled as it is read."""

from __future__ import annotations

import threading
import uuid
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.kernels.fill import borrowed, impulses, slopes, stencil
from rspca.kernels.fill.guide import fit_guide
from rspca.kernels.fill.holes import squares
from rspca.kernels.fill.inpaint import Canvas, Method, inpaint
from rspca.kernels.missing import in_every_band
from rspca.sources.edits import Edits, apply_edits, cache
from rspca.sources.finders import Finder
from rspca.sources.grid import Window
from rspca.sources.outline import dead_edges
from rspca.sources.references import References
from rspca.sources.sampling import textured_tiles
from rspca.sources.source import Block, Layout, Source
from rspca.sources.wide_holes import (
    CELL,
    Area,
    Solutions,
    find_areas,
    paste,
    read_named,
    solve_area,
)

# A disturbance dies away along a gap by e^-π for each of its widths.
_WIDTHS = 3
_GUIDE_VALUES = 1_500_000  # that the guide learns from
# Holes that carry a disturbance further, such as a sparse scatter of valid pixels, get more halo.
_GROWTH = (1, 2, 4)
# Where no hole is this wide, as between Landsat 7's scans, a shorter halo is tried first.
_THIN, _THIN_HALO = 15, 48


def impulse_halo(finder_halo: int) -> int:
    """How far finding and replacing impulses reads around a block."""
    return finder_halo + impulses.HALO


def fill_halo(max_gap: int, named: bool, borrows: bool = False) -> int:
    """How far filling first reads around a block; 0 if there is nothing to fill."""
    widest = max(max_gap, CELL * named)
    return max(_WIDTHS * widest + slopes.HALO if widest else 0, borrowed.HALO * borrows)


def fixed_bytes(layout: Layout) -> int:
    """For the samples that the detector and the guide learn from, and for cached edits."""
    return 25_000_000 + 400_000 * min(len(layout.bands), 250)


def copy_bytes(layout: Layout) -> int:
    """For each pixel: the private copy of a block, and its flags."""
    return len(layout.bands) * (layout.dtype.itemsize + 1)


def fill_bytes(layout: Layout, named: bool, dates: Sequence[Layout]) -> int:
    """For each pixel: more flags, the solver's images, and the edits, to all samples if areas are
    `named` and else to a quarter. Other `dates` add their blocks and their predictions."""
    bands = len(layout.bands)
    borrowing = max((date.pixel_bytes + 4 * min(len(date.bands), 13) for date in dates), default=0)
    borrowing += (4 * bands + 40) * bool(dates) + 8 * len(dates)
    return bands * (layout.dtype.itemsize + (70 if named else 16)) + 40 + borrowing


def repair(
    source: Source,
    *,
    finder: Finder | None = None,
    holes: Source | None = None,
    max_gap: int = 0,
    method: Literal["guided", "plain"] = "guided",
    references: References | None = None,
) -> Repaired:
    """`source` with impulses replaced, and with named areas and narrow gaps filled.

    Non-zero, valid samples of `holes` name areas to fill at any size, in every band if it has
    only one. Other missing samples are filled where they are in gaps of at most `max_gap`
    pixels, or within the outline of `references` and shown by one of them.

    This call reads a small sample of `source`, and the whole of `holes`.
    """
    layout = source.layout
    if holes is not None:
        shape, bands = holes.layout.grid.window.shape, len(holes.layout.bands)
        if shape != layout.grid.window.shape or bands not in (1, len(layout.bands)):
            raise RspcaError(
                f"The holes are {shape[1]} x {shape[0]} pixels in {bands} bands. Give them on the "
                f"scene's grid of {layout.grid.width} x {layout.grid.height}, in one band or in "
                f"{len(layout.bands)}."
            )
    areas = () if holes is None else find_areas(holes, references.shown if references else None)
    fitted = Method(max_gap)
    if method == "guided" and len(layout.bands) > 1:
        samples = list(_sample(source, finder, holes))
        guide = fit_guide(samples)
        fills = holes is not None or max_gap > 0 or references
        stencils = stencil.fit_stencils(samples, guide) if guide and fills else ()
        fitted = Method(max_gap, guide, stencils)
    return Repaired(source, finder, holes, fitted, areas, references)


class _Survey(NamedTuple):
    """A private copy of a block, and what is wrong with it."""

    values: Array
    held: Array | None  # holds data
    valid: Array | None  # holds data, and is not named
    named: Array | None
    impulses: tuple[Array, Array, Array]
    scores: Array


def _survey(block: Block, finder: Finder | None, holes: Source | None) -> _Survey:
    values, held = np.array(block.values, order="C"), block.valid_samples
    held = valid = None if held is None else np.array(held, order="C")
    nothing = np.empty(0, np.intp)
    band, row, col, scores = (nothing,) * 4 if finder is None else finder(values, held)
    named = None
    if holes is not None:
        named = read_named(holes, block.window)
        held = np.ones(values.shape, bool) if held is None else held
        valid = held & ~named
    keep = slice(None) if valid is None else valid[band, row, col]
    return _Survey(values, held, valid, named, (band[keep], row[keep], col[keep]), scores[keep])


def _sample(source: Source, finder: Finder | None, holes: Source | None) -> Iterator[Array]:
    """Equal tiles of textured ground, as floats with NaN at all that is to be replaced."""
    bands = len(source.layout.bands)
    tiles = textured_tiles(source, 64, int(np.clip(_GUIDE_VALUES / bands, 5000, 50_000)))
    shape = np.max([tile.window.shape for tile in tiles], axis=0)
    for tile in tiles:
        survey = _survey(tile, finder, holes)
        cube = survey.values.astype(float)
        cube[survey.impulses] = np.nan
        if survey.valid is not None:
            cube[~survey.valid] = np.nan
        yield np.pad(
            cube, [(0, 0), *((0, n) for n in shape - tile.window.shape)], constant_values=np.nan
        )


class _Memory:
    """What one process remembers of a repaired source; every unpickled copy shares it."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.solutions = Solutions()
        self.latest = threading.local()  # `edited`: what this thread's last read changed
        _memories[token] = self
        weakref.finalize(self, cache.release, token)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return _recall, (self.token,)


_memories: weakref.WeakValueDictionary[str, _Memory] = weakref.WeakValueDictionary()
# A worker's copy of a source may live for only one task, so it keeps the latest ones' memories.
_visitors: deque[_Memory] = deque(maxlen=4)


def _recall(token: str) -> _Memory:
    if (memory := _memories.get(token)) is None:
        _visitors.append(memory := _Memory(token))
    return memory


class Repaired(Source):
    """What `repair` returns."""

    def __init__(
        self,
        parent: Source,
        finder: Finder | None,
        holes: Source | None,
        method: Method,
        areas: tuple[Area, ...],
        references: References | None,
    ) -> None:
        self.parent, self.finder, self._holes = parent, finder, holes
        self._method, self._areas, self.references = method, areas, references
        self._dead = np.zeros((len(parent.layout.bands), 4), int)
        if method.max_gap:
            self._dead = dead_edges(parent, method.max_gap)
        self._memory = _Memory(uuid.uuid4().hex)
        self._impulse_halo = 0 if finder is None else impulse_halo(finder.halo)
        self._fill_halo = fill_halo(method.max_gap, holes is not None, bool(references))
        self.fills = self._fill_halo > 0

        layout = parent.layout
        # The stages' costs hold the rest; counted here too, it would halve the blocks.
        work = 0 if holes is None else holes.layout.pixel_bytes
        halo = layout.halo + self._impulse_halo + self._fill_halo
        self.layout = replace(layout, halo=halo, work=layout.work + work)

    def read(self, window: Window) -> Block:
        self._memory.latest.edited = None
        block, self._memory.latest.edited = apply_edits(*self._edits(window), self.fills)
        return block

    def reach(self, window: Window) -> Window:
        """The most of the grid that reading a window may touch."""
        most = self.layout.halo + (_GROWTH[-1] - 1) * self._fill_halo
        near = window.grow(most)
        wide = [one.window.grow(most) for one in self._areas if one.window.clip(near).size]
        (top, left), (bottom, right) = (
            extreme([np.array(one.ranges)[:, end] for one in (near, *wide)], axis=0).tolist()
            for end, extreme in enumerate((np.min, np.max))
        )
        return Window(top, left, bottom - top, right - left).clip(self.layout.grid.window)

    def changes(self, window: Window, keep: Array | None = None) -> tuple[Array, Array]:
        """See `Edited.changes`. It reads nothing if this thread has just read the window."""
        latest = getattr(self._memory.latest, "edited", None)
        if latest is None or window.clip(latest.window) != window:
            self.read(window)
        return self._memory.latest.edited.changes(window, len(self.layout.bands), keep)

    def _edits(self, window: Window) -> tuple[Block, Edits]:
        edits = cache.get(self._memory.token, window)
        if edits is not None:
            return self.parent.read(window), edits
        block = None if self._holes else self.parent.read_around(window, self._impulse_halo)
        if block is None or (self.fills and block.valid_samples is not None):
            del block
            block, edits = self._fill(window)
        else:
            edits = self._without_impulses(block)[1].inside(window)
        cache.put(self._memory.token, window, edits)
        return block.crop(window), edits

    def _without_impulses(self, block: Block) -> tuple[_Survey, Edits]:
        survey = _survey(block, self.finder, self._holes)
        if len(survey.scores):
            impulses.replace_impulses(
                survey.values, survey.valid, survey.impulses, block.nodata, self._method.guide
            )
        return survey, Edits.of(survey.values, block.window, survey.impulses, survey.scores)

    def _fill(self, window: Window) -> tuple[Block, Edits]:
        """The parent's block around a window, and the window's edits."""
        halos = [growth * self._fill_halo for growth in _GROWTH]
        for halo in [_THIN_HALO] * (halos[0] > _THIN_HALO) + halos:
            block = self.parent.read_around(window, halo + self._impulse_halo)
            survey, replaced = self._without_impulses(block)
            if survey.valid is None or survey.valid.all():
                return block, replaced.inside(window)
            if halo < halos[0] and squares(~in_every_band(survey.valid), _THIN).any():
                continue
            canvas = self._canvas(survey, block.window)
            self._paste_areas(canvas, block.window)
            wanted = np.zeros(block.window.shape, bool)
            wanted[window.grow(stencil.REACH).clip(block.window).inside(block.window)] = True
            if inpaint(canvas, wanted, self._method, halo < halos[-1]):
                break
        held, named, done = canvas.held, canvas.named, canvas.done
        for band, fills in enumerate(band.guessed for band in self.layout.bands):
            if fills:  # a value is never overwritten on a guess
                spared = np.isin(block.values[band], fills) & ~held[band]
                done[band] &= ~spared if named is None else ~spared | named[band % len(named)]
        part = (..., *window.inside(block.window))
        at = np.unravel_index(np.flatnonzero(done[part]), (len(done), *window.shape))
        filled = Edits.of(canvas.values[part], window, at, np.full(len(at[0]), np.nan, np.float32))
        return block, Edits.join([replaced.inside(window), filled])

    def _canvas(self, survey: _Survey, window: Window) -> Canvas:
        values, held, valid, named = survey[:4]
        assert held is not None and valid is not None
        (top, bottom), (left, right) = window.ranges
        grid, done = self.layout.grid, np.zeros(values.shape, bool)
        beyond = np.array([top, grid.height - bottom, left, grid.width - right])
        cut, dead = tuple(beyond > 0), (self._dead - beyond).clip(0)
        canvas = Canvas(
            values, held, valid, named, done, self.layout.nodata, (top, left), cut, dead
        )
        if not self.references:
            return canvas
        inside, holes = self.references.inside(window), ~in_every_band(valid[self.references.bands])
        if self.references.outline is not None:  # the collar needs no predictions
            holes &= inside if named is None else inside | named.max(axis=0)
        return replace(canvas, borrowed=self.references.borrowed(window, holes), inside=inside)

    def _paste_areas(self, canvas: Canvas, window: Window) -> None:
        for number, area in enumerate(self._areas):
            part = area.window.clip(window)
            if part.size and area.pixels(part).any():
                solve = partial(solve_area, area, self._read_canvas, self._method, self._fill_halo)
                solution = self._memory.solutions.get(number, self.layout, solve)
                paste(canvas, window, part, solution.read(part))

    def _read_canvas(self, window: Window) -> Canvas:
        block = self.parent.read_around(window, self._impulse_halo)
        survey, part = self._without_impulses(block)[0], (..., *window.inside(block.window))
        cubes = (np.ascontiguousarray(cube[part]) for cube in survey[:4] if cube is not None)
        return self._canvas(_Survey(*cubes, *survey[4:]), window)  # type: ignore[call-arg, arg-type]
