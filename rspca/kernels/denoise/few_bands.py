"""Denoising where the bands are too few to tell noise by the spectrum alone.

Bad samples are mended from their neighbours. The bands, in units of their noise, are then turned
to their principal components, and every component is filtered in space.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rspca.kernels import Array
from rspca.kernels.denoise import spatial
from rspca.kernels.denoise.noise_level import noise_level, signal_to_noise
from rspca.kernels.denoise.spatial import ImageFilter
from rspca.kernels.stripes.correct import Striped
from rspca.kernels.stripes.levels import Levels, pixel_pairs
from rspca.kernels.stripes.mending import REACH, Guides, places

HALO = 2 * REACH + 2 + spatial.HALO
_IMPULSE = 3.0  # times the band's detail, or that nearby
_GATE = 0.004  # the share of samples that look like impulses in a band that has them


@dataclass(frozen=True)
class FewBands:
    levels: Levels
    guides: Guides
    impulsive: Array  # (band,): whether impulses of any value are looked for
    noise: Array  # (band,); 0 in bands that are not filtered
    snr: Array
    basis: Array  # (component, filtered band), orthonormal
    images: ImageFilter

    def restore(self, block: Striped, wanted: slice) -> Iterator[tuple[slice, Array]]:
        """Yield rows that include the `wanted`, with their denoised float32 (band, y, x) values."""
        rows = slice(0, block.values.shape[1])
        cube, bad = block.screened(rows)
        _mend(cube, bad, self.levels, self.guides, self.impulsive)
        if len(used := np.flatnonzero(self.noise)):
            self._filter(cube, used)
        yield rows, cube

    def _filter(self, cube: Array, used: Array) -> None:
        sigma = self.noise[used, None].astype(np.float32)
        white = (cube[used].reshape(len(used), -1) - self.levels.mean[used, None]) / sigma
        held = ~np.isnan(white).any(axis=0)
        np.copyto(white, 0, where=~held)
        images = self.basis @ white
        self.images.apply(images.reshape(-1, *cube.shape[1:]), held.reshape(cube.shape[1:]))
        change = self.basis.T @ images
        change -= white
        change *= sigma * held
        for band, plane in zip(used, change, strict=True):
            cube[band] += plane.reshape(cube.shape[1:])


def fit_few_bands(tiles: Sequence[tuple[Array, Array]], levels: Levels, guides: Guides) -> FewBands:
    """From float32 (band, y, x) tiles without stripes, each with the flags of its bad samples."""
    bands = np.arange(len(levels.mean))
    cubes, counts = [cube.copy() for cube, _ in tiles], np.zeros((3, len(bands)))
    for cube, (_, bad) in zip(cubes, tiles, strict=True):
        guides.mend(cube, bad)
        flags = _impulses(cube, bands, levels, guides)
        counts += np.isfinite(cube).sum((1, 2)), flags.sum((1, 2)), _without_skirt(cube, flags)
    samples, suspects, bare = counts
    # Half of all impulses lack a skirt, by chance, and few small objects do.
    impulsive = (2 * bare > _GATE * samples + 5) & (3 * bare > suspects)
    for cube, (original, bad) in zip(cubes, tiles, strict=True):
        cube[...] = original
        _mend(cube, bad, levels, guides, impulsive)
    noise = noise_level(cubes, levels.detail)
    first, second = (part - levels.mean[:, None] for part in pixel_pairs(cubes, 1 << 16))
    variance = np.nansum(first.astype(float) ** 2, axis=1) / np.isfinite(first).sum(axis=1).clip(1)
    used = noise > 0
    first, second = (part[used] / noise[used, None] for part in (first, second))
    whole = np.isfinite(first + second).all(axis=0)
    first, second = (
        part[:, whole] if whole.any() else np.nan_to_num(part) for part in (first, second)
    )
    basis = np.linalg.eigh(first @ first.T)[1][:, ::-1].T
    images = ImageFilter.fit(basis @ first, basis @ second)
    snr = signal_to_noise(variance, noise)
    return FewBands(levels, guides, impulsive, noise, snr, basis.astype(np.float32), images)


def _without_skirt(cube: Array, flags: Array) -> Array:
    """(band,): how many flagged samples have their four neighbours on the far side of the corners.

    A small object came through the optics, so its nearest neighbours share a part of it.
    """
    band, y, x = places(flags[:, 1:-1, 1:-1])
    if not len(band):
        return np.zeros(len(cube))
    window = sliding_window_view(cube, (3, 3), axis=(1, 2))[band, y, x].reshape(-1, 9)
    sides, corners = (np.median(window[:, at], axis=1) for at in ([1, 3, 5, 7], [0, 2, 6, 8]))
    against = np.sign(sides - corners) * np.sign(window[:, 4] - corners)
    return np.bincount(band, (against < 0) + 0.5 * (against == 0), len(cube))


def _mend(cube: Array, bad: Array, levels: Levels, guides: Guides, impulsive: Array) -> None:
    """Samples that only some bands lack are estimated too, since a component needs all bands."""
    missing = np.isnan(cube)
    bad = bad | (missing & ~missing.all(axis=0))
    guides.mend(cube, bad)
    if impulsive.any():
        bad[impulsive] |= _impulses(cube, np.flatnonzero(impulsive), levels, guides)
        guides.mend(cube, bad)


def _impulses(cube: Array, bands: Array, levels: Levels, guides: Guides) -> Array:
    """Flags for these bands: samples far from their 3 × 3 median, as their guides are not."""
    needed = np.union1d(bands, guides.bands[bands])
    details = {band: cube[band] - _median(cube[band]) for band in needed}
    flags = np.empty((len(bands), *cube.shape[1:]), bool)
    for flag, band in zip(flags, bands, strict=True):
        size = np.abs(details[band])
        shared = [np.abs(details[other]) / levels.detail[other] for other in guides.bands[band]]
        usual = np.fmax(levels.detail[band], 2 * _median(size))
        if shared:  # an edge or a small object shows in the other bands too
            usual = np.fmax(usual, np.minimum.reduce(shared) * levels.detail[band])
        flag[...] = size > _IMPULSE * usual
    return flags


def _median(image: Array) -> Array:
    """Of 3 × 3 windows: the median of the columns' highest low, median middle and lowest high."""

    def ordered(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
        low, high = np.minimum(a, b), np.maximum(a, b)
        return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)

    padded = np.pad(image, 1, "symmetric")
    columns = ordered(padded[:-2], padded[1:-1], padded[2:])
    picks = [ordered(a[:, :-2], a[:, 1:-1], a[:, 2:])[2 - n] for n, a in enumerate(columns)]
    return ordered(*picks)[1]
