import numpy as np
from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, forms, unfit
from tests.io.reading import noise, physical
from tests.support import write_scene

NAME = "SENTINEL2A_20160928-105637-665_L2A_T31UDS_C_V1-0"


def test_slope_corrected_bands_with_their_masks(tmp_path):
    (masks := tmp_path / NAME / "MASKS").mkdir(parents=True)
    start, values = tmp_path / NAME / NAME, noise(3, dtype="int16")
    values[:, 0, 0], values[1, 9, 5:15] = -10000, 0
    for name, band in zip(("B2", "B4", "B8"), values, strict=True):
        write_scene(f"{start}_FRE_{name}.tif", band[None])
        write_scene(f"{start}_SRE_{name}.tif", band[None] + 7)
    write_scene(f"{start}_ATB_R1.tif", noise(2, dtype="uint8"))
    write_scene(masks / f"{NAME}_CLM_R1.tif", flags((0, 1, 1, 33)))
    # Bit 1 is B3, which is not here; bit 2 is B4.
    write_scene(masks / f"{NAME}_SAT_R1.tif", flags((0, 2, 2, 2), (0, 3, 3, 4)))
    (main := tmp_path / NAME / f"{NAME}_MTD_ALL.xml").write_text("<a/>")
    for inputs in forms(tmp_path / NAME, main):
        scene = open_scene(inputs)
        assert (scene.name, centres(scene)) == (NAME, [490, 665, 842])
        assert_allclose(physical(scene.source), np.where(values < 0, np.nan, values / 1e4))
        assert unfit(scene) == [[1, 1], [3, 3]]
    assert unfit(open_scene([main], bands=["B2", "B8"])) == [[1, 1]]
