from numpy.testing import assert_allclose

from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, forms, unfit
from tests.io.reading import noise, physical
from tests.support import write_scene


def test_four_bands_of_radiance_become_reflectance_whatever_their_colour_tags(tmp_path):
    (folder := tmp_path / "order").mkdir()
    start, values = folder / "20170831_172754_101c_3B", noise(4)
    image = write_scene(f"{start}_AnalyticMS.tif", values, photometric="RGB")
    write_scene(f"{start}_Visual.tif", noise(3, dtype="uint8"))
    write_scene(f"{start}_AnalyticMS_DN_udm.tif", flags((0, 1, 1, 2), (0, 2, 2, 8)))
    assert_allclose(physical(open_scene([image]).source), values / 100)
    rows = "".join(
        f"<p:bandSpecificMetadata><p:reflectanceCoefficient>{n}e-5</p:reflectanceCoefficient>"
        "</p:bandSpecificMetadata>"
        for n in range(2, 6)
    )
    main = folder / f"{start.name}_AnalyticMS_metadata.xml"
    main.write_text(f'<p:EarthObservation xmlns:p="urn:p">{rows}</p:EarthObservation>')
    for inputs in [*forms(folder, main, image), sorted(folder.iterdir())]:
        scene = open_scene(inputs)
        assert (centres(scene), unfit(scene)) == ([485, 545, 630, 820], [[1, 1], [2, 2]])
        assert_allclose(physical(scene.source), (values.T * [2e-5, 3e-5, 4e-5, 5e-5]).T)


def test_eight_bands_of_surface_reflectance_with_a_udm2(tmp_path):
    start, values = tmp_path / "20220401_084707_52_2483_3B", noise(8)
    write_scene(f"{start}_AnalyticMS_SR_8b_harmonized_clip.tif", values)
    write_scene(f"{start}_AnalyticMS_8b_clip.tif", values * 3)
    write_scene(f"{start}_udm2_clip.tif", flags(*[(n, 0, n, 1) for n in range(7)], count=8))
    scene = open_scene([tmp_path])
    assert centres(scene) == [443, 490, 531, 565, 610, 665, 705, 865]
    assert_allclose(physical(scene.source), values / 1e4)
    assert unfit(scene) == [[0, 2], [0, 4], [0, 5]]
