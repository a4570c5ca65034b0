import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.running import refusal, summary
from tests.support import OLINDA, read, write_scene

ETM = [485, 560, 660, 835, 1650, 2220]


@pytest.fixture
def applying(tmp_path):
    """Fit a model on one scene, and return the words that apply it to another."""

    def words(fitted, other, *options):
        summary("composite", fitted, "-o", tmp_path / "model.tif", "--no-clean", *options)
        model = "--model", tmp_path / "model.tif"
        return "composite", other, "-o", tmp_path / "out.tif", "--no-clean", *model

    return words


@pytest.mark.parametrize("order", [1, -1])
def test_reflectance_and_radiance_do_not_share_a_model(scenes, applying, order):
    pair = [scenes / "l7_tiny_mtl", scenes / "l5_para_1988"][::order]
    assert "radiance" in refusal(*applying(*pair))


@pytest.mark.parametrize("order", [1, -1])
def test_undeclared_radiance_is_refused_though_the_centre_is_empty(applying, tmp_path, order):
    reflectance = read(OLINDA).astype("float32") / 500
    reflectance[:, 130:220, 130:220] = np.nan
    sunlight = np.array([630, 570, 490, 330, 70, 27], "float32")[:, None, None]
    pair = [
        write_scene(tmp_path / name, cube, wavelengths=ETM)
        for name, cube in (("a.tif", reflectance), ("b.tif", reflectance * sunlight))
    ]
    assert "units differ" in refusal(*applying(*pair[::order]))


def test_other_units_are_refused_in_a_sliver_of_data(applying, tmp_path):
    cube = np.zeros((6, 900, 900), "uint16")
    cube[:, 40:70, 150:350] = 100 * read(OLINDA)[:, :30, :200].astype("uint16")
    sliver = write_scene(tmp_path / "in.tif", cube, wavelengths=ETM, nodata=0)
    assert "units differ" in refusal(*applying(OLINDA, sliver))


def test_a_model_is_held_against_the_units_that_normalising_gives(applying, tmp_path):
    cube = read(OLINDA)[:, :120, :120].astype("float32")
    first, other = (
        write_scene(tmp_path / f"{unit}.tif", cube * gain, wavelengths=ETM, units=[unit] * 6)
        for unit, gain in (("DN", 1), ("W", 100))
    )
    words = applying(first, other)
    assert "same units" in refusal(*words, "--normalize-to", other)
    summary(*words, "--normalize-to", first)
    assert_allclose(read(tmp_path / "out.tif"), read(tmp_path / "model.tif").astype(int), atol=1)

    stages = "[{normalize: {to: DN.tif}}, {pca: {output: p.tif}}]"
    (tmp_path / "p.yaml").write_text(
        f"inputs: [DN.tif, W.tif]\nshared_model: true\nstages: {stages}"
    )
    summary("run", tmp_path / "p.yaml")
    assert_allclose(read(tmp_path / "W_p.tif"), read(tmp_path / "DN_p.tif"), atol=1e-2)


def test_a_black_lake_in_the_centre_is_no_other_unit(applying, tmp_path):
    cube = read(OLINDA).astype("float32")
    cube[:, 130:220, 130:220] /= 500
    facts = summary(*applying(OLINDA, write_scene(tmp_path / "in.tif", cube, wavelengths=ETM)))
    assert not any("clipped" in note for note in facts["notes"])


def test_unnamed_bands_of_another_count_are_refused_unless_chosen(applying, tmp_path):
    four, six = (write_scene(tmp_path / f"{n}.tif", read(OLINDA)[:n]) for n in (4, 6))
    words = applying(four, six)
    assert "scenes of 4 bands" in refusal(*words)
    summary(*words, "--bands", "1-4")
    assert_allclose(read(tmp_path / "out.tif"), read(tmp_path / "model.tif"))


def test_a_model_of_some_unnamed_bands_knows_how_many_its_scene_had(applying, tmp_path):
    five, six = (write_scene(tmp_path / f"{n}.tif", read(OLINDA)[:n]) for n in (5, 6))
    words = applying(six, six, "--bands", "1-4")
    assert "scenes of 6 bands" in refusal(words[0], five, *words[2:])
    summary(*words)
    assert_allclose(read(tmp_path / "out.tif"), read(tmp_path / "model.tif"))


@pytest.mark.parametrize(("gain", "said"), [(1, False), (5, True)])
def test_a_picture_that_is_nearly_all_clipped_is_said_to_be(applying, tmp_path, gain, said):
    other = write_scene(tmp_path / "in.tif", read(OLINDA).astype("uint16") * gain, wavelengths=ETM)
    facts = summary(*applying(OLINDA, other))
    assert facts["clipped"] == pytest.approx(np.isin(read(tmp_path / "out.tif"), (0, 255)).mean())
    assert any("clipped" in note for note in facts["notes"]) == said
