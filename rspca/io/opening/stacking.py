"""Stack the bands of deliveries as a scene: which are used, and on what grid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import NOT_LIGHT, Delivery, Entry, defects_of, numbered
from rspca.io.locations import safe_name
from rspca.io.opening.discovery import common_name
from rspca.io.opening.layers import (
    by_grid,
    layer_of,
    stacked,
    what_is_missing,
    with_collars,
    with_fill,
    with_nodata,
    without_empty,
)
from rspca.io.opening.selection import choose_bands
from rspca.sources.geometry import (
    at_resolution,
    check_alignable,
    finest,
    footprint,
    pixel_size,
    same_grid,
)
from rspca.sources.grid import Grid
from rspca.sources.limits import check_size
from rspca.sources.scene import Scene
from rspca.sources.stack import Refused
from rspca.sources.tags import LEVEL_TAG, level_in

NOT_CHOSEN = "not chosen"
_WITHOUT_DATA = ("empty", "bbl", "alpha")


def stacked_scene(
    deliveries: list[Delivery],
    bands: Sequence[str] | None,
    nodata: float | Literal["none"] | None,
    frames: bool,
    resolution: float | None = None,
    sift: bool = True,
    collars: bool = True,
) -> Scene:
    """The deliveries' bands, stacked. With `sift`, empty ones are looked for and left out."""
    name = safe_name(common_name([delivery.name for delivery in deliveries]))
    check_size(name, 1, 1, sum(len(delivery.entries) for delivery in deliveries))
    refusals = (p.refusal or entry.raster.refusal for p in deliveries for entry in p.entries)
    refusal = next(filter(None, refusals), None)
    if nodata is not None:
        deliveries = [with_nodata(delivery, nodata) for delivery in deliveries]
    elif not refusal:
        deliveries = [with_fill(delivery) for delivery in deliveries]
    deliveries = numbered(_labelled(deliveries, frames))
    if sift and not refusal:
        deliveries = _without_empty(deliveries, bands, name)
    found = [entry for delivery in deliveries for entry in delivery.entries]
    if collars and nodata is None and not refusal:
        # Each date has a collar of its own; frames are the bands of one cube.
        cubes = [found] if frames else [list(delivery.entries) for delivery in deliveries]
        found = [entry for cube in cubes for entry in with_collars(cube)]
    entries, kept = _chosen(found, bands, name)
    used = [entries[place] for place in kept if not entries[place].band.left_out]
    grid = _target_grid(used, deliveries, resolution, frames, name)
    levels = {delivery.level for delivery in deliveries}
    level = next(iter(levels)) if len(levels) == 1 else None
    groups = [[kept[at] for at in group] for group in by_grid([entries[place] for place in kept])]
    tags = _shared_tags(used, level)
    layers = [layer_of([entries[place] for place in group], tags) for group in groups]
    where = {p: (p, layer, at) for layer, group in enumerate(groups) for at, p in enumerate(group)}
    clouds = tuple(flags for delivery in deliveries for flags in delivery.clouds)
    defects = defects_of(used)
    for flags in (*clouds, *defects):
        check_alignable(flags.layout.grid, grid, "A quality layer", name)
    files = [file for entry in entries for file in entry.raster.files]
    files += [file for entry in entries for flags, _ in entry.defects for file in flags.files]
    files += [file for delivery in deliveries for file in delivery.files]
    origins = dict.fromkeys(p.wavelength_origin for p in deliveries if p.wavelength_origin)
    notes = _notes(deliveries, used, grid)
    if defects or any(entry.band.saturated for entry in used):
        notes.append("Pixels flagged as saturated or defective stay out of the fit.")
    return Scene(
        name=name,
        catalog=tuple(entry.band for entry in entries),
        layers=tuple(Refused(layer.layout, refusal) if refusal else layer for layer in layers),
        grid=grid,
        places=tuple(where[place] for place in kept),
        files=tuple(dict.fromkeys(files)),
        notes=tuple(dict.fromkeys([*notes, refusal] if refusal else notes)),
        missing=tuple(what_is_missing(used)),
        wavelength_origin=", ".join(origins) or None,
        level=level,
        self_marking=_self_marking([entries[p] for p in kept], grid),
        refusal=refusal,
        cloud_flags=clouds,
        defect_flags=defects,
    )


def _labelled(deliveries: list[Delivery], frames: bool) -> list[Delivery]:
    """Tell the bands of several deliveries apart, by date where that does it."""
    days = [(delivery.time or "")[:10] for delivery in deliveries]
    options = (
        days,
        [p.time or "" for p in deliveries],
        [p.name.replace(" ", "_") for p in deliveries],
    )
    counted = [f"{delivery.name}#{number}" for number, delivery in enumerate(deliveries, 1)]
    prefixes = next(
        (each for each in options if all(each) and len(set(each)) == len(each)), counted
    )
    names = [band.name for delivery in deliveries for band in delivery.bands if band.described]
    distinct = len(set(names)) == sum(len(delivery.entries) for delivery in deliveries)
    labelled = []
    for delivery, prefix in zip(deliveries, prefixes, strict=True):
        bands = delivery.bands
        if delivery.time and (len(deliveries) > 1 or delivery.loose or len(bands) == 1):
            bands = [replace(band, tags={"time": delivery.time, **band.tags}) for band in bands]
        if len(deliveries) > 1 and not (distinct and prefixes is not days):
            alone = len(bands) == 1 and (frames or not bands[0].described)
            bands = [
                replace(band, name=prefix if alone else f"{prefix} {band.name}", described=True)
                for band in bands
            ]
        labelled.append(delivery.with_bands(bands))
    return labelled


