"""Gather what a run found as plain data, and write it as the report."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from rspca.io.locations import file_name, folder_of, is_remote, redact
from rspca.model import Model
from rspca.report.facts import Cleaning, Findings, Objects, Regions, Thumbnail
from rspca.report.gather import excerpts
from rspca.report.gather.previews import fills_holes, fits_of, shown_bands
from rspca.report.page.render import render
from rspca.runtime.run import Run
from rspca.stages.detect import Detect


def write_report(run: Run, summary: Mapping[str, Any], path: Path) -> None:
    # A file name need not be valid Unicode.
    path.write_text(render(gather(run, summary)), encoding="utf-8", errors="replace")


def gather(run: Run, summary: Mapping[str, Any]) -> Findings:
    folders = _folders(run, summary)
    found = Findings(
        name=file_name(run.inputs[0]) if "leaders" in summary else summary["scene"],
        summary=summary,
        settings=_yaml(_without(folders, run.recipe)),
        notes=_without(folders, run.notes),
        regions=_regions(run),
        objects=_objects(run),
    )
    return _with_spectra(run, _with_scene(run, found)) if "scene" in summary else found


def _with_scene(run: Run, found: Findings) -> Findings:
    layout = run.source.layout
    thumbnails = {key: one.thumbnail() for key, one in run.exhibits.get("previews", {}).items()}
    return replace(
        found,
        grid=layout.grid,
        bands=layout.bands,
        given=run.given is not None,
        fits=fits_of(run),
        variance_kept=run.summary.get("variance_kept"),
        group_model=run.exhibits.get("group_model"),
        convergence=run.exhibits.get("convergence", ()),
        thumbnails=thumbnails,
        shown_bands=[layout.bands[band].name for band in shown_bands(layout.bands)],
        cleaning=_cleaning(run, thumbnails),
    )


def _channel_model(run: Run) -> Model | None:
    return next((fit.model for fit in fits_of(run) if fit.is_channels), None)


def _with_spectra(run: Run, found: Findings) -> Findings:
    rebuilding, spectra = None, list(excerpts.point_spectra(run))
    model, has_bands = _channel_model(run), run.stages[0].reads == "scene"
    if model and has_bands and (result := excerpts.rebuilding(run, model)):
        rebuilding, typical = result
        spectra.append(typical)
    if run.replacements:
        spectra += excerpts.impulse_spectrum(run, run.replacements, model)
    return replace(found, rebuilding=rebuilding, spectra=spectra)


def _cleaning(run: Run, thumbnails: Mapping[str, Thumbnail]) -> Cleaning | None:
    detect = next((stage for stage in run.stages if isinstance(stage, Detect)), None)
    if not detect and not run.cleaner:
        return None
    tally, layout = run.replacements, run.source.layout
    bands = tally.bands if tally else layout.bands
    ratios = [run.band_facts.get(band.name, {}).get("noise_ratio") for band in bands]
    cleaning = Cleaning(
        bands=bands,
        gate=detect.gate if detect else None,
        noise_ratios=np.array(ratios, float),
        applied=run.cleaner is not None,
        shape=(tally.grid if tally else layout.grid).window.shape,
    )
    if not tally:
        return cleaning
    crops = list(excerpts.impulse_crops(run, tally))
    if "before" in thumbnails:
        crops += excerpts.hole_crops(run, thumbnails["before"], thumbnails["after"])
    filled = tally.named + (0 if tally.gaps is None else tally.gaps[0])
    return replace(
        cleaning,
        impulses=tally.impulses if detect else None,
        filled=filled if fills_holes(run) else None,
        density=tally.density,
        cell=tally.cell,
        crops=crops,
    )


def _regions(run: Run) -> Regions | None:
    if "labels" not in run.exhibits:
        return None
    table = run.table
    mapped = hasattr(type(table), "crs")  # on the type, since a column may have any name
    return Regions(
        labels=run.exhibits["labels"],
        scores=table[["pc1", "pc2", "pc3"]].to_numpy(float),
        ranks=table["rank"].to_numpy(float, na_value=np.nan),
        shapes=table.geometry.to_numpy() if mapped else None,
        crs=table.crs if mapped else None,
    )


def _objects(run: Run) -> Objects | None:
    if "basis_images" not in run.exhibits:
        return None
    eigenvalues, coordinates = run.exhibits["chip_space"]
    return Objects(
        basis_images=run.exhibits["basis_images"], eigenvalues=eigenvalues, coordinates=coordinates
    )


def _folders(run: Run, summary: Mapping[str, Any]) -> list[str]:
    """The local folders of the run's files, longest first."""
    kinds = ("area", "vector", "file", "scene", "output")
    named = [path for part in (run.options, *run.stages) for path in part.paths(*kinds)]
    read = map(os.fspath, run.original.files if "scene" in summary else ())
    folders = {folder_of(path) for path in (*run.inputs, *named, *read) if not is_remote(path)}
    return sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)


def _without(folders: list[str], content: Any) -> Any:
    """Plain data without these folders or URLs' secrets, since the page is for passing on."""
    if isinstance(content, dict):
        return {key: _without(folders, value) for key, value in content.items()}
    if isinstance(content, list):
        return [_without(folders, item) for item in content]
    if not isinstance(content, str):
        return content
    for folder in folders:
        if folder in content:
            content = re.sub(rf"(?<![\w/.-]){re.escape(folder)}", "", content)
    return redact(content)


def _yaml(content: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, text)
    return text.getvalue()
