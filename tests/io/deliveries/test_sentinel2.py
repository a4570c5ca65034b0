import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import flags, unfit
from tests.io.reading import left_out, names, physical, transform, whole
from tests.support import write_scene

METRES = {"B01": 60, "B02": 10, "B03": 10, "B04": 10, "B05": 20, "B06": 20, "B07": 20, "B08": 10}
METRES |= {"B8A": 20, "B09": 60, "B10": 60, "B11": 20, "B12": 20}
USED = [name for name in METRES if name not in ("B09", "B10")]


def write_safe(folder, level, offsets=True, day="20230601"):
    """Band k holds 2000 + 100 k, and has the offset −1000 − k; coarser copies hold 1."""
    safe = folder / f"S2A_MSI{level}_{day}T101031_N0509_R022_T33UUU_{day}T180000.SAFE"
    images = safe / "GRANULE" / f"{level}_T33UUU_A041234_{day}T101031" / "IMG_DATA"

    def write(name, metres, value, count=1):
        tail = (
            f"R{metres}m/T33UUU_{day}T101031_{name}_{metres}m"
            if level == "L2A"
            else f"T33UUU_{day}T101031_{name}"
        )
        path = images / f"{tail}.jp2"
        path.parent.mkdir(parents=True, exist_ok=True)
        values = np.full((count, 120 // metres, 120 // metres), value, "uint16")
        write_scene(path, values, transform=transform(metres))

    for index, (name, metres) in enumerate(METRES.items()):
        if level == "L1C" or name != "B10":
            write(name, metres, 2000 + 100 * index)
        if level == "L2A" and metres < 60:
            write(name, 60, 1)
    write("TCI", 10, 9, count=3)
    if level == "L2A":
        write("AOT", 10, 5)
        write("SCL", 60, 9)
        write("SCL", 20, np.pad([[3, 4, 8, 9, 10, 11]], ((0, 5), (0, 0)), constant_values=4))
    kind, steps = ("BOA", "BOA_") if level == "L2A" else ("RADIO", "")
    items = "".join(
        f'<{kind}_ADD_OFFSET band_id="{k}">{-1000 - k}</{kind}_ADD_OFFSET>' for k in range(13)
    )
    (safe / f"MTD_MSI{level}.xml").write_text(
        '<n1:Product xmlns:n1="urn:product"><n1:General_Info>'
        f"<{steps}QUANTIFICATION_VALUE>10000</{steps}QUANTIFICATION_VALUE>{items * offsets}"
        "</n1:General_Info></n1:Product>"
    )
    return safe


@pytest.mark.parametrize("level", ["L1C", "L2A"])
def test_reflectance_in_every_form_of_a_delivery(tmp_path, level):
    safe = write_safe(tmp_path, level)
    zipped = shutil.make_archive(str(tmp_path / "delivery"), "zip", tmp_path, safe.name)
    expected = [(1000 + 99 * list(METRES).index(name)) / 10000 for name in USED]
    for inputs in (
        [safe],
        [zipped],
        [tmp_path],
        list(safe.glob("*.xml")),
        list(safe.rglob("*.jp2")),
    ):
        scene = open_scene(inputs)
        assert names(scene.source) == USED
        assert (scene.name, scene.level, len(scene.layers)) == (safe.stem, f"level-{level[1]}", 3)
        assert_allclose(physical(scene.source), np.tile(expected, (12, 12, 1)).T)


def test_scene_classes_flag_clouds_at_20_metres(tmp_path):
    safe = write_safe(tmp_path, "L2A")
    scene = open_scene([safe])
    cloudy = np.zeros((12, 12), bool)
    cloudy[:2] = np.repeat([1, 0, 1, 1, 1, 0], 2)
    assert_array_equal(whole(scene.source).fit, ~cloudy)
    assert left_out(scene) == {"B09": "water vapour", "AOT": "quality", "SCL": "quality"}
    assert_array_equal(whole(open_scene([safe], mask_clouds=True).source).valid, ~cloudy)
    classes = whole(open_scene([safe], bands=["B02", "scl"]).source).values[1]
    assert classes[1].tolist() == np.repeat([3, 4, 8, 9, 10, 11], 2).tolist()


def test_two_dates_each_have_their_own_offset(tmp_path):
    write_safe(tmp_path, "L1C")
    write_safe(tmp_path, "L1C", offsets=False, day="20190101")
    source = open_scene([tmp_path], bands=["B2"]).source
    assert names(source) == ["2019-01-01 B02", "2023-06-01 B02"]
    assert_allclose(physical(source)[:, 0, 0], [0.21, 0.1099])


def test_damaged_metadata_is_refused(tmp_path):
    safe = write_safe(tmp_path, "L1C")
    for text in ("<a><b>", "<a/>", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'):
        (safe / "MTD_MSIL1C.xml").write_text(text)
        with pytest.raises(RspcaError, match="MTD_MSIL1C"):
            open_scene([safe])


def test_a_folder_inside_a_safe_has_the_safes_metadata_and_clouds(tmp_path):
    scene = open_scene(list(write_safe(tmp_path, "L2A").rglob("R10m")))
    assert_allclose(physical(scene.source)[0], 0.1099)
    assert [0, 0] in unfit(scene)


def test_saturated_pixels_and_all_that_they_are_blended_into_stay_out_of_the_fit(tmp_path):
    safe = write_safe(tmp_path, "L1C")
    band = next(safe.rglob("*B11.jp2"))
    write_scene(
        band,
        flags((0, 2, 2, 65535), shape=(6, 6), dtype="uint16", clear=3000),
        transform=transform(20),
    )
    block = whole(open_scene([safe], bands=["B02", "B11"]).source)
    assert block.valid is None
    assert_array_equal(block.fit, block.values[1] == 3000)
    assert unfit(open_scene([safe], bands=["B02", "B12"])) == []


def test_level_1c_has_clouds_and_cirrus_in_a_mask(tmp_path):
    safe = write_safe(tmp_path, "L1C")
    (folder := next(safe.rglob("IMG_DATA")).with_name("QI_DATA")).mkdir()
    mask = flags((0, 0, 0, 1), (1, 0, 1, 1), (2, 1, 0, 1), count=3, shape=(2, 2))
    write_scene(folder / "MSK_CLASSI_B00.jp2", mask, transform=transform(60))
    assert unfit(open_scene([safe], bands=["B01"])) == [[0, 0], [0, 1]]
