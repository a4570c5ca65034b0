"""A pipeline's settings, checked as a whole before any file is opened."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from rspca.errors import RspcaError, did_you_mean
from rspca.io.locations import redact
from rspca.settings.fields import Folder, Role, Settings, as_path, role_of
from rspca.settings.options import Computing, Options, Reading
from rspca.stages.base import RasterStage, Stage
from rspca.stages.catalog import STAGES
from rspca.stages.inpaint import Inpaint

MOST_STAGES = 100
Place = tuple[str | int, ...]  # keys and list positions that lead to a setting
S = TypeVar("S", bound=Settings)


class SettingError(RspcaError):
    """A problem with one setting. Each front end says where that is in its own terms."""

    def __init__(self, place: Place, problem: str) -> None:
        self.place, self.problem = place, redact(problem)
        key = next((key for key in reversed(place) if isinstance(key, str)), "")
        super().__init__(f"{key}: {self.problem}" if key else self.problem)


def _files(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return [as_path(value)]
    if isinstance(value, list | tuple) and not value:
        raise ValueError("needs at least one file")
    return [as_path(item) for item in value] if isinstance(value, list | tuple) else value


def _scenes(value: Any) -> Any:
    files = _files(value)
    return [_files(scene) for scene in files] if isinstance(files, list) else files


class Pipeline(Options):
    """Stages, what they read, and how they are run."""

    version: Literal[1] = Field(1, description="The format of this file.")
    input: Annotated[
        tuple[str, ...] | None,
        BeforeValidator(_files, json_schema_input_type=str | list[str]),
        Role("scene"),
    ] = Field(None, description="One scene: a raster, band files, a folder, a delivery or a URL.")
    inputs: Annotated[
        tuple[tuple[str, ...], ...] | None,
        BeforeValidator(_scenes, json_schema_input_type=str | list[str | list[str]]),
        Role("scene"),
    ] = Field(None, description="A batch: a list or a glob of scenes.")
    output_dir: Folder = Field(None, description="The folder that outputs are named relative to.")
    shared_model: bool = Field(False, description="Fit one model across all scenes of the batch.")
    resume: bool = Field(
        False, description="Skip the scenes that are finished, with the same input and settings."
    )
    stages: tuple[Stage, ...] = Field((), description="The steps, in order.")

    @property
    def outputs(self) -> list[str]:
        return [path for part in (*self.stages, self) for path in part.paths("output")]

    @property
    def side_inputs(self) -> list[str]:
        """The files that are read besides the scene."""
        kinds = ("area", "vector", "file", "scene")
        return [path for part in (self, *self.stages) for path in part.paths(*kinds)]

    def chosen(self) -> dict[str, Any]:
        """The settings that shape the result and are not defaults, as a pipeline file has them."""
        unshaping = {*Computing.model_fields, "stages", "version", "resume"}
        content = self.model_dump(mode="json", exclude_defaults=True, exclude=unshaping)
        content["stages"] = [
            {stage.name: own}
            if (own := stage.model_dump(mode="json", exclude_defaults=True))
            else stage.name
            for stage in self.stages
        ]
        return content

    def with_outputs(self, rename: Any) -> Pipeline:
        """The same pipeline with `rename` applied to the path of every output."""
        return self._with_paths(rename, "output")

    def with_inputs(self, rename: Any) -> Pipeline:
        """The same pipeline with `rename` applied to the path of every file that is read."""
        return self._with_paths(rename, "area", "vector", "file", "scene")

    def _with_paths(self, rename: Any, *kinds: str) -> Pipeline:
        def each(value: Any) -> Any:
            return tuple(map(each, value)) if isinstance(value, tuple) else rename(value)

        def renamed(part: S) -> S:
            fields = type(part).model_fields.items()
            named = (n for n, field in fields if (role := role_of(field)) and role.kind in kinds)
            return part.model_copy(
                update={n: each(getattr(part, n)) for n in named if getattr(part, n)}
            )

        return renamed(self).model_copy(update={"stages": tuple(map(renamed, self.stages))})


def map_paths(content: Mapping[str, Any], change: Any, declared: Any = Pipeline) -> dict[str, Any]:
    """Unchecked pipeline content with `change(value, role, key)` applied to each path."""
    fields, result = declared.declared(), dict(content)
    for key, value in content.items():
        if key in fields and (role := role_of(fields[key])) and role.is_path:
            result[key] = change(value, role, key)
    if declared is Pipeline and isinstance(stages := content.get("stages"), list):
        result["stages"] = [
            {
                name: map_paths(own, change, STAGES[name])
                if name in STAGES and isinstance(own, dict)
                else own
                for name, own in item.items()
            }
            if isinstance(item, dict)
            else item
            for item in stages
        ]
    return result


def checked(declared: type[S], content: Mapping[Any, Any], place: Place = ()) -> S:
    known = declared.declared()
    for key in content:
        if key not in known:
            owner = [name for name, stage in STAGES.items() if key in stage.declared()]
            hint = did_you_mean(str(key), known)
            if declared is Pipeline and owner:
                hint = f"It belongs under the stage {' or '.join(owner)}."
            elif declared is not Pipeline and key in Pipeline.declared():
                hint = "It belongs at the top of the pipeline."
            raise SettingError((*place, str(key)), f"there is no such setting. {hint}")
    try:
        return declared.model_validate(content)
    except ValidationError as error:
        # Of a union's alternatives, the one that got furthest says the most.
        problems = [one for one in error.errors() if one["loc"][:1] == error.errors()[0]["loc"][:1]]
        problem = max(problems, key=lambda one: len(one["loc"]))
        raise SettingError((*place, *problem["loc"][:1]), _worded(problem)) from None


def _worded(problem: Any) -> str:
    text = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    text = text.replace("valid tuple", "list").split(", unable to")[0].replace("a valid ", "a ")
    if problem["type"] == "missing":
        inner = problem["loc"][-1] if len(problem["loc"]) > 1 else None
        return "needs more values." if isinstance(inner, int) else f"{inner or 'this'} is required."
    if problem["input"] is None:
        return "has no value. Give one, or remove the key."
    if problem["type"] == "too_long":
        return (
            f"takes {problem['ctx']['max_length']} values, not {problem['ctx']['actual_length']}."
        )
    if problem["type"] == "string_type":
        text = "must be text (put it in quotes)"
    if problem["type"] == "extra_forbidden":
        return f'"{problem["loc"][-1]}" is not one of its keys.'
    return f"{text}, not {repr(problem['input'])[:80]}." if problem["loc"] else f"{text}."


def build_pipeline(content: Mapping[str, Any]) -> Pipeline:
    """Check plain data, laid out like a pipeline file."""
    pipeline = checked(Pipeline, {**content, "stages": ()})
    items = content.get("stages")
    if not isinstance(items, list) or not 0 < len(items) <= MOST_STAGES:
        raise SettingError(("stages",), f"must be a list of 1 to {MOST_STAGES} stages.")
    stages = tuple(_stage(item, index) for index, item in enumerate(items))
    pipeline = pipeline.model_copy(update={"stages": stages})
    _check_order(pipeline)
    _check_applicable(pipeline)
    return pipeline


def _stage(item: Any, index: int) -> Stage:
    item = {item: None} if isinstance(item, str) else item
    if not isinstance(item, dict) or len(item) != 1:
        raise SettingError(
            ("stages", index),
            "each item is one stage's name, with its settings indented further below it.",
        )
    ((name, own),) = item.items()
    place = ("stages", index, str(name))
    if name not in STAGES:
        raise SettingError(place, f"there is no such stage. {did_you_mean(str(name), STAGES)}")
    if not isinstance(own, dict | None):
        raise SettingError(place, "takes its settings as keys, such as {output: out.tif}.")
    return checked(STAGES[name], own or {}, place)


def _check_order(pipeline: Pipeline) -> None:
    stages = pipeline.stages
    for index, stage in enumerate(stages):
        place, earlier = ("stages", index, stage.name), [one.name for one in stages[:index]]
        later = [
            one.name
            for one in stages[index + 1 :]
            if one.place < stage.place or (stage.name, one.name) == ("inpaint", "detect")
        ]
        if later:
            raise SettingError(place, f"must come after {later[0]}.")
        if stage.reads != "scene" and len(stages) > 1:
            raise SettingError(place, "reads its own kind of input, so it must be the only stage.")
        if stage.name in earlier and stage.place < Stage.place:
            raise SettingError(place, "can be given only once.")
        needs = [name for name in stage.needs() if name not in earlier]
        if needs and not pipeline.model:
            raise SettingError(place, f"needs the stage {needs[0]} before it, or a model.")
        if isinstance(stage, Inpaint) and stage.needs_detect() and "detect" not in earlier:
            raise SettingError(
                place, "has nothing to fill. Put detect before it, or give max_gap or holes."
            )


def _check_applicable(pipeline: Pipeline) -> None:
    """Refuse settings that would have no effect."""
    stages = pipeline.stages
    fits = any(stage.makes_model and stage.reads != "components" for stage in stages)
    sceneless = not stages[0].scene_files(["the input"])
    makers = [stage for stage in stages if stage.makes_model]
    pointless = {
        "model": not (makers and all(stage.reuses_model for stage in makers))
        and "these stages cannot use one",
        "save_model": not makers and "no stage makes a model",
        "fit_on": (not fits or pipeline.model) and "nothing is fitted",
        "shared_model": (not fits or pipeline.model or pipeline.input)
        and "no model is fitted on a batch of inputs",
        "aoi": not any(isinstance(stage, RasterStage) for stage in stages)
        and "no stage writes a raster",
        "inputs": pipeline.input and "input is given too",
        **dict.fromkeys(Reading.model_fields, sceneless and "no scene is given"),
    }
    for key, reason in pointless.items():
        if reason and getattr(pipeline, key) not in (None, False):
            raise SettingError((key,), f"cannot apply, because {reason}.")
    for index, stage in enumerate(stages):
        given = stage.model_dump(exclude_defaults=True)
        reasons = dict.fromkeys(stage.fitting if pipeline.model else (), "the model decides it")
        if isinstance(stage, RasterStage) and not stage.paths("output"):
            reasons |= dict.fromkeys(("cog", "compress"), "the stage has no output")
        for key in sorted(reasons.keys() & given.keys()):
            raise SettingError(
                ("stages", index, stage.name, key), f"cannot apply, because {reasons[key]}."
            )
