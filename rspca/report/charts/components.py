"""Charts of components and of rows: variance, convergence, indicators and scatter plots."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from rspca.kernels import Array
from rspca.kernels.fit.pca import MNF_CUT_OFF
from rspca.report.charts.canvas import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    legend,
    panel,
    plain,
    styled,
)

MOST_BARS = 10
MOST_INDICATORS = 16
MOST_LABELS = 30
MOST_TRIED = 150
MOST_VECTOR_MARKS = 500  # beyond this, marks are drawn as one image to keep the page small
LABEL_SIZE = 8.5  # points


def shares(eigenvalues: Sequence[float]) -> Array:
    return np.array(eigenvalues, float) / (sum(eigenvalues) or 1)


@styled()
def variance_chart(eigenvalues: Sequence[float]) -> Figure:
    figure, axes = panel("component", "share of variance (%)")
    percents = 100 * shares(eigenvalues)[:MOST_BARS]
    numbers = np.arange(1, len(percents) + 1)
    bars = axes.bar(numbers, percents, color=BLUE)
    (line,) = axes.plot(numbers, percents.cumsum(), "o-", color=INK)
    for place, percent in zip(numbers[1:], percents[1:], strict=True):
        axes.text(place, percent + 2, f"{percent:.1f}", ha="center", fontsize=LABEL_SIZE)
    axes.set(xticks=numbers, ylim=(0, 105))
    axes.grid(False, axis="x")
    legend(axes, [bars, line], ["each", "cumulative"])
    return figure


@styled()
def signal_chart(eigenvalues: Sequence[float], shown: range, kept: int) -> Figure:
    """Some eigenvalues of a minimum noise fraction, counted from 0; `kept` of all were kept."""
    figure, axes = panel("component", "eigenvalue (1 + signal / noise)", left=0.95)
    values = np.maximum(eigenvalues, 1e-3)[shown]
    axes.plot(np.add(shown, 1), values, ".-", color=BLUE)
    marks = {
        "signal = noise": axes.axhline(MNF_CUT_OFF, color=INK, linestyle="--", linewidth=1),
        "pure noise": axes.axhline(1, color=MUTED, linestyle=":", linewidth=1.2),
    }
    if shown.start < kept < shown.stop:
        marks["last kept"] = axes.axvline(kept, color=ORANGE, linewidth=1)
    if values.max() > 20:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelleft=False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend(axes, list(marks.values()), list(marks))
    return figure


@styled()
def convergence_chart(errors: Sequence[float], eigenvalues: Sequence[float]) -> Figure:
    figure, axes = panel("iteration", "variance left out (%)")
    percents = 100 * np.array(errors) / (sum(eigenvalues) or 1)
    (line,) = axes.plot(percents, color=BLUE, marker="o" if len(errors) < 30 else "")
    best = axes.axhline(100 * shares(eigenvalues)[3:].sum(), color=INK, linestyle="--", linewidth=1)
    if len(errors) > 50:  # nearly all of the gain comes in the first few
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(-0.1, len(errors))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend(axes, [line, best], ["the channels", "best possible"])
    return figure


@styled()
def indicators_chart(names: Sequence[str], loadings: Array) -> Figure:
    """(component, indicator) loadings as bars, of the indicators that weigh most in the first."""
    shown = np.sort(np.argsort(-np.abs(loadings[0]), kind="stable")[:MOST_INDICATORS])
    height = max(3.1, 1 + 0.24 * len(shown))
    figure, axes = panel("loading (unit length)", "indicator", height=height, left=1.6)
    places, thick = np.arange(len(shown)), 0.8 / len(loadings)
    bars = [
        axes.barh(places - 0.4 + thick * (row + 0.5), loading[shown], thick, color=color)
        for row, (loading, color) in enumerate(zip(loadings, (INK, ORANGE, PURPLE), strict=False))
    ]
    axes.set_yticks(places, [plain(names[index], 15) for index in shown], fontsize=9)
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False, axis="y")
    legend(axes, bars, [f"PC{row + 1}" for row in range(len(bars))])
    return figure


@styled()
def scatter_chart(points: Array, labels: Sequence[str] | Array, xlabel: str, ylabel: str) -> Figure:
    """Finite (point, 2) values, with as many labels as fit, the outermost points' first."""
    figure, axes = panel(xlabel, ylabel, height=4.0)
    order = points[:, 0].argsort().argsort()  # so that the colours are those of the map of ranks
    many = len(points) > MOST_VECTOR_MARKS
    axes.scatter(
        points[:, 0], points[:, 1], s=6 if many else 22, c=order, linewidths=0 if many else 0.4,
        edgecolors=MUTED, rasterized=many,
    )  # fmt: skip
    axes.margins(0.14, 0.06)
    axes.autoscale_view()
    _label_points(axes, points, labels)
    return figure


def _label_points(axes: Axes, points: Array, labels: Sequence[str] | Array) -> None:
    spots, em = axes.transData.transform(points), LABEL_SIZE * axes.figure.dpi / 72
    outermost = np.argsort(-np.hypot(*(spots - np.median(spots, axis=0)).T), kind="stable")
    ends = [int(points[:, 0].argmax()), int(points[:, 0].argmin())]
    taken: list[Bbox] = []
    for index in dict.fromkeys([*ends, *outermost[:MOST_TRIED].tolist()]):
        text, (x, y) = plain(labels[index], 20), spots[index]
        # Estimated, since the reader's browser chooses the font.
        width = em * sum(0.62 if ord(letter) < 0x2E80 else 1 for letter in text)
        for side, left in (("left", x + em / 2), ("right", x - em / 2 - width)):
            box = Bbox.from_bounds(left, y - 0.6 * em, width, 1.2 * em)
            inside = axes.bbox.x0 <= box.x0 and box.x1 <= axes.bbox.x1
            covers = index != ends[0] and box.padded(em / 4, em / 5).count_contains(spots)
            if inside and not covers and not box.count_overlaps(taken):
                axes.annotate(
                    text, points[index], (LABEL_SIZE / (2 if side == "left" else -2), 0),
                    textcoords="offset points", ha=side, va="center", fontsize=LABEL_SIZE,
                )  # fmt: skip
                taken.append(box)
                break
        if len(taken) == MOST_LABELS:
            return
