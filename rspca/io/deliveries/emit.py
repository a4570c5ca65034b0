"""EMIT's radiance and reflectance, put on the map by the lookup table that each granule has."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from rasterio import Affine
from rasterio.crs import CRS

from rspca.io.arrays.formats import has_suffix
from rspca.io.arrays.lookup import LookedUp
from rspca.io.deliveries.cubes import ADVICE, delivery_of, wanted
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.locations import file_name, folder_of
from rspca.io.raster.dataset import Raster

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store

_GRANULE = re.compile(r"EMIT_L\w\w_([A-Z]+)_\d+_(\d{8}T\d{6}_\d+_\d+)\.nc")
_CUBES = ("reflectance", "radiance", "reflectance_uncertainty")  # best first
_TABLE = ["location/glt_y", "location/glt_x"]
_CLOUDS = ("cloud flag", "cirrus flag", "spectf-cloud flag")


def _match(file: str) -> object:
    if named := _GRANULE.fullmatch(file_name(file)):
        return folder_of(file), named[2]
    return file if has_suffix(file) else None


def _open(files: list[str], request: Request) -> Delivery | None:
    stores = [store for file in files if not request.axes and (store := request.store(file))]
    found = [
        (store, cube)
        for cube in _CUBES
        for store in stores
        if all(path in store.variables for path in _TABLE) and wanted(store, request, [cube])
    ]
    if not found:
        return None
    store, cube = found[0]
    with store.understood(ADVICE):
        level = "level-1" if cube == "radiance" else "level-2"
        delivery = delivery_of(store, [_placed(store, cube)], level)
    for file in {*files, *request.beside(files[0])}:
        is_mask = _match(file) == _match(files[0]) and "_MASK_" in file_name(file)
        if is_mask and (masks := request.store(file)):
            with masks.understood(ADVICE):
                names = masks.values("sensor_band_parameters/mask_bands")
                cloudy = [at for at, name in enumerate(names) if name.lower() in _CLOUDS]
                if cloudy:
                    delivery = delivery.with_clouds(_placed(masks, "mask").select(cloudy))
    return delivery


def _placed(store: Store, path: str) -> Raster:
    array = store.array(path)
    swath = store.raster(array.drop_vars(["lat", "lon"], errors="ignore"), scattered=True)
    table = store.raster(store.dataset(_TABLE), ("y", "x"), scattered=True)
    grid = replace(
        table.layout.grid,
        crs=CRS.from_wkt(store.attrs["spatial_ref"]),
        transform=Affine.from_gdal(*map(float, store.attrs["geotransform"])),
    )
    return LookedUp(swath, table, grid)


READER = Reader(_match, _open)
