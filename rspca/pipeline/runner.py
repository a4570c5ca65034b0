"""Run a pipeline on one scene."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rspca.engine.cost import Cost
from rspca.engine.passes import Engine, Progress, no_progress
from rspca.engine.scratch import decoded, worth_decoding
from rspca.errors import RspcaError
from rspca.files import Staging, check_output
from rspca.io.areas import area_files, within
from rspca.io.locations import is_remote, redact
from rspca.io.opening.scenes import open_scene
from rspca.io.raster.dataset import Raster
from rspca.model import Model
from rspca.pipeline.schema import Pipeline, map_paths
from rspca.runtime.matching import check_magnitude
from rspca.runtime.run import Pool, Run
from rspca.settings.options import Reading
from rspca.sources.scene import Scene
from rspca.sources.source import Source
from rspca.stages.rank import Rank

Summary = dict[str, Any]
REPORT_BYTES = 120_000_000


def open_input(settings: Reading, inputs: Sequence[str] | Raster, frames: bool = False) -> Scene:
    reading = settings.model_dump(include=set(Reading.model_fields))
    return open_scene(inputs, frames=frames, **reading)


def open_for(pipeline: Pipeline) -> Scene:
    """The scene that the pipeline's stages read."""
    first = pipeline.stages[0]
    inputs = [first.scene or ""] if isinstance(first, Rank) else pipeline.input or ()
    return open_input(pipeline, inputs, frames=first.reads == "frames")


@contextmanager
def started(
    pipeline: Pipeline,
    progress: Progress = no_progress,
    *,
    scene: Scene | None = None,
    model: Model | None = None,
    pool: Pool | None = None,
    replaceable: Iterable[Path] = (),
) -> Iterator[Run]:
    """A run that has passed every check and has done nothing yet. Leaving removes its traces.

    `scene` and `model` stand in for the files that the pipeline would open.
    """
    try:
        with ExitStack() as exits:
            staging = Staging(overwrite=pipeline.overwrite, replaceable=replaceable)
            run = Run(
                options=pipeline,
                stages=pipeline.stages,
                inputs=pipeline.input or (),
                opener=(lambda: scene) if scene else partial(open_for, pipeline),
                engine=Engine(pipeline, progress, exits),
                staging=exits.enter_context(staging),
                exits=exits,
                recipe=map_paths(pipeline.chosen(), lambda value, *_: _file_names(value)),
                pool=pool or Pool(),
            )
            run.recipe.pop("output_dir", None)
            run.model = run.given = model or (
                Model.load(pipeline.model) if pipeline.model else None
            )
            _check(run, pipeline)
            yield run
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise RspcaError(redact(f"The run stopped: {error.strerror or error}{where}.")) from error


def _file_names(value: Any) -> Any:
    """Without their folders, which are this machine's business, and without URLs' secrets."""
    if isinstance(value, list):
        return [_file_names(item) for item in value]
    if is_remote(value):
        return redact(value)
    # What stands before the path, as in NETCDF:"folder/file":variable, stays.
    return re.sub(r'^(\w{2,}:(?://|")?)?.*[/\\](?=.)', r"\1", value)


def has_scene(pipeline: Pipeline) -> bool:
    return not any(isinstance(stage, Rank) and not stage.scene for stage in pipeline.stages)


def _check(run: Run, pipeline: Pipeline) -> None:
    if pipeline.stages[0].reads in ("table", "components") and len(run.inputs) > 1:
        raise RspcaError(f"{pipeline.stages[0].name} takes one file, not {len(run.inputs)}.")
    if has_scene(pipeline):
        run.notes += run.original.notes
        costs = [stage.cost(run.original.complete.layout, bool(run.given)) for stage in run.stages]
        run.engine.cost = Cost(
            fits=tuple(dict.fromkeys(name for cost in costs for name in cost.fits)),
            writes=any(cost.writes for cost in costs),
            halo=max(cost.halo for cost in costs),
            work=sum(cost.work for cost in costs),
            result=sum(cost.result for cost in costs),
            fixed=max(cost.fixed for cost in costs) + REPORT_BYTES * bool(pipeline.report),
        )
        run.engine.plan(run.original.complete.layout)
        if run.given and pipeline.stages[0].reads == "scene":
            _check_model(run, run.given)
        for area in filter(None, (pipeline.aoi, pipeline.fit_on)):
            within(run.original, area)
    for stage in run.stages:
        stage.check(run)


