"""Sources of 0 and 1, such as the clouds that a delivery flags."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.sources.align import aligned
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Band, Block, Layout, Source


class Rule(NamedTuple):
    """The flagged values of a quality layer: `classes`, and any with all the bits of a pattern."""

    classes: Sequence[int] = ()
    patterns: Sequence[int] = ()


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


def flags_on(flags: Source, grid: Grid) -> Source:
    """Flags on another grid, by nearest pixel, and 0 beyond their extent."""
    moved = aligned(flags, grid, nearest=True)
    return Flags(moved) if moved.layout.masked else moved
