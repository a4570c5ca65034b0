import pytest

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, unfit
from tests.io.reading import left_out, names, noise
from tests.support import write_scene

MSI = ["B1", "B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B9", "B11", "B12"]


def stack(folder, layers, dtype="float32", **options):
    values = noise(len(layers), dtype=dtype)
    for place, name in enumerate(layers):
        values[place] = options.pop(name, values[place])
    return open_scene([write_scene(folder / "a.tif", values, names=layers)], **options)


@pytest.mark.parametrize("sensor", [None, "sentinel-2"])
def test_extra_layers_are_set_aside_and_cancel_nothing(tmp_path, sensor):
    extras = {"AOT": "quality", "TCI_R": "true colour", "QA60": "quality", "NDVI": "index"}
    extras |= {"cloud_mask": "mask", "view_zenith_B2": "angle", "MSK_CLDPRB": "quality"}
    clouds = flags((0, 1, 1, 1024), (0, 2, 2, 2048), dtype="uint16")[0]
    scene = stack(tmp_path, [*MSI, *extras, "elevation"], QA60=clouds, sensor=sensor)
    assert left_out(scene) == {"B9": "water vapour", **extras}
    assert centres(scene) == [443, 490, 560, 665, 705, 740, 783, 842, 865, 1610, 2190, None]
    assert unfit(scene) == [[1, 1], [2, 2]]
    assert "TCI_R (true colour)" in " ".join(scene.notes)


def test_an_unknown_layer_does_not_take_the_place_of_a_band(tmp_path):
    scene = stack(tmp_path, ["B2", "B3", "B4", "slope"], sensor="sentinel-2")
    assert centres(scene) == [490, 560, 665, None]


def test_indices_are_bands_where_there_are_no_others(tmp_path):
    assert left_out(stack(tmp_path, ["NDVI", "EVI", "air_quality", "cloud"])) == {}
    assert names(stack(tmp_path, ["red", "nir", "NDVI"], bands=["ndvi"]).source) == ["NDVI"]


def test_every_common_name_of_stac(tmp_path):
    rising = "coastal blue green05 green yellow red rededge071 rededge rededge075 rededge078 nir"
    rising += " nir08 nir09 cirrus swir16 swir22 lwir11 lwir lwir12"
    scene = stack(tmp_path, [*rising.split(), "pan", "mystery"])
    found = [band.wavelength for band in scene.catalog]
    assert found[:-2] == sorted(set(found[:-2])) and found[-2:] == [None, None]
    assert list(left_out(scene)) == ["nir09", "cirrus", "lwir11", "lwir", "lwir12", "pan"]


def test_saturation_counts_only_in_the_bands_in_use(tmp_path):
    layers = ["SR_B2", "SR_B5", "SR_B6", "QA_RADSAT"]
    marks = flags((0, 0, 0, 1 << 0), (0, 1, 1, 1 << 1), (0, 2, 2, 1 << 4), dtype="uint16")[0]
    assert unfit(stack(tmp_path, layers, QA_RADSAT=marks)) == [[1, 1], [2, 2]]
    assert unfit(stack(tmp_path, layers, QA_RADSAT=marks, bands=["B5", "B6"])) == [[2, 2]]
