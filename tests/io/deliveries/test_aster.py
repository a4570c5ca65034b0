from numpy.testing import assert_allclose, assert_array_equal

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, forms, unfit
from tests.io.reading import left_out, names, noise, physical
from tests.support import write_scene

NAME = "AST_L1T_00301022008054749_20170730074450_12345"


def test_a_file_for_each_telescope_becomes_radiance(tmp_path):
    (folder := tmp_path / "scene").mkdir()
    values = noise(14, dtype="uint8")
    values[1, 3, 3] = 255
    for telescope, bands in (("VNIR", values[:3]), ("SWIR", values[3:9]), ("TIR", values[9:])):
        write_scene(folder / f"{NAME}-{telescope}.tif", bands)
    assert_array_equal(physical(open_scene([folder]).source), values[:9])
    gains = "01 HGH, 02 HGH, 3N NOR, 04 LO1, 05 NOR, 06 NOR, 07 NOR, 08 NOR, 09 LO2"
    (main := folder / f"{NAME}.hdf.xml").write_text(f"<PSAValue>{gains}</PSAValue>")
    steps = [0.676, 0.708, 0.862, 0.290, 0.0696, 0.0625, 0.0597, 0.0417, 0.265]
    for inputs in forms(folder, main):
        scene = open_scene(inputs)
        assert centres(scene) == [560, 660, 820, 1650, 2165, 2205, 2260, 2330, 2395]
        assert_allclose(physical(scene.source), ((values[:9] - 1).T * steps).T)
        assert list(left_out(scene)) == ["B10", "B11", "B12", "B13", "B14"]
        assert unfit(scene) == [[3, 3]]
        assert scene.catalog[0].tags["time"] == "2008-01-02T05:47:49"


def test_surface_reflectance_in_a_file_for_each_band(tmp_path):
    start, values = tmp_path / "AST_07XT_00409282006074522_20250531042133_SRF", noise(3)
    for label, band in zip(("VNIR_B01", "VNIR_B03N", "SWIR_B04"), values, strict=True):
        write_scene(f"{start}_{label}.tif", band[None])
    write_scene(f"{start}_VNIR.tif", noise(3, dtype="uint8"))
    write_scene(f"{start}_VNIR_QA_DataPlane.tif", noise(1, dtype="uint8"))
    source = open_scene([tmp_path]).source
    assert names(source) == ["B1", "B3N", "B4"]
    assert_allclose(physical(source), values / 1000)
