"""Read a report back, as a browser would see it."""

import base64
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

from matplotlib.image import imread

from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.runner import run_scene


def reported(folder, command, scene, output="out.tif", **options):
    """The summary of a command, and its report."""
    files = {"output": folder / output, "report": folder / "report.html", "overwrite": True}
    summary = run_scene(COMMANDS[command].pipeline(scene, files | options))
    return summary, Page(files["report"].read_text("utf-8"))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.source = text
        self.tags, self.links, self.sections, self.tables = set(), [], [], []
        self.images = []  # (alt, URL)
        self.text, self.settings, self._inside = "", "", None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        attrs, self._inside = dict(attrs), self._inside if tag == "div" else tag
        self.tags.add(tag)
        self.links += [attrs[key] for key in ("src", "href") if key in attrs]
        if tag == "section":
            self.sections.append(attrs["id"])
        elif tag == "img":
            self.images.append((attrs["alt"], attrs["src"]))
        elif tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        self.text += data
        if self._inside in ("td", "th"):
            self.tables[-1][-1][-1] += data
        elif self._inside == "pre":
            self.settings += data

    def table(self, first):
        """The columns of the table whose first heading is this."""
        header, *rows = next(table for table in self.tables if table[0][0] == first)
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    def picture(self, alt):
        """(band, y, x) from 0 to 255."""
        content = _decoded(next(url for name, url in self.images if name == alt))
        is_png = content.startswith(b"\x89PNG")
        pixels = imread(io.BytesIO(content), "png" if is_png else "jpeg")
        return pixels[..., :3].transpose(2, 0, 1) * (255.0 if is_png else 1.0)

    @property
    def charts(self):
        """The words in each chart, by its title."""
        return {
            alt.removeprefix("Chart: "): words_in(url)
            for alt, url in self.images
            if alt.startswith("Chart: ")
        }


def _decoded(url):
    return base64.b64decode(url.partition(",")[2])


def words_in(svg_url):
    root = ElementTree.fromstring(_decoded(svg_url))
    return ["".join(one.itertext()) for one in root.iter("{http://www.w3.org/2000/svg}text")]


def numbers(cells):
    return [float(cell.replace(",", "").removesuffix("%")) for cell in cells]
