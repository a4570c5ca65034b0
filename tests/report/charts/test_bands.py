import warnings
from datetime import datetime

import matplotlib
import numpy as np
import pytest
from matplotlib.dates import date2num
from matplotlib.image import imread

from rspca.model import Model, ModelBand, Transform
from rspca.report.charts.bands import loadings_chart, save_png, spectra_chart
from rspca.report.charts.canvas import svg_url
from rspca.sources.source import Band
from tests.report.pages import words_in


def drawn(wavelengths):
    bands = [Band(f"b{i}", float(nm)) for i, nm in enumerate(wavelengths)]
    figure = spectra_chart(bands, [("pixel", {"original": np.arange(len(bands))})])
    return figure.axes[0].lines[0]


def sequence_model(times):
    bands = [ModelBand(name=str(i), tags={"time": t} if t else {}) for i, t in enumerate(times)]
    ones, axes = [1] * len(bands), np.eye(len(bands))
    return Model(
        bands=bands, pixels_used=9, means=ones, variances=ones, scaling="none", scales=ones,
        eigenvalues=ones, components=Transform.of("frames", [b.name for b in bands], axes, axes),
    )  # fmt: skip


def test_lines_break_at_gaps_and_backward_steps():
    wavelengths = np.r_[400:700:10, 685:900:10, 1200, 1500:1600:10]
    line = drawn(wavelengths)
    x = line.get_xdata()
    assert x[np.isfinite(x)].tolist() == wavelengths.tolist()
    assert set(np.diff(x)[np.isfinite(np.diff(x))]) == {10}
    assert x[line.get_markevery()].tolist() == [1200]


def test_few_bands_are_joined_in_order_of_wavelength():
    line = drawn([475, 560, 668, 840, 717])
    assert line.get_xdata().tolist() == [475, 560, 668, 717, 840]
    assert line.get_ydata().tolist() == [0, 1, 2, 4, 3]


@pytest.mark.parametrize(
    ("times", "places", "label"),
    [
        (
            ["2020-01-01", "2020-01-03T12:00:00"],
            date2num([datetime(2020, 1, 1), datetime(2020, 1, 3, 12)]),
            "date (from 2020-01-01)",
        ),
        (["0.5", "4"], [0.5, 4], "time"),
        (["2020-01-01", None], [1, 2], "frame number"),
        (["dawn", "dusk"], [1, 2], "frame number"),
    ],
)
def test_curves_run_along_time_or_else_the_frame_number(times, places, label):
    model = sequence_model(times)
    axes = loadings_chart(model, model.components).axes[0]
    assert axes.lines[-1].get_xdata().tolist() == list(places)
    assert axes.lines[-1].get_ydata().tolist() == [0, 1]
    assert axes.get_xlabel() == label


def test_users_text_stays_text_whatever_their_matplotlib_settings(tmp_path):
    names = ["$x^$", "<b>&", "近赤外", "नमस्ते", "a\x01b"]
    bands = [Band(name, unit="$\\nope$") for name in names]
    with warnings.catch_warnings(action="error"), matplotlib.rc_context({"text.usetex": True}):
        figure = spectra_chart(bands, [("$5 or $_", {"original": np.arange(5.0)})])
        words = words_in(svg_url(figure))
        save_png(figure, tmp_path / "chart.png")
    assert {*names[:4], "a b", "$5 or $_", "value ($\\nope$)"} <= set(words)
    assert imread(tmp_path / "chart.png").std() > 0.05


def test_each_pixel_has_a_panel_even_without_data():
    bands = [Band("a", 500), Band("b", 600)]
    spectra = [(f"p{i}", {"original": np.array([i or np.nan] * 2)}) for i in range(5)]
    figure = spectra_chart(bands, spectra)
    assert [axes.get_title() for axes in figure.axes] == ["p0", "p1", "p2", "p3", "p4"]
    assert words_in(svg_url(figure)).count("no data") == 1
