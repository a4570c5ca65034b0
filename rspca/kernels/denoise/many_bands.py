"""Denoising where there are many bands: spectra to scores, a filter in space, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single
from rspca.kernels.denoise import spatial
from rspca.kernels.denoise.factors import ROUNDS, RUN, fit_subspace, solve_all
from rspca.kernels.denoise.spatial import ImageFilter
from rspca.kernels.denoise.subspace import Subspace
from rspca.kernels.stripes.correct import Striped
from rspca.kernels.stripes.levels import pixel_pairs
from rspca.kernels.stripes.mending import REACH, Guides

FEWEST_BANDS = 24
PIXELS_PER_BAND = 5  # the fewest that a fit needs
HALO = REACH + spatial.HALO
_SAMPLE = 16_000  # pixels
_OWN = 0.75  # a residual whose differences show less than this share of its variance is ground


@dataclass(frozen=True)
class ManyBands:
    """The images that are filtered are the scores, and then the residuals of the `own` bands."""

    subspace: Subspace
    own: Array  # the bands that show ground which no factor holds
    forward: Array  # (image, factor + own band): to images with noise of unit variance
    backward: Array  # (band, image): to spectra in units of the subspace's σ
    images: ImageFilter
    noise: Array  # (band,)
    snr: Array

    def restore(self, block: Striped, wanted: slice) -> Iterator[tuple[slice, Array]]:
        """Yield strips of the `wanted` rows, each with its denoised float32 (band, y, x) values.

        A pixel that lacks most bands is left as it is. One whose samples are nearly all bad takes
        its scores from its neighbours.
        """
        bands, shape = len(block.values), block.values.shape[1:]
        images = np.full((len(self.forward), *shape), np.nan, np.float32)
        blind = np.zeros(shape, bool)
        for rows in block.strips(slice(None)):
            cube, bad = (array.reshape(bands, -1) for array in block.screened(rows))
            scores, lost = images[:, rows].reshape(len(images), -1), blind[rows].reshape(-1)
            for run in _runs(len(lost)):
                spectra, present, good = _screened(cube, bad, run.start, run.stop)
                lost[run] = (held := 2 * present >= bands) & (4 * good < present)
                if (held := held & ~lost[run]).all():
                    scores[:, run] = self._images(spectra)
                elif held.any():
                    scores[:, run][:, held] = self._images(spectra.compress(held, axis=1))
        if blind.any():
            Guides.none(len(images)).mend(images, np.broadcast_to(blind, images.shape))
        solved = ~np.isnan(images[0])
        np.copyto(images, 0, where=~solved)
        self.images.apply(images, solved)
        for rows in block.strips(wanted):
            cube, bad = (array.reshape(bands, -1) for array in block.screened(rows))
            scores, held = images[:, rows].reshape(len(images), -1), solved[rows].reshape(-1)
            for run in (run for run in _runs(len(held)) if held[run].any()):
                spectra = _screened(cube, bad, run.start, run.stop)[0]
                self.subspace.rebuild(self.backward @ scores[:, run], spectra)
                np.copyto(cube[:, run], spectra, where=bool(held[run].all()) or held[run])
            yield rows, cube.reshape(bands, -1, shape[1])

    def _images(self, spectra: Array) -> Array:
        solved = self.subspace.quick_solve(spectra, ROUNDS)
        return self.forward @ _values(self.subspace, self.own, spectra, *solved)


def _runs(pixels: int) -> list[slice]:
    step = -(-pixels // -(-pixels // (3 * RUN)))
    return [slice(start, min(start + step, pixels)) for start in range(0, pixels, step)]


@compiled(fastmath=FAST)
def _screened(pixels: Array, bad: Array, start: int, stop: int) -> tuple[Array, Array, Array]:
    """A run of spectra with NaN where bad, and each one's counts of present and of good samples."""
    spectra = np.empty((len(pixels), stop - start), np.float32)
    present, good = np.zeros(stop - start, np.int32), np.zeros(stop - start, np.int32)
    for band in range(len(pixels)):
        source, flags, target = pixels[band, start:stop], bad[band, start:stop], spectra[band]
        for x in range(len(target)):
            target[x] = single(np.nan) if flags[x] else source[x]
        for x in range(len(target)):
            present[x] += np.int32((source[x] == source[x]) | flags[x])
            good[x] += np.int32(target[x] == target[x])
    return spectra, present, good


def _values(model: Subspace, bands: Array, spectra: Array, scores: Array, weight: Array) -> Array:
    """The scores, and below them the residuals of `bands` without their impulses."""
    white = (spectra[bands] - model.mean[bands, None]) / model.sigma[bands, None]
    residual = (white - model.loadings[bands] @ scores) * weight[bands]
    residual[np.isnan(residual)] = 0
    return np.vstack([scores, residual])


def fit_many_bands(tiles: Sequence[tuple[Array, Array]], across: int) -> ManyBands | None:
    """From float32 (band, y, x) tiles without stripes, each with the flags of its bad samples.

    `across` is the axis that crosses the stripes, along which what is left of them is noise too.
    None if there are too few bands or pixels.
    """
    if len(tiles[0][0]) < FEWEST_BANDS:
        return None
    cubes = [np.where(bad, np.nan, cube) for cube, bad in tiles]
    first, second = pixel_pairs(cubes, _SAMPLE, across)
    bands = len(first)
    full = 2 * np.isfinite(first + second).sum(axis=0) >= bands / 2
    first, second = first[:, full], second[:, full]
    if first.shape[1] < PIXELS_PER_BAND * bands:
        return None
    model = fit_subspace(first, second)
    pair = [
        _values(model, np.arange(bands), one, *solve_all(model, one)) for one in (first, second)
    ]
    rank = model.loadings.shape[1]
    here, beside = (values[rank:] for values in pair)
    rough = np.sum((beside - here) ** 2, axis=1) / (np.sum(here**2 + beside**2, axis=1) + 1e-9)
    own = np.flatnonzero(rough < _OWN)
    level = np.where(rough < _OWN, np.sqrt(np.maximum(rough, 1e-6)), 1)

    # Scores are shrunk by s / (1 + s), where s is their ratio of signal to noise.
    w = model.loadings.astype(float)
    strength, turn = np.linalg.eigh(w.T @ (model.trusted[:, None] * w))
    strength, turn = np.maximum(strength[::-1], 1e-6), turn[:, ::-1]
    forward = block_diag((turn * (1 + strength) / np.sqrt(strength)).T, np.diag(1 / level[own]))
    backward = np.hstack([w @ turn / np.sqrt(strength), np.diag(level)[:, own]])
    kept = np.r_[:rank, rank + own]
    images = ImageFilter.fit(*(forward @ values[kept] for values in pair))
    snr = np.sqrt(np.sum(w**2, axis=1) + 1 - level**2) / level
    forward, backward = forward.astype(np.float32), backward.astype(np.float32)
    return ManyBands(model, own, forward, backward, images, model.sigma * level, snr)
