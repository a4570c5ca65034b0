"""Small scenes for tests, and ways to read results back."""

from pathlib import Path

import numpy as np
import rasterio

ROOT = Path(__file__).parents[1]
OLINDA = ROOT / "sample_scenes" / "olinda.tif"
SENTINEL2 = ROOT / "sample_scenes" / "sentinel2.tif"
AVIRIS = ROOT / "sample_scenes" / "aviris.tif"
TRANSFORM = rasterio.Affine(10, 0, 500000, 0, -10, 4200000)


def write_scene(path, values, *, names=(), wavelengths=(), mask=None, tags=None, **profile):
    """Write (band, y, x) values as a GeoTIFF. `scales`, `offsets` and `units` may be given too."""
    late = {key: profile.pop(key) for key in ("scales", "offsets", "units") if key in profile}
    count, height, width = values.shape
    profile = {"driver": "GTiff", "crs": "EPSG:32618", "transform": TRANSFORM, **profile}
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=values.dtype, **profile
    ) as dataset:
        dataset.write(values)
        dataset.update_tags(**(tags or {}))
        for key, value in late.items():
            setattr(dataset, key, value)
        for band, name in enumerate(names, 1):
            dataset.set_band_description(band, name)
        for band, wavelength in enumerate(wavelengths, 1):
            dataset.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
        if mask is not None:
            dataset.write_mask(mask)
    return path


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def read_physical(path):
    """float64 in physical units, NaN where GDAL says that data is missing."""
    with rasterio.open(path) as dataset:
        values = dataset.read(masked=True).astype(float).filled(np.nan)
        return (values.T * dataset.scales + dataset.offsets).T
