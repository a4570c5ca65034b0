"""Charts of each band's noise, stripes and signal-to-noise ratio."""

from collections.abc import Mapping

from matplotlib import ticker
from matplotlib.figure import Figure

from rspca.kernels import Array
from rspca.report.charts.axis import BandAxis
from rspca.report.charts.canvas import BLUE, INK, legend, panel, styled
from rspca.report.facts import Bands


@styled()
def levels_chart(bands: Bands, label: str, series: Mapping[str, Array]) -> Figure:
    """One or two positive figures per band, NaN where unknown. A wide range is logarithmic."""
    figure, axes = panel("", label)
    axis = BandAxis.of(bands)
    colored = zip(series.values(), (INK, BLUE), strict=False)
    lines = [axis.line(axes, values, color=color) for values, color in colored]
    low, high = axes.dataLim.intervaly
    if high > 100 * low:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_ylim(0, 1.1 * high)
    axis.dress(axes)
    legend(axes, lines, list(series))
    return figure
