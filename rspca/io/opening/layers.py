"""From deliveries to layers: what counts as missing, and which bands share a grid."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import NOT_LIGHT, Delivery, Entry, holds_counts
from rspca.io.raster.dataset import Raster
from rspca.kernels.missing import stored_nodata
from rspca.kernels.undeclared import is_marker
from rspca.sources.geometry import same_grid
from rspca.sources.probes import empty_bands, is_small
from rspca.sources.source import Source
from rspca.sources.stack import gather
from rspca.sources.tags import CONTENT_TAG
from rspca.sources.undeclared import Collar, Collared, ZeroGaps, find_border

_MOST_COLLARS = 3  # one inside another, as when a scene is padded twice


def by_grid(entries: Sequence[Entry]) -> list[list[int]]:
    """The places of the entries that share each grid."""
    groups: list[list[int]] = []
    found: dict[Raster, list[int]] = {}
    for place, entry in enumerate(entries):
        if entry.raster not in found:
            grid = entry.raster.layout.grid
            same = (g for g in groups if same_grid(entries[g[0]].raster.layout.grid, grid))
            found[entry.raster] = next(same, [])
            if not found[entry.raster]:
                groups.append(found[entry.raster])
        found[entry.raster].append(place)
    return groups


def stacked(entries: Sequence[Entry], tags: Mapping[str, str] | None = None) -> Source:
    """Entries on one grid as a source, with their own descriptions and the files' own masks."""
    own: dict[Raster, list[Entry]] = {}
    for entry in entries:
        own.setdefault(entry.raster, []).append(entry)
    picks: dict[int, tuple[Source, int]] = {}
    for raster, chosen in own.items():
        part = raster.select([entry.index for entry in chosen])
        part = part.with_bands([entry.band for entry in chosen])
        part.layout = replace(part.layout, tags=tags or {})
        picks |= {id(entry): (part, band) for band, entry in enumerate(chosen)}
    grids = [raster.layout.grid for raster in own]
    grid = next((grid for grid in grids if grid.transform), grids[0])
    return gather([picks[id(entry)] for entry in entries], grid, tags or {})


def layer_of(entries: Sequence[Entry], tags: Mapping[str, str]) -> Source:
    """Entries on one grid as a source in which undeclared gaps and collars are missing too."""
    source = stacked(entries, tags)
    if gaps := [place for place, entry in enumerate(entries) if entry.zero_is_missing]:
        source = ZeroGaps(source, gaps)
    for collar in dict.fromkeys(collar for entry in entries for collar in entry.collars):
        bands = [place for place, entry in enumerate(entries) if collar in entry.collars]
        source = Collared(source, collar, bands)
    return source


def with_nodata(delivery: Delivery, nodata: float | Literal["none"]) -> Delivery:
    """The user's nodata value in place of the declared one, and of every guess."""
    value = None if nodata == "none" else float(nodata)
    for entry in delivery.entries:
        dtype = entry.raster.layout.dtype
        if value is None or entry.band.left_out or dtype.kind in "fc":
            continue
        if stored_nodata(value, dtype) is None:
            raise RspcaError(
                f"--nodata {value:g} cannot occur in {entry.raster.location}, which stores "
                f"{dtype}. Give a stored value, before scale and offset."
            )
    return delivery.with_bands([replace(band, nodata=value) for band in delivery.bands])


def with_fill(delivery: Delivery) -> Delivery:
    """Make zero missing where the product defines it so.

    In someone's stack of such a sensor's bands, only the zeros that form gaps are missing.
    """
    defined = delivery.zero_is_fill
    if not (defined or (defined is None and delivery.sensor and delivery.sensor.zero_is_fill)):
        return delivery

    def marked(entry: Entry) -> Entry:
        band = entry.band
        measured = band.left_out not in NOT_LIGHT and holds_counts(entry)
        if not measured or band.nodata == 0 or _is_ours(entry):
            return entry
        plain = defined and band.nodata is None
        return entry.but(nodata=0.0) if plain else replace(entry, zero_is_missing=True)

    return replace(delivery, entries=tuple(map(marked, delivery.entries)))


def with_collars(entries: Sequence[Entry]) -> list[Entry]:
    """Mark the borders of one constant value that the bands of each grid share."""
    marked = list(entries)
    for group in by_grid(entries):
        used = [place for place in group if not entries[place].band.left_out]
        if not used or not _may_have_collar(entries[used[0]]):
            continue
        for _ in range(_MOST_COLLARS):
            source = layer_of([marked[place] for place in used], {})
            if (border := find_border(source)) is None:
                break
            fill, files = border[0], {entries[place].raster for place in used}
            # No data is −9999, so that is missing wherever it stands.
            everywhere = is_marker(fill) and set(source.layout.nodata) == {None}
            collars = () if everywhere else (Collar(source, *border),)
            values = dict(zip(used, fill.tolist(), strict=True))
            for place in group:
                entry, value = marked[place], values.get(place, fill[0].item())
                nodata = value if everywhere and entry.raster in files else entry.band.nodata
                entry = entry.but(nodata=nodata, guessed=(*entry.band.guessed, value))
                marked[place] = replace(entry, collars=entry.collars + collars)
    return marked


def _is_ours(entry: Entry) -> bool:
    """What rspca computed declares all that is missing in it."""
    return CONTENT_TAG in entry.raster.layout.tags


def _may_have_collar(entry: Entry) -> bool:
    raster = entry.raster
    photograph = raster.driver in ("JPEG", "PNG") and raster.layout.grid.transform is None
    nodata = entry.band.nodata
    by_product = nodata != raster.layout.nodata[entry.index] and not (nodata and math.isnan(nodata))
    return not (photograph or by_product or _is_ours(entry))


def without_empty(delivery: Delivery, places: Iterable[int]) -> Delivery:
    """Leave out those of the bands at `places` that hold no valid sample."""
    entries = list(delivery.entries)
    own: dict[Raster, list[int]] = {}
    for place in places:
        own.setdefault(entries[place].raster, []).append(place)
    for raster, chosen in own.items():
        # A look at each large JPEG 2000 band would decode parts of it twice.
        if delivery.loose and raster.layout.storage == "costly" and not is_small(raster.layout):
            continue
        source = layer_of([entries[place] for place in chosen], {})
        for band in empty_bands(source):
            entries[chosen[band]] = entries[chosen[band]].but(left_out="empty")
    return replace(delivery, entries=tuple(entries))


def what_is_missing(entries: Sequence[Entry]) -> list[str]:
    """A line for each rule that makes samples of these bands missing."""
    names: dict[str, list[str]] = {}
    for entry in entries:
        nodata, rules = entry.band.nodata, list(entry.raster.masks)
        if nodata is not None and math.isfinite(nodata):
            rules.append(f"the nodata value {nodata:.9g}")
        if entry.raster.layout.dtype.kind == "f":
            rules.append("NaN and infinity")
        if entry.zero_is_missing:
            rules.append("gaps of 0, which is this sensor's fill")
        if entry.collars:
            rules.append("a border of one value (an undeclared collar)")
        for rule in rules:
            names.setdefault(rule, []).append(entry.band.name)
    return [
        rule if len(bands) == len(entries) else f"{rule} in {listed(bands)}"
        for rule, bands in names.items()
    ]
