"""Join scenes of the same bands into one, layer by layer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import NOT_LIGHT
from rspca.io.locations import safe_name
from rspca.io.opening.discovery import common_name
from rspca.io.opening.tiles import twins
from rspca.kernels import Array
from rspca.sources.align import aligned
from rspca.sources.flags import AnyOf
from rspca.sources.geometry import at_resolution, extent, finest, window_on
from rspca.sources.grid import Grid, Window
from rspca.sources.limits import check_size
from rspca.sources.mosaic import Mosaic, MosaicFlags, Tile
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Layout, Source
from rspca.sources.stack import gather

LEAST_COVER = 0.02  # of a mosaic's grid; scenes that cover less are taken for unrelated ones
# For each band of the mosaic, its entry of `Scene.places` in every scene.
Places = list[list[tuple[int, int, int]]]


def joined(
    scenes: Sequence[Scene],
    resolution: float | None = None,
    *,
    balance: bool = False,
    asked: bool = True,
) -> Scene:
    """The mosaic of scenes, on the pixels of the finest and with the metadata of the first.

    Unless it was `asked` for, scenes that lie far apart are refused.
    """
    first, name = scenes[0], safe_name(common_name([scene.name for scene in scenes]))
    _check(scenes)
    grid, windows = _union([scene.grid for scene in scenes])
    if not asked and sum(window.size for window in windows) < LEAST_COVER * grid.window.size:
        raise RspcaError(
            f"{listed(scene.name for scene in scenes)} have no area in common, and lie far apart. "
            "Run them as a batch, or pass --mosaic to join them all the same."
        )
    check_size(f"The mosaic of {name}", grid.height, grid.width, len(first.places))
    bands = _same_bands(scenes)
    catalog = [
        replace(band, left_out=band.left_out or "not in every tile") for band in first.catalog
    ]
    for same in bands:
        own = [scene.catalog[place[0]] for scene, place in zip(scenes, same, strict=True)]
        catalog[same[0][0]] = _merged(own)
    gains = None
    if balance:
        from rspca.sources.balancing import balancing

        measured = [same for same in bands if catalog[same[0][0]].left_out not in NOT_LIGHT]
        used = [at for at, same in enumerate(measured) if not catalog[same[0][0]].left_out]
        sources = [_picked(scenes, measured, number) for number in range(len(scenes))]
        found = balancing(scenes, windows, sources, used)
        gains = {same[0]: found[..., band] for band, same in enumerate(measured)}
    layers: list[Mosaic] = []
    places: dict[tuple[int, int, int], tuple[int, int, int]] = {}
    for number in dict.fromkeys(same[0][1] for same in bands):
        own_bands = [same for same in bands if same[0][1] == number]
        described = [catalog[same[0][0]] for same in own_bands]
        places |= {same[0]: (same[0][0], len(layers), at) for at, same in enumerate(own_bands)}
        layers.append(_layer(scenes, own_bands, described, gains))
    for position, layer, at in places.values():
        catalog[position] = layers[layer].layout.bands[at]
    if resolution is not None:
        grid = at_resolution([grid, *(layer.layout.grid for layer in layers)], resolution, name)
    how = "evened out and joined" if balance else "joined"
    advice = "" if asked else " --no-mosaic stacks them as bands instead."
    note = f"{len(scenes)} scenes are {how} as a mosaic of {grid.width}×{grid.height} pixels."
    lead = layers[places[next(s[0] for s in bands if not catalog[s[0][0]].left_out)][1]]
    return replace(
        first,
        name=name,
        catalog=tuple(catalog),
        layers=tuple(layers),
        grid=grid,
        places=tuple(places[same[0]] for same in bands),
        files=tuple(dict.fromkeys(file for scene in scenes for file in scene.files)),
        notes=(*first.notes, note + advice),
        missing=tuple(dict.fromkeys(rule for scene in scenes for rule in scene.missing)),
        self_marking=False,
        cloud_flags=_flags(lead, [scene.cloud_flags for scene in scenes]),
        defect_flags=_flags(lead, [scene.defect_flags for scene in scenes]),
    )


def _check(scenes: Sequence[Scene]) -> None:
    first = scenes[0]
    for scene in scenes:
        if scene.refusal:
            raise RspcaError(scene.refusal)
        if scene.grid.transform is None:
            raise RspcaError(f"{scene.name} has no geotransform, so it has no place in a mosaic.")
        if first.level and scene.level and scene.level != first.level:
            raise RspcaError(
                f"{first.name} is {first.level} and {scene.name} is {scene.level}, so their values "
                "do not compare. Join scenes of one processing level."
            )


def _union(grids: Sequence[Grid]) -> tuple[Grid, list[Window]]:
    """The finest grid, grown to hold them all, and the window of each on it."""
    base = finest(grids)
    windows = [extent(grid, base) for grid in grids]
    spans = np.array([window.ranges for window in windows])
    (top, left), (bottom, right) = spans[..., 0].min(0).tolist(), spans[..., 1].max(0).tolist()
    whole = replace(base, gcps=(), rpcs=None).crop(Window(top, left, bottom - top, right - left))
    return whole, [window.shift(-top, -left) for window in windows]


def _same_bands(scenes: Sequence[Scene]) -> Places:
    """The bands that all scenes have. Only a band that is not in use may be lacking in some."""
    wanted, *others = ([scene.catalog[place[0]] for place in scene.places] for scene in scenes)
    found = [twins(wanted, bands) for bands in (wanted, *others)]
    for scene, bands, places in zip(scenes[1:], others, found[1:], strict=True):
        for band, at in zip(wanted, places, strict=True):
            units = {one.unit.casefold() for one in (band, bands[at or 0]) if one.unit}
            if not band.left_out and (at is None or len(units) > 1):
                raise _lacks(scene, bands, band, scenes[0])
        for at in sorted(set(range(len(bands))) - set(places)):
            if not bands[at].left_out:
                raise _lacks(scenes[0], wanted, bands[at], scene)
    return [
        [scene.places[at] for scene, at in zip(scenes, same, strict=True)]
        for same in zip(*found, strict=True)
        if None not in same
    ]


def _lacks(scene: Scene, bands: Sequence[Band], band: Band, other: Scene) -> RspcaError:
    return RspcaError(
        f"{scene.name} has no band like {band.name} of {other.name}: it has "
        f"{listed(one.name for one in bands)}. A mosaic needs the same bands, in the same units; "
        "choose those with --bands."
    )


def _merged(bands: Sequence[Band]) -> Band:
    """One band's description, without what is true of only some tiles."""
    first = bands[0]
    tags = {k: text for k, text in first.tags.items() if k != "time" or _agree(bands, k, text)}
    held = next((band for band in bands if band.left_out != "empty"), first)
    guessed = tuple({value for band in bands for value in band.guessed})
    return replace(first, tags=tags, left_out=held.left_out, guessed=guessed)


