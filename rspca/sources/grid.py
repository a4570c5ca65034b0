"""Where pixels lie: a scene's grid, and rectangles of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC


class Window(NamedTuple):
    """A rectangle of a grid, in whole pixels."""

    top: int
    left: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """(first row, end row), (first column, end column), as rasterio takes a window."""
        return (self.top, self.top + self.height), (self.left, self.left + self.width)

    def grow(self, halo: int) -> Window:
        return Window(
            self.top - halo, self.left - halo, self.height + 2 * halo, self.width + 2 * halo
        )

    def shift(self, rows: int, columns: int) -> Window:
        return Window(self.top + rows, self.left + columns, self.height, self.width)

    def clip(self, other: Window) -> Window:
        """The part inside `other`; its size is 0 if there is none."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        right = min(self.left + self.width, other.left + other.width)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def inside(self, outer: Window) -> tuple[slice, slice]:
        """Slices that take this window from an array that covers `outer`."""
        rows, columns = self.shift(-outer.top, -outer.left).ranges
        return slice(*rows), slice(*columns)

    def split(self, height: int, width: int) -> list[Window]:
        """Its parts on a lattice of that cell size laid from the grid's origin, row by row."""
        (top, bottom), (left, right) = self.ranges
        return [
            Window(row, column, height, width).clip(self)
            for row in range(top - top % height, bottom, height)
            for column in range(left - left % width, right, width)
        ]


@dataclass(frozen=True)
class Grid:
    """Size and georeferencing. `transform` is None where the scene has no geotransform."""

    height: int
    width: int
    crs: CRS | None = None
    transform: Affine | None = None
    gcps: tuple[GroundControlPoint, ...] = ()
    gcp_crs: CRS | None = None
    rpcs: RPC | None = None

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def affine(self) -> Affine:
        """(column, row) to (x, y); without a geotransform, x and y are in pixels."""
        return Affine.identity() if self.transform is None else self.transform

    def crop(self, window: Window) -> Grid:
        """The grid of `window`, with every kind of georeferencing moved to its corner."""
        top, left = window.top, window.left
        moved = self.affine * Affine.translation(left, top)
        gcps = tuple(
            GroundControlPoint(
                **{**point.asdict(), "row": point.row - top, "col": point.col - left}
            )
            for point in self.gcps
        )
        rpcs = self.rpcs
        if rpcs is not None:
            offsets = {"line_off": rpcs.line_off - top, "samp_off": rpcs.samp_off - left}
            rpcs = RPC(**{**rpcs.to_dict(), **offsets})
        return replace(
            self,
            height=window.height,
            width=window.width,
            transform=None if self.transform is None else moved,
            gcps=gcps,
            rpcs=rpcs,
        )
