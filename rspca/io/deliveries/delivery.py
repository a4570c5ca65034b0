"""A delivery: the bands of one acquisition as found in its files, before any are chosen."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rspca.io.deliveries.sensors import Sensor
from rspca.io.locations import local_file, stem
from rspca.io.raster.bands import with_scaling, with_wavelength
from rspca.io.raster.dataset import Raster
from rspca.sources.flags import Flags, Rule
from rspca.sources.source import Band, Source
from rspca.sources.tags import level_in
from rspca.sources.undeclared import Collar

RADIANCE = "W/(m2 sr um)"
# The reasons for which a layer is left out that mean that it measures no light.
NOT_LIGHT = ("quality", "mask", "cloud", "angle", "true colour", "index", "ancillary", "alpha")


@dataclass(frozen=True)
class Entry:
    """A band, and where it is stored."""

    band: Band
    raster: Raster
    index: int = 0
    zero_is_missing: bool = False  # in gaps, as well as `band.nodata`
    collars: tuple[Collar, ...] = ()  # undeclared; shared by the bands of one grid and date
    defects: tuple[tuple[Raster, Rule], ...] = ()  # where it is flagged as saturated or faulty

    def but(self, **changes: object) -> Entry:
        """The entry with fields of its band changed."""
        return replace(self, band=replace(self.band, **changes))  # type: ignore[arg-type]

    def named_as(self, row: Band) -> Entry:
        """With the name and wavelength of a band in a sensor's table."""
        band = with_wavelength(self.band, row.wavelength or 0.0, row.fwhm)
        return replace(self, band=band).but(name=row.name, described=True, left_out=row.left_out)

    def scaled(
        self, scale: float | None, offset: float | None = 0, unit: str | None = None
    ) -> Entry:
        """With a product's scaling, unless the file has its own or holds floats."""
        if not (scale and holds_counts(self)):
            return self
        return replace(self, band=with_scaling(self.band, scale, offset or 0.0, unit))

    def filled_with(self, value: float | None) -> Entry:
        """With a product's fill value, unless the file declares one."""
        return self.but(nodata=value) if self.band.nodata is None else self

    def saturating_at(self, value: float | None) -> Entry:
        """With the count that a product stores where its detector saturated."""
        return self.but(saturated=value) if holds_counts(self) else self

    def with_defects(self, flags: Raster, rule: Rule) -> Entry:
        return replace(self, defects=(*self.defects, (flags, rule))) if any(rule) else self


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """What a reader returns. Each band carries its own wavelength, scaling and nodata value."""

    name: str
    entries: tuple[Entry, ...]
    sensor: Sensor | None = None
    time: str | None = None  # ISO
    level: str | None = None
    wavelength_origin: str | None = None
    scaling_origin: str | None = None  # where the reader found scales that the files do not state
    members: tuple[str, ...] = ()  # the files that a reader took; none for a plain raster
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
        entries = (one if one.band is band else replace(one, band=band) for one, band in pairs)
        return replace(self, entries=tuple(entries))

    def noting(self, *notes: str) -> Delivery:
        return replace(self, notes=(*self.notes, *notes))

    def reading(self, *locations: str | Path | None) -> Delivery:
        """With more files that are read, and so must never be overwritten."""
        files = filter(None, (local_file(str(location)) for location in locations if location))
        return replace(self, files=(*self.files, *files))

    def with_clouds(self, flags: Raster, rule: Rule | None = None) -> Delivery:
        """With clouds where `rule` says so or, without one, where any of the flags is not 0."""
        return replace(self.reading(*flags.files), clouds=(*self.clouds, Flags(flags, rule)))

    def with_defects(self, flags: Raster, rule: Rule) -> Delivery:
        """With pixels that are saturated or faulty in all bands."""
        return replace(self, entries=tuple(e.with_defects(flags, rule) for e in self.entries))


def holds_counts(entry: Entry) -> bool:
    """Whether a product's scaling and fill can still apply: floats have been converted already."""
    return entry.raster.layout.dtype.kind in "iu"


def defects_of(entries: Sequence[Entry]) -> tuple[Source, ...]:
    """Flags for the defects of any of these bands, which read each quality layer once."""
    rules: dict[Raster, Rule] = {}
    for flags, rule in (defect for entry in entries for defect in entry.defects):
        rules[flags] = rules.get(flags, Rule()).plus(rule)
    return tuple(Flags(flags, rule) for flags, rule in rules.items())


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
