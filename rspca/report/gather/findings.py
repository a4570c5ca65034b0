"""Gather what a run found as plain data, and write it as the report."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from rspca.io.locations import file_name, folder_of, is_remote, redact
from rspca.model import Model
from rspca.report.facts import Cleaning, Findings, Regions, Thumbnail
from rspca.report.gather import excerpts
from rspca.report.gather.noise_crops import noise_crops
from rspca.report.gather.previews import Preview, bands_to_show, fits_of
from rspca.report.page.render import render
from rspca.runtime.run import Run
from rspca.sources.geometry import same_grid


def write_report(
    run: Run, summary: Mapping[str, Any], previews: Mapping[str, Preview], paths: Sequence[str]
) -> None:
    """Write the run's report, which names none of the folders of the run's files, `paths`."""
    local = {folder_of(path) for path in paths if not is_remote(path)}
    folders = sorted((folder for folder in local if len(folder) > 1), key=len, reverse=True)
    found = Findings(
        name=file_name(run.inputs[0]) if "leaders" in summary else summary["scene"],
        summary=summary,
        settings=_yaml(_recipe(run)),
        notes=[_without(folders, note) for note in run.results.notes],
        regions=_regions(run),
        objects=run.results.objects,
    )
    if "scene" in summary:
        found = _with_spectra(run, _with_scene(run, found, previews))
    # A file name need not be valid Unicode.
    path = run.outputs.path(run.options.report or "")
    path.write_text(render(found), encoding="utf-8", errors="replace")


def _with_scene(run: Run, found: Findings, previews: Mapping[str, Preview]) -> Findings:
    layout = run.source.layout
    shown = bands_to_show(run)
    of_all_bands = ("before", "after") if "before" in previews else ()
    thumbnails = {
        key: one.thumbnail(shown) if key in of_all_bands else one.thumbnail()
        for key, one in previews.items()
    }
    return replace(
        found,
        grid=layout.grid,
        bands=layout.bands,
        given=run.given is not None,
        fits=fits_of(run),
        variance_kept=run.results.summary.get("variance_kept"),
        group_model=run.results.groups,
        convergence=run.results.convergence,
        thumbnails=thumbnails,
        shown_bands=[run.bands[band].name for band in shown],
        cleaning=_cleaning(run, thumbnails),
        noise_crops=list(noise_crops(run)),
    )


def _channel_model(run: Run) -> Model | None:
    return next((fit.model for fit in fits_of(run) if fit.is_channels), None)


def _with_spectra(run: Run, found: Findings) -> Findings:
    rebuilding, spectra = None, list(excerpts.point_spectra(run))
    model, has_bands = _channel_model(run), run.reads == "scene"
    if model and has_bands and (result := excerpts.rebuilding(run, model)):
        rebuilding, typical = result
        spectra.append(typical)
    if run.results.tally:
        spectra += excerpts.impulse_spectrum(run, run.results.tally, model)
    return replace(found, rebuilding=rebuilding, spectra=spectra)


def _cleaning(run: Run, thumbnails: Mapping[str, Thumbnail]) -> Cleaning | None:
    if not (tally := run.results.tally):
        return None
    ratios = [run.results.bands.get(band.name, {}).get("noise_ratio") for band in tally.bands]
    grid = tally.repairs.grid
    cleaning = Cleaning(
        bands=tally.bands,
        gate=tally.gate,
        noise_ratios=np.array(ratios, float),
        applied=tally.applied,
        window=run.outputs.window,
        samples=tally.samples,
        resampled=not all(same_grid(one.layout.grid, grid) for one in tally.repairs.layers),
    )
    if not tally.counted:
        return cleaning
    crops = list(excerpts.impulse_crops(tally))
    if "before" in thumbnails:
        crops += excerpts.hole_crops(run, thumbnails["before"], thumbnails["after"])
    return replace(
        cleaning,
        impulses=None if tally.gate is None else tally.impulses,
        filled=tally.filled if tally.fills else None,
        density=tally.density,
        cell=tally.cell,
        crops=crops,
    )


def _regions(run: Run) -> Regions | None:
    if run.results.labels is None:
        return None
    table = run.results.table
    mapped = hasattr(type(table), "crs")  # on the type, since a column may have any name
    return Regions(
        labels=run.results.labels,
        scores=table[["pc1", "pc2", "pc3"]].to_numpy(float),
        ranks=table["rank"].to_numpy(float, na_value=np.nan),
        shapes=table.geometry.to_numpy() if mapped else None,
        crs=table.crs if mapped else None,
    )


def _recipe(run: Run) -> dict[str, Any]:
    """With a folder for the outputs, whose names may be those of inputs or of the first run's."""
    return {"output_dir": "repeated", **(run.scenes.pool.recipe or run.outputs.recipe)}


def _without(folders: list[str], text: str) -> str:
    """Without these folders or URLs' secrets, since the page is for passing on."""
    for folder in folders:
        text = re.sub(rf"(?<![\w/.-]){re.escape(folder)}", "", text) if folder in text else text
    return redact(text)


def _yaml(content: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000  # a folded file name would be hard to copy
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, text)
    return text.getvalue()
