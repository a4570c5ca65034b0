"""Sections on a model: its pictures, what it is made of, and how well it rebuilds the bands."""

from collections.abc import Iterator

import numpy as np

from rspca.kernels.fit.pca import MNF_CUT_OFF
from rspca.model import Transform
from rspca.report.charts import bands as band_charts
from rspca.report.charts import components as component_charts
from rspca.report.charts.axis import unit_of
from rspca.report.facts import Findings, Rebuilding
from rspca.report.page.overview import colors_of
from rspca.report.page.parts import (
    Exhibit,
    Section,
    Table,
    chart,
    counted,
    figure,
    percent,
    picture,
    pink,
)
from rspca.runtime.results import Fit

MOST_COMPONENTS = 6  # shown as images and as curves
NEAR = 5  # components on either side of a cut-off
REBUILDING = "Rebuilding the bands"
TITLES = {"components": "Components", "sequence": "Component images", "colorspace": "Channels"}
SCALINGS = {
    "none": "",
    "std": "Each band is first divided by its standard deviation.",
    "range": "Each band is first divided by its range.",
}


def pictures(found: Findings) -> Iterator[Section]:
    for fit in found.fits:
        if not (small := found.thumbnails.get(fit.kind)):
            continue
        if fit.is_channels:
            yield Section(
                "composite",
                "Composite",
                pink(small).strip(),
                pictures=list(_composites(found, fit)),
            )
            continue
        shown = [
            picture(name, "", small._replace(values=layer[None]))
            for name, layer in zip(fit.transform.names, small.values, strict=False)
        ]
        text = "Each is stretched on its own, from its 2nd percentile (black) to its 98th (white)."
        if len(shown) < len(fit.transform.names):
            text += f" These are the first {len(shown)} of {len(fit.transform.names)}."
        yield Section(fit.kind, TITLES[fit.kind], text + pink(small), pictures=shown)


def _composites(found: Findings, fit: Fit) -> Iterator[Exhibit]:
    small = found.thumbnails
    yield picture("Composite", colors_of(fit), small["channels"], fit.model.stretch)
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
        yield chart("Groups", caption, band_charts.groups_chart(model))
    noun = "channel" if fit.kind in ("channels", "colorspace") else "component"
    title = "Loadings"
    caption = f"How each {noun} adds to each band when the bands are rebuilt."
    if not _weights_are_loadings(transform):
        caption += f" These are not the weights that compute the {noun}s."
    caption += " They are not correlations or reflectances."
    if fit.kind == "sequence":
        title = "Curves"
        caption = "How much of each component image is in each frame; not the frames' own values."
    caption += " Each curve has unit length, so its height says nothing of its importance."
    for first in range(0, min(len(transform.names), MOST_COMPONENTS), band_charts.CURVES):
        names = ", ".join(transform.names[first : first + band_charts.CURVES])
        heading = title if len(transform.names) <= band_charts.CURVES else f"{title} of {names}"
        yield chart(heading, caption, band_charts.loadings_panel(model, transform, first))


def _weights_are_loadings(transform: Transform) -> bool:
    weights = transform.forward
    along = (weights * transform.unit_loadings).sum(axis=1)
    return np.allclose(along, np.linalg.norm(weights, axis=1), rtol=1e-4, atol=0)


def _signal(fit: Fit) -> Iterator[Exhibit]:
    values, kept = fit.model.eigenvalues, max(fit.rows) + 1
    strong, whole = _strong(fit), range(len(values))
    caption = f"Above the dashed line, with more signal than noise: {counted(strong, 'component')}."
    yield chart("Signal and noise", caption, component_charts.signal_chart(values, whole, kept))
    if len(values) > 4 * NEAR:
        near = whole[max(strong - 2 * NEAR, 0) : strong + 2 * NEAR]
        drawn = component_charts.signal_chart(values, near, kept)
        yield chart("Around the cut-off", "The same, close up.", drawn)


def _strong(fit: Fit) -> int:
    return sum(value > MNF_CUT_OFF for value in fit.model.eigenvalues)


