import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import flags, forms, unfit
from tests.io.reading import left_out, names, noise, physical, whole
from tests.support import ROOT, read, write_scene

SAMPLE = ROOT / "sample_scenes" / "landsat8"
LEVEL2 = "LC08_L2SP_098084_20210503_20210508_02_T1"
MTL = """GROUP = LANDSAT_METADATA_FILE
  GROUP = LEVEL2_SURFACE_REFLECTANCE_PARAMETERS
    REFLECTANCE_MULT_BAND_2 = 3e-05
    REFLECTANCE_ADD_BAND_2 = -0.25
  END_GROUP = LEVEL2_SURFACE_REFLECTANCE_PARAMETERS
  GROUP = LEVEL1_RADIOMETRIC_RESCALING
    REFLECTANCE_MULT_BAND_2 = 2.0000E-05
    REFLECTANCE_ADD_BAND_2 = -0.100000
    REFLECTANCE_MULT_BAND_3 = 2.0000E-05
    REFLECTANCE_ADD_BAND_3 = -0.100000
  END_GROUP = LEVEL1_RADIOMETRIC_RESCALING
END_GROUP = LANDSAT_METADATA_FILE
"""


@pytest.mark.parametrize("form", ["folder", "mtl", "pattern", "tar", "gztar", "zip"])
def test_a_delivery_opens_the_same_in_every_form(tmp_path, form):
    inputs = {
        "folder": [SAMPLE],
        "mtl": list(SAMPLE.glob("*MTL.txt")),
        "pattern": sorted(SAMPLE.iterdir()),
    }.get(form) or [shutil.make_archive(str(tmp_path / "delivery"), form, SAMPLE)]
    scene = open_scene(inputs)
    stored = np.concatenate([read(next(SAMPLE.glob(f"*_B{n}.TIF"))) for n in range(1, 8)])
    assert_allclose(physical(scene.source), stored * 2e-5 - 0.1)
    assert left_out(scene) == {
        "B8": "panchromatic",
        "B9": "cirrus",
        "B10": "thermal",
        "B11": "thermal",
        "BQA": "quality",
    }
    assert scene.source is scene.complete
    assert scene.level == scene.source.layout.tags["PROCESSING_LEVEL"] == "level-1"
    assert set(scene.files) in (set(SAMPLE.iterdir()), set(tmp_path.glob("delivery*")))


def test_naming_the_panchromatic_band_brings_its_grid():
    scene = open_scene([SAMPLE], bands=["8", "b10", "red"])
    assert (names(scene.source), scene.grid.window.shape) == (["B8", "B10", "B4"], (82, 82))


def test_level_2_scaling_fill_and_clouds(tmp_path):
    values, quality = noise(2), np.full((1, 24, 30), 21824, "uint16")
    values[0, 9, 9] = 0
    quality[0, 0, :6] = [1, 1 << 1, 1 << 2, 1 << 3, 1 << 4, 1 << 5]
    paths = [write_scene(tmp_path / f"{LEVEL2}_SR_B{n + 2}.TIF", values[n : n + 1]) for n in (0, 1)]
    write_scene(tmp_path / f"{LEVEL2}_QA_PIXEL.TIF", quality, nodata=1)
    (tmp_path / f"{LEVEL2}_MTL.txt").write_text(MTL)
    scene = open_scene(paths)
    expected = np.where(values, [values[0] * 3e-5 - 0.25, values[1] * 2.75e-5 - 0.2], np.nan)
    assert_allclose(physical(scene.source), expected)
    assert np.flatnonzero(~whole(scene.source).fit).tolist() == [1, 2, 3, 4]
    assert_array_equal(whole(scene.clouds).values[0], ~whole(scene.source).fit)
    expected[:, 0, 1:5] = np.nan
    assert_allclose(physical(open_scene(paths, mask_clouds=True).source), expected)
    (tmp_path / f"{LEVEL2}_MTL.txt").write_text(MTL[:150])
    with pytest.raises(RspcaError, match="not a complete MTL"):
        open_scene(paths)


