"""The `.rspca` accessor of DataArrays and Datasets."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable
from typing import Any

import xarray

from rspca.errors import RspcaError
from rspca.frontends.xarray.cube import pixels_behind, to_cube
from rspca.io.raster.arrays import ArraySource
from rspca.model import Model
from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.reference import explained
from rspca.pipeline.runner import apply_stages, open_input, started, summarise
from rspca.pipeline.schema import Pipeline
from rspca.runtime.run import Run
from rspca.settings.options import Reading
from rspca.sources.scene import Scene

Data = xarray.DataArray | xarray.Dataset
AnyModel = Model | str | os.PathLike[str] | None
NOT_OFFERED = ("output", "cog", "compress", "model", "no_clean", "detect_method", "fill_method")


def scene_of(data: Data, reading: Reading, frames: bool = False) -> Scene:
    """The scene behind a cube that rspca made; any other array is read by slicing."""
    pixels = pixels_behind(data) if isinstance(data, xarray.DataArray) else None
    if pixels and not reading.model_fields_set & Reading.model_fields.keys():
        return pixels.scene
    return open_input(reading, ArraySource(data), frames)


def _documented(name: str) -> Callable[[Any], Any]:
    """List a command's options in the docstring of the method that runs it."""

    def document(method: Any) -> Any:
        command = COMMANDS[name]
        cleaning = (
            ()
            if len(command.steps) < 3
            else [key for step in command.steps[:2] for key in step.settings]
        )
        lines = [
            f"{key}: {explained(field, command.default(key))}"
            for key, field in command.options.items()
            if key not in (*NOT_OFFERED, *cleaning)
        ]
        method.__doc__ = "\n".join([inspect.getdoc(method) or command.help, "", *lines])
        return method

    return document


@xarray.register_dataarray_accessor("rspca")
@xarray.register_dataset_accessor("rspca")
class Accessor:
    """The commands as methods, with their options as keywords.

    Fitting happens at the call, and the cubes returned are lazy. Each method does one thing:
    chain `clean()` in front where the command line would clean first.
    """

    def __init__(self, data: Data) -> None:
        self._data = data

    def _run(self, name: str, model: AnyModel, options: dict[str, Any]) -> tuple[Run, Pipeline]:
        command = COMMANDS[name]
        if "no_clean" in command.options:
            options = {"no_clean": True, **options}
        held = model if isinstance(model, Model) else None
        if model is not None:
            options["model"] = "model" if held else model
        pipeline = command.pipeline(None, options)
        scene = scene_of(self._data, pipeline, pipeline.stages[0].reads == "frames")
        with started(pipeline, scene=scene, model=held) as run:
            apply_stages(run, pipeline, lazy=True)
            run.staging.commit()
        for note in run.notes:
            if note.startswith("Warning: "):
                warnings.warn(note.removeprefix("Warning: "), stacklevel=4)
        return run, pipeline

    def _cube(self, name: str, model: AnyModel, options: dict[str, Any]) -> xarray.DataArray:
        run, pipeline = self._run(name, model, options)
        assert run.product
        if name in ("clean", "fill") and not pipeline.aoi:
            scene = run.scene  # with its native grids and its clouds, for what follows
        else:
            scene = Scene.of(run.written(run.product), run.original.name)
        made = {"summary": summarise(run, pipeline), "model": run.model, "recipe": run.recipe}
        return to_cube(scene, made)

    def _made(self, key: str) -> Any:
        data = self._data
        pixels = pixels_behind(data) if isinstance(data, xarray.DataArray) else None
        if not pixels or not pixels.made.get(key):
            raise RspcaError(
                f"This array has no {key}: it is not the unchanged result of such a method."
            )
        return pixels.made[key]

    @property
    def model(self) -> Model:
        """The model that this result was made with."""
        return self._made("model")

    @property
    def summary(self) -> dict[str, Any]:
        """What is known of the run that made this result, as `--json` gives it."""
        return self._made("summary")

    @_documented("composite")
    def fit(self, **options: Any) -> Model:
        """Fit the composite's model. With a `basis` it can also rebuild the bands."""
        run, _ = self._run("composite", None, {"float": "basis" in options, **options})
        assert run.model
        return run.model

    @_documented("composite")
    def composite(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        """Red, green and blue from 0 to 255, which `rspca.write` stores in 8 bits with a mask."""
        return self._cube("composite", model, options)

    @_documented("pca")
    def pca(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        return self._cube("pca", model, options)

    @_documented("clean")
    def clean(self, **options: Any) -> xarray.DataArray:
        return self._cube("clean", None, options)

    @_documented("fill")
    def fill(self, **options: Any) -> xarray.DataArray:
        return self._cube("fill", None, options)

    @_documented("reconstruct")
    def reconstruct(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        return self._cube("reconstruct", model, options)

    @_documented("invert")
    def invert(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        return self._cube("invert", model, options)

    @_documented("colorspace")
    def colorspace(self, **options: Any) -> xarray.DataArray:
        return self._cube("colorspace", None, options)

    @_documented("sequence")
    def sequence(self, **options: Any) -> xarray.DataArray:
        """Component images; their curves are `result.rspca.model.components.loadings`."""
        return self._cube("sequence", None, options)

    @_documented("spectrum")
    def spectrum(self, model: AnyModel = None, **options: Any) -> Any:
        """A GeoDataFrame with a row for each point and band."""
        return self._run("spectrum", model, options)[0].table

    @_documented("features")
    def features(self, objects: str | os.PathLike[str], **options: Any) -> Any:
        """The objects as a GeoDataFrame, with their features."""
        return self._run("features", None, {"objects": objects, **options})[0].table
