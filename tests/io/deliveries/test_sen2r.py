import pytest
from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import flags, unfit
from tests.io.reading import names, noise, physical, transform
from tests.support import write_scene


@pytest.mark.parametrize(
    ("kind", "metres", "last"),
    [
        ("BOA", 10, "B08 B09 B11 B12"),
        ("BOA", 20, "B8A B09 B11 B12"),
        ("TOA", 10, "B08 B09 B10 B11 B12"),
    ],
)
def test_the_name_and_the_pixel_size_tell_the_bands(tmp_path, kind, metres, last):
    values, grid = noise(7 + len(last.split())), transform(metres)
    for layer, pixels in ((kind, values), ("SCL", flags((0, 2, 3, 9), (0, 4, 4, 1), clear=4))):
        (tmp_path / layer).mkdir()
        name = f"S2A2A_20200101_022_site_{layer}_10.tif"
        write_scene(tmp_path / layer / name, pixels, transform=grid)
    for inputs in ([tmp_path], list((tmp_path / kind).iterdir())):
        scene = open_scene(inputs)
        assert names(scene.complete)[7:] == last.split()
        assert_allclose(physical(scene.complete), values / 1e4)
        assert unfit(scene) == [[2, 3], [4, 4]]
