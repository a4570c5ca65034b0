"""Run a command on arrays: on the active Client if they are lazy, and for each of their dates."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.base
import xarray

from rspca._version import __version__
from rspca.engine.cluster import Cluster, connected
from rspca.engine.graph import Tasks
from rspca.errors import RspcaError
from rspca.files import file_state
from rspca.frontends.xarray.cube import to_scene
from rspca.frontends.xarray.given import Given, opened
from rspca.frontends.xarray.lazy import pixels_behind
from rspca.frontends.xarray.origins import origins
from rspca.frontends.xarray.results import Result, joined
from rspca.io.areas import open_area
from rspca.io.arrays.axes import Data
from rspca.io.arrays.chunks import supplier
from rspca.io.arrays.whole_file import whole_file
from rspca.io.opening.joining import joined as mosaic_of
from rspca.model import Model
from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.runner import (
    apply_stages,
    input_files,
    open_for,
    open_input,
    started,
    summarise,
)
from rspca.pipeline.schema import Pipeline, checked
from rspca.runtime.run import Run
from rspca.runtime.scenes import Pool
from rspca.settings.fields import role_of
from rspca.settings.options import Reading
from rspca.sources.scene import Scene


@dataclass(frozen=True)
class Call:
    """A command that has fitted what it needs on each date of an array."""

    name: str
    pipeline: Pipeline
    arrays: list[Data]  # the one that it was called on, and the further scenes
    given: Given
    runs: list[Run]

    @property
    def model(self) -> Model | None:
        return self.runs[0].results.model

    def cube(self) -> Data:
        first, corrected = self.runs[0], self.pipeline.stages[-1].place == 0
        files = sorted(
            {file for run in self.runs for file in input_files(self.pipeline, run.scenes)}
        )
        token = token_of(
            files,
            [_identity(data) for data in self.arrays],
            self.pipeline.model_dump_json(serialize_as_any=True, exclude={"scheduler"}),
            self.name,
            self.model and self.model.to_json(),
        )
        results = [
            Result.of(date, run, f"{token}-{at}", corrected, self.name == "reconstruct")
            for at, (date, run) in enumerate(zip(self.given.dates, self.runs, strict=True))
        ]
        summaries = [summarise(run, self.pipeline) for run in self.runs]
        summary = summaries[0] | ({"scenes": summaries} if self.given.time else {})
        made = {"summary": summary, "model": self.model, "recipe": first.outputs.recipe}
        return joined(self.given, results, made)

    def table(self) -> Any:
        """With the rows of each date in turn, and a column that says which."""
        tables, time = [run.results.table for run in self.runs], self.given.time
        if time is None:
            return tables[0]
        import pandas

        for at, (table, date) in enumerate(zip(tables, self.given.dates, strict=True)):
            table[time] = date.data[time].values[0] if time in date.data.coords else at
        return pandas.concat(tables, ignore_index=True)


def token_of(files: Sequence[str | Path], *settings: Any) -> str:
    """A name for what these settings make of these files, as they are now."""
    states = [(str(Path(file).absolute()), file_state(Path(file))) for file in files]
    return dask.base.tokenize(__version__, states, *settings)


def _identity(data: Data) -> Any:
    """What tells the array from others. xarray's own token would load one that is in a file."""
    dataset = data.to_dataset(name="<values>") if isinstance(data, xarray.DataArray) else data
    return data.attrs, [
        (
            name,
            one.dims,
            one.attrs,
            one.data if name in data.xindexes else whole_file(one) or one._data,
        )
        for name, one in dataset.variables.items()
    ]


