"""The source that removes a layer's mixed noise as it is read, and what it removed."""

from dataclasses import replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.denoise import few_bands, many_bands
from rspca.kernels.denoise.factors import MOST_FACTORS
from rspca.kernels.stored import to_stored
from rspca.kernels.stripes.detectors import Detectors
from rspca.sources.source import Layout, Source
from rspca.sources.stripes import Restored, Sample, guides_for


def denoise_halo(layout: Layout) -> int:
    return (many_bands if len(layout.bands) >= many_bands.FEWEST_BANDS else few_bands).HALO


def denoise_bytes(layout: Layout) -> int:
    """For each pixel: the float cube and its flags, the images, and the filter's own."""
    bands = len(layout.bands)
    images = 4 * MOST_FACTORS if bands >= many_bands.FEWEST_BANDS else 14 * bands
    return bands * (5 + layout.dtype.itemsize) + images + 110


class Denoised(Restored):
    def __init__(self, parent: Source, sample: Sample, detectors: Detectors) -> None:
        self.detectors = detectors
        tiles = [
            self._evened(tile, None, origin)
            for tile, origin in zip(sample.tiles, sample.origins, strict=True)
        ]
        many = many_bands.fit_many_bands(tiles)
        levels = detectors.levels
        self.model = many or few_bands.fit_few_bands(tiles, levels, guides_for(sample, detectors))
        self.noise, self.snr = self.model.noise, self.model.snr
        super().__init__(parent, sample.bands, detectors, (many_bands if many else few_bands).HALO)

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
            missing = ~valid
            np.copyto(cube, np.nan, where=missing)
            bad &= valid
        return cube, bad

    def restore(self, values: Array, valid: Array | None, origin: tuple[int, int]) -> Array:
        cube, bad = self._evened(values, valid, origin)
        self.model.restore(cube, bad)
        out = np.empty_like(values)
        for index, (band, plane) in enumerate(zip(self.described, cube, strict=True)):
            missing = None if valid is None else ~valid[index]
            if missing is not None:
                np.copyto(plane, 1, where=missing)
            out[index] = to_stored(plane, values.dtype, band.nodata)
            if missing is not None:
                np.copyto(out[index], values[index], where=missing)
        return out
