import numpy as np
import pytest
from scipy import ndimage

from rspca.kernels.detect.classes import is_class_map
from tests.kernels.detect.detecting import assert_found, detect, plant, scatter
from tests.support import OLINDA, read


def class_map(codes, strays, smoothing=6):
    """Patches of the codes, and that share of single pixels of any code."""
    rng = np.random.default_rng(0)
    fields = ndimage.gaussian_filter(
        rng.normal(size=(len(codes), 150, 150)), smoothing, axes=(1, 2)
    )
    classes = fields.argmax(axis=0)
    stray = rng.random(classes.shape) < strays
    classes[stray] = rng.integers(len(codes), size=stray.sum())
    return np.asarray(codes)[classes]


CODES = {
    "land cover": np.array([10, 20, 30, 40, 50, 80, 255], "uint8"),
    "quality bits": np.array([1, 21824, 21888, 22280, 55052], "uint16"),
    "crops, as floats": np.arange(1, 240, 3, dtype="float32"),
}


@pytest.mark.parametrize("strays", [0.001, 0.1])
@pytest.mark.parametrize("name", CODES)
def test_class_map_is_left_alone(name, strays):
    assert not detect(class_map(CODES[name], strays)[None]).any()


def test_single_flags_on_nothing_are_left_alone():
    flags = np.zeros((3, 100, 100), "uint8")
    flags[1, 4::9, 5::11] = 200
    assert not detect(flags).any()


def test_bands_beside_a_class_map_are_cleaned():
    values = read(OLINDA)[:, :150, :150]
    hits = scatter(values.shape, 0.01)
    flags = detect(np.concatenate([plant(values, hits), [class_map(CODES["land cover"], 0.01)]]))
    assert_found(flags[:-1], hits)
    assert not flags[-1].any()


def test_measurements_with_equal_neighbours_are_no_class_map():
    band = read(OLINDA)[3].astype(float)
    assert not is_class_map(band.repeat(3, axis=0).repeat(3, axis=1))
    assert not is_class_map(ndimage.gaussian_filter(band, 8).round())
