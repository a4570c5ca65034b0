import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import oracles
from tests.running import summary
from tests.support import OLINDA, read

RGB = read(OLINDA)[[2, 1, 0]].astype(float)


def test_ycrcb_follows_its_formula_and_round_trips(tmp_path):
    summary("colorspace", OLINDA, "-o", tmp_path / "out.tif", "--space", "ycrcb")
    summary("invert", tmp_path / "out.tif", "-o", tmp_path / "back.tif")
    r, g, b = RGB
    expected = (
        (7 * r + 14 * g + 2 * b) / 23,
        4 * (8 * r - 7 * g - b) / 69,
        -4 * (r + 2 * g - 3 * b) / 23,
    )
    assert_allclose(read(tmp_path / "out.tif"), expected, atol=1e-4)
    assert_allclose(read(tmp_path / "back.tif"), RGB, atol=1e-4)


@pytest.mark.parametrize("keep", [1, 2])
def test_optimal_space_is_the_svd_of_the_uncentred_colours(keep, tmp_path):
    facts = summary("colorspace", OLINDA, "-o", tmp_path / "out.tif", "--keep", keep)
    left, singular, right = np.linalg.svd(RGB.reshape(3, -1), full_matrices=False)
    matrix = np.array(facts["matrix"])
    assert_allclose(matrix, oracles.up_to_sign(matrix, left.T), atol=1e-9)
    assert_allclose(facts["shares"]["optimal"], singular / singular.sum())
    best = left[:, :keep] * singular[:keep] @ right[:keep]
    assert_allclose(read(tmp_path / "out.tif").reshape(3, -1), best, atol=1e-3)
