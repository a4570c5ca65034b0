"""The one way to pixels: a source has metadata, and reads blocks in the stored type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from rspca.kernels import Array
from rspca.kernels.missing import in_every_band, physical, stored_nodata, valid_samples
from rspca.sources.grid import Grid, Window

Storage = Literal["plain", "compressed", "remote", "costly"]


@dataclass(frozen=True)
class Band:
    """One layer of a scene. Its physical value is stored × `scale` + `offset`."""

    name: str
    wavelength: float | None = None  # nm
    fwhm: float | None = None  # nm
    scale: float = 1.0
    offset: float = 0.0
    nodata: float | None = None  # stored units
    unit: str | None = None
    color: str = "undefined"  # the name of a rasterio ColorInterp
    tags: Mapping[str, str] = field(default_factory=dict)
    described: bool = True  # False where `name` was not in the input, but made from a position
    shared_name: str | None = None  # the input's, where it repeats and `name` was numbered
    guessed: tuple[float, ...] = ()  # stored values taken for a collar, which are never filled
    left_out: str | None = None  # why it is not used unless named: "thermal", "empty", ...
    saturated: float | None = None  # the stored value of a saturated sample, which is not fitted


class _Kept:
    """`cached_property` without the lock that, in Python 3.11, all instances wait for."""

    def __init__(self, compute: Callable[[Any], Array | None]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type) -> Array | None:
        vars(instance)[self.compute.__name__] = value = self.compute(instance)
        return value


@dataclass(frozen=True)
class Block:
    """The stored values of a window. Treat its arrays as read-only: they may be shared."""

    window: Window
    values: Array  # (band, y, x)
    nodata: tuple[float | None, ...]
    mask: Array | None = None  # (1 or band, y, x); False where missing whatever the value
    fit: Array | None = None  # (y, x); False where a pixel stays out of every fit

    @_Kept
    def _unmarked(self) -> Array | None:
        return valid_samples(self.values, self.nodata)

    @_Kept
    def valid_samples(self) -> Array | None:
        """(band, y, x), True where a sample holds data; None if all do."""
        valid = self._unmarked
        if self.mask is None or self.mask.all():
            return valid
        return np.broadcast_to(self.mask, self.values.shape) if valid is None else valid & self.mask

    @_Kept
    def valid(self) -> Array | None:
        """(y, x), True where every band holds data; None if that is everywhere."""
        flags = (self._unmarked, self.mask)
        return both(*(None if flag is None else in_every_band(flag) for flag in flags))

    @property
    def fitted(self) -> Array | None:
        """(y, x), True where a pixel enters a fit; None if all do."""
        return both(self.valid, self.fit)

    def crop(self, window: Window) -> Block:
        """The pixels of a window inside this block's."""
        if window == self.window:
            return self
        part = (..., *window.inside(self.window))
        mask = None if self.mask is None else self.mask[part]
        fit = None if self.fit is None else self.fit[part]
        return Block(window, self.values[part], self.nodata, mask, fit)

    def take(self, bands: Sequence[int]) -> Block:
        """These bands, in this order."""
        index = list(bands)
        mask = self.mask if self.mask is None or len(self.mask) == 1 else self.mask[index]
        nodata = tuple(self.nodata[band] for band in index)
        return Block(self.window, self.values[index], nodata, mask, self.fit)


def both(first: Array | None, second: Array | None) -> Array | None:
    """The conjunction of two masks, where None stands for True everywhere."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Everything about a source but its pixels."""

    grid: Grid
    bands: tuple[Band, ...]
    dtype: np.dtype
    tags: Mapping[str, str] = field(default_factory=dict)
    masked: bool = False  # whether blocks may carry a `mask`
    # Rows and columns that cost as much to read in part as whole; blocks are multiples of it.
    tile: tuple[int, int] = (1, 1)
    # How the bytes are kept; "costly" (JPEG 2000) is worth decoding once into scratch space.
    storage: Storage = "plain"
    halo: int = 0  # how far a read reaches beyond its window, through all the sources behind it
    work: int = 0  # bytes held per pixel during a read, beyond the block that it returns

    @property
    def nodata(self) -> tuple[float | None, ...]:
        return tuple(band.nodata for band in self.bands)

    @property
    def scales(self) -> Array:
        return np.array([band.scale for band in self.bands])

    @property
    def offsets(self) -> Array:
        return np.array([band.offset for band in self.bands])

    @property
    def pixel_bytes(self) -> int:
        """Bytes held per pixel while a block is read."""
        return len(self.bands) * self.dtype.itemsize + self.work


def physical_block(block: Block, layout: Layout) -> Array:
    """(band, y, x) floats in physical units, NaN where missing."""
    return physical(block.values, block.valid_samples, layout.scales, layout.offsets)


class Source(ABC):
    """Where stored values are read from.

    A source never changes, can be read from many threads at once, and can be pickled: no file
    handle or lock goes with it.
    """

    layout: Layout

    @abstractmethod
    def read(self, window: Window) -> Block:
        """All bands of a window that lies inside the grid."""

    def read_around(self, window: Window, halo: int) -> Block:
        """A window with as much of its halo as lies inside the grid."""
        return self.read(window.grow(halo).clip(self.layout.grid.window))

    def select(self, bands: Sequence[int]) -> Source:
        """These bands, in this order. Sources that can skip reading the others override this."""
        if list(bands) == list(range(len(self.layout.bands))):
            return self
        return _Selection(self, tuple(bands))


class _Selection(Source):
    def __init__(self, parent: Source, bands: tuple[int, ...]) -> None:
        self.parent, self.index = parent, bands
        self.layout = replace(
            parent.layout,
            bands=tuple(parent.layout.bands[band] for band in bands),
            work=parent.layout.pixel_bytes,
        )

    def read(self, window: Window) -> Block:
        return self.parent.read(window).take(self.index)


def widened(band: Band, stored: np.dtype, dtype: np.dtype) -> Band:
    """`band` with the nodata value that its samples have once converted to a wider type."""
    if stored == dtype or band.nodata is None or stored.kind == "c":
        return band
    mark = stored_nodata(band.nodata, stored)
    return replace(band, nodata=None if mark is None else float(mark))
