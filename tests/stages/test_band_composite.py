import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rspca
from tests.running import refusal, summary
from tests.support import OLINDA, read, read_physical, write_scene


def stretched(bands):
    low, high = np.nanpercentile(bands, [2, 98], axis=(1, 2))[..., None, None]
    return ((bands - low) / (high - low)).clip(0, 1) * 255


@pytest.mark.parametrize(
    ("options", "bands"),
    [
        ("--rgb B4,B3,B2", [3, 2, 1]),
        ("--colors bands --rgb 6,4,1", [5, 3, 0]),
        ("--colors bands", [2, 1, 0]),
        ("--rgb nir,660nm,green --bands 2-5 --no-clean", [3, 2, 1]),
        ("--rgb B4,B4,B4", [3, 3, 3]),
    ],
)
def test_plain_bands_are_stretched_and_nothing_else(options, bands, tmp_path):
    summary("composite", OLINDA, "-o", tmp_path / "out.tif", *options.split())
    assert_allclose(read(tmp_path / "out.tif"), stretched(read(OLINDA)[bands]), atol=0.51)


def test_a_gap_in_a_band_that_is_not_shown_leaves_no_hole(tmp_path):
    cube = read(OLINDA)
    cube[5, :50], cube[1, -20:] = 0, 0
    scene = write_scene(tmp_path / "in.tif", cube, nodata=0, names=list("abcdef"))
    facts = summary("composite", scene, "-o", tmp_path / "out.tif", "--rgb", "d,c,b")
    assert_array_equal(np.isnan(read_physical(tmp_path / "out.tif")[0]), cube[1] == 0)
    assert facts["colors"] == {"red": "d", "green": "c", "blue": "b"}


def test_the_accessor_shows_plain_bands():
    picture = rspca.open(OLINDA).rspca.composite(rgb=["B4", "B3", "B2"])
    assert_allclose(picture, stretched(read(OLINDA)[[3, 2, 1]]), atol=0.51)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rgb B4,B3,B9", '"B9"'),
        ("--rgb B4,B3", "needs more values"),
        ("--rgb B4,B3,400-600nm", "is 2 bands"),
        ("--rgb B4,B3,B2 --colors pca", "counts components"),
        ("--rgb B4,B3,B2 --colors joint", "only with colors"),
        ("--rgb B4,B3,B2 --ir B4", "with colors bands"),
    ],
)
def test_a_wrong_choice_is_refused(options, cause, tmp_path):
    assert cause in refusal("composite", OLINDA, "-o", tmp_path / "out.tif", *options.split())
