"""Run a pipeline on one scene."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rspca.engine.passes import Engine
from rspca.engine.progress import Progress, no_progress
from rspca.engine.scratch import decoded
from rspca.errors import RspcaError
from rspca.files import Staging, check_output, scratch_in
from rspca.io.areas import area_files, within
from rspca.io.locations import redact
from rspca.io.opening.scenes import open_scene
from rspca.io.raster.dataset import Raster
from rspca.model import Model
from rspca.pipeline.planning import declare, predicted_passes, scratch_folder, to_decode
from rspca.pipeline.recipe import recipe_of
from rspca.pipeline.schema import Pipeline
from rspca.runtime.matching import check_magnitude, check_units
from rspca.runtime.outputs import Outputs
from rspca.runtime.results import Results
from rspca.runtime.run import Run
from rspca.runtime.scenes import Pool, Scenes
from rspca.settings.options import Reading
from rspca.sources.scene import Scene

Summary = dict[str, Any]


def open_input(settings: Reading, inputs: Sequence[str] | Raster, frames: bool = False) -> Scene:
    reading = settings.model_dump(include=set(Reading.model_fields))
    return open_scene(inputs, frames=frames, **reading)


def open_for(pipeline: Pipeline, scene: Scene | None = None) -> dict[Hashable, list[Scene]]:
    """The run's scene, unless it is given, under None; and each stage's further ones."""
    first = pipeline.stages[0]
    files = first.scene_files(pipeline.input or ())
    if not (scene or files):
        return {}
    joins = pipeline.mosaic or any(stage.joins for stage in pipeline.stages)
    reading = pipeline.model_copy(update={"mosaic": joins})
    opened: dict[Hashable, list[Scene]] = {
        None: [scene or open_input(reading, files, frames=first.reads == "frames")]
    }
    for stage in pipeline.stages:
        opened[stage] = [open_input(how, what) for what, how in stage.further_scenes(pipeline)]
    return opened


@contextmanager
def started(
    pipeline: Pipeline,
    progress: Progress = no_progress,
    *,
    opened: dict[Hashable, list[Scene]] | None = None,
    model: Model | None = None,
    pool: Pool | None = None,
    staging: Staging | None = None,
) -> Iterator[Run]:
    """A run that has passed every check and has done nothing yet. Leaving removes its traces.

    `opened` and `model` stand in for the files that the pipeline would open.
    """
    reads, inputs = pipeline.stages[0].reads, pipeline.input or ()
    if reads in ("table", "components") and len(inputs) > 1:
        raise RspcaError(f"{pipeline.stages[0].name} takes one file, not {len(inputs)}.")
    try:
        with scratch_in(pipeline.scratch), ExitStack() as exits:
            staging = staging or Staging(overwrite=pipeline.overwrite)
            given = model or (Model.load(pipeline.model) if pipeline.model else None)
            matched = given if reads == "scene" else None
            scenes = Scenes(opened or open_for(pipeline), pool or Pool(), matched, pipeline.fit_on)
            engine = Engine(pipeline, progress, exits)
            recipe = recipe_of(pipeline)
            outputs = Outputs(exits.enter_context(staging), engine, scenes, pipeline.aoi, recipe)
            run = Run(pipeline, inputs, reads, given, scenes, engine, Results(), outputs)
            for stage in pipeline.stages:
                if stage.place == 0:
                    scenes.corrections[stage] = partial(stage.correct, run=run)
                if stage.rescales:
                    scenes.rescaling = stage
            _check(run, pipeline)
            yield run
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise RspcaError(redact(f"The run stopped: {error.strerror or error}{where}.")) from error


def _check(run: Run, pipeline: Pipeline) -> None:
    if run.scenes.opened:
        for refusal in filter(None, (scene.refusal for scene in run.scenes.all)):
            raise RspcaError(refusal)
        run.results.notes += run.scenes.original.notes
        declare(run, pipeline)
        for scene in run.scenes.all:
            run.engine.plan(scene.complete.layout)
        if model := run.scenes.given:
            names = (band.name for band in model.bands)
            run.results.partners = dict(zip(names, run.bands, strict=True))
        if not run.scenes.rescaling:
            _check_units(run, run.scenes.original)
        for area in filter(None, (pipeline.aoi, pipeline.fit_on)):
            within(run.scenes.original, area)
    for stage in pipeline.stages:
        stage.check(run)


def _check_units(run: Run, scene: Scene) -> None:
    """Hold a scene against the model that is given or shared, if there is one."""
    model = run.scenes.given
    if like := model or next(iter(run.scenes.pool.scenes), None):
        check_units(like, scene)
    if model and run.engine.cost.reads:
        check_magnitude(model, run.scenes.bands_of(scene), run.name)


def input_files(pipeline: Pipeline, scenes: Scenes) -> list[str]:
    """Every file that a run reads."""
    return [
        *(pipeline.input or ()),
        *(str(file) for side in pipeline.side_inputs for file in area_files(side)),
        *(str(file) for scene in (*scenes.all, *scenes.pool.scenes) for file in scene.files),
    ]


def apply_stages(run: Run, pipeline: Pipeline, lazy: bool = False) -> None:
    """Do the work and write the outputs under temporary names.

    A `lazy` run without outputs only fits: its raster is computed when it is read.
    """
    files = input_files(pipeline, run.scenes)
    for output in pipeline.outputs:
        run.outputs.staging.reserve(output, files)
    if costly := to_decode(run, pipeline):
        folder = scratch_folder(pipeline)
        exits = None if lazy else run.engine.exits
        copies = {layer: decoded(layer, run.engine, folder, exits) for layer in costly}
        for scenes in run.scenes.opened.values():
            scenes[:] = [scene.with_layers(lambda one: copies.get(one, one)) for scene in scenes]
    if run.scenes.given and run.scenes.rescaling:
        _check_units(run, run.scenes.corrected)
    for stage in pipeline.stages:
        stage.apply(run)
    if pipeline.report:
        from rspca.report.gather.findings import write_report
        from rspca.report.gather.previews import follow_previews

        previews = follow_previews(run)
    if pipeline.outputs:
        run.engine.finish()
    if pipeline.save_model and (model := run.results.model or run.given):
        run.outputs.path(pipeline.save_model).write_text(model.to_json(), encoding="ascii")
    if pipeline.report:
        paths = [*files, *pipeline.side_inputs, *pipeline.outputs]
        write_report(run, summarise(run, pipeline), previews, paths)


def summarise(run: Run, pipeline: Pipeline) -> Summary:
    """What `--json` prints."""
    summary: Summary = {}
    results = run.results
    if run.scenes.opened:
        model = results.fits[-1].model if results.fits else run.given
        bands = model.bands if model else (results.raster or run.source).layout.bands
        summary["scene"] = run.name
        summary["bands"] = [
            {"name": band.name, "wavelength": band.wavelength, "group": None, "color": None}
            | results.bands.get(band.name, {})
            for band in map(results.in_scene, bands)
        ]
    closing = {"passes": run.engine.passes, "outputs": pipeline.outputs, "notes": results.notes}
    return summary | results.summary | closing


def run_scene(
    pipeline: Pipeline,
    progress: Progress = no_progress,
    before_commit: Callable[[Run, Summary], None] = lambda run, summary: None,
    **standing_in: Any,
) -> Summary:
    """Run a pipeline whose outputs have their final paths."""
    start = time.perf_counter()
    with started(pipeline, progress, **standing_in) as run:
        apply_stages(run, pipeline)
        summary = summarise(run, pipeline) | {"seconds": round(time.perf_counter() - start, 2)}
        before_commit(run, summary)
        run.outputs.staging.commit()
    return summary


def plan_scene(pipeline: Pipeline, pool: Pool | None = None) -> Summary:
    """What a run would do: its passes, its peak memory and its outputs."""
    with started(pipeline, pool=pool) as run:
        files = input_files(pipeline, run.scenes)
        for output in map(Path, pipeline.outputs):
            check_output(output, True, files)
            if output.exists() and not pipeline.overwrite:
                run.results.note(f"{output} exists, so the run will need --overwrite.")
        summary: Summary = {"dry_run": True, "passes": []}
        if run.scenes.opened:
            plan = run.engine.plan(run.layout)
            summary |= {
                "scene": run.name,
                "passes": predicted_passes(run, pipeline),
                "block": [plan.rows, plan.columns],
                "workers": plan.workers,
                "memory_mb": math.ceil(plan.peak_bytes / 10**6),
            }
        return summary | {"outputs": pipeline.outputs, "notes": run.results.notes}
