"""What follows from the stages' declarations: the run's cost, its scratch copies and its passes."""

import tempfile
from pathlib import Path

from rspca.engine.cost import Cost
from rspca.engine.scratch import band_batches, needs_a_pass, worth_decoding
from rspca.pipeline.schema import Pipeline
from rspca.runtime.run import Run
from rspca.sources.source import Source

REPORT_BYTES = 120_000_000


def declare(run: Run, pipeline: Pipeline) -> list[Cost]:
    """Give the engine the cost of the whole run. Returns each stage's, and the report's."""
    engine, rebuild = run.engine, run.given and run.given.rebuild
    engine.cost, costs = Cost(basis=rebuild.basis if rebuild else None), []
    for stage in pipeline.stages:
        costs.append(stage.cost(run))
        engine.cost = engine.cost.plus(costs[-1])
    if pipeline.report:  # it shows the rasters that stages make, written or not
        shown = any(stage.makes_model for stage in pipeline.stages) or engine.cost.counts
        costs.append(Cost(writes=shown and bool(engine.cost.result)))
        engine.cost = engine.cost.plus(costs[-1]._replace(fixed=engine.cost.fixed + REPORT_BYTES))
    if not engine.cost.reads and pipeline.stages[-1].place:
        engine.cost = engine.cost._replace(counts=False)
    return costs


def scratch_folder(pipeline: Pipeline) -> Path:
    beside = [Path(output).parent for output in pipeline.outputs]
    return Path(pipeline.scratch or next(iter(beside), tempfile.gettempdir()))


def to_decode(run: Run, pipeline: Pipeline) -> list[Source]:
    """The layers that get a copy in scratch space."""
    cost = run.engine.cost
    if not cost.reads or (run.options.scheduler and not run.options.scratch):
        return []  # a cluster's workers see only a folder that the user knows to be shared
    layers = [layer for scene in run.scenes.all for layer in scene.layers]
    folder = scratch_folder(pipeline)
    # One of the passes is then over an area, or over other scenes.
    reads = max(cost.reads - bool(pipeline.aoi or pipeline.fit_on or run.scenes.pool.scenes), 1)
    return [layer for layer in layers if worth_decoding(layer, reads, cost.halo, folder)]


def predicted_passes(run: Run, pipeline: Pipeline) -> list[str]:
    """The label of each pass, without making any. A shared model's are marked as made."""
    scenes, measured = run.scenes, run.scenes.pool.measured
    costs = declare(run, pipeline)
    copied = (layer for layer in to_decode(run, pipeline) if needs_a_pass(layer, run.engine))
    labels = ["Decoding" for layer in copied for _ in band_batches(layer)]
    fits = any(one.over == "fitted" and one not in measured for one in run.engine.cost.passes)
    corrected = {scenes.original, *(scenes.to_fit if fits else ())}
    if fits and scenes.rescaling:  # a cut takes its gains from the whole scene
        corrected |= set(scenes.pool.scenes)
    done, pending = set(measured), False
    for number, cost in enumerate(costs):
        for one in (one for one in cost.passes if one not in done):
            done.add(one)
            if one.over == "corrected":
                later = [scenes.opened[stage] for stage in pipeline.stages[number + 1 :]]
                labels += [one.label for scene in corrected.union(*later) for _ in scene.layers]
                continue
            for scene in scenes.to_fit if one.over == "fitted" else [scenes.original]:
                labels.append(one.label)
                pending &= scene.grid.window.shape != run.outputs.window.shape
        pending |= cost.writes or (cost.counts and run.engine.cost.counts)
    measured |= {one: None for one in done if one.over == "fitted"}
    return labels + ["Writing"] * pending
