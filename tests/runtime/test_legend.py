import re

import pytest

from tests.running import invoke, summary
from tests.support import OLINDA, SENTINEL2, read, write_scene


def test_a_photo_is_not_said_to_hold_infrared(tmp_path):
    photo = write_scene(tmp_path / "in.tif", read(OLINDA)[2::-1], photometric="rgb")
    outputs = "-o", tmp_path / "out.tif", "--report", tmp_path / "out.html"
    facts = summary("composite", photo, *outputs, "--no-clean")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert facts["colors"] == {"red": "band 1", "green": "band 2", "blue": "band 3"}
    assert "Red shows mostly band 1." in page and not re.search("infrared|ultraviolet", page)


def test_blue_light_is_not_called_ultraviolet(tmp_path):
    said = invoke("composite", SENTINEL2, "-o", tmp_path / "out.tif", "--no-clean").output
    assert re.search(r"red +near infrared", said) and "ultraviolet" not in said


@pytest.mark.parametrize(
    ("options", "red"),
    [
        ("", "near infrared (B4)"),
        ("--rgb B7,B4,B1", "short-wave infrared (B7)"),
        ("--colors pca --rgb -4,2,3", "-PC4"),
    ],
)
def test_the_summary_names_what_red_holds(options, red, tmp_path):
    facts = summary("composite", OLINDA, "-o", tmp_path / "out.tif", "--no-clean", *options.split())
    assert facts["colors"]["red"] == red


def test_invert_says_which_components_it_kept(tmp_path):
    summary("pca", SENTINEL2, "-o", tmp_path / "scores.tif")
    facts = summary("invert", tmp_path / "scores.tif", "-o", tmp_path / "out.tif", "--keep", 8)
    assert "Rebuilt from 1 of 10 components: PC8. For the first 8" in facts["notes"][-1]
