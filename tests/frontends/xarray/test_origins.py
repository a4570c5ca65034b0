import pytest
import rioxarray

import rspca
import rspca.xarray
from tests.frontends.xarray.cubes import stacked


@pytest.mark.parametrize(
    "made",
    [
        lambda scene: rspca.open(scene).rspca.pca(),
        lambda scene: rspca.open(scene)[:, 5:].compute() * 2,
        lambda scene: rioxarray.open_rasterio(scene)[:2],
        lambda scene: rioxarray.open_rasterio(scene).rspca.pca().compute(),
        lambda scene: rioxarray.open_rasterio(scene, chunks=50) * 2,
        lambda scene: (rioxarray.open_rasterio(scene, chunks=50) * 2).rspca.clean(),
    ],
)
def test_a_cube_is_never_written_over_its_input(made, scene, tmp_path):
    cube, before = made(scene), scene.read_bytes()
    with pytest.raises(rspca.RspcaError, match="also an input"):
        rspca.write(cube, scene, overwrite=True)
    assert scene.read_bytes() == before
    (other := tmp_path / "other.tif").touch()
    rspca.write(cube, other, overwrite=True)
    assert other.stat().st_size


def test_nor_over_an_asset(scene):
    with pytest.raises(rspca.RspcaError, match="also an input"):
        rspca.write(stacked(scene)[0], scene.with_suffix("") / "red.tif", overwrite=True)
