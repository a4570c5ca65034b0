import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, forms
from tests.io.reading import names, noise, physical, transform
from tests.support import write_scene


def write_product(folder, kind, labels, values, enhancement="Off"):
    """Two tiles, one above the other."""
    folder.mkdir(parents=True)
    name = f"17JUL05211635-{kind}2AS%s-016445286010_01_P001"
    groups = "".join(
        f"BEGIN_GROUP = BAND_{label}\n\tabsCalFactor = {n}.0e-02;\n"
        f"\teffectiveBandwidth = 5.0e-02;\nEND_GROUP = BAND_{label}\n"
        for n, label in enumerate(labels, 1)
    )
    (folder / f"{name % ''}.IMD").write_text(
        f'version = "28.3";\nnumRows = 24;\nnumColumns = 30;\nbitsPerPixel = 16;\n'
        f'radiometricEnhancement = "{enhancement}";\n{groups}BEGIN_GROUP = IMAGE_1\n'
        '\tsatId = "WV03";\n\tfirstLineTime = 2017-07-05T21:16:35.1Z;\nEND_GROUP = IMAGE_1\nEND;\n'
    )
    tiles = ""
    for row, top in enumerate((0, 12), 1):
        tile, grid = f"{name % f'_R{row}C1'}.TIF", transform(top=4200000 - 10 * top)
        write_scene(folder / tile, values[:, top : top + 12], transform=grid)
        tiles += (
            f'BEGIN_GROUP = TILE_{row}\n\tfilename = "{tile}";\n\tULColOffset = 0;\n'
            f"\tULRowOffset = {top};\n\tLRColOffset = 29;\n\tLRRowOffset = {top + 11};\n"
            f"END_GROUP = TILE_{row}\n"
        )
    (main := folder / f"{name % ''}.TIL").write_text(f"numTiles = 2;\n{tiles}END;\n")
    return main


def test_the_tiles_of_a_bundle_become_one_scene_of_radiance(tmp_path):
    values, order = noise(8), tmp_path / "order"
    main = write_product(order / "P001_MUL", "M", [*"CBGYR", "RE", "N", "N2"], values)
    write_product(order / "P001_PAN", "P", "P", noise(1))
    write_scene(order / "016445286010_01_LAYOUT.JPG", noise(dtype="uint8"), driver="JPEG")
    expected = (values.T * np.arange(1, 9) / 5).T
    for inputs in [*forms(order, main, main.with_suffix(".IMD")), sorted(main.parent.iterdir())]:
        scene = open_scene(inputs)
        assert centres(scene) == [425, 480, 545, 605, 660, 725, 832.5, 950]
        assert (scene.grid.transform, scene.wavelength_origin) == (
            transform(),
            "the worldview table",
        )
        assert_allclose(physical(scene.source), expected)
    assert set(open_scene([main]).files) == set(main.parent.iterdir())
    lower = open_scene(list(main.parent.glob("*R2C1*")))
    assert_allclose(physical(lower.source), expected[:, 12:])


@pytest.mark.parametrize(("enhancement", "scale"), [("ACOMP", 1e-4), ("On", 1)])
def test_enhanced_products_are_not_radiance(tmp_path, enhancement, scale):
    scene = open_scene([write_product(tmp_path / "a", "S", "RGB", noise(3), enhancement)])
    assert names(scene.source) == ["Red", "Green", "Blue"]
    assert_allclose(physical(scene.source), noise(3) * scale)