def _signal_table(fit: Fit) -> Table:
    """The first components, and those around the cut-off and around the last one kept."""
    ends = {0, _strong(fit), max(fit.rows) + 1} - {len(fit.model.eigenvalues)} | {_strong(fit)}
    rows: list[list[str]] = []
    for row, value in enumerate(fit.model.eigenvalues):
        if any(end - NEAR <= row < end + NEAR for end in ends):
            more = "signal" if value > MNF_CUT_OFF else "noise"
            rows.append([str(row + 1), figure(value), more, "yes" if row in fit.rows else "no"])
        elif rows[-1][0] != "…":
            rows.append(["…", "", "", ""])
    return Table(
        "Eigenvalues around the cut-off", ["component", "eigenvalue", "mostly", "kept"], rows
    )


def _variance(found: Findings, fit: Fit) -> Iterator[Exhibit]:
    model, count = fit.model, len(fit.transform.names)
    if model.components.method == "mnf":
        yield from _signal(fit)
    elif fit.kind != "colorspace":
        caption = "The share of each principal component."
        yield chart(
            "Explained variance", caption, component_charts.variance_chart(model.eigenvalues)
        )
    if fit.transform.method == "joint" and len(found.convergence) > 1:
        rounds = counted(len(found.convergence) - 1, "iteration")
        caption = f"Joint refinement took {rounds}, starting from group PCA."
        drawn = component_charts.convergence_chart(found.convergence, model.eigenvalues)
        yield chart("Convergence", caption, drawn)
    if fit.kind == "components" and count < len(model.eigenvalues):
        errors = {counted(count, "component"): model.removed(fit.rows)}
        caption = "What each band loses with the components that were not kept."
        yield chart("Error per band", caption, band_charts.errors_chart(model.bands, errors))


def _eigenvalues(fit: Fit) -> list[Table]:
    if fit.model.components.method == "mnf":
        return [_signal_table(fit)]
    values = fit.model.eigenvalues[: component_charts.MOST_BARS]
    rows = [[str(number), figure(value)] for number, value in enumerate(values, 1)]
    held = component_charts.shares(fit.model.eigenvalues)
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
    if result.lossless:
        yield Section("errors", REBUILDING, "Three channels hold these bands whole.")
        return
    pixels = counted(result.pixels, "pixel")
    basis = (
        f"estimated from a fixed sample of {pixels}" if result.sampled else f"measured on {pixels}"
    )
    text = (
        "What is lost when every band is rebuilt by least squares from the three channels alone "
        "(linear), with their Laplacians (laplacian), with their squares (quadratic) or with both "
        f"(full). The errors are {basis}."
    )
    if found.given:
        text += " The bases are fitted on this scene, so a saved model's own error can be higher."
    each = band_charts.errors_chart(found.bands, result.rmse)
    gain = band_charts.errors_chart(found.bands, result.rmse, relative=True)
    shown = [
        chart("Error per band", "For each basis.", each),
        chart("Gain from augmenting", "The same errors, against linear.", gain),
    ]
    table = _bases(result, unit_of(found.bands))
    yield Section("errors", REBUILDING, text, charts=shown, tables=[table])


def _bases(result: Rebuilding, unit: str) -> Table:
    overall = {name: float(np.sqrt(np.mean(one**2))) for name, one in result.rmse.items()}
    rows = [
        [name, figure(error), percent(error / overall["linear"])] for name, error in overall.items()
    ]
    return Table("Over all bands", ["basis", f"RMS error ({unit})", "of linear"], rows)


def spectra(found: Findings) -> Iterator[Section]:
    if not found.spectra:
        return
    shown = [
        chart(title, "", band_charts.spectrum_panel(found.bands, series))
        for title, series in found.spectra
    ]
    text = ""
    if found.rebuilding:
        text = (
            f"Rebuilt on the {found.rebuilding.basis} basis. The typical pixel is the one with "
            "the median error. Rows and columns are those of the whole scene, from 0."
        )
    if found.cleaning and found.cleaning.resampled:
        text += " Resampling to the scene's grid spreads an impulse, so it can look weaker here."
    yield Section("spectra", "Spectra", text.strip(), charts=shown)
