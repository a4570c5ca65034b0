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
    names, before = found.shown_bands, found.thumbnails.get("before")
    cleaned = found.cleaning and found.cleaning.applied
    single = "After cleaning" if cleaned else "As read"
    states = {"Before": before, "After": after} if before else {single: after}
    # Three bands make one picture in colour. Fewer are each shown in grey.
    parts = (
        {"": slice(3)}
        if len(names) == 3
        else {f"{n}.": slice(i, i + 1) for i, n in enumerate(names)}
    )
    shown = [
        picture(
            title, name, small._replace(values=small.values[part]), limits_of(after.values[part])
        )
        for name, part in parts.items()
        for title, small in states.items()
    ]
    text = f"{', '.join(names)} as {'red, green and blue' if len(names) == 3 else 'grey'}."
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
        text += " Rows and columns are those of the whole scene, from 0."
    if crops and cleaning.resampled:
        text += " A band of another resolution is shown in its own pixels."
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
            "unmistakable impulses are taken. The ratio says how spiky a band's noise is, not how "
            "strong: it is no signal-to-noise ratio, and clean ground can lift it above the gate."
        )
        yield chart("Noise ratios", caption, noise_chart(cleaning.bands, ratios, gate))


def _map(found: Findings, cleaning: Cleaning) -> Iterator[Exhibit]:
    if cleaning.density is not None and cleaning.density.any():
        ground = next(iter(found.thumbnails.values()), None)
        drawn = impulse_map(cleaning.density, cleaning.cell, cleaning.window, ground)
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
