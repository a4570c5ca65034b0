import pytest
import rasterio
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from rspca import Model
from tests.running import refusal, summary
from tests.support import OLINDA, TRANSFORM, read, write_scene


@pytest.mark.parametrize("transform", [TRANSFORM, rasterio.Affine(1e-5, 2e-6, 7, 3e-6, -1e-5, 50)])
def test_a_png_is_the_picture_in_its_place(transform, tmp_path):
    cube = read(OLINDA)
    cube[:, :30] = 0
    scene = write_scene(tmp_path / "in.tif", cube, nodata=0, transform=transform)
    for name in ("out.tif", "out.png"):
        summary("composite", scene, "-o", tmp_path / name, "--no-clean", "--block-size", 128)
    names = sorted(file.name for file in tmp_path.iterdir())
    assert names == ["in.tif", "out.pgw", "out.png", "out.png.aux.xml", "out.tif"]

    seen = (imread(tmp_path / "out.png") * 255).round().transpose(2, 0, 1)
    assert_array_equal(seen[:3], read(tmp_path / "out.tif"))
    assert_array_equal(seen[3], (cube[0] > 0) * 255)
    assert Model.load(tmp_path / "out.png") == Model.load(tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.png") as png:
        assert png.crs == "EPSG:32618"
    (tmp_path / "out.png.aux.xml").unlink()
    with rasterio.open(tmp_path / "out.png") as png:  # from the world file alone
        assert_allclose(list(png.transform), list(transform), rtol=1e-10)


def test_a_replaced_png_keeps_no_world_file_that_is_not_its_own(tmp_path):
    unplaced = write_scene(tmp_path / "in.tif", read(OLINDA), crs=None, transform=None)
    summary("composite", OLINDA, "-o", tmp_path / "out.png", "--no-clean")
    assert "exists" in refusal("composite", unplaced, "-o", tmp_path / "out.png")
    summary("composite", unplaced, "-o", tmp_path / "out.png", "--no-clean", "--overwrite")
    assert not (tmp_path / "out.pgw").exists()


@pytest.mark.parametrize("words", ["composite --float", "composite --cog", "pca"])
def test_what_a_png_cannot_hold_is_refused(words, tmp_path):
    assert ".tif" in refusal(*words.split(), OLINDA, "-o", tmp_path / "out.png")