def _without_empty(
    deliveries: list[Delivery], bands: Sequence[str] | None, name: str
) -> list[Delivery]:
    """Look for empty bands among those that would be used. If all are, none is left out."""
    entries, kept = _chosen([entry for p in deliveries for entry in p.entries], bands, name)
    wanted = {place for place in kept if not entries[place].band.left_out}
    checked, start = [], 0
    for delivery in deliveries:
        count = len(delivery.entries)
        checked.append(without_empty(delivery, (p for p in range(count) if start + p in wanted)))
        start += count
    if sum(band.left_out == "empty" for p in checked for band in p.bands) < len(wanted):
        return checked
    return [deliveries[0].noting(f"{name} has no valid pixel."), *deliveries[1:]]


def _chosen(
    entries: list[Entry], bands: Sequence[str] | None, name: str
) -> tuple[list[Entry], list[int]]:
    """The entries with the choice marked on them, and the places of the bands of `complete`."""
    if bands is not None:
        kept = choose_bands([entry.band for entry in entries], bands, name)
        chosen = set(kept)
        return [
            entry.but(left_out=None if place in chosen else entry.band.left_out or NOT_CHOSEN)
            for place, entry in enumerate(entries)
        ], kept
    if all(entry.band.left_out for entry in entries):
        # Whoever names only thermal bands means them.
        reasons = {entry.band.left_out for entry in entries}
        meant = reasons - {*_WITHOUT_DATA, *NOT_LIGHT} or reasons - {"empty", "alpha"}
        entries = [e.but(left_out=None) if e.band.left_out in meant else e for e in entries]
    read = {entry.raster for entry in entries if entry.band.left_out in (None, "empty", "bbl")}
    return entries, [place for place, entry in enumerate(entries) if entry.raster in read]


def _target_grid(
    used: list[Entry], deliveries: list[Delivery], resolution: float | None, frames: bool, name: str
) -> Grid:
    rasters = list(dict.fromkeys(entry.raster for entry in used))
    first = rasters[0]
    for raster in rasters if frames else ():
        own, usual = raster.layout.grid, first.layout.grid
        if own.window != usual.window:
            raise RspcaError(
                f"{raster.location} is {own.width}×{own.height} pixels, but {first.location} is "
                f"{usual.width}×{usual.height}. Frames must have one size; "
                "leave it out or resample it."
            )
    groups = by_grid(used)
    rasters = [used[group[0]].raster for group in groups]
    for raster in rasters[1:]:
        check_alignable(raster.layout.grid, first.layout.grid, raster.location, first.location)
    grids = [stacked([used[at] for at in group]).layout.grid for group in groups]
    grid = finest(grids) if resolution is None else at_resolution(grids, resolution, name)
    common = grid.window
    for raster, native in zip(rasters, grids, strict=True):
        common = common.clip(footprint(native, grid))
        if not common.size:
            others = listed(other.location for other in rasters if other is not raster)
            raise RspcaError(
                f"{raster.location} has no area in common with {others}. Inputs are stacked as "
                "bands, and only tiles of the same bands are joined as a mosaic."
            )
    return grid.crop(common) if len(deliveries) > 1 and common != grid.window else grid


def _self_marking(entries: list[Entry], grid: Grid) -> bool:
    """Whether the bands are all of one file, on its own grid, and need no mask band."""
    raster = entries[0].raster
    alphas = sum(entry.band.left_out == "alpha" for entry in entries)
    alone = all(entry.raster is raster for entry in entries)
    return alone and len(raster.masks) == alphas and same_grid(raster.layout.grid, grid)


def _shared_tags(used: list[Entry], level: str | None) -> dict[str, str]:
    """The dataset tags on which the files do not disagree."""
    tags: dict[str, str] = {}
    disputed = set()
    for raster in dict.fromkeys(entry.raster for entry in used):
        disputed |= {
            k for k, value in raster.layout.tags.items() if tags.setdefault(k, value) != value
        }
    tags = {key: value for key, value in tags.items() if key not in disputed}
    return {**tags, LEVEL_TAG: level} if level and level_in(tags) != level else tags


def _notes(deliveries: list[Delivery], used: list[Entry], grid: Grid) -> list[str]:
    notes = [note for delivery in deliveries for note in delivery.notes]
    notes += [
        f"Scale and offset come from {delivery.scaling_origin}."
        for delivery in deliveries
        if delivery.scaling_origin and any(band.scale != 1 for band in delivery.bands)
    ]
    notes += [note for entry in used for note in entry.raster.notes]
    if any(e.band.nodata == 0 != e.raster.layout.nodata[e.index] for e in used):
        notes.append("0 is taken as missing; --nodata none keeps it.")
    if len({delivery.level for delivery in deliveries} - {None}) > 1:
        notes.append("The inputs have different processing levels, so their values do not compare.")
    moved = [
        used[place].band.name
        for group in by_grid(used)
        if not same_grid(used[group[0]].raster.layout.grid, grid)
        for place in group
    ]
    if moved:
        size = f"{grid.width}×{grid.height} pixels of {pixel_size(grid)[1]:g}"
        notes.append(f"Aligned to a grid of {size}: {listed(moved)}.")
    return notes
