"""The look of every chart, and saving it.

Margins are fixed, because a layout pass costs as much as drawing. A chart is as wide as a phone's
screen at its natural size, and is only ever scaled up.
"""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

WIDTH, HEIGHT = 4.7, 3.1  # inches
LEFT, RIGHT, TOP, BOTTOM = 0.8, 0.18, 0.42, 0.52
INK, MUTED = "#1f2933", "#7b8794"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
RED, GREEN, BLUE, ORANGE, PURPLE = "#d55e00", "#009e73", "#0072b2", "#e69f00", "#cc79a7"

_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_STYLE = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "svg.fonttype": "none",  # the browser draws the text, in whatever script
    "svg.hashsalt": "rspca",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["sans-serif", *(name for name in _WIDE_FONTS if name in installed)]


@contextmanager
def styled() -> Iterator[None]:
    """Needed both to build and to save a chart, since ticks are made when it is drawn."""
    with (
        matplotlib.style.context(["default", {**_STYLE, "font.family": _fonts()}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def plain(text: object, longest: int = 60) -> str:
    """Text on one line that XML can hold, shortened in the middle."""
    line = _UNPRINTABLE.sub(" ", str(text))
    half = (longest - 1) // 2
    return line if len(line) <= longest else f"{line[:half]}…{line[-half:]}"


def panel(
    xlabel: str, ylabel: str, *, height: float = HEIGHT, left: float = LEFT, right: float = RIGHT
) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height))
    box = (left / WIDTH, BOTTOM / height, 1 - (left + right) / WIDTH, 1 - (BOTTOM + TOP) / height)
    return figure, figure.add_axes(box, xlabel=xlabel, ylabel=ylabel)


def panels(count: int, ylabel: str) -> tuple[Figure, list[Axes]]:
    """Panels in one or two columns, with room for a title above each legend."""
    columns = 1 + (count > 3)
    rows, tall = -(-count // columns), HEIGHT + 0.25
    figure, wide, high = Figure((WIDTH * columns, tall * rows)), WIDTH * columns, tall * rows
    size = (WIDTH - LEFT - RIGHT) / wide, (HEIGHT - TOP - BOTTOM) / high
    corners = [
        ((column * WIDTH + LEFT) / wide, ((rows - 1 - row) * tall + BOTTOM) / high)
        for row, column in (divmod(index, columns) for index in range(count))
    ]
    return figure, [figure.add_axes((*corner, *size), ylabel=ylabel) for corner in corners]


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """In one row above the plot, where it hides no data."""
    axes.legend(
        handles,
        [plain(label, 20) for label in labels],
        loc="lower right",
        bbox_to_anchor=(1.02, 1),
        ncols=len(handles),
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=0.9,
        borderaxespad=0.1,
    )


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@styled()
def svg_url(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return data_url("svg+xml", content.getvalue())


@styled()
def save_png(figure: Figure, path: str | Path) -> None:
    figure.savefig(path, format="png", dpi=170, metadata={"Software": None})
