import pytest

from tests.frontends.xarray.cubes import small_scene


@pytest.fixture
def scene(tmp_path):
    return small_scene(tmp_path / "in.tif")
