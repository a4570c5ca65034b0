"""Opening whatever the user names as a scene."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal

import rasterio

from rspca.errors import RspcaError, listed
from rspca.io.areas import area_files, open_area
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Request
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.locations import file_name
from rspca.io.opening.discovery import find_deliveries
from rspca.io.opening.joining import joined
from rspca.io.opening.stacking import NOT_CHOSEN, stacked_scene
from rspca.io.opening.tiles import are_tiles
from rspca.io.opening.wavelengths import (
    in_order,
    with_quality,
    with_sensor,
    with_wavelengths,
    without_unsuitable,
)
from rspca.io.raster.dataset import Raster
from rspca.io.raster.handles import reading
from rspca.sources.probes import empty_bands
from rspca.sources.scene import Scene

_CACHE_BYTES = 32_000_000  # GDAL's own limit would let the search for data fill memory


def open_scene(
    inputs: Sequence[str] | Raster,
    *,
    sensor: str | Sequence[Mapping[str, Any]] | None = None,
    wavelengths: Sequence[float] | None = None,
    bands: Sequence[str] | None = None,
    nodata: float | Literal["none"] | None = None,
    resolution: float | None = None,
    variable: str | None = None,
    axes: Sequence[str] | None = None,
    unscaled: bool = False,
    mask: str | None = None,
    mask_clouds: bool = False,
    mosaic: bool = False,
    no_mosaic: bool = False,
    balance: bool = False,
    frames: bool = False,
) -> Scene:
    """Open a raster, band files, a folder, a delivery or a URL. Only small windows are read.

    With `frames`, the bands are frames in time: they keep their order, and must have one size.
    """
    join = False if no_mosaic or frames else mosaic or balance or None
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), reading():
        if isinstance(inputs, Raster):
            deliveries = [Delivery.of(inputs)]
        else:
            locations = [str(inputs)] if isinstance(inputs, str | PathLike) else inputs
            deliveries = find_deliveries(locations, Request(variable, frames, axes, join))
        deliveries = _described(deliveries, sensor, wavelengths, frames)
        if isinstance(inputs, Raster) and inputs.chosen and bands is None:
            deliveries = [
                one.with_bands([replace(band, left_out=None) for band in one.bands])
                for one in deliveries
            ]
        if unscaled:
            deliveries = [_unscaled(delivery) for delivery in deliveries]
        assembled = partial(stacked_scene, bands=bands, nodata=nodata, frames=frames)
        if are_tiles(deliveries, join):
            tiles = _tiles(deliveries, assembled)
            scene = joined(tiles, resolution, balance=balance, asked=bool(join))
        else:
            scene = assembled(deliveries, resolution=resolution)
    return _masked(_explained(scene), mask, mask_clouds)


def _tiles(deliveries: list[Delivery], assembled: Callable[..., Scene]) -> list[Scene]:
    """A scene of each delivery, in the order in which they count."""
    tiles = [assembled(deliveries[:1])]
    # A band that holds data in one tile is not empty, whatever it holds in the others.
    sift = any(band.left_out == "empty" for band in tiles[0].catalog)
    tiles += [assembled([one], sift=sift) for one in deliveries[1:]]
    # A tile of nothing but zeros may be dry or at sea level, unless another shows a collar's edge.
    guessed = [at for at, tile in enumerate(tiles) if any(band.guessed for band in tile.catalog)]
    if all(_is_blank(tiles[at]) for at in guessed):
        tiles = [tile for at, tile in enumerate(tiles) if at not in guessed]
        tiles += [assembled([deliveries[at]], sift=sift, collars=False) for at in guessed]
    return tiles


def _is_blank(scene: Scene) -> bool:
    """Whether it is all a collar of zeros."""
    bands = scene.source.layout.bands
    zeros = all(band.guessed == (0,) for band in bands)
    return zeros and len(empty_bands(scene.source)) == len(bands)


def _explained(scene: Scene) -> Scene:
    """The scene with notes on the bands that are left out, and on the collars of the others."""
    notes, reasons = [], dict[str, list[str]]()
    for band in scene.catalog:
        if band.left_out and band.left_out != NOT_CHOSEN:
            reasons.setdefault(band.left_out, []).append(band.name)
    if reasons:
        parts = (f"{listed(names)} ({reason})" for reason, names in reasons.items())
        notes.append(f"Left out: {'; '.join(parts)}.")
    used = (band for band in scene.catalog if not band.left_out)
    if guessed := [f"{value:g}" for band in used for value in band.guessed]:
        notes.append(
            f"A border of {listed(dict.fromkeys(guessed), 3)} is taken as a collar, and is not "
            f"filled. --nodata none keeps it as data; --nodata {guessed[0]} makes that value "
            "missing everywhere."
        )
    return replace(scene, notes=(*scene.notes, *notes))


def _masked(scene: Scene, mask: str | None, mask_clouds: bool) -> Scene:
    """The scene with the user's mask, and with its clouds blanked or only kept out of fits."""
    if mask_clouds and not scene.cloud_flags:
        raise RspcaError(
            f"--mask-clouds needs a cloud layer, such as QA_PIXEL or SCL, and {scene.name} has "
            "none. Name the whole delivery, or give a mask with --mask."
        )
    missing = ["cloud, cirrus and shadow"] if mask_clouds else []
    missing += [f"the area marked in {file_name(str(mask))}"] if mask else []
    unfitted = scene.cloud_flags and not mask_clouds
    notes = ["Pixels flagged as cloud, cirrus or shadow stay out of the fit."] if unfitted else []
    return replace(
        scene,
        files=(*scene.files, *(area_files(mask) if mask else [])),
        notes=(*scene.notes, *notes),
        missing=(*scene.missing, *missing),
        self_marking=scene.self_marking and not missing,
        mask_clouds=mask_clouds,
        mask=open_area(mask, scene.grid) if mask else None,
    )


def _described(
    deliveries: list[Delivery],
    sensor: str | Sequence[Mapping[str, Any]] | None,
    wavelengths: Sequence[float] | None,
    frames: bool,
) -> list[Delivery]:
    table = None if sensor is None else find_sensor(sensor)
    deliveries = [with_quality(delivery) for delivery in deliveries]
    deliveries = [
        with_sensor(p, table) if table or p.sensor or not frames else p for p in deliveries
    ]
    if wavelengths is not None:
        deliveries = with_wavelengths(deliveries, wavelengths)
    if not frames:
        return [in_order(without_unsuitable(delivery)) for delivery in deliveries]
    return [
        delivery.with_bands(
            [
                band if band.left_out in ("quality", "alpha") else replace(band, left_out=None)
                for band in delivery.bands
            ]
        )
        for delivery in deliveries
    ]


def _unscaled(delivery: Delivery) -> Delivery:
    bands = [
        band
        if (band.scale, band.offset) == (1, 0)
        else replace(band, scale=1.0, offset=0.0, unit=None)
        for band in delivery.bands
    ]
    plain = replace(delivery.with_bands(bands), scaling_origin=None)
    return plain.noting("Values are used as stored, without any scale or offset.")
