"""Charts of something per band: spectra, loadings, groups, errors and noise ratios."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rspca.kernels import Array
from rspca.kernels.fit.groups import COLOR_OF, COLORS
from rspca.model import Model, Transform
from rspca.report.charts.axis import FEW, BandAxis, unit_of
from rspca.report.charts.canvas import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    legend,
    panel,
    panels,
    plain,
    save_png,
    styled,
)
from rspca.report.facts import Bands, Spectra
from rspca.runtime.results import SEQUENCES

__all__ = [
    "errors_chart",
    "groups_chart",
    "loadings_chart",
    "loadings_panel",
    "noise_chart",
    "save_png",
    "spectra_chart",
    "spectrum_panel",
]

CURVES = 3  # in one panel
MOST_CURVES = 12
CHANNEL_COLORS = (RED, GREEN, BLUE)
COMPONENT_COLORS = (INK, ORANGE, PURPLE)
SPECTRUM_STYLES = {
    "original": {"color": INK},
    "cleaned": {"color": BLUE},
    "rebuilt": {"color": RED, "linestyle": "--", "markerfacecolor": "none"},
}


@styled()
def spectra_chart(bands: Bands, spectra: Sequence[Spectra]) -> Figure:
    """A titled panel for each pixel, with a line for each of its named series."""
    figure, all_axes = panels(len(spectra), f"value ({unit_of(bands)})")
    for axes, (title, series) in zip(all_axes, spectra, strict=True):
        _draw_spectrum(axes, bands, series)
        axes.set_title(plain(title, 48), y=1.12)
    return figure


@styled()
def spectrum_panel(bands: Bands, series: Mapping[str, Array]) -> Figure:
    figure, axes = panel("", f"value ({unit_of(bands)})")
    _draw_spectrum(axes, bands, series)
    return figure


def _draw_spectrum(axes: Axes, bands: Bands, series: Mapping[str, Array]) -> None:
    axis = BandAxis.of(bands)
    lines = [axis.line(axes, one, **SPECTRUM_STYLES.get(name, {})) for name, one in series.items()]
    if not any(np.isfinite(one).any() for one in series.values()):
        axes.update_datalim([(axis.places.min(), 0), (axis.places.max(), 1)])
        axes.text(0.5, 0.5, "no data", ha="center", transform=axes.transAxes)
    axis.dress(axes)
    legend(axes, lines, list(series))


@styled()
def loadings_chart(model: Model, transform: Transform) -> Figure:
    """The first twelve loadings, three to a panel; for a sequence, its curves in time."""
    firsts = range(0, min(len(transform.names), MOST_CURVES), CURVES)
    figure, all_axes = panels(len(firsts), "loading (unit length)")
    for axes, first in zip(all_axes, firsts, strict=True):
        _draw_loadings(axes, model, transform, first)
    return figure


@styled()
def loadings_panel(model: Model, transform: Transform, first: int) -> Figure:
    figure, axes = panel("", "loading (unit length)")
    _draw_loadings(axes, model, transform, first)
    return figure


def _draw_loadings(axes: Axes, model: Model, transform: Transform, first: int) -> None:
    axis = BandAxis.of(model.bands, frames=transform.method in SEQUENCES)
    colors = CHANNEL_COLORS if transform is model.channels else COMPONENT_COLORS
    rows = slice(first, first + CURVES)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    curves = zip(transform.unit_loadings[rows], colors, strict=False)
    lines = [axis.line(axes, curve, color=color) for curve, color in curves]
    axis.dress(axes)
    legend(axes, lines, transform.names[rows])


@styled()
def groups_chart(model: Model) -> Figure:
    """Each band's mean and spread, in the colour that its group is shown in."""
    figure, axes = panel("", f"mean ± std ({unit_of(model.bands)})")
    axis, means = BandAxis.of(model.bands), np.array(model.means)
    spread, few = np.sqrt(model.variances), len(means) <= FEW
    groups = np.array([COLOR_OF.get(band.group, "none") for band in model.bands])
    marks = {}
    for name, color in zip((*COLORS, "none"), (*CHANNEL_COLORS, MUTED), strict=True):
        if (own := groups == name).any():
            x, y = axis.places[own], means[own]
            axes.vlines(x, y - spread[own], y + spread[own], color, alpha=0.4, lw=3 if few else 1)
            marks[name] = axes.plot(x, y, "o", color=color, markersize=6 if few else 2.5)[0]
    axis.dress(axes)
    legend(axes, list(marks.values()), list(marks))
    return figure


@styled()
def errors_chart(bands: Bands, errors: Mapping[str, Array], relative: bool = False) -> Figure:
    """RMS errors per band by name; if `relative`, as percentages of the first's."""
    first = next(iter(errors))
    figure, axes = panel("", f"RMS error ({f'% of {first}' if relative else unit_of(bands)})")
    axis = BandAxis.of(bands)
    scale = 100 / np.where(errors[first] > 0, errors[first], np.nan) if relative else 1
    series = zip(errors.values(), (INK, BLUE, ORANGE, GREEN), strict=False)
    lines = [axis.line(axes, values * scale, color=color) for values, color in series]
    if not relative:
        axes.set_ylim(bottom=0)
    axis.dress(axes)
    legend(axes, lines, list(errors))
    return figure


@styled()
def noise_chart(bands: Bands, ratios: Array, gate: float) -> Figure:
    figure, axes = panel("", "noise ratio (RMS / mean absolute)")
    axis, size = BandAxis.of(bands), 6 if len(bands) <= FEW else 3
    marks = {"gate": axes.axhline(gate, color=INK, linestyle="--", linewidth=1)}
    for name, own, color in (("below", ratios <= gate, BLUE), ("above", ratios > gate, RED)):
        if own.any():
            marks[name] = axes.plot(axis.places[own], ratios[own], "o", color=color, ms=size)[0]
    axes.set_ylim(bottom=min(1, 0.9 * gate), top=1.08 * max(gate, np.nanmax(ratios)))
    axis.dress(axes)
    legend(axes, list(marks.values()), list(marks))
    return figure
