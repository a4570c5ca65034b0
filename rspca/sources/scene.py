"""What the user named, opened: its bands, its layers on their native grids, and one grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rspca.sources.align import aligned
from rspca.sources.flags import AnyOf, unsaturated
from rspca.sources.grid import Grid
from rspca.sources.source import Band, Source
from rspca.sources.stack import Screened, gather
from rspca.sources.tags import level_in


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    name: str  # short, and safe in a file name
    catalog: tuple[Band, ...]  # every band; positions count here
    layers: tuple[Source, ...]  # one per native grid, neither masked nor resampled
    grid: Grid
    # For each band of `complete`: its place in `catalog`, its layer, and its place in that.
    places: tuple[tuple[int, int, int], ...]
    files: tuple[Path, ...] = ()  # every local file that is read
    notes: tuple[str, ...] = ()  # a line for each thing decided
    missing: tuple[str, ...] = ()  # what counts as missing
    wavelength_origin: str | None = None
    level: str | None = None  # "level-1" or "level-2"
    # Whether the values of `complete` alone show what is missing, by nodata, zeros or alpha.
    self_marking: bool = False
    refusal: str | None = None  # why it can only be described; reading raises this
    cloud_flags: tuple[Source, ...] = ()  # on their native grids
    defect_flags: tuple[Source, ...] = ()  # likewise; saturated or faulty in the bands in use
    mask_clouds: bool = False
    mask: Source | None = None  # 1 where pixels are blanked
    area: Source | None = None  # 0 where pixels are blanked
    # Where impulses are to be replaced: gives a layer's calibrated `Finder`.
    detector: Callable[[Source], Any] | None = None

    @classmethod
    def of(cls, source: Source, name: str) -> Scene:
        """The scene of a source from elsewhere."""
        layout = source.layout
        return cls(
            name=name,
            catalog=layout.bands,
            layers=(source,),
            grid=layout.grid,
            places=tuple((band, 0, band) for band in range(len(layout.bands))),
            wavelength_origin="the array" if any(b.wavelength for b in layout.bands) else None,
            level=level_in(layout.tags),
        )

    @cached_property
    def source(self) -> Source:
        """The bands in use, aligned and masked."""
        return self._assemble(self.used)

    @cached_property
    def complete(self) -> Source:
        """Like `source`, with the left-out bands that keep their place in a corrected copy."""
        return self.source if len(self.used) == len(self.places) else self._assemble(self.places)

    @cached_property
    def clouds(self) -> Source | None:
        """1 where the product flags cloud, cirrus or shadow."""
        return AnyOf(self.cloud_flags, self.grid, "clouds") if self.cloud_flags else None

    @cached_property
    def defects(self) -> Source | None:
        """1 where a quality layer flags a band in use as saturated or faulty."""
        return AnyOf(self.defect_flags, self.grid, "defects") if self.defect_flags else None

    def with_layers(self, function: Callable[[Source], Source]) -> Scene:
        """The scene with each layer replaced. Alignment and masks apply to the result."""
        return replace(self, layers=tuple(map(function, self.layers)))

    @property
    def used(self) -> list[tuple[int, int, int]]:
        """The `places` of the bands of `source`."""
        return [place for place in self.places if not self.catalog[place[0]].left_out]

    def _assemble(self, places: Sequence[tuple[int, int, int]]) -> Source:
        layers = [aligned(unsaturated(layer), self.grid) for layer in self.layers]
        picks = [(layers[layer], band) for _, layer, band in places]
        source = gather(picks, self.grid, self.layers[0].layout.tags)
        if self.clouds:
            source = Screened(source, self.clouds, blank=self.mask_clouds)
        if self.defects:
            source = Screened(source, self.defects, blank=False)
        if self.mask:
            source = Screened(source, self.mask)
        if self.area:
            source = Screened(source, self.area, invert=True)
        return source