def call(
    data: Data, name: str, model: Any, options: dict[str, Any], tiles: Sequence[Any] = ()
) -> Call:
    """`model` is a `Model`, a file or None. `tiles` are joined with the array as a mosaic.

    A tile, or an option that names a scene, may be an array.
    """
    command, further = COMMANDS[name], dict[str, Data]()
    held = model if isinstance(model, Model) else None
    options = {"no_clean": True} | options if "no_clean" in command.options else dict(options)
    if model is not None:
        options["model"] = "<model>" if held else model
    for key in options.keys() & command.options.keys():
        if (role := role_of(command.options[key])) and role.kind == "scene":
            options[key] = _named(key, options[key], further)
    tiles = (
        checked(Pipeline, {"input": _named("tile", tiles, further)}).input or () if tiles else ()
    )
    arrays = [data, *further.values()]
    axes = checked(Reading, {"axes": options.pop("axes", None)}).axes  # also for `invert`
    pipeline = command.pipeline(None, options).model_copy(update={"axes": axes})
    with _computing(pipeline, arrays) as (pipeline, readable):
        reading = (
            pipeline.model_copy(update={"balance": False, "mask": None}) if tiles else pipeline
        )
        given = opened(readable(data), reading, pipeline.stages[0].reads == "frames")
        if given.time and set(pipeline.outputs) - {pipeline.save_model}:
            raise RspcaError(
                f"Each date would write {pipeline.outputs[0]}. Choose one, as with "
                f".isel({given.time}=0)."
            )

        def open_further(reading: Reading, files: Sequence[str]) -> Scene:
            if files[0] not in further:
                return open_input(reading, files)
            other = opened(readable(further[files[0]]), reading)
            if other.time:
                raise RspcaError(f"{files[0]} has several dates. Give each as an array of its own.")
            return other.dates[0].scene

        others: dict[Any, list[Scene]] = {
            stage: [open_further(how, what) for what, how in stage.further_scenes(pipeline)]
            for stage in pipeline.stages
        }
        scenes, beside = (
            [date.scene for date in given.dates],
            [open_further(reading, [t]) for t in tiles],
        )
        if beside:
            scenes = [mosaic_of([scene, *beside], balance=pipeline.balance) for scene in scenes]
            if mask := pipeline.mask:
                scenes = [replace(scene, mask=open_area(mask, scene.grid)) for scene in scenes]
        scenes = [_guarded(scene, arrays, pipeline) for scene in scenes]
        shared = given.time and model is None and pipeline.stages[-1].makes_model
        pool, runs = Pool(scenes if shared else ()), list[Run]()
        for scene in scenes:
            own = pipeline.model_copy(update={"save_model": None}) if runs else pipeline
            read: dict[Hashable, list[Scene]] = {None: [scene]} | others
            with started(own, opened=read, model=held, pool=pool) as run:
                apply_stages(run, own, lazy=True)
                run.outputs.staging.commit()
            runs.append(run)
    for note in dict.fromkeys(note for run in runs for note in run.results.notes):
        if note.startswith("Warning: "):
            warnings.warn(note.removeprefix("Warning: "), stacklevel=4)
    return Call(name, pipeline, arrays, given, runs)


def write(data: Data, pipeline: Pipeline) -> None:
    """Run a pipeline whose one stage writes the array as it is."""
    with _computing(pipeline, [data]) as (pipeline, readable):
        pixels = pixels_behind(data)
        if not (pixels and pixels.scene):
            scene = to_scene(readable(data), Reading(axes=pipeline.axes))[0]
        elif len(pixels.scene.used) < len(pixels.source.layout.bands):
            scene = replace(Scene.of(pixels.source, pixels.scene.name), files=pixels.scene.files)
        else:
            scene = pixels.scene
        scene = _guarded(
            scene if scene.mask_clouds else replace(scene, cloud_flags=()), [data], pipeline
        )
        with started(pipeline, opened=open_for(pipeline, scene)) as run:
            run.outputs.recipe = pixels.made.get("recipe", {}) if pixels else {}
            apply_stages(run, pipeline)
            run.outputs.staging.commit()


def _named(key: str, value: Any, further: dict[str, Data]) -> Any:
    """The value of an option with each array put into `further`, under the name that it gets."""
    if isinstance(value, list | tuple):
        return [_named(key, item, further) for item in value]
    if not isinstance(value, xarray.DataArray | xarray.Dataset):
        return value
    further[name := f"<{key} {len(further) + 1}>"] = value
    return name


def _guarded(scene: Scene, arrays: list[Data], pipeline: Pipeline) -> Scene:
    """The scene with all the files behind the arrays, if an output could replace one."""
    if not (pipeline.overwrite and any(Path(output).exists() for output in pipeline.outputs)):
        return scene
    return replace(scene, files=(*scene.files, *(f for data in arrays for f in origins(data))))


@contextmanager
def _computing(pipeline: Pipeline, arrays: list[Data]) -> Iterator[tuple[Pipeline, Any]]:
    """Inside, chunks are computed by the pipeline's scheduler, the active Client, or threads.

    Yields the pipeline with that scheduler, and what makes an array fit to be read there.
    """
    with ExitStack() as exits:
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        cluster = None
        if pipeline.scheduler:
            cluster = exits.enter_context(connected(pipeline.scheduler))
        elif hasattr(client, "scheduler") and any(map(_is_lazy, arrays)):
            cluster = Cluster(client, patient=True)
            pipeline = pipeline.model_copy(update={"scheduler": cluster.address})
        tasks = Tasks(cluster, pipeline.scratch)
        exits.callback(tasks.close)
        exits.callback(supplier.reset, supplier.set(tasks))
        # An array in memory would go whole with every task; in chunks, it is sent once.
        yield pipeline, lambda one: one.chunk("auto") if cluster and not _is_lazy(one) else one


def _is_lazy(data: Data) -> bool:
    return (
        bool(data.chunks) if isinstance(data, xarray.DataArray) else dask.is_dask_collection(data)
    )
