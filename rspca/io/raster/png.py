"""Write a picture as a PNG, with a world file that places it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from rspca.io.raster.writer import Encoded, Encoding, Writer
from rspca.sources.grid import Window
from rspca.sources.source import Band


class PngWriter(Writer):
    """8-bit red, green and blue, transparent where data is missing.

    GDAL makes a PNG only as a copy, so the blocks go to a GeoTIFF first. It puts the CRS and the
    tags in an .aux.xml file.
    """

    def __init__(self, path: Path, name: str, encoding: Encoding, tile: tuple[int, int]) -> None:
        bands = (*encoding.layout.bands, Band("alpha", color="alpha"))
        with_alpha = Encoding(replace(encoding.layout, bands=bands), "none")
        plain = path.with_name("plain.tif")
        super().__init__(plain, name, with_alpha, tile=tile, compress="none", cog=False, threads=1)
        self.path = path

    def write(self, window: Window, encoded: Encoded) -> None:
        values, mask = encoded
        assert mask is not None
        super().write(window, (np.concatenate([values, mask[None]]), None))

    def convert(self) -> None:
        with rasterio.Env(GDAL_PAM_ENABLED=True):
            rasterio.shutil.copy(self.first, self.path, driver="PNG", zlevel=2)
        if (transform := self.encoding.layout.grid.transform) is not None:
            x, y = transform * (0.5, 0.5)  # a world file gives the centre of the first pixel
            terms = transform.a, transform.d, transform.b, transform.e, x, y
            self.path.with_suffix(".pgw").write_text("".join(f"{term:.17f}\n" for term in terms))
