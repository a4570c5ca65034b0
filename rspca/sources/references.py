"""Other dates of a scene's ground, from which its holes take their detail."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fill.borrowed import Borrowed, borrow
from rspca.kernels.fill.transfer import Transfer, fit_transfer
from rspca.kernels.fit.alteration import fit_alteration
from rspca.sources.align import aligned
from rspca.sources.geometry import footprint, pixel_size
from rspca.sources.grid import Window
from rspca.sources.pairs import common_sample, paired
from rspca.sources.scene import Scene
from rspca.sources.source import Block, Source
from rspca.sources.stack import Screened

_UNEXPLAINED = 0.995  # the share of a layer's detail that a scene of another place leaves


@dataclass(frozen=True)
class References:
    """Dates on one layer's grid, the one that predicts it best first."""

    numbers: tuple[int, ...]  # their places among those that were offered
    sources: tuple[Source, ...]
    transfers: tuple[Transfer, ...]
    # Within this `convex_outline`, missing data of any width is filled where a date shows it.
    outline: Array | None = None

    @property
    def bands(self) -> Array:
        """Flags of the layer's bands that every date predicts."""
        return np.asarray(np.isfinite([one.mean for one in self.transfers]).all(axis=0))

    def borrowed(self, window: Window, holes: Array) -> Borrowed | None:
        """Their predictions for the `holes` (y, x) of a window."""
        blocks = (source.read(window) for source in self.sources)
        return borrow(
            holes, self.bands, self.transfers, ((one.values, one.valid_samples) for one in blocks)
        )

    def inside(self, window: Window) -> Array:
        """(y, x): which pixels of a window lie within the outline."""
        if self.outline is None:
            return np.zeros(window.shape, bool)
        first, end = self.outline[slice(*window.ranges[0])].T.clip(-1, 2**30).astype(np.int32)
        columns = np.arange(*window.ranges[1], dtype=np.int32)
        return (first[:, None] <= columns) & (columns < end[:, None])

    def shown(self, window: Window) -> Array:
        """(y, x): which pixels of a window some date shows."""
        shown = np.zeros(window.shape, bool)
        for source, transfer in zip(self.sources, self.transfers, strict=True):
            block = source.read(window)
            shown |= transfer.features.shown(block.values, block.valid_samples)
        return shown


def fit_references(layer: Source, dates: Sequence[Source]) -> References | None:
    """Fit a layer to each of the `dates` that shows enough of the same ground, if any does."""
    grid, split, fitted = layer.layout.grid, len(layer.layout.bands), []
    for number, date in enumerate(dates):
        if (window := footprint(date.layout.grid, grid)).size:
            moved = aligned(date, grid)
            sample = common_sample(paired(layer, moved), split, window)
            transfer = fit_transfer(sample, split)
            # Clouds in the layer leave much unexplained too, but not its unchanged ground.
            if transfer and (transfer.error < _UNEXPLAINED or fit_alteration(sample, split)):
                fitted.append((number, moved, transfer))
    fitted.sort(key=lambda one: one[2].error)
    if not fitted:
        return None
    numbers, sources, transfers = zip(*fitted, strict=True)
    return References(numbers, sources, transfers)


def clear(scene: Scene) -> Source:
    """A scene's bands in use, missing where its product flags cloud or shadow."""
    return replace(scene, mask_clouds=True).source if scene.clouds else scene.source


def without(layer: Source, flags: Source | None) -> Source:
    """A layer that is missing where any band of `flags`, on the same grid, is set."""
    return layer if flags is None else Screened(layer, flags)


class Either(Source):
    """The bands of `flags`, also set wherever the one band of `more` is."""

    def __init__(self, flags: Source, more: Source) -> None:
        self.flags, self.more, self.layout = flags, more, flags.layout

    def read(self, window: Window) -> Block:
        block = self.flags.read(window)
        return replace(block, values=block.values | self.more.read(window).values)


def other_dates(scene: Scene, layer: Source) -> list[Source]:
    """The scene's other layers, but for those that are one product's bands of another size."""

    def one_product(a: Source, b: Source) -> bool:
        times = [{band.tags.get("time") for band in one.layout.bands} for one in (a, b)]
        grids = a.layout.grid, b.layout.grid
        sized_alike = np.allclose(pixel_size(grids[0]), pixel_size(grids[1]), rtol=0.01)
        return times[0] == times[1] and grids[0].crs == grids[1].crs and not sized_alike

    others = [one for one in scene.layers if one is not layer and not one_product(layer, one)]
    used = [[n for n, band in enumerate(one.layout.bands) if not band.left_out] for one in others]
    return [one.select(bands) for one, bands in zip(others, used, strict=True) if bands]
