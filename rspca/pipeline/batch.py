"""Run a pipeline on each of its scenes: naming outputs, sharing a model, resuming."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rspca.engine.cluster import ClusterLost
from rspca.engine.progress import Progress, no_progress
from rspca.errors import RspcaError
from rspca.files import scratch_in
from rspca.io.locations import redact, stem
from rspca.pipeline.parcels import side_by_side
from rspca.pipeline.receipts import Receipt
from rspca.pipeline.recipe import recipe_of
from rspca.pipeline.schema import Pipeline

# The runner is imported where it is used: a batch that workers compute need not wait for it.
Summary = dict[str, Any]


class BatchError(RspcaError):
    """Some scenes of a batch failed. The others are done, and `summary` has them all."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        failed = summary["failed"]
        lines = "".join(f"\n  {one['scene']}: {one['error']}" for one in failed)
        super().__init__(
            f"{len(failed)} of {len(failed) + len(summary['scenes'])} scenes failed:{lines}"
        )


def run_pipeline(
    pipeline: Pipeline, progress: Progress = no_progress, dry_run: bool = False
) -> Summary:
    """Run a checked pipeline and return its summary."""
    if pipeline.inputs:
        with scratch_in(pipeline.scratch):
            return _run_batch(pipeline, progress, dry_run)
    single = _for_scene(pipeline, pipeline.input or (), None)
    if pipeline.resume or dry_run:
        return _run_here(single, Receipt(single), progress, None, dry_run)
    from rspca.pipeline.runner import run_scene

    return run_scene(single, progress)


def _stem(files: tuple[str, ...]) -> Path:
    """The first file's path, without its format's suffix or a URL's secrets."""
    path = Path(redact(files[0])) if "://" in files[0] else Path(files[0]).resolve()
    return path.parent / stem(str(path))


def _for_scene(pipeline: Pipeline, files: tuple[str, ...], name: str | None) -> Pipeline:
    """With the outputs' final paths. In a batch each has the scene's name, in front by default."""

    def located(output: str) -> str:
        if "{name}" in output:
            output = output.replace("{name}", name or _stem(files).name)
        elif name:
            output = str(Path(output).with_name(f"{name}_{Path(output).name}"))
        return str(Path(pipeline.output_dir, output)) if pipeline.output_dir else output

    return pipeline.with_outputs(located).model_copy(update={"input": files, "inputs": None})


def _scenes(pipeline: Pipeline) -> dict[str, Pipeline]:
    """Each scene's own pipeline by a name that no other has."""
    inputs = list(dict.fromkeys(pipeline.inputs or ()))
    # A glob also finds what an earlier run wrote beside the inputs.
    written = {
        Path(output).resolve()
        for files in inputs
        for output in _for_scene(pipeline, files, _stem(files).name).outputs
    }
    inputs = [files for files in inputs if Path(files[0]).resolve() not in written] or inputs
    paths = [_stem(files) for files in inputs]
    names = [path.name for path in paths]
    for depth in range(2, 5):
        uses = Counter(map(str.casefold, names))
        names = [
            name if uses[name.casefold()] == 1 else "_".join(path.parts[1:][-depth:])
            for name, path in zip(names, paths, strict=True)
        ]
    if repeated := [
        path.name for path, name in zip(paths, names, strict=True) if names.count(name) > 1
    ]:
        raise RspcaError(
            f"Two scenes are named {repeated[0]}, so their outputs would clash. Rename one."
        )
    return {
        name: _for_scene(pipeline, files, name) for name, files in zip(names, inputs, strict=True)
    }


def _run_batch(pipeline: Pipeline, progress: Progress, dry_run: bool) -> Summary:
    scenes = _scenes(pipeline)
    done: dict[str, Summary] = {}
    errors: dict[str, str] = {}
    pool = shared = None
    if pipeline.shared_model:
        from rspca.pipeline.members import pooled

        pool, shared = pooled(scenes, errors)
        fitted = tuple(one.input for name, one in scenes.items() if name not in errors)
        pool.recipe = recipe_of(pipeline.model_copy(update={"inputs": fitted}))
    left = {n: (one, Receipt(one, shared)) for n, one in scenes.items() if n not in errors}
    with progress("Scenes", len(left)) as advance:

        def attempt(name: str, run: Callable[[], Summary | None] | None = None) -> None:
            """Take a scene off those `left`, unless `run` hands it back by giving None."""
            try:
                here = partial(_run_here, *left[name], no_progress, pool, dry_run)
                if (summary := (run or here)()) is None:
                    return
                done[name] = summary | {"scene": name}
            except ClusterLost:
                raise
            except RspcaError as error:
                errors[name] = str(error)
            del left[name]
            advance()

        while left and pool and not pool.measured:  # the first scene that runs fits the model
            attempt(next(iter(left)))
        if left and not dry_run:
            members = [(name, *member) for name, member in left.items()]
            with closing(side_by_side(pipeline, members, pool)) as outcomes:
                for name, outcome in outcomes:
                    attempt(name, outcome)
        for name in list(left):
            attempt(name)
    summary = {
        "scenes": [done[name] for name in scenes if name in done],
        "failed": [{"scene": name, "error": errors[name]} for name in scenes if name in errors],
        "outputs": [output for name in scenes if name in done for output in done[name]["outputs"]],
    }
    if errors:
        raise BatchError(summary)
    return summary


def _run_here(
    single: Pipeline, receipt: Receipt, progress: Progress, pool: Any, dry_run: bool
) -> Summary:
    from rspca.pipeline.members import run_here
    from rspca.pipeline.runner import plan_scene

    return plan_scene(single, pool) if dry_run else run_here(single, receipt, progress, pool)
