"""NEON's airborne reflectance, as flight lines or as tiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from rasterio import Affine

from rspca.io.deliveries.cubes import by_content, delivery_of, wanted
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Request

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store

_CUBE = "Reflectance/Reflectance_Data"  # in a group named after the site


def _read(store: Store, request: Request) -> Delivery | None:
    cubes = wanted(store, request, [path for path in store.variables if path.endswith(_CUBE)])
    if len(cubes) != 1:
        return None
    group = cubes[0].rpartition("/")[0]
    array = store.array(cubes[0], ("y", "x", "band"))
    centres = store.values(f"{group}/Metadata/Spectral_Data/Wavelength")
    windows = [
        np.ravel(limits).astype(float)
        for name, limits in store.groups[group].items()
        if name.startswith("Band_Window_")  # where water vapour absorbs nearly all light
    ]
    array.attrs = {
        "scale_factor": 1 / float(array.attrs.get("Scale_Factor", 10_000)),
        "_FillValue": array.attrs.get("Data_Ignore_Value", -9999),
        "wavelength": centres,
        "fwhm": store.values(f"{group}/Metadata/Spectral_Data/FWHM"),
        "bbl": [int(not any(low <= one <= high for low, high in windows)) for one in centres],
    }
    place = f"{group}/Metadata/Coordinate_System"
    for info in store.values(f"{place}/Map_Info"):
        # As in ENVI: a pixel's corner, counted from 1, its place on the map, and the pixel's size.
        column, row, east, north, width, height = map(float, info.split(",")[1:7])
        corner = Affine(width, 0, east, 0, -height, north)
        array.attrs["transform"] = corner * Affine.translation(1 - column, 1 - row)
    for code in store.values(f"{place}/EPSG Code"):
        array.attrs["crs"] = int(code)
    return delivery_of(store, [store.raster(array)], "level-2")


READER = by_content(_read)
