import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rio_cogeo.cogeo import cog_validate

import rspca
from tests.running import column, summary
from tests.support import OLINDA, ROOT, read, write_scene

TERMS = [1.0] + [0.0] * 19
GEOREFERENCING = {
    "rotated": {"transform": rasterio.Affine(8, 6, 5e5, 6, -8, 4e6)},
    "south up": {"transform": rasterio.Affine(10, 0, 5e5, 0, 10, 4e6)},
    "points": {"tags": {"AREA_OR_POINT": "Point"}},
    "none": {"transform": None, "crs": None},
    "gcps": {
        "transform": None,
        "gcps": [GroundControlPoint(r, c, c, -r) for r, c in ((0, 0), (9, 0), (0, 9))],
    },
    "rpcs": {
        "transform": None,
        "crs": None,
        "rpcs": RPC(0, 1, 2, 3, TERMS, TERMS, 4, 5, 6, 7, TERMS, TERMS, 8, 9),
    },
}


def place(path):
    with rasterio.open(path) as dataset:
        points, crs = dataset.gcps
        gcps = [(point.row, point.col, point.x, point.y) for point in points]
        return (
            dataset.crs,
            dataset.transform,
            gcps,
            crs,
            dataset.rpcs,
            dataset.tags().get("AREA_OR_POINT"),
        )


@pytest.mark.parametrize("kind", GEOREFERENCING)
@pytest.mark.parametrize("words", ["pca", "composite --cog", "clean"])
def test_every_kind_of_georeferencing_is_kept(kind, words, tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA)[:, :40, :40], **GEOREFERENCING[kind])
    summary(*words.split(), scene, "-o", tmp_path / "out.tif")
    assert place(tmp_path / "out.tif") == place(scene)


def test_a_cog_is_valid_and_keeps_mask_and_model(tmp_path):
    cube = np.tile(read(OLINDA), (1, 3, 3))
    cube[:, :50] = 0
    scene = write_scene(tmp_path / "in.tif", cube, nodata=0)
    summary("composite", scene, "-o", tmp_path / "cog.tif", "--cog")
    summary("composite", scene, "-o", tmp_path / "plain.tif", "--model", tmp_path / "cog.tif")
    assert cog_validate(tmp_path / "cog.tif", strict=True, quiet=True)[0]
    with rasterio.open(tmp_path / "cog.tif") as cog:
        assert cog.overviews(1)
        assert_array_equal(cog.read(), read(tmp_path / "plain.tif"))
        assert_array_equal(cog.dataset_mask() > 0, cube[0] > 0)


@pytest.mark.parametrize(
    ("words", "stored", "expected"),
    [
        ("composite", "lzw", "deflate"),
        ("composite", None, None),
        ("pca", "lzw", None),
        ("pca --compress zstd", None, "zstd"),
    ],
)
def test_compression_follows_the_input_except_for_scores(words, stored, expected, tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA), compress=stored)
    summary(*words.split(), scene, "-o", tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out:
        assert out.profile.get("compress") == expected and out.profile["tiled"]


def test_the_settings_in_an_output_name_no_folder(tmp_path):
    summary("pca", f'NETCDF:"{ROOT}/sample_scenes/climate_1999.nc":tas', "-o", tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out:
        settings = json.loads(out.tags()["RSPCA_SETTINGS"])
    assert settings == {
        "input": ['NETCDF:"climate_1999.nc":tas'],
        "stages": [{"pca": {"output": "out.tif"}}],
    }


@pytest.mark.parametrize(
    "name",
    [
        "l7_slcoff_talca/talca.tif",
        "awkward/cog_gcps.tif",
        "awkward/RGBA.uint16.tif",
        "awkward/cog_rgba.tif",
        "awkward/RGB2.byte.tif",
        "awkward/cog_rgb_mask.tif",
        "enmap_potsdam/enmap_potsdam_mosaic.tif",
    ],
)
def test_a_copy_marks_missing_data_as_its_input_does(scenes, name, tmp_path):
    facts = summary("clean", scenes / name, "-o", tmp_path / "out.tif")
    with rasterio.open(scenes / name) as scene, rasterio.open(tmp_path / "out.tif") as out:
        assert (out.read() != scene.read()).sum() == sum(column(facts, "impulses"))
        assert_array_equal(out.read_masks(), scene.read_masks())
        for key in ("nodata", "dtypes", "scales", "colorinterp", "mask_flag_enums"):
            assert getattr(out, key) == getattr(scene, key)
    assert_array_equal(
        rspca.open(tmp_path / "out.tif").isnull().values, rspca.open(scenes / name).isnull().values
    )
