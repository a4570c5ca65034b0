import numpy as np
import pytest
import rioxarray
from numpy.testing import assert_array_equal

import rspca.xarray  # noqa: F401
from rspca.io.arrays.whole_file import whole_file
from tests.support import OLINDA, read, write_scene

MISSING = {
    "nothing": ("uint16", {}),
    "nodata": ("int16", {"nodata": 60}),
    "float nodata": ("float32", {"nodata": 60}),
    "mask": ("uint8", {"mask": np.eye(40, 50) == 0}),
}


@pytest.mark.filterwarnings("ignore:.* differ across bands")
@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("opening", [{}, {"masked": True}, {"mask_and_scale": True, "chunks": 16}])
def test_the_file_gives_what_rioxarray_gives(missing, opening, tmp_path):
    dtype, facts = MISSING[missing]
    values, scaling = read(OLINDA)[:3, :40, :50], {"scales": [0.1, 1, 3], "offsets": [-1, 0, 0.3]}
    file = write_scene(tmp_path / "in.tif", values.astype(dtype), **scaling, **facts)
    cube, part = rioxarray.open_rasterio(file, **opening), np.s_[1:3, 5:30, 2:50]
    assert_array_equal(whole_file(cube.variable)[part], cube.values[part], strict=True)


@pytest.mark.parametrize("chunks", [None, 100])
def test_an_array_that_was_touched_is_not_taken_for_its_file(chunks):
    cube = rioxarray.open_rasterio(OLINDA, chunks=chunks)
    changed = cube.copy()
    changed[0, 0, 0] = 1
    for other in (cube[::-1], cube[:, ::-1], cube.transpose("band", "x", "y"), changed):
        assert whole_file(other.variable) is None


def test_a_method_loads_no_array_that_is_in_a_file():
    cube = rioxarray.open_rasterio(OLINDA)
    for data in (cube, cube[:, 1:]):
        data.rspca.pca()
        assert not data.variable._in_memory
