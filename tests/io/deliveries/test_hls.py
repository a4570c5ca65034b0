import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, forms, unfit
from tests.io.reading import noise, physical
from tests.support import write_scene


@pytest.mark.parametrize(("product", "expected"), [("L30", [655, 865]), ("S30", [665, 705])])
def test_a_granule_has_its_own_sensors_bands_and_its_fmask(tmp_path, product, expected):
    (folder := tmp_path / "granule").mkdir()
    start, values = folder / f"HLS.{product}.T33UUP.2021200T101031.v2.0", noise(2, dtype="int16")
    values[0, 5, 5:15], values[1, 6, 6] = 0, -9999
    for name, band in zip(("B04", "B05"), values, strict=True):
        write_scene(f"{start}.{name}.tif", band[None])
    write_scene(f"{start}.SZA.tif", noise(1))
    marks = [(0, 0, bit, 64 + (1 << bit)) for bit in range(1, 6)]
    write_scene(f"{start}.Fmask.tif", flags(*marks, (0, 1, 1, 255), clear=64), nodata=255)
    (main := folder / f"{start.name}.cmr.xml").write_text("<a/>")
    for inputs in [*forms(folder, main), sorted(folder.glob("*B0*"))]:
        scene = open_scene(inputs)
        assert (centres(scene), unfit(scene)) == (expected, [[0, 1], [0, 2], [0, 3]])
        assert_allclose(physical(scene.source), np.where(values < 0, np.nan, values / 1e4))
        assert scene.catalog[0].tags["time"] == "2021-07-19"
