"""Simple rivals for the benchmarks of quality, which need no more libraries than rspca does.

An outside folder of peers may stand in for them, and add stronger ones.
"""

import runpy

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rasterio.fill import fillnodata
from scipy import ndimage

FAR = 5 * 1.4826  # five standard deviations, in median absolute deviations


def load(folder, file):
    """The peers by name: those of `file` in a folder, or else these."""
    return runpy.run_path(str(folder / file)) if folder else globals()


def median(band):
    """True where a sample is far from its 3×3 median, by the spread of the whole band."""
    distance = np.abs(band - ndimage.median_filter(band, 3))
    return distance > FAR * np.median(distance)


def hampel(band):
    """The same, by the spread of each sample's own 3×3 window."""
    windows = sliding_window_view(np.pad(band, 1, "reflect"), (3, 3))
    middle = ndimage.median_filter(band, 3, mode="mirror")
    spread = np.median(np.abs(windows - middle[..., None, None]), axis=(2, 3))
    return np.abs(band - middle) > FAR * spread


def gdal(band, hole):
    return fillnodata(band.astype(np.float32), ~hole, max(band.shape))


def regression(cube, hole, other):
    """Each band predicted from all of another date's, with its error interpolated by GDAL."""
    terms = np.concatenate([other, np.ones_like(other[:1])]).astype(float)
    weights = np.linalg.lstsq(terms[:, ~hole].T, cube[:, ~hole].T.astype(float))[0]
    predicted = np.tensordot(weights.T, terms, 1)
    return predicted + [gdal(error, hole) for error in cube - predicted]


def holes(shape, kind, seed):
    """Slanted stripes that widen from 3 rows to 12, or blobs over 15% of the scene.

    They keep off the rim, where missing data is a collar and no hole.
    """
    rng, inner = np.random.default_rng(seed), tuple(side - 8 for side in shape)
    if kind == "stripes":
        rows, columns = np.indices(inner)
        hole = (rows + columns // 7 + rng.integers(32)) % 32 < np.linspace(3, 12, inner[1])
    else:
        field = ndimage.gaussian_filter(rng.normal(size=inner), 10)
        hole = field > np.quantile(field, 0.85)
    return np.pad(hole, 4)


def components(cube, kept=5):
    """The cube from its first principal components, each through a 3×3 median."""
    pixels = cube.reshape(len(cube), -1)
    mean, axes = pixels.mean(axis=1, keepdims=True), np.linalg.eigh(np.cov(pixels))[1][:, -kept:]
    scores = (axes.T @ (pixels - mean)).reshape(-1, *cube.shape[1:])
    smooth = ndimage.median_filter(scores, (1, 3, 3))
    return (axes @ smooth.reshape(kept, -1) + mean).reshape(cube.shape)


def column_profile(cube):
    """The usual destriper, which smooths the column means."""
    means = np.nanmean(cube, axis=1, keepdims=True)
    return cube - means + ndimage.gaussian_filter1d(means, 3)
