"""Sources of 0 and 1, such as the clouds that a delivery flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.sources.align import aligned
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Band, Block, Layout, Source, both


class Rule(NamedTuple):
    """The flagged values of a quality layer: `classes`, and any with all the bits of a pattern."""

    classes: Sequence[int] = ()
    patterns: Sequence[int] = ()

    def plus(self, other: "Rule") -> "Rule":
        """The rule that flags what either flags."""
        return Rule(*(sorted({*mine, *its}) for mine, its in zip(self, other, strict=True)))


def flag_layout(grid: Grid, names: Sequence[str], work: int = 0) -> Layout:
    bands = tuple(Band(name) for name in names)
    return Layout(grid=grid, bands=bands, dtype=np.dtype("uint8"), work=work)


def flag_block(window: Window, flags: Array) -> Block:
    return Block(window, flags.view("uint8"), (None,) * len(flags))


class Flags(Source):
    """1 where a valid sample is not zero or, given a rule, is flagged by it."""

    def __init__(self, parent: Source, rule: Rule | None = None) -> None:
        self.parent, self.rule = parent, rule
        layout = parent.layout
        flags = flag_layout(layout.grid, [band.name for band in layout.bands], layout.pixel_bytes)
        self.layout = replace(flags, tile=layout.tile, storage=layout.storage)

    def read(self, window: Window) -> Block:
        block = self.parent.read(window)
        values, valid = block.values, block.valid_samples
        if valid is not None:
            values = np.where(valid, values, 0)
        if self.rule is None:
            return flag_block(window, values != 0)
        tests = [values == label for label in self.rule.classes]
        if self.rule.patterns:
            bits = values if values.dtype == "uint16" else values.astype("int64")
            tests += [bits & pattern == pattern for pattern in self.rule.patterns]
        return flag_block(window, np.logical_or.reduce(tests))


class AnyOf(Source):
    """One band on `grid`: 1 where any band of any of the flags is."""

    def __init__(self, flags: Sequence[Source], grid: Grid, name: str) -> None:
        self.flags = [flags_on(source, grid) for source in flags]
        self.layout = flag_layout(grid, [name], max(f.layout.pixel_bytes for f in self.flags))

    def read(self, window: Window) -> Block:
        found = [source.read(window).values.any(axis=0) for source in self.flags]
        return flag_block(window, np.logical_or.reduce(found)[None])


class Unsaturated(Source):
    """A source whose pixels stay out of fits where a band has its `saturated` value."""

    def __init__(self, parent: Source, limits: Mapping[int, float]) -> None:
        self.parent, self.limits, self.layout = parent, limits, parent.layout

    def select(self, bands: Sequence[int]) -> Source:
        return unsaturated(self.parent.select(bands))

    def read(self, window: Window) -> Block:
        block = self.parent.read(window)
        fit = block.fit
        for band, limit in self.limits.items():
            # Most blocks have none, and a maximum is quicker to find than a mask.
            if block.values[band].max() >= limit:
                fit = both(fit, block.values[band] != limit)
        return block if fit is block.fit else replace(block, fit=fit)


def unsaturated(source: Source) -> Source:
    """`source` with its saturated pixels kept out of fits; itself if no band says what they are."""
    bands = enumerate(source.layout.bands)
    limits = {index: band.saturated for index, band in bands if band.saturated}
    return Unsaturated(source, limits) if limits else source


def flags_on(flags: Source, grid: Grid) -> Source:
    """Flags on another grid, by nearest pixel, and 0 beyond their extent."""
    moved = aligned(flags, grid, nearest=True)
    return Flags(moved) if moved.layout.masked else moved
