"""A swath placed on the map by a geometric lookup table."""

from dataclasses import replace

import numpy as np

from rspca.io.raster.dataset import Raster
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Block, Source

# A swath lies askew, so the part of it around a long window would be far larger than the window.
_CELL = 128


class LookedUp(Raster):
    """Floats on `grid`, each taken from the swath pixel that `table` names for its place.

    The table's two bands are the swath's row and column, counted from 1; 0 means no pixel.
    """

    def __init__(self, swath: Raster, table: Source, grid: Grid) -> None:
        self.swath, self.table = swath, table
        self.location, self.driver, self.files = swath.location, swath.driver, swath.files
        self.notes, self.masks, self.wavelength_origin = [], [], swath.wavelength_origin
        self._indexes = list(range(1, len(swath.layout.bands) + 1))
        self.layout = replace(swath.layout, grid=grid, tile=(_CELL, _CELL), work=0)

    def read(self, window: Window) -> Block:
        layout = self.layout
        swath = self.swath.select([index - 1 for index in self._indexes]).with_bands(layout.bands)
        values = np.empty((len(layout.bands), *window.shape), layout.dtype)
        empty = np.array(layout.nodata, layout.dtype)[:, None, None]  # None becomes NaN
        table, (height, width) = self.table.read(window), swath.layout.grid.window.shape
        for cell in window.split(_CELL, _CELL):
            # Tables mark a pixel that stands in for its neighbour by a minus sign.
            rows, columns = np.abs(table.crop(cell).values).astype(int) - 1
            known = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            here = values[(..., *cell.inside(window))]
            if known.any():
                top, left = int(rows[known].min()), int(columns[known].min())
                bottom, right = int(rows[known].max()) + 1, int(columns[known].max()) + 1
                stored = swath.read(Window(top, left, bottom - top, right - left)).values
                places = np.where(known, (rows - top) * (right - left) + columns - left, 0)
                here[...] = stored.reshape(len(stored), -1).take(places, axis=1)
            if not known.all():
                np.copyto(here, empty, where=~known)
        return Block(window, values, layout.nodata)