def test_scaling_in_a_file_is_not_applied_again(tmp_path):
    (tmp_path / f"{LEVEL2}_MTL.txt").write_text(MTL)
    path = write_scene(tmp_path / f"{LEVEL2}_SR_B2.TIF", noise(1), scales=[3e-5], offsets=[-0.25])
    assert_allclose(physical(open_scene([path]).source), noise(1) * 3e-5 - 0.25)
    floats = write_scene(tmp_path / f"{LEVEL2}_SR_B3.TIF", noise(1, dtype="float32"))
    assert_array_equal(physical(open_scene([floats]).source), noise(1))
    ours = write_scene(tmp_path / "out.tif", noise(), tags={"PROCESSING_LEVEL": "level-2"})
    assert open_scene([ours]).level == "level-2"


def test_names_and_metadata_from_before_2012(tmp_path):
    for label in ("1233085_08520030215_B10", "1233085_08520030215_B61", "2233085_08520030215_B70"):
        write_scene(tmp_path / f"L7{label}.TIF", noise(1, dtype="uint8"))
    (tmp_path / "L71233085_08520030215_MTL.txt").write_text(
        "LMAX_BAND7 = 253\nLMIN_BAND7 = -1\nQCALMAX_BAND7 = 255.0\nQCALMIN_BAND7 = 1.0\n\0\0"
    )
    scene = open_scene([tmp_path])
    assert (names(scene.source), left_out(scene)) == (["B1", "B7"], {"B6_VCID_1": "thermal"})
    assert_allclose(physical(scene.source)[1:], noise(1) - 2)
    assert scene.catalog[0].tags["time"] == "2003-02-15"


def test_collection_1_surface_reflectance_keeps_its_zeros(tmp_path):
    values = noise(1, dtype="int16")
    values[0, 5, 5:20] = 0
    for band in (1, 2):
        name = f"LT05_L1TP_224063_19880814_20170205_01_T1_sr_band{band}.tif"
        write_scene(tmp_path / name, values, nodata=-9999)
    scene = open_scene([tmp_path])
    assert_allclose(physical(scene.source)[1:], values / 10000)
    assert scene.level == "level-2"


def test_gap_masks_are_no_bands_and_keep_their_pixels_out_of_the_fit(tmp_path):
    (folder := tmp_path / "scene").mkdir()
    start = folder / "LE07_L1TP_107068_20220310_20220405_02_T1"
    for number, label in enumerate(("B1", "B4", "B6_VCID_1")):
        write_scene(f"{start}_{label}.TIF", noise(1, dtype="uint8"))
        write_scene(f"{start}_GM_{label}.TIF", flags((0, number, 5, 0), clear=1))
    for inputs in [*forms(folder), sorted(folder.iterdir())]:
        scene = open_scene(inputs)
        assert [band.name for band in scene.catalog] == ["B1", "B4", "B6_VCID_1"]
        assert unfit(scene) == [[0, 5], [1, 5]]


def test_real_gap_masks_and_saturation_flags(scenes):
    (archive,) = (scenes / "l7_c2_slcoff_tar").glob("*.tar")
    scene = open_scene([archive])
    assert names(scene.source) == ["B1", "B2", "B3", "B4", "B5", "B7"]
    name = "LE07_L1TP_107068_20220310_20220405_02_T1"
    gaps = read(f"/vsitar/{archive}/data/{name}/{name}_GM_B4.TIF")[0] == 0
    fitted = whole(scene.source).fitted
    assert fitted.any() and not fitted[gaps].any()
    folder = scenes / "l5_c2_l2_tiny"
    saturated = read(next(folder.glob("*RADSAT.TIF")))[0] != 0
    assert_array_equal(whole(open_scene([folder]).defects).values[0], saturated)
