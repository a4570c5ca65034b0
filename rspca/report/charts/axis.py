"""Where bands lie along a chart's x axis: by wavelength, by time, or by position."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rspca.io.raster.bands import number
from rspca.kernels import Array
from rspca.report.charts.canvas import plain
from rspca.report.facts import Bands

FEW = 30  # up to so many bands are separate points; more are a sampled curve
GAP = 3.5  # a step this many times the usual one is a gap
WIDE = 8  # a ratio of wavelengths beyond which a linear axis would crowd the visible bands
NAME_ROOM = 44  # characters along the axis


@dataclass(frozen=True)
class BandAxis:
    places: Array
    label: str
    kind: str  # "wavelength", "date", "time" or "position"
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, bands: Bands, frames: bool = False) -> BandAxis:
        if not frames and all(band.wavelength for band in bands):
            return cls(np.array([b.wavelength for b in bands]), "wavelength (nm)", "wavelength")
        if timed := _by_time([band.tags.get("time", "") for band in bands]):
            return timed
        places, names = np.arange(1.0, len(bands) + 1), [plain(band.name) for band in bands]
        if not frames and max(map(len, names)) * len(names) <= NAME_ROOM:
            return cls(places, "band", "position", names)
        return cls(places, "frame number" if frames else "band number", "position")

    def path(self) -> Array:
        """The order in which a line visits the bands, with -1 where it is lifted."""
        if self.kind != "wavelength" or len(self.places) <= FEW:
            return np.argsort(self.places, kind="stable")
        steps = np.diff(self.places)
        usual = np.median(steps)
        lifts = np.flatnonzero((steps * np.sign(usual) <= 0) | (np.abs(steps) > GAP * abs(usual)))
        return np.insert(np.arange(len(self.places)), lifts + 1, -1)

    def line(self, axes: Axes, values: Array, **style: Any) -> Line2D:
        path = self.path()
        x, y = (np.append(np.asarray(one, float), np.nan)[path] for one in (self.places, values))
        if len(self.places) > FEW:  # only a point between two gaps needs a mark to be seen
            drawn = np.pad(np.isfinite(y), 1)
            alone = drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]
            style = {"markevery": alone.tolist(), "markersize": 2, "linewidth": 1.1, **style}
        return axes.plot(x, y, **{"marker": "o", **style})[0]

    def dress(self, axes: Axes) -> None:
        axes.set_xlabel(self.label)
        if self.names:
            axes.set_xticks(self.places, self.names)
        elif self.kind == "position":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        elif self.kind == "date":
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.kind == "wavelength" and self.places.max() > WIDE * self.places.min() > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_locator(ticker.NullLocator())


def _by_time(times: list[str]) -> BandAxis | None:
    """None unless every frame has a time, and they differ."""
    if len(set(times)) < 2:
        return None
    if None not in (numbers := [number(time) for time in times]):
        return BandAxis(np.array(numbers), "time", "time")
    try:
        days = [dates.date2num(datetime.fromisoformat(time)) for time in times]
    except ValueError:
        return None
    return BandAxis(np.array(days), f"date (from {plain(min(times)[:10])})", "date")


def unit_of(bands: Bands) -> str:
    units = {band.unit for band in bands}
    return "each band's units" if len(units) > 1 else plain(units.pop() or "data units", 22)
