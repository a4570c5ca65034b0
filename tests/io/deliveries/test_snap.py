import numpy as np
from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, forms, unfit
from tests.io.reading import left_out, noise, physical
from tests.support import write_scene


def write_product(folder, layers):
    (folder / "subset.data" / "tie_point_grids").mkdir(parents=True)
    write_scene(folder / "subset.data/tie_point_grids/ozone.img", noise(1, 3, 3), driver="ENVI")
    for name, values in layers.items():
        write_scene(folder / "subset.data" / f"{name}.img", values, driver="ENVI")


def test_the_dim_file_gives_wavelengths_scaling_and_fill(tmp_path):
    values, folder = noise(3), tmp_path / "project"
    values[0, 5, 5] = 0
    layers = {"B11": values[2:], "B2": values[:1], "B4": values[1:2], "elevation": noise(1)}
    layers["quality_scene_classification"] = flags((0, 7, 7, 8), clear=4)
    write_product(folder, layers)
    bands = "".join(
        f"<Spectral_Band_Info><BAND_NAME>{name}</BAND_NAME><BAND_WAVELEN>{centre}</BAND_WAVELEN>"
        "<SCALING_FACTOR>1.0E-4</SCALING_FACTOR><SCALING_OFFSET>-0.1</SCALING_OFFSET>"
        "<NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED><NO_DATA_VALUE>0.0</NO_DATA_VALUE>"
        "</Spectral_Band_Info>"
        for name, centre in zip(layers, (1610, 490, 665, 0, 0), strict=True)
    )
    (folder / "subset.dim").write_text(f"<Dimap_Document>{bands}</Dimap_Document>")
    for inputs in [*forms(folder, *folder.iterdir()), sorted(folder.iterdir())]:
        scene = open_scene(inputs)
        assert (scene.name, centres(scene), unfit(scene)) == ("subset", [490, 665, 1610], [[7, 7]])
        assert_allclose(physical(scene.source), np.where(values, values / 1e4 - 0.1, np.nan))


def test_without_the_dim_file_names_set_the_angles_aside(tmp_path):
    layers = ["B2", "B3", "B4", "B8", "view_zenith_B2", "view_azimuth_B2", "sun_zenith"]
    write_product(tmp_path, dict.fromkeys(layers, noise(1)))
    scene = open_scene([tmp_path / "subset.data"])
    assert centres(scene) == [490, 560, 665, 842]
    assert left_out(scene) == dict.fromkeys(layers[4:], "angle")