def _agree(parts: Sequence[Band | Layout], key: str, text: str) -> bool:
    return all(part.tags.get(key, text) == text for part in parts)


def _picked(scenes: Sequence[Scene], bands: Places, number: int) -> Source:
    """These bands of one scene, on its grid."""
    scene = scenes[number]
    return scene.complete.select([scene.places.index(same[number]) for same in bands])


def _layer(
    scenes: Sequence[Scene],
    places: Places,
    bands: list[Band],
    gains: dict[tuple[int, int, int], Array] | None,
) -> Mosaic:
    """The mosaic of bands that share a native grid in the first scene."""
    sources = []
    for number, scene in enumerate(scenes):
        grid = scene.layers[places[0][number][1]].layout.grid
        picks = [(aligned(scene.layers[same[number][1]], grid), same[number][2]) for same in places]
        sources.append(gather(picks, grid, scene.layers[0].layout.tags))
    grid, windows = _union([source.layout.grid for source in sources])
    layout = _layout([source.layout for source in sources], grid, bands)
    tiles = []
    for number, (scene, source, window) in enumerate(zip(scenes, sources, windows, strict=True)):
        if window_on(source.layout.grid, grid) is None:
            source = aligned(source, grid.crop(window))
        unchanged = np.tile([1.0, 0.0], (len(scenes), 1))
        gain, offset = np.array([(gains or {}).get(s[0], unchanged)[number] for s in places]).T
        own = source.layout
        conversion = np.stack([gain * own.scales, gain * own.offsets + offset - layout.offsets])
        conversion /= layout.scales
        same = np.allclose(conversion.T, (1, 0), 0, 1e-9)
        marks = (*scene.cloud_flags, *scene.defect_flags)
        flags = AnyOf(marks, own.grid, "flags") if marks else None
        tiles.append(Tile(source, window, flags, None if same else conversion))
    return Mosaic(tiles, layout)


def _layout(layouts: Sequence[Layout], grid: Grid, bands: list[Band]) -> Layout:
    """The tiles' own type and scaling; physical values as floats where their scalings differ."""
    first, dtype = layouts[0], np.result_type(*{layout.dtype for layout in layouts})
    if len({tuple((band.scale, band.offset) for band in one.bands) for one in layouts}) > 1:
        dtype = np.result_type(dtype, np.float32)
        bands = [replace(b, scale=1.0, offset=0.0, nodata=np.nan, saturated=None) for b in bands]
    elif len({str(layout.nodata) for layout in layouts}) > 1:  # one's nodata may be another's data
        bands = [replace(band, nodata=np.nan if dtype.kind == "f" else None) for band in bands]
    tags = {key: text for key, text in first.tags.items() if _agree(layouts, key, text)}
    return Layout(grid=grid, bands=tuple(bands), dtype=dtype, tags=tags)


def _flags(mosaic: Mosaic, flags: Sequence[Sequence[Source]]) -> tuple[Source, ...]:
    marks = [
        AnyOf(own, tile.source.layout.grid, "flags") if own else None
        for own, tile in zip(flags, mosaic.tiles, strict=True)
    ]
    return (MosaicFlags(mosaic.select([0]), marks),) if any(marks) else ()
