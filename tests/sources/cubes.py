"""A source that is an array, and remembers what was read of it."""

from rspca.sources.grid import Grid
from rspca.sources.source import Band, Block, Layout, Source


class Cube(Source):
    def __init__(self, values, valid=None, nodata=None, tile=(1, 1)):
        self.values, self.valid, self.windows = values, valid, []
        bands = tuple(Band(str(band), nodata=nodata) for band in range(len(values)))
        self.layout = Layout(
            grid=Grid(*values.shape[1:]), bands=bands, dtype=values.dtype, tile=tile
        )

    def read(self, window):
        self.windows.append(window)
        part = (..., *window.inside(self.layout.grid.window))
        mask = None if self.valid is None else self.valid[part]
        return Block(window, self.values[part], self.layout.nodata, mask)
