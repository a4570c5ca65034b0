"""The parts that the page's template lays out, and how numbers are written in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from rspca.kernels import Array
from rspca.report.charts.canvas import svg_url
from rspca.report.charts.images import Limits, image_url
from rspca.report.facts import Thumbnail

COARSE = 200  # pixels across; a smaller picture shows its pixels as squares, not as a blur


class Image(NamedTuple):
    url: str
    alt: str
    coarse: bool = False


class Exhibit(NamedTuple):
    """Images side by side, with one caption."""

    title: str
    caption: str
    images: Sequence[Image]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1  # how many of the first columns are text


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str = ""
    pictures: Sequence[Exhibit] = ()
    charts: Sequence[Exhibit] = ()
    crops: Sequence[Exhibit] = ()
    tables: Sequence[Table] = ()


def chart(title: str, caption: str, figure: Figure) -> Exhibit:
    return Exhibit(title, caption, [Image(svg_url(figure), f"Chart: {title}")])


def image(
    alt: str, layers: Array, limits: Limits | None = None, cover: Array | None = None
) -> Image:
    return Image(image_url(layers, limits, cover), alt, max(layers.shape[1:]) < COARSE)


def picture(title: str, caption: str, small: Thumbnail, limits: Limits | None = None) -> Exhibit:
    return Exhibit(title, caption, [image(title, small.values, limits, small.cover)])


def pink(small: Thumbnail) -> str:
    return " Missing data is pink." if (small.cover < 1).any() else ""


def figure(value: Any) -> str:
    """A count in full, any other number to four significant digits, and text as it is."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def percent(share: float) -> str:
    """Never rounded to all or nothing, unless it is that to within rounding."""
    if 1e-12 < share < 0.001:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "under 0.0001%"
    return "over 99.99%" if 0.9999 < share < 1 - 1e-12 else f"{share:.2%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
