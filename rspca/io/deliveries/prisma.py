"""PRISMA's Level 1, 2B, 2C and 2D: the cubes of its VNIR and SWIR spectrometers, as one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rasterio import Affine

from rspca.io.deliveries.cubes import by_content, delivery_of, wanted
from rspca.io.deliveries.delivery import RADIANCE, Delivery
from rspca.io.deliveries.reader import Request
from rspca.io.raster.dataset import Raster
from rspca.sources.flags import Rule

if TYPE_CHECKING:
    import xarray

    from rspca.io.arrays.store import Store


def _read(store: Store, request: Request) -> Delivery | None:
    # In the swath "HCO" the two spectrometers are registered to each other.
    swaths = {level: f"HDFEOS/SWATHS/PRS_{level}_HCO" for level in ("L1", "L2B", "L2C", "L2D")}
    level = next((level for level, swath in swaths.items() if swath in store.groups), None)
    if level is None:
        return None
    swath, rasters = swaths[level], []
    names = {f"{swath}/Data Fields/{part.upper()}_Cube": part for part in ("Vnir", "Swir")}
    for cube in wanted(store, request, list(names)):
        array = store.array(cube, ("y", "band", "x"))
        array.attrs = _bands(store.attrs, names[cube], level)
        rasters.append(_placed(store, array, swath))
    if not rasters:
        return None
    delivery = delivery_of(store, rasters, f"level-{level[1]}")
    if (mask := f"{swath}/Data Fields/Cloud_Mask") in store.variables:
        layer = _placed(store, store.array(mask, ("y", "x")), swath)
        delivery = delivery.with_clouds(layer, Rule(classes=(1,)))
    return delivery


def _bands(attrs: dict[str, Any], part: str, level: str) -> dict[str, Any]:
    """One spectrometer's wavelengths, which are 0 for the bands not in use, and its scaling."""
    if level == "L1":
        scale, offset = 1 / float(attrs[f"ScaleFactor_{part}"]), -float(attrs[f"Offset_{part}"])
    else:
        offset = float(attrs[f"L2Scale{part}Min"])
        scale = (float(attrs[f"L2Scale{part}Max"]) - offset) / 65535
    return {
        "wavelength": attrs[f"List_Cw_{part}"],
        "fwhm": attrs.get(f"List_Fwhm_{part}"),
        "scale_factor": scale,
        "add_offset": offset,
        "units": RADIANCE if level in ("L1", "L2B") else None,
    }


def _placed(store: Store, array: xarray.DataArray, swath: str) -> Raster:
    """Level 2D lies on a UTM grid, given by the centres of its corner pixels; others are swaths."""
    attrs, array = store.attrs, array.drop_vars(list(array.coords))
    if swath.endswith("L2D_HCO") and "Product_ULcorner_easting" in attrs:
        east, north = (float(attrs[f"Product_ULcorner_{axis}"]) for axis in ("easting", "northing"))
        span = float(attrs["Product_LRcorner_easting"]) - east
        size = round(span / max(array.sizes["x"] - 1, 1), 2)
        corner = Affine(size, 0, east - size / 2, 0, -size, north + size / 2)
        return store.raster(array.assign_attrs(crs=int(attrs["Epsg_Code"]), transform=corner))
    for name in ("Latitude", "Longitude"):
        paths = (f"{swath}/Geolocation Fields/{name}{end}" for end in ("", "_VNIR"))
        for path in filter(store.variables.__contains__, paths):
            array.coords[name] = store.array(path, ("y", "x")).variable
    return store.raster(array)


READER = by_content(_read)
