"""From products to layers: what counts as missing, and which bands share a grid."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from rspca.errors import RspcaError, listed
from rspca.io.bands import written_by_rspca
from rspca.io.grids import same_grid
from rspca.io.probes import empty_bands, has_zero_collar, has_zero_gaps, is_small
from rspca.io.products import Entry, Product, holds_counts
from rspca.io.raster import RasterSource
from rspca.io.source import Source
from rspca.io.stack import ZeroMasked, gather
from rspca.kernels.missing import stored_nodata


def by_grid(entries: Sequence[Entry]) -> list[list[int]]:
    """The places of the entries that share each grid."""
    groups: list[list[int]] = []
    found: dict[RasterSource, list[int]] = {}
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
    own: dict[RasterSource, list[Entry]] = {}
    for entry in entries:
        own.setdefault(entry.raster, []).append(entry)
    picks = {}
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


def with_nodata(product: Product, nodata: float | Literal["none"]) -> Product:
    """The user's nodata value in place of the declared one, and of every guess."""
    value = None if nodata == "none" else float(nodata)
    for entry in product.entries:
        dtype = entry.raster.layout.dtype
        if value is None or entry.band.left_out or dtype.kind in "fc":
            continue
        if stored_nodata(value, dtype) is None:
            raise RspcaError(
                f"--nodata {value:g} cannot occur in {entry.raster.location}, which stores "
                f"{dtype}. Give a stored value, before scale and offset."
            )
    return product.with_bands([replace(band, nodata=value) for band in product.bands])


def with_zeros(product: Product) -> Product:
    """Decide whether zeros are fill, a collar or data."""
    entries = list(product.entries)
    first = entries[0].raster
    if written_by_rspca(first.layout.tags):
        return product
    for group in by_grid(entries):
        places = [p for p in group if entries[p].band.left_out not in ("quality", "alpha")]
        used = [entries[place] for place in places if not entries[place].band.left_out]
        if all(entries[place].band.nodata == 0 for place in places):
            continue
        if _zero_is_fill(product, used or [entries[place] for place in places]):
            for place in places:
                entry = entries[place]
                if entry.band.nodata is None:
                    entries[place] = entry.but(nodata=0.0)
                else:
                    entries[place] = replace(entry, zero_is_missing=entry.band.nodata != 0)
        elif used and _may_have_collar(used) and has_zero_collar(stacked(used)):
            collar = object()
            for place in places:
                entries[place] = replace(entries[place], collar=collar)
    return replace(product, entries=tuple(entries))


def _zero_is_fill(product: Product, entries: Sequence[Entry]) -> bool:
    if not (product.sensor and product.sensor.zero_is_fill and all(map(holds_counts, entries))):
        return False
    # Someone's stack of such bands may have been through anything, so its pixels decide.
    return has_zero_gaps(stacked(entries)) if product.zero_is_fill is None else product.zero_is_fill


def _may_have_collar(entries: Sequence[Entry]) -> bool:
    raster = entries[0].raster
    photograph = raster.driver in ("JPEG", "PNG") and raster.layout.grid.transform is None
    # With one or two bands, a zero is too weak a sign to add to a declared nodata value.
    declared = len(entries) < 3 and entries[0].band.nodata is not None
    return not (photograph or declared or raster.layout.masked)


def without_empty(product: Product, places: Iterable[int]) -> Product:
    """Leave out those of the bands at `places` that hold no valid sample."""
    entries = list(product.entries)
    own: dict[RasterSource, list[int]] = {}
    for place in places:
        own.setdefault(entries[place].raster, []).append(place)
    for raster, chosen in own.items():
        # A look at each large JPEG 2000 band would decode parts of it twice.
        if product.loose and raster.layout.storage == "costly" and not is_small(raster.layout):
            continue
        source = layer_of([replace(entries[place], collar=None) for place in chosen], {})
        for band in empty_bands(source):
            entries[chosen[band]] = entries[chosen[band]].but(left_out="empty")
    return replace(product, entries=tuple(entries))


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
