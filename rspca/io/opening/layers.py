"""From deliveries to layers: what counts as missing, and which bands share a grid."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import Delivery, Entry, holds_counts
from rspca.io.raster.dataset import Raster
from rspca.kernels.missing import stored_nodata
from rspca.sources.geometry import same_grid
from rspca.sources.probes import empty_bands, has_zero_collar, has_zero_gaps, is_small
from rspca.sources.source import Source
from rspca.sources.stack import ZeroMasked, gather
from rspca.sources.tags import CONTENT_TAG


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
    """Entries on one grid as a source in which undeclared zeros are missing too."""
    gaps = [place for place, entry in enumerate(entries) if entry.zero_is_missing]
    members: dict[object, list[int]] = {}
    for place, entry in enumerate(entries):
        if entry.collar is not None:
            members.setdefault(entry.collar, []).append(place)
    collars = [
        ([place for place in places if not entries[place].band.left_out] or places, places)
        for places in members.values()
    ]
    source = stacked(entries, tags)
    return ZeroMasked(source, gaps, collars) if gaps or collars else source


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
    """Make zero missing in the bands of a sensor whose deliveries fill with it."""
    entries = list(delivery.entries)
    if not (delivery.sensor and delivery.sensor.zero_is_fill) or _is_ours(entries[0]):
        return delivery
    places = [
        place
        for place, entry in enumerate(entries)
        if entry.band.left_out not in ("quality", "alpha")
        and entry.band.nodata != 0
        and holds_counts(entry)
    ]
    fill, plain = delivery.zero_is_fill, [entries[place] for place in places]
    if fill is None:
        # Someone's stack of such bands may have been through anything, so its pixels decide.
        fill = any(has_zero_gaps(stacked([plain[at] for at in group])) for group in by_grid(plain))
    for place in places if fill else ():
        entry = entries[place]
        undeclared = entry.band.nodata is None
        entries[place] = (
            entry.but(nodata=0.0) if undeclared else replace(entry, zero_is_missing=True)
        )
    return replace(delivery, entries=tuple(entries))


def with_collar(entries: Sequence[Entry]) -> list[Entry]:
    """Mark the bands of each grid on which a corner is zero in all of them."""
    marked = list(entries)
    for group in by_grid(entries):
        used = [entries[place] for place in group if not entries[place].band.left_out]
        if used and _may_have_collar(used) and has_zero_collar(stacked(used)):
            collar = object()
            for place in group:
                marked[place] = replace(entries[place], collar=collar)
    return marked


def _is_ours(entry: Entry) -> bool:
    """What rspca computed declares all that is missing in it."""
    return CONTENT_TAG in entry.raster.layout.tags


def _may_have_collar(entries: Sequence[Entry]) -> bool:
    raster = entries[0].raster
    photograph = raster.driver in ("JPEG", "PNG") and raster.layout.grid.transform is None
    # With one or two bands, a zero is too weak a sign to add to a declared nodata value.
    declared = len(entries) < 3 and entries[0].band.nodata is not None
    covered = all(entry.band.nodata == 0 or entry.zero_is_missing for entry in entries)
    return not (photograph or declared or covered or raster.layout.masked or _is_ours(entries[0]))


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
        source = layer_of([replace(entries[place], collar=None) for place in chosen], {})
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
            rules.append("0, which is this sensor's fill")
        if entry.collar is not None:
            rules.append("0 in every band (an undeclared collar)")
        for rule in rules:
            names.setdefault(rule, []).append(entry.band.name)
    return [
        rule if len(bands) == len(entries) else f"{rule} in {listed(bands)}"
        for rule, bands in names.items()
    ]
