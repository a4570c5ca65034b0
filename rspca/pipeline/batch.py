"""Run a pipeline on each of its scenes: naming outputs, sharing a model, resuming."""

import hashlib
import json
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from rspca._version import __version__
from rspca.engine.passes import Progress, no_progress
from rspca.errors import RspcaError
from rspca.io.locations import redact, stem
from rspca.pipeline.runner import Summary, open_for, plan_scene, run_scene
from rspca.pipeline.schema import Pipeline, map_paths
from rspca.runtime.matching import partners
from rspca.runtime.run import Run
from rspca.runtime.scenes import Pool
from rspca.sources.scene import Scene

RECEIPTS = ".rspca-finished"  # a folder beside the outputs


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
        return _run_batch(pipeline, progress, dry_run)
    single = _for_scene(pipeline, pipeline.input or (), None)
    if dry_run:
        return plan_scene(single)
    return _run_resumable(single, progress) if pipeline.resume else run_scene(single, progress)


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
    done: list[Summary] = []
    errors: dict[str, str] = {}
    pool = _pool(scenes, errors) if pipeline.shared_model else None
    with progress("Scenes", len(scenes)) as advance:
        for name, single in scenes.items():
            try:
                if name not in errors:
                    summary = (
                        plan_scene(single, pool)
                        if dry_run
                        else _run_resumable(single, no_progress, pool)
                    )
                    done.append(summary | {"scene": name})
            except RspcaError as error:
                errors[name] = str(error)
            advance()
    summary = {
        "scenes": done,
        "failed": [{"scene": name, "error": errors[name]} for name in scenes if name in errors],
        "outputs": [output for one in done for output in one["outputs"]],
    }
    if errors:
        raise BatchError(summary)
    return summary


def _pool(scenes: dict[str, Pipeline], errors: dict[str, str]) -> Pool:
    """The scenes that open and have the first one's bands. The others' errors are added."""
    members: dict[str, Scene] = {}
    for name, single in scenes.items():
        try:
            scene = open_for(single)[None][0]
            partners(next(iter(members.values()), scene), scene)
            members[name] = scene
        except RspcaError as error:
            errors[name] = str(error)
    return Pool(list(members.values()))


def _run_resumable(single: Pipeline, progress: Progress, pool: Pool | None = None) -> Summary:
    """Run one scene, unless its receipt shows that the very same run wrote the files now there."""
    opened = open_for(single)
    scenes = chain(*opened.values(), pool.scenes if pool else ())
    read = [file for scene in scenes for file in scene.files]
    named = map(Path, (*(single.input or ()), *single.side_inputs))
    states = [_state(file) for file in (*read, *named)]
    digest = hashlib.sha256(
        json.dumps([__version__, _portable(single), states]).encode()
    ).hexdigest()
    first = Path(single.outputs[0])
    receipt = first.parent / RECEIPTS / f"{first.name}.json"

    ours: list[Path] = []
    if single.resume:
        with suppress(OSError, ValueError, KeyError):
            kept = json.loads(receipt.read_text(encoding="ascii"))
            pairs = zip(map(Path, single.outputs), kept["outputs"], strict=True)
            ours = [
                path for path, state in pairs if kept["digest"] == digest and _state(path) == state
            ]
        if len(ours) == len(single.outputs):
            return kept["summary"] | {"skipped": True, "outputs": single.outputs}

    def write_receipt(run: Run, summary: Summary) -> None:
        # Before the files take their names, which keeps their state: no kill can fall between.
        outputs = [_state(run.outputs.path(output)) for output in single.outputs]
        content = {"digest": digest, "outputs": outputs, "summary": summary | {"outputs": []}}
        receipt.parent.mkdir(exist_ok=True)
        receipt.write_text(json.dumps(content), encoding="ascii")

    return run_scene(single, progress, write_receipt, opened=opened, pool=pool, replaceable=ours)


def _portable(single: Pipeline) -> dict[str, Any]:
    """The settings, the same from whichever folder the run is started."""

    def absolute(value: Any, *_: object) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        return redact(value) if "://" in value else str(Path(value).resolve())

    return map_paths(single.chosen(), absolute)


def _state(file: Path) -> list[int] | None:
    try:
        return [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else None
    except OSError:
        return None
