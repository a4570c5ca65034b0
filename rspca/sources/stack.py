"""Sources made from others on the same grid: stacked, cropped, blanked or relabelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rspca.errors import RspcaError
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Block, Layout, Source, Storage, both, widened

_BY_COST: tuple[Storage, ...] = ("plain", "compressed", "remote", "costly")


def gather(picks: Sequence[tuple[Source, int]], grid: Grid, tags: Mapping[str, str]) -> Source:
    """One source from (source, band) pairs. Each source is read once, and only for those bands."""
    places: dict[Source, list[int]] = {}
    for place, (source, _) in enumerate(picks):
        places.setdefault(source, []).append(place)
    parts = [source.select([picks[at][1] for at in where]) for source, where in places.items()]
    if len(parts) == 1 and parts[0].layout.tags == tags:
        return parts[0]
    return Stack(parts, list(places.values()), grid, tags)


class Stack(Source):
    """The bands of several `parts`, each at its `places`."""

    def __init__(
        self, parts: list[Source], places: list[list[int]], grid: Grid, tags: Mapping[str, str]
    ) -> None:
        self.parts, self.places = parts, places
        layouts = [part.layout for part in parts]
        dtype = np.result_type(*{layout.dtype for layout in layouts})
        self.picks = {
            place: (part, band)
            for part, where in zip(parts, places, strict=True)
            for band, place in enumerate(where)
        }
        bands = tuple(
            widened(part.layout.bands[band], part.layout.dtype, dtype)
            for _, (part, band) in sorted(self.picks.items())
        )
        masked = any(layout.masked for layout in layouts)
        self.layout = Layout(
            grid=grid,
            bands=bands,
            dtype=dtype,
            tags=tags,
            masked=masked,
            tile=(max(each.tile[0] for each in layouts), max(each.tile[1] for each in layouts)),
            storage=max((layout.storage for layout in layouts), key=_BY_COST.index),
            halo=max(layout.halo for layout in layouts),
            work=max(layout.pixel_bytes for layout in layouts) + masked * len(bands),
        )

    def select(self, bands: Sequence[int]) -> Source:
        if list(bands) == list(range(len(self.picks))):
            return self
        return gather([self.picks[band] for band in bands], self.layout.grid, self.layout.tags)

    def read(self, window: Window) -> Block:
        if len(self.parts) == 1:
            return self.parts[0].read(window)
        values = np.empty((len(self.picks), *window.shape), self.layout.dtype)
        mask = fit = None
        for part, where in zip(self.parts, self.places, strict=True):
            block = part.read(window)
            for place, plane in zip(where, block.values, strict=True):
                values[place] = plane
            fit = both(fit, block.fit)
            if block.mask is not None and not block.mask.all():
                mask = np.ones(values.shape, bool) if mask is None else mask
                mask[where] = block.mask
        return Block(window, values, self.layout.nodata, mask, fit)


class Cropped(Source):
    """A window of a source."""

    def __init__(self, parent: Source, window: Window) -> None:
        self.parent, self.window = parent, window
        rows, columns = parent.layout.tile
        self.layout = replace(
            parent.layout,
            grid=parent.layout.grid.crop(window),
            tile=(min(rows, window.height), min(columns, window.width)),
        )

    def select(self, bands: Sequence[int]) -> Source:
        chosen = self.parent.select(bands)
        return self if chosen is self.parent else Cropped(chosen, self.window)

    def read(self, window: Window) -> Block:
        block = self.parent.read(window.shift(self.window.top, self.window.left))
        return replace(block, window=window)


class Screened(Source):
    """A source with the pixels that `flags` marks, or with `invert` the others, set aside.

    They are blanked, or with `blank=False` only kept out of fits.
    """

    def __init__(
        self, parent: Source, flags: Source, *, blank: bool = True, invert: bool = False
    ) -> None:
        self.parent, self.flags, self.blank, self.invert = parent, flags, blank, invert
        layout = parent.layout
        work = layout.work + flags.layout.pixel_bytes + 1
        self.layout = replace(layout, masked=layout.masked or blank, work=work)

    def select(self, bands: Sequence[int]) -> Source:
        chosen = self.parent.select(bands)
        if chosen is self.parent:
            return self
        return Screened(chosen, self.flags, blank=self.blank, invert=self.invert)

    def read(self, window: Window) -> Block:
        block = self.parent.read(window)
        keep = self.flags.read(window).values.any(axis=0) == self.invert
        if keep.all():
            return block
        if self.blank:
            return replace(block, mask=both(block.mask, keep[None]))
        return replace(block, fit=both(block.fit, keep))


class Refused(Source):
    """A source that can be described, but not read."""

    def __init__(self, layout: Layout, refusal: str) -> None:
        self.layout, self.refusal = layout, refusal

    def read(self, window: Window) -> Block:
        raise RspcaError(self.refusal)
