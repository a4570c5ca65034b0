"""Sections on a model: its pictures, what it is made of, and how well it rebuilds the bands."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rspca.report import charts, plots
from rspca.report.axis import unit_of
from rspca.report.facts import Findings, Fit, Rebuilding
from rspca.report.overview import colors_of
from rspca.report.parts import Exhibit, Section, Table, chart, counted, figure, percent, picture

MOST_COMPONENTS = 6  # shown as images and as curves
TITLES = {"components": "Components", "sequence": "Component images", "colorspace": "Channels"}
SCALINGS = {
    "none": "",
    "std": "Each band is first divided by its standard deviation.",
    "range": "Each band is first divided by its range.",
}
TERMS = {
    "linear": "the channels",
    "laplacian": "with their Laplacians",
    "quadratic": "with their squares",
    "full": "with both",
}


def pictures(found: Findings) -> Iterator[Section]:
    for fit in found.fits:
        if not (small := found.thumbnails.get(fit.kind)):
            continue
        if fit.is_channels:
            yield Section("composite", "Composite", pictures=list(_composites(found, fit)))
            continue
        shown = [
            picture(name, "", small._replace(values=layer[None]))
            for name, layer in zip(fit.transform.names, small.values, strict=False)
        ]
        text = "Each is stretched on its own, from its 2nd percentile (black) to its 98th (white)."
        if len(shown) < len(fit.transform.names):
            text += f" These are the first {len(shown)} of {len(fit.transform.names)}."
        yield Section(fit.kind, TITLES[fit.kind], text, pictures=shown)


def _composites(found: Findings, fit: Fit) -> Iterator[Exhibit]:
    small = found.thumbnails
    yield picture("Composite", f"Shows {colors_of(fit)}.", small["channels"], fit.model.stretch)
    if "groups" in small and found.group_model:
        caption = "Each group's first component, which the composite starts from."
        yield picture("Group PCA", caption, small["groups"], found.group_model.stretch)
    if "pca" in small:
        caption = "Components 1, 2 and 3 as red, green and blue. These hues mean nothing fixed."
        yield picture("Plain PCA", caption, small["pca"])


def models(found: Findings) -> Iterator[Section]:
    for fit in found.fits:
        text = SCALINGS[fit.model.scaling]
        if found.given:
            text += " These figures describe the scene that the model was fitted on."
        title = "Model" if len(found.fits) == 1 else f"Model of the {fit.kind}"
        shown = [*_loadings(fit), *_variance(found, fit)]
        table = _color_shares(found, fit) if fit.kind == "colorspace" else _eigenvalues(fit)
        yield Section(f"model-{fit.kind}", title, text.strip(), charts=shown, tables=table)


def _loadings(fit: Fit) -> Iterator[Exhibit]:
    model, transform = fit.model, fit.transform
    if fit.is_channels and any(band.group for band in model.bands):
        caption = "Each band, in the colour of the channel that it starts in."
        yield chart("Groups", caption, charts.groups_chart(model))
    title, caption = "Loadings", "How strongly each band follows each one, with its sign."
    if fit.kind == "sequence":
        title, caption = "Curves", "How much of each component image is in each frame."
    for first in range(0, min(len(transform.names), MOST_COMPONENTS), charts.CURVES):
        names = ", ".join(transform.names[first : first + charts.CURVES])
        yield chart(f"{title} of {names}", caption, charts.loadings_panel(model, transform, first))


def _variance(found: Findings, fit: Fit) -> Iterator[Exhibit]:
    model, count = fit.model, len(fit.transform.names)
    if model.components.method == "mnf":
        caption = "A component near the dashed line is mostly noise."
        yield chart("Signal and noise", caption, plots.signal_chart(model.eigenvalues))
    elif fit.kind != "colorspace":
        caption = "The share of each principal component."
        yield chart("Explained variance", caption, plots.variance_chart(model.eigenvalues))
    if fit.transform.method == "joint" and len(found.convergence) > 1:
        rounds = counted(len(found.convergence) - 1, "iteration")
        caption = f"Joint refinement took {rounds}, starting from group PCA."
        drawn = plots.convergence_chart(found.convergence, model.eigenvalues)
        yield chart("Convergence", caption, drawn)
    if fit.kind == "components" and count < len(model.eigenvalues):
        errors = {counted(count, "component"): model.removed(list(range(count)))}
        caption = "What each band loses with the components that were not kept."
        yield chart("Error per band", caption, charts.errors_chart(model.bands, errors))


def _eigenvalues(fit: Fit) -> list[Table]:
    values = fit.model.eigenvalues[: plots.MOST_BARS]
    rows = [[str(number), figure(value)] for number, value in enumerate(values, 1)]
    if fit.model.components.method == "mnf":
        return [Table("Leading eigenvalues", ["component", "eigenvalue"], rows)]
    held = plots.shares(fit.model.eigenvalues)
    for row, share, total in zip(rows, held, held.cumsum(), strict=False):
        row += [percent(share), percent(total)]
    return [Table("Leading eigenvalues", ["component", "eigenvalue", "share", "cumulative"], rows)]


def _color_shares(found: Findings, fit: Fit) -> list[Table]:
    weights = zip(fit.transform.names, fit.transform.forward, strict=True)
    matrix = [[name, *(f"{value:+.4f}" for value in row)] for name, row in weights]
    shares = [[name, *map(percent, one)] for name, one in found.summary.get("shares", {}).items()]
    return [
        Table("The matrix", ["channel", "red", "green", "blue"], matrix),
        Table("Each channel's share of the image", ["space", "first", "second", "third"], shares),
    ]


def rebuilding(found: Findings) -> Iterator[Section]:
    if not (result := found.rebuilding):
        return
    pixels = counted(result.pixels, "pixel")
    basis = f"estimated from a fixed sample of {pixels}" if result.sampled else f"over {pixels}"
    text = (
        "What is lost when every band is rebuilt from the three channels, by least squares on "
        f"each of four bases. The errors are {basis}."
    )
    if found.given:
        text += " The bases are fitted on this scene, so a saved model's own error can be higher."
    each = charts.errors_chart(found.bands, result.rmse)
    shown = [chart("Error per band", "For each basis.", each)]
    tables = []
    if len(found.bands) > 3 and result.rmse["linear"].any():
        gain = charts.errors_chart(found.bands, result.rmse, relative=True)
        shown.append(chart("Gain from augmenting", "The same errors, against linear.", gain))
        tables.append(_bases(result, unit_of(found.bands)))
    else:
        text, shown = "Three channels hold these bands whole: rebuilding loses nothing.", []
    yield Section("errors", "Rebuilding the bands", text, charts=shown, tables=tables)


def _bases(result: Rebuilding, unit: str) -> Table:
    overall = {name: float(np.sqrt(np.mean(one**2))) for name, one in result.rmse.items()}
    rows = [
        [name, TERMS[name], figure(error), percent(error / overall["linear"])]
        for name, error in overall.items()
    ]
    return Table("Over all bands", ["basis", "terms", f"RMS error ({unit})", "of linear"], rows, 2)


def spectra(found: Findings) -> Iterator[Section]:
    if not found.spectra:
        return
    shown = [
        chart(title, "", charts.spectrum_panel(found.bands, series))
        for title, series in found.spectra
    ]
    text = ""
    if found.rebuilding:
        text = (
            f"Rebuilt on the {found.rebuilding.basis} basis. The typical pixel is the one with "
            "the median error. Rows and columns count from 0."
        )
    yield Section("spectra", "Spectra", text, charts=shown)
