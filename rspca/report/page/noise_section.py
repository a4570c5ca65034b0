"""The section on noise: its level in each band, the worst bands, and what was removed."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rspca.errors import listed
from rspca.kernels import Array
from rspca.report.charts.axis import unit_of
from rspca.report.charts.images import limits_of
from rspca.report.charts.noise import levels_chart
from rspca.report.facts import Crop, Findings
from rspca.report.page.parts import Exhibit, Section, Table, chart, counted, figure, image

MOST_LISTED = 40  # dead detectors of one band


def noise_sentences(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary.get("noisiest"):
        yield f"The signal-to-noise ratio is lowest in {listed(summary['noisiest'])}."
    if along := summary.get("stripes_along"):
        dead = counted(sum(map(len, summary["dead_detectors"].values())), "dead detector")
        worst = listed(summary["most_striped"])
        yield f"Stripes along {along} and {dead} were corrected, most of all in {worst}."


def noise(found: Findings) -> Iterator[Section]:
    if "noisiest" not in found.summary:
        return
    text = (
        "Noise and stripes are standard deviations, as they were before any correction. The "
        "signal-to-noise ratio is the deviation of the ground over that of the noise."
    )
    if found.noise_crops:
        text += (
            " The worst bands are shown before (left) and after (middle), with what was removed "
            "(right). If that shows fields or shores, ground was removed too."
        )
    rows = [
        [name, ", ".join(map(str, lines[:MOST_LISTED])) + " …" * (len(lines) > MOST_LISTED)]
        for name, lines in found.summary.get("dead_detectors", {}).items()
    ]
    header = ["band", f"{found.summary.get('stripes_along')}, counted from 0"]
    tables = [Table("Dead detectors", header, rows, 2)] if rows else []
    pictures = list(map(_triptych, found.noise_crops))
    yield Section("noise", "Noise", text, pictures, list(_charts(found)), tables=tables)


def _charts(found: Findings) -> Iterator[Exhibit]:
    facts = {band["name"]: band for band in found.summary["bands"]}

    def known(*keys: str) -> dict[str, Array]:
        series = {
            key: np.array([facts.get(band.name, {}).get(key) or np.nan for band in found.bands])
            for key in keys
        }
        return {key: values for key, values in series.items() if np.isfinite(values).any()}

    if series := known("noise", "stripes"):
        drawn = levels_chart(found.bands, f"deviation ({unit_of(found.bands)})", series)
        yield chart("Noise by band", "", drawn)
    if series := known("snr"):
        drawn = levels_chart(found.bands, "ratio", {"signal to noise": series["snr"]})
        yield chart("Signal-to-noise ratio", "Below 1, a band is mostly noise.", drawn)


def _triptych(crop: Crop) -> Exhibit:
    removed = (crop.before - crop.after)[None]
    limits, reach = limits_of(crop.after[None], (1, 99)), limits_of(np.abs(removed), (0, 98))[0, 1]
    reach = reach if np.nan_to_num(removed).any() else 0
    images = [
        image("Before", crop.before[None], limits),
        image("After", crop.after[None], limits),
        image("Removed", removed, [[-(reach or 1), reach or 1]]),
    ]
    scale = f"What was removed is stretched to ±{figure(float(reach))}." if reach else "Unchanged."
    return Exhibit(crop.band, f"From row {crop.row}, column {crop.col}. {scale}", images)
