import numpy as np
import pytest

from benchmarks.damage import bright_points
from tests.kernels.detect.detecting import assert_found, detect, plant, scatter
from tests.support import OLINDA, SENTINEL2, read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
KINDS = {"fires": slice(-2, None), "roofs": slice(None)}


@pytest.mark.parametrize("noisy", [[], [0, -1], [-2, -1]], ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("path", "bands"), [(OLINDA, 6), (OLINDA, 4), (SENTINEL2, 10)])
def test_points_that_came_through_the_optics_stay_while_impulses_go(path, bands, kind, noisy):
    ground = read(path)[:bands]
    lit, around = bright_points(ground, np.random.default_rng(0), bands=KINDS[kind])
    hits = scatter(ground.shape, 0.01, noisy)
    hits[:, *around] = False
    flags = detect(np.where(hits, plant(ground, hits), lit.data))
    assert flags[:, *around].any(axis=(0, 2)).mean() <= 0.03
    if noisy:
        assert_found(flags, hits, precision=0.99)


def test_fire_in_one_band_stays_and_the_same_peak_without_a_glow_goes():
    ground = read(SENTINEL2)
    lit, around = bright_points(ground, np.random.default_rng(0), bands=[9], fine=5)
    assert detect(lit.data)[9][around].any(axis=1).mean() <= 0.03
    peaks = 9, around[0][:, 4], around[1][:, 4]
    ground[peaks] = lit[peaks]
    assert detect(ground)[peaks].mean() >= 0.95


@pytest.mark.parametrize("rate", [0, 0.01])
@pytest.mark.parametrize("spectrum", [[1, 1, 1, 1], [0.5, 0.7, 1.2, 1.4], [0.6, 1, 0.7, 2]])
def test_ships_of_one_or_two_sharp_pixels_stay(spectrum, rate):
    rng = np.random.default_rng(0)
    sea = rng.normal([900, 700, 450, 250], 6, (300, 300, 4)).T + rng.normal(0, 4, (300, 300))
    sea = plant(sea.astype("uint16"), scatter(sea.shape, rate, [1]), (10, 30))
    ships = np.zeros(sea.shape[1:])
    ships[10::30, 10::30] = rng.uniform(300, 3000, (10, 10))
    ships[10::60, 11::30] = 0.9 * ships[10::60, 10::30]
    flags = detect((sea + np.multiply.outer(spectrum, ships)).astype("uint16"))
    assert flags[:, ships > 0].any(axis=0).mean() <= 3 * rate
