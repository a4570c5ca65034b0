"""A delivery: the bands of one acquisition as found in its files, before any are chosen."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rspca.io.deliveries.sensors import Sensor
from rspca.io.locations import local_file, stem
from rspca.io.raster.dataset import Raster
from rspca.sources.source import Band, Source
from rspca.sources.tags import level_in
from rspca.sources.undeclared import Collar


@dataclass(frozen=True)
class Entry:
    """A band, and where it is stored."""

    band: Band
    raster: Raster
    index: int = 0
    zero_is_missing: bool = False  # in gaps, as well as `band.nodata`
    collars: tuple[Collar, ...] = ()  # undeclared; shared by the bands of one grid and date

    def but(self, **changes: object) -> Entry:
        """The entry with fields of its band changed."""
        return replace(self, band=replace(self.band, **changes))  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What a reader returns. Each band carries its own wavelength, scaling and nodata value."""

    name: str
    entries: tuple[Entry, ...]
    sensor: Sensor | None = None
    time: str | None = None  # ISO
    level: str | None = None
    wavelength_origin: str | None = None
    loose: bool = False  # its bands are separate files, whose order means nothing
    # Whether the product defines a stored 0 as missing; None where nothing says.
    zero_is_fill: bool | None = None
    clouds: tuple[Source, ...] = ()  # 1 where the product flags cloud, cirrus or shadow
    files: tuple[Path, ...] = ()  # besides those of `entries`
    notes: tuple[str, ...] = ()
    refusal: str | None = None  # why it can be described, but not read

    @classmethod
    def of(cls, raster: Raster) -> Delivery:
        """One raster, as it declares itself."""
        bands = raster.layout.bands
        return cls(
            name=stem(raster.location),
            entries=tuple(Entry(band, raster, index) for index, band in enumerate(bands)),
            level=level_in(raster.layout.tags),
            wavelength_origin=raster.wavelength_origin,
        )

    @property
    def bands(self) -> list[Band]:
        return [entry.band for entry in self.entries]

    def with_bands(self, bands: Sequence[Band]) -> Delivery:
        pairs = zip(self.entries, bands, strict=True)
        return replace(self, entries=tuple(replace(entry, band=band) for entry, band in pairs))

    def noting(self, *notes: str) -> Delivery:
        return replace(self, notes=(*self.notes, *notes))

    def reading(self, *locations: str | Path) -> Delivery:
        """With more files that are read, and so must never be overwritten."""
        files = filter(None, (local_file(str(location)) for location in locations))
        return replace(self, files=(*self.files, *files))


def holds_counts(entry: Entry) -> bool:
    """Whether a delivery's scaling and fill can still apply: floats have been converted already."""
    return entry.raster.layout.dtype.kind in "iu"


def numbered(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """With a name of its own for each band, since models, summaries and fields go by name."""
    counts = Counter(band.name.casefold() for delivery in deliveries for band in delivery.bands)
    taken = set(counts)

    def own(band: Band) -> Band:
        if counts[band.name.casefold()] == 1:
            return band
        names = (f"{band.name} #{number}" for number in itertools.count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        return replace(band, name=name, shared_name=band.name)

    return [delivery.with_bands([own(band) for band in delivery.bands]) for delivery in deliveries]