def _check_model(run: Run, model: Model) -> None:
    source = run.source
    if run.reads_everything:
        grid = source.layout.grid
        centre = grid.window._replace(top=grid.height // 2, left=grid.width // 2, height=1, width=1)
        block = source.read_around(centre, 32)
        pixels = block.values.reshape(len(model.bands), -1)
        pixels = pixels if block.valid is None else pixels[:, block.valid.ravel()]
        physical = (pixels.T * source.layout.scales + source.layout.offsets).T
        check_magnitude(model, physical, "the model", run.original.name)


def input_files(run: Run, pipeline: Pipeline) -> list[str]:
    scenes = [run.original, *run.pool.scenes] if has_scene(pipeline) else []
    return [
        *run.inputs,
        *(str(file) for side in pipeline.side_inputs for file in area_files(side)),
        *(str(file) for scene in scenes for file in scene.files),
    ]


def _passes(run: Run) -> list[str]:
    return [*run.engine.cost.fits, *["Writing"] * run.engine.cost.writes]


def _to_decode(run: Run, pipeline: Pipeline) -> list[Source]:
    if not run.reads_everything or (pipeline.scheduler and not pipeline.scratch):
        return []  # a cluster's workers see only a folder that the user knows to be shared
    passes, halo = len(_passes(run)), run.engine.cost.halo
    return [layer for layer in run.original.layers if worth_decoding(layer, passes, halo)]


def apply_stages(run: Run, pipeline: Pipeline, lazy: bool = False) -> None:
    """Do the work and write the outputs under temporary names.

    A `lazy` run without outputs only fits: its product is computed when it is read.
    """
    files = input_files(run, pipeline)
    for output in pipeline.outputs:
        run.staging.reserve(output, files)
    if costly := _to_decode(run, pipeline):
        beside = [Path(output).parent for output in pipeline.outputs]
        folder = Path(pipeline.scratch) if pipeline.scratch else next(iter(beside), None)
        exits = None if lazy else run.exits
        run.original = run.scene = run.original.with_layers(
            lambda layer: decoded(layer, run.engine, folder, exits) if layer in costly else layer
        )
    for stage in run.stages:
        stage.apply(run)
    if pipeline.report:
        from rspca.report.gather.previews import follow_previews

        follow_previews(run)
    if pipeline.outputs:
        run.finish()
    if pipeline.save_model and run.model:
        run.path(pipeline.save_model).write_text(run.model.to_json(), encoding="ascii")
    if pipeline.report:
        from rspca.report.gather.findings import write_report

        write_report(run, summarise(run, pipeline), run.path(pipeline.report))


def summarise(run: Run, pipeline: Pipeline) -> Summary:
    summary: Summary = {}
    if has_scene(pipeline):
        model = run.model
        bands = run.in_scene(model.bands) if model else (run.product or run.source).layout.bands
        summary = {
            "scene": run.original.name,
            "bands": [
                {"name": band.name, "wavelength": band.wavelength, "group": None}
                | run.band_facts.get(band.name, {})
                for band in bands
            ],
        }
    passes = {"passes": run.engine.passes}
    return summary | run.summary | passes | {"outputs": pipeline.outputs, "notes": run.notes}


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
        run.staging.commit()
    return summary


def plan_scene(pipeline: Pipeline) -> Summary:
    """What a run would do: its passes, its peak memory and its outputs."""
    with started(pipeline) as run:
        files = input_files(run, pipeline)
        for output in map(Path, pipeline.outputs):
            check_output(output, True, files)
            if output.exists() and not pipeline.overwrite:
                run.note(f"{output} exists, so the run will need --overwrite.")
        summary: Summary = {"dry_run": True, "passes": []}
        if has_scene(pipeline):
            plan = run.engine.plan(run.original.complete.layout)
            summary |= {
                "scene": run.original.name,
                "passes": ["Decoding"] * bool(_to_decode(run, pipeline)) + _passes(run),
                "block": [plan.rows, plan.columns],
                "workers": plan.workers,
                "memory_mb": math.ceil(plan.peak_bytes / 10**6),
            }
        return summary | {"outputs": pipeline.outputs, "notes": run.notes}
