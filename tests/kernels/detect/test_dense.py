import numpy as np
import pytest

from rspca.kernels.detect.impulses import calibrate
from tests.kernels.detect.detecting import assert_found, detect, plant, scatter
from tests.support import OLINDA, SENTINEL2, read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5])
@pytest.mark.parametrize("path", [OLINDA, SENTINEL2])
def test_dense_impulses_of_any_value_are_found(path, rate):
    values = read(path)[:, :200, :200]
    hits = scatter(values.shape, rate)
    assert_found(detect(plant(values, hits)), hits, precision=0.99)


@pytest.mark.parametrize("kind", ["speckle", "clipped", "counts"])
def test_other_noise_is_not_taken_for_dense_impulses(kind):
    rng, ground = np.random.default_rng(0), read(OLINDA)[2:5, :200, :200].astype(float)
    values = {
        "speckle": ground**2 * rng.exponential(size=ground.shape),
        "clipped": rng.normal(0, 50, ground.shape).clip(0).astype("uint16"),
        "counts": rng.poisson(ground / 60),
    }[kind]
    found = calibrate([(values, None)]).dense
    assert not found.stuck and not found.bands


def test_a_high_lone_threshold_leaves_dense_impulses():
    values = read(OLINDA)[:, :100, :100]
    values[scatter(values.shape, 0.3)] = 0
    assert not detect(values, gate=100, lone_threshold=1e6).any()
