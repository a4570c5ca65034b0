"""The source that removes a layer's mixed noise as it is read."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise import few_bands, many_bands
from rspca.kernels.denoise.factors import MOST_FACTORS
from rspca.kernels.stripes.correct import stored_like
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.linear import derived_layout
from rspca.sources.source import Block, Layout, Source, physical_block
from rspca.sources.stripes import Restored, Sample, guides_for


class Denoised(Restored):
    @staticmethod
    def needs(layout: Layout) -> tuple[int, int]:
        """The work is the float cube and its flags, the images, and the filter's own arrays."""
        bands = len(layout.bands)
        many = bands >= many_bands.FEWEST_BANDS
        images = 4 * MOST_FACTORS if many else 14 * bands
        work = bands * (5 + layout.dtype.itemsize) + images + 110
        return few_bands.HALO, work

    def fit(self, sample: Sample) -> int:
        tiles = [
            self._evened(tile, None, origin)
            for tile, origin in zip(sample.tiles, sample.origins, strict=True)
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

    def _evened(
        self, values: Array, valid: Array | None, origin: tuple[int, int]
    ) -> tuple[Array, Array]:
        """Floats without stripes, NaN where missing, and flags of the samples known to be bad."""
        detectors, cube = self.detectors, np.empty(values.shape, np.float32)
        detectors.even_out(values, origin, slice(None), cube)
        bad = detectors.levels.at_specks(cube)
        if detectors.dead.any():
            bad |= detectors.dead_in(origin, cube.shape)
        if valid is not None:
            np.copyto(cube, np.nan, where=~valid)
            bad &= valid
        return cube, bad

    def restore(self, values: Array, valid: Array | None, origin: tuple[int, int]) -> Array:
        cube, bad = self._evened(values, valid, origin)
        self.model.restore(cube, bad)
        out = np.empty_like(values)
        for index, (band, plane) in enumerate(zip(self.described, cube, strict=True)):
            held = None if valid is None else valid[index]
            out[index] = stored_like(plane, values[index], held, band.nodata)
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
