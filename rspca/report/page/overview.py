"""The sentences that open a report: what was read, and what happened to it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rspca.errors import listed
from rspca.report.charts.components import shares
from rspca.report.facts import Cleaning, Findings
from rspca.report.page.noise_section import noise_sentences
from rspca.report.page.parts import counted, percent
from rspca.runtime.legend import legend
from rspca.runtime.results import Fit


def overview(found: Findings) -> list[str]:
    sentences = [*_scene(found), *(_cleaning(found.cleaning) if found.cleaning else ())]
    if found.fits:
        pixels = counted(found.fits[-1].model.pixels_used, "pixel")
        sentences.append(
            f"A saved model was applied; it had been fitted on {pixels}."
            if found.given
            else f"The model was fitted on {pixels}."
        )
    for fit in found.fits:
        sentences += _fit(fit, found)
    return [*sentences, *noise_sentences(found.summary), *_tables(found.summary)]


def colors_of(fit: Fit) -> str:
    if fit.transform.method == "ycrcb":
        return "The first component is shown as brightness, the next two as colour differences."
    mostly = "" if fit.transform.method in ("pca", "bands") else "mostly "
    contents = legend(fit.model).items()
    return " ".join(f"{color.title()} shows {mostly}{held}." for color, held in contents)


def _scene(found: Findings) -> Iterator[str]:
    if not found.grid:
        return
    noun = "frame" if any(fit.kind == "sequence" for fit in found.fits) else "band"
    lengths = [band.wavelength for band in found.bands if band.wavelength]
    span = f", from {min(lengths):.0f} to {max(lengths):.0f} nm" if len(lengths) > 1 else ""
    yield (
        f"The scene has {found.grid.width:,} × {found.grid.height:,} pixels and "
        f"{counted(len(found.bands), noun)} in use{span}."
    )


def _cleaning(cleaning: Cleaning) -> Iterator[str]:
    samples = cleaning.samples
    if cleaning.impulses is not None:
        total, hit = int(cleaning.impulses.sum()), int(np.count_nonzero(cleaning.impulses))
        fate = "replaced" if cleaning.applied else "found, and left as they are"
        yield (
            f"{counted(total, 'impulse')} in {counted(hit, 'band')} "
            f"({percent(total / samples)} of all samples) {'was' if total == 1 else 'were'} {fate}."
            if total
            else "No impulses were found."
        )
    if cleaning.filled is not None:
        total = int(cleaning.filled.sum())
        names = [cleaning.bands[band].name for band in np.flatnonzero(cleaning.filled).tolist()]
        where = "every band" if len(names) == len(cleaning.bands) else listed(names)
        yield (
            f"Inpainting filled {counted(total, 'sample')} ({percent(total / samples)} of all), "
            f"in {where}."
            if total
            else "There were no holes to fill."
        )


def _fit(fit: Fit, found: Findings) -> Iterator[str]:
    model, transform, summary = fit.model, fit.transform, found.summary
    count = len(transform.names)
    if fit.kind == "channels":
        yield colors_of(fit)
        if found.variance_kept is not None:
            kept, best = percent(found.variance_kept), shares(model.eigenvalues)[:3].sum()
            beside = "as much as any three can" if kept == percent(best) else None
            yield (
                f"The three channels hold {kept} of the variance, "
                f"{beside or f'where the best three hold {percent(best)}'}."
            )
        if model.rebuild:
            yield f"The bands are rebuilt from the channels on the {model.rebuild.basis} basis."
    elif fit.kind == "colorspace":
        if "shares" in summary:
            first = percent(summary["shares"][transform.method][0])
            space = "YCrCb" if transform.method == "ycrcb" else "its optimal colour space"
            yield f"In {space}, the first channel carries {first} of the image."
    elif transform.method == "mnf":
        yield f"The result has {_components(fit)}, by falling signal-to-noise ratio."
    else:
        held = shares(model.eigenvalues)[fit.rows]
        first = f", {percent(held[0])} in the first" * (count > 1)
        variance = f"{percent(held.sum())} of the variance{first}"
        yield f"The result has {_components(fit)}, with {variance}."


def _components(fit: Fit) -> str:
    """Their number and, unless they are the leading ones, their names."""
    text = counted(len(fit.rows), "component")
    return text if max(fit.rows) < len(fit.rows) else f"{text} ({listed(fit.transform.names)})"


def _tables(summary: Mapping[str, Any]) -> Iterator[str]:
    if "objects" in summary:
        measured = sum(summary["objects"].get(kind, 0) for kind in ("ok", "partly missing"))
        total = counted(sum(summary["objects"].values()), "object")
        yield f"Features were measured for {measured:,} of {total}."
    if "leaders" in summary:
        yield (
            f"{summary['rows_ranked']:,} of {counted(summary['rows'], 'region')} were ranked by "
            f"the first principal component of {counted(len(summary['columns']), 'indicator')}, "
            f"which holds {percent(shares(summary['eigenvalues'])[0])} of their variance."
        )
        yield f"The highest are {listed(summary['leaders'][:3])}."
