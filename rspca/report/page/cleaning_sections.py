"""Sections on cleaning: the scene before and after, impulses, and filled holes."""

from collections.abc import Iterator

import numpy as np

from rspca.report.charts.bands import noise_chart
from rspca.report.charts.images import limits_of
from rspca.report.charts.maps import impulse_map
from rspca.report.facts import Cleaning, Crop, Findings
from rspca.report.page.parts import Exhibit, Section, chart, counted, figure, image, picture, pink


def scene(found: Findings) -> Iterator[Section]:
    if not (after := found.thumbnails.get("after")):
        return
    bands = ", ".join(found.shown_bands)
    text = f"{bands} as {'red, green and blue' if len(found.shown_bands) == 3 else 'grey'}."
    limits = limits_of(after.values)
    if before := found.thumbnails.get("before"):
        shown = [picture("Before", "", before, limits), picture("After", "", after, limits)]
    else:
        cleaned = found.cleaning and found.cleaning.applied
        shown = [picture("After cleaning" if cleaned else "As read", "", after, limits)]
    yield Section("scene", "Scene", text + pink(before or after), pictures=shown)


def impulses(found: Findings) -> Iterator[Section]:
    cleaning = found.cleaning
    if not cleaning or cleaning.gate is None:
        return
    text = "An impulse is an isolated sample far out of line with its neighbours and other bands."
    crops = [_crop(crop) for crop in cleaning.crops if crop.change]
    if crops:
        text += (
            " A fire or a flare is one too, so look at the strongest, shown below before (left) "
            "and after (right)."
        )
    if cleaning.impulses is None:
        text += " This run made no pass over the whole scene, so they were not counted."
    shown = [*_noise(cleaning, cleaning.gate), *_map(found, cleaning)]
    yield Section("impulses", "Impulses", text, charts=shown, crops=crops)


def _noise(cleaning: Cleaning, gate: float) -> Iterator[Exhibit]:
    ratios = cleaning.noise_ratios
    if np.isfinite(ratios).any():
        caption = (
            f"Above the gate of {gate:g}: {np.count_nonzero(ratios > gate)} of "
            f"{counted(len(ratios), 'band')}. Gaussian noise gives 1.25. Below the gate, only "
            "unmistakable impulses are taken."
        )
        yield chart("Noise ratios", caption, noise_chart(cleaning.bands, ratios, gate))


def _map(found: Findings, cleaning: Cleaning) -> Iterator[Exhibit]:
    if cleaning.density is not None and cleaning.density.any():
        ground = next(iter(found.thumbnails.values()), None)
        drawn = impulse_map(cleaning.density, cleaning.cell, cleaning.shape, ground)
        yield chart("Map of impulses", "All bands together.", drawn)


def holes(found: Findings) -> Iterator[Section]:
    crops = found.cleaning.crops if found.cleaning else ()
    if shown := [_crop(crop) for crop in crops if not crop.change]:
        text = (
            "Close up, before (left) and after (right), with missing data in pink. Filled values "
            "are estimates, not measurements."
        )
        yield Section("holes", "Filled holes", text, pictures=shown)


def _crop(crop: Crop) -> Exhibit:
    """Both halves share the stretch of the cleaned one, widened so that an impulse stands out."""
    limits = limits_of(crop.after[None], (1, 99))
    caption = f"Row {crop.row}, column {crop.col}"
    if crop.change:
        halfway = sum(crop.change) / 2  # or the noise of flat ground would look as strong
        limits = np.array([[min(limits.min(), halfway), max(limits.max(), halfway)]])
        limits += np.ptp(limits) * np.array([-0.2, 0.2])
        caption += f": {figure(crop.change[0])}\u00a0→\u00a0{figure(crop.change[1])}"
    halves = [image("Before", crop.before[None], limits), image("After", crop.after[None], limits)]
    return Exhibit(crop.band, f"{caption}.", halves)
