"""The swaths of PACE's Ocean Color Instrument: Level 1B, and the spectra of Level 2.

Level 3 is an ordinary NetCDF cube, and needs no reader.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rspca.io.deliveries.cubes import by_content, delivery_of, wanted
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Request
from rspca.sources.flags import Rule

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store

_FLAGS = "geophysical_data/l2_flags"
_BITS = {"CLDICE": 1 << 9, "HILT": 1 << 4}  # cloud or ice, and saturation


def _read(store: Store, request: Request) -> Delivery | None:
    return _level_2(store, request) or _level_1b(store, request)


def _level_2(store: Store, request: Request) -> Delivery | None:
    cubes = wanted(store, request, [f"geophysical_data/{name}" for name in ("Rrs", "rhos")])
    if not cubes or (request.variable and len(cubes) > 1):
        return None
    delivery = delivery_of(store, [store.raster(store.array(cubes[0]))], "level-2")
    if _FLAGS not in store.variables:
        return delivery
    flags = store.array(_FLAGS)
    meanings = str(flags.attrs.get("flag_meanings", "")).split()
    masks = np.ravel(flags.attrs.get("flag_masks", ())).tolist()
    bits = _BITS | dict(zip(meanings, masks, strict=False))
    flags.attrs = {}  # its valid range and its fill value would hide bits
    layer = store.raster(flags)
    clouds, saturated = (Rule(patterns=(bits[name],)) for name in _BITS)
    return delivery.with_clouds(layer, clouds).with_defects(layer, saturated)


def _level_1b(store: Store, request: Request) -> Delivery | None:
    parts = {f"observation_data/rhot_{part}": part for part in ("blue", "red", "SWIR")}
    rasters = []
    for cube in wanted(store, request, list(parts)):
        array = store.array(cube, ("band", "y", "x"))
        for key, name in (("wavelength", "wavelength"), ("fwhm", "bandpass")):
            array.attrs[key] = store.values(f"sensor_band_parameters/{parts[cube]}_{name}")
        array.attrs.pop("long_name", None)
        for name in ("latitude", "longitude"):  # whose dimensions SWIR calls otherwise
            if (path := f"geolocation_data/{name}") in store.variables:
                array.coords[name] = store.array(path, ("y", "x")).variable
        rasters.append(store.raster(array))
    return delivery_of(store, rasters, "level-1") if rasters else None


READER = by_content(_read)
