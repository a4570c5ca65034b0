import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.colors import false_color, score
from rspca.kernels.fit.groups import group_bands
from rspca.kernels.fit.orient import orient
from rspca.kernels.fit.refine import group_weights, refine, unexplained
from tests.support import AVIRIS, OLINDA, SENTINEL2, read

ETM = np.array([485, 560, 660, 835, 1650, 2220])
MSI = np.array([490, 560, 665, 705, 740, 783, 842, 865, 1610, 2190])


def oriented(pixels, wavelengths):
    covariance, count = np.cov(pixels), len(pixels)
    groups, _, assumed = group_bands(wavelengths, [""] * count, range(count), covariance)
    start = group_weights(covariance, groups, keep_signs=False)
    refined = refine(covariance, start, 1e-7, 1000).weights
    return orient(refined, start, covariance, assumed, pixels)


def picture_of(cube, wavelengths):
    channels = np.tensordot(oriented(cube.reshape(len(cube), -1), list(wavelengths)), cube, 1)
    low, high = np.percentile(channels, [2, 98], axis=(1, 2), keepdims=True)
    return 255 * ((channels - low) / (high - low)).clip(0, 1)


def assert_red_leaves(cube, wavelengths, picture):
    ours = score(cube, wavelengths, picture)
    standard = score(cube, wavelengths, false_color(cube, wavelengths))
    assert 25 <= ours.hue <= 50 and ours.chroma >= 0.7 * standard.chroma


@pytest.mark.parametrize("bands", [[0, 1, 2, 3, 4, 5], [0, 1, 2, 3], [1, 2, 3, 4], [5, 0, 3, 2, 1]])
@pytest.mark.parametrize("short_wave_gain", [0.1, 1, 5])
def test_leaves_are_red_and_the_sea_is_blue_whatever_the_bands(bands, short_wave_gain):
    cube = (read(OLINDA)[:, ::2, ::2].T * np.where(ETM > 1000, short_wave_gain, 1.0)).T[bands]
    picture = picture_of(cube, ETM[bands])
    assert_red_leaves(cube, ETM[bands], picture)
    red, green, blue = picture[:, -20:, -20:].mean(axis=(1, 2))
    assert blue > green and blue > 3 * red


def test_fields_that_are_pink_in_false_colour_are_red():
    cube = read(SENTINEL2)[:, 128:256, 256:].astype(float)
    assert score(cube, MSI, false_color(cube, MSI)).hue < 0
    assert_red_leaves(cube, MSI, picture_of(cube, MSI))


def test_cloud_is_white_and_leaves_stay_red():
    cube = read(OLINDA)[:, ::2, ::2].astype(float)
    cover = np.zeros(cube.shape[1:])
    cover[140:, :60] = np.linspace(0, 1, 60)
    cube += cover * (np.array([600, 560, 600, 420, 350, 200])[:, None, None] - cube)
    picture = picture_of(cube, ETM)
    assert picture[:, cover > 0.8].min() > 200
    assert 25 <= score(cube, ETM, picture).hue <= 50


def test_visible_light_keeps_its_natural_colours():
    cube, wavelengths = read(AVIRIS)[:30].astype(float), np.linspace(400, 686, 30)
    natural = cube.reshape(3, 10, -1).mean(axis=1)[::-1]
    likeness = np.corrcoef(picture_of(cube, wavelengths).reshape(3, -1), natural)[:3, 3:]
    assert np.diag(likeness).min() > 0.97 and likeness.argmax(axis=0).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("scene", "wavelengths"), [(SENTINEL2, MSI), (AVIRIS, np.linspace(400, 2310, 200))]
)
def test_leaves_are_red_without_wavelengths(scene, wavelengths):
    cube = read(scene)[:, :300].astype(float)
    assert_red_leaves(cube, wavelengths, picture_of(cube, [None] * len(cube)))


@pytest.mark.parametrize("seed", range(8))
def test_any_data_keeps_the_best_three_dimensions_in_any_order_of_pixels(seed):
    rng = np.random.default_rng(seed)
    count = 4 + seed
    pixels = rng.normal(size=(count, count)) @ rng.normal(size=(count, 5 * 3**seed))
    wavelengths = rng.uniform(350, 2500, count).tolist() if seed % 2 else MSI[:count].tolist()
    weights, covariance = oriented(pixels, wavelengths), np.cov(pixels)
    assert_allclose(
        unexplained(covariance, weights).sum(), np.linalg.eigvalsh(covariance)[:-3].sum()
    )
    assert_allclose(oriented(rng.permutation(pixels, axis=1), wavelengths), weights, atol=1e-6)
