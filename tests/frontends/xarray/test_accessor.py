import numpy as np
import odc.stac
import pytest
import rasterio
import rioxarray
from numpy.testing import assert_allclose, assert_array_equal

import rspca
import rspca.xarray
from tests import oracles
from tests.frontends.xarray.cubes import stac_item, stacked
from tests.running import summary
from tests.support import OLINDA, TRANSFORM, read, read_physical


def test_a_cube_is_physical_and_placed(scene):
    cube = rspca.open(scene)
    assert_allclose(cube, read_physical(scene), atol=1e-7)
    assert_allclose(cube[1, 5:50:3, ::-2], read_physical(scene)[1, 5:50:3, ::-2], atol=1e-7)
    assert (cube.rio.crs, cube.rio.transform()) == ("EPSG:32618", TRANSFORM)
    assert cube.wavelength.sel(band="red") == 665


def test_python_writes_what_the_command_line_writes(tmp_path):
    cube = rspca.open(OLINDA).rspca.clean()
    model = cube.rspca.fit()
    rspca.write(cube.rspca.composite(model), tmp_path / "python.tif")
    summary("composite", OLINDA, "-o", tmp_path / "shell.tif")
    assert_array_equal(read(tmp_path / "python.tif"), read(tmp_path / "shell.tif"))
    assert (
        rspca.Model.load(tmp_path / "python.tif")
        == model
        == rspca.Model.load(tmp_path / "shell.tif")
    )


def test_results_are_lazy(scene):
    scores = rspca.open(scene).rspca.pca(components=2)
    assert_allclose(scores, oracles.pca(read_physical(scene))[1][:2], atol=1e-6)
    scene.unlink()
    with pytest.raises(rspca.RspcaError, match="gone"):
        scores.compute()


def test_a_changed_cube_is_not_taken_for_its_file(scene, tmp_path):
    cube = rspca.open(scene)
    assert_allclose((cube * 2).rspca.pca(), cube.rspca.pca() * 2, atol=1e-6)
    rspca.write(cube[::-1, 20:], tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out:
        assert_allclose(out.read(), read_physical(scene)[::-1, 20:], atol=1e-7)
        assert out.descriptions[0] == "edge" and out.tags(1)["wavelength"] == "705"
        assert out.transform == TRANSFORM * TRANSFORM.translation(0, 20)


@pytest.mark.parametrize(
    "opening", [{}, {"masked": True}, {"mask_and_scale": True}, {"band_as_variable": True}]
)
@pytest.mark.parametrize("chunks", [None, {"y": 37, "x": 50}])
@pytest.mark.parametrize("order", [(..., "y", "x"), ("x", ..., "y")])
def test_rioxarray_in_any_order_and_chunking(scene, opening, chunks, order, tmp_path):
    data = rioxarray.open_rasterio(scene, **opening).transpose(*order)
    scores = (data.chunk(chunks) if chunks else data).rspca.pca(components=3)
    scores.transpose("band", "y", "x").rio.to_raster(tmp_path / "out.tif")
    assert_allclose(
        read_physical(tmp_path / "out.tif"), oracles.pca(read_physical(scene))[1][:3], atol=1e-6
    )
    with rasterio.open(tmp_path / "out.tif") as out:
        assert (out.crs, out.transform) == ("EPSG:32618", TRANSFORM)


@pytest.mark.parametrize("loader", ["stackstac", "odc"])
def test_a_stac_item_gives_the_components_of_its_files(loader, scene, tmp_path):
    item, files = stac_item(scene)
    data = odc.stac.load([item], chunks={"x": 64, "y": 64}) if loader == "odc" else stacked(scene)
    scores, expected = data.rspca.pca(), rspca.open(files).rspca.pca()
    assert_allclose(scores.squeeze("time"), expected, atol=1e-3)
    assert scores.rio.crs == "EPSG:32618"
    assert_array_equal(scores.x, data.x)


def test_a_mistyped_keyword_is_refused(scene):
    with pytest.raises(rspca.RspcaError, match='"components"'):
        rspca.open(scene).rspca.pca(componets=2)


def test_scores_invert_in_memory(scene):
    cube = rspca.open(scene)
    assert_allclose(cube.rspca.pca().compute().rspca.invert(), cube, atol=1e-6)
    assert np.isnan(cube[0, 0, 0])
