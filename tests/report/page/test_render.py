"""The page in a real browser: on a desktop, on a phone and on paper."""

import base64
import io
import re

import pypdf
import pytest

from tests.report.browser import browser
from tests.report.pages import reported
from tests.support import AVIRIS, ROOT, read, write_scene

LONG = "a_band_with_a_name_far_too_long_for_the_screen_of_a_phone"
NAMES = [LONG, *(f"band_{number:03}" for number in range(1, 90))]
SCROLLED = """(() => {
    const box = document.querySelector("#bands .scroll");
    box.scrollTo(1e4, 1e4);
    const edges = (one) => one.getBoundingClientRect().toJSON();
    const row = [...box.querySelectorAll("tr")].at(-1);
    return {
        moved: [box.scrollLeft, box.scrollTop], box: edges(box), name: edges(row.firstChild),
        last: edges(row.lastChild), heading: edges(box.querySelector("th")),
    };
})()"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture(scope="module")
def pages(chromium, tmp_path_factory):
    """The file and the content of a page with a long and wide table, and of one with a map."""
    bands, ranks = (tmp_path_factory.mktemp(name) for name in ("bands", "ranks"))
    values, lengths = read(AVIRIS)[:90, :40, :40], range(400, 1300, 10)
    scene = write_scene(bands / "scene.tif", values, names=NAMES, wavelengths=lengths)
    counties = ROOT / "sample_scenes" / "counties.gpkg"
    return {
        "bands": (bands / "report.html", reported(bands, "reconstruct", scene)[1]),
        "ranks": (ranks / "report.html", reported(ranks, "rank", counties, "out.csv")[1]),
    }


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["bands", "ranks"])
def test_every_picture_shows_and_the_page_fits(chromium, pages, kind, width):
    file, page = pages[kind]
    chromium.open(file, width)
    shown = "[...document.images].filter(one => one.naturalWidth && one.width > 50).length"
    assert chromium.value(shown) == len(page.images)
    assert chromium.value("document.documentElement.scrollWidth") <= width


def test_a_table_keeps_its_first_column_and_its_heading_on_a_phone(chromium, pages):
    chromium.open(pages["bands"][0], 360)
    seen = chromium.value(SCROLLED)
    assert min(seen["moved"]) > 100
    assert seen["name"]["left"] == pytest.approx(seen["box"]["left"], abs=1)
    assert seen["heading"]["top"] == pytest.approx(seen["box"]["top"], abs=1)
    assert seen["name"]["right"] <= seen["last"]["left"] < seen["box"]["right"]


def test_every_row_and_column_is_printed(chromium, pages):
    file, page = pages["bands"]
    chromium.open(file, 1280)
    printed = io.BytesIO(base64.b64decode(chromium.call("Page.printToPDF")["data"]))
    text = "\n".join(sheet.extract_text() for sheet in pypdf.PdfReader(printed).pages)
    for row in next(table for table in page.tables if table[0][0] == "name")[2:]:
        assert re.search(r"\s*".join(map(re.escape, row)), text), row
    assert "not correlations" in " ".join(text.split())
    assert "output: out.tif" in text
