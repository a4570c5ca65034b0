"""The source that removes a layer's mixed noise as it is read."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise import few_bands, many_bands
from rspca.kernels.denoise.factors import MOST_FACTORS
from rspca.kernels.stripes.correct import Striped
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.linear import derived_layout
from rspca.sources.source import Block, Layout, Source, physical_block
from rspca.sources.stripes import Restored, Sample, guides_for


class Denoised(Restored):
    @staticmethod
    def needs(layout: Layout) -> tuple[int, int]:
        """The work is the images and the filter's arrays; with few bands, also the float cube."""
        bands = len(layout.bands)
        images = 6 * MOST_FACTORS if bands >= many_bands.FEWEST_BANDS else 20 * bands
        return few_bands.HALO, images + 110

    def fit(self, sample: Sample) -> int:
        tiles = [
            Striped(tile, None, window[:2], self.detectors).screened(slice(None))
            for tile, window in zip(sample.tiles, sample.windows, strict=True)
        ]
        many = many_bands.fit_many_bands(tiles, self.detectors.across)
        levels = self.detectors.levels
        self.model = many or few_bands.fit_few_bands(
            tiles, levels, guides_for(sample, self.detectors)
        )
        self.noise, self.snr = self.model.noise, self.model.snr
        return (many_bands if many else few_bands).HALO

    @property
    def limitation(self) -> str | None:
        """What to tell the user where the spectrum could not be used in full."""
        bands, fewest = len(self.bands), many_bands.FEWEST_BANDS
        if isinstance(self.model, many_bands.ManyBands):
            return None
        if bands < fewest:
            return f"With fewer than {fewest} bands on a grid, denoise filters mainly in space."
        return (
            f"A model of {bands} bands needs {many_bands.PIXELS_PER_BAND * bands} valid pixels. "
            "There are fewer, so denoise filters mainly in space."
        )

    def restore(self, block: Striped, wanted: slice) -> Array:
        out, nodata = np.empty_like(block.values), [band.nodata for band in self.described]
        for rows, cube in self.model.restore(block, wanted):
            block.store(cube, rows, nodata, out)
        return out


class Removed(Derived):
    """The physical values before a correction, less those after it."""

    def __init__(self, before: Source, after: Source) -> None:
        self.before, self.after = before, after
        self.layout = derived_layout(after.layout, after.layout.bands, "residual")

    def derive(self, read: Reads, window: Window) -> Block:
        new, old = (
            physical_block(read(one, window), one.layout) for one in (self.after, self.before)
        )
        return Block(window, np.subtract(old, new, dtype=np.float32), self.layout.nodata)
