"""Each command as a short built-in pipeline. Every front end takes its options from here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from rspca.errors import did_you_mean
from rspca.pipeline.schema import Pipeline, SettingError, build_pipeline, checked
from rspca.settings.fields import Settings, as_path
from rspca.settings.options import Computing, Reading
from rspca.stages.catalog import STAGES
from rspca.stages.composite import TRUE_COLOR, UNGROUPED, colors_meant

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Given = Mapping[str, Any]  # the options that the user gave, by name
_WRITING = ("output", "cog", "compress")  # these go to a command's last stage


class Switches(Settings):
    """Options that choose a command's stages."""

    no_clean: bool = Field(False, description="Leave impulses as they are.")


@dataclass(frozen=True)
class Step:
    """A stage of a command, which offers all its settings as options unless told otherwise."""

    stage: str
    renamed: Mapping[str, str] = field(default_factory=dict)  # setting to option
    only: tuple[str, ...] | None = None
    skipped: Callable[[Given], str | None] = lambda given: None  # why it is left out, if it is

    @cached_property
    def settings(self) -> dict[str, str]:
        """Option to setting."""
        names = STAGES[self.stage].declared() if self.only is None else self.only
        return {self.renamed.get(name, name): name for name in names}


@dataclass(frozen=True)
class Command:
    name: str
    help: str
    steps: tuple[Step, ...]
    shared: tuple[str, ...]  # the top-level settings that it offers
    argument: str = "SCENE..."
    defaults: Mapping[str, Any] = field(default_factory=dict)
    beside_output: Mapping[str, str] = field(default_factory=dict)  # default outputs, as suffixes
    second: str | None = None  # the option that the second of two arguments stands for

    @cached_property
    def options(self) -> dict[str, FieldInfo]:
        """Every option by name, those of the last stage first."""
        options: dict[str, FieldInfo] = {}
        for step in reversed(self.steps):
            declared = STAGES[step.stage].declared()
            options |= {name: declared[key] for name, key in step.settings.items()}
        if any(step.skipped is _uncleaned for step in self.steps):
            options |= Switches.declared()
        return options | {name: Pipeline.declared()[name] for name in self.shared}

    def requires(self, option: str) -> bool:
        """Whether it cannot run without an option."""
        steps = (step for step in self.steps if option in step.settings and not step.skipped({}))
        return option == "output" or (self.options[option].is_required() and any(steps))

    def default(self, option: str) -> Any:
        declared = self.options[option]
        return self.defaults.get(option, None if declared.is_required() else declared.default)

    def pipeline(self, inputs: Any, options: Given) -> Pipeline:
        """Raises a SettingError whose place is the name of the option at fault."""
        if self.second and not options.get(self.second):
            if len(inputs or ()) != 2:
                problem = f"Give two scenes, {self.argument}, or name the second with this option."
                raise SettingError((self.second,), problem)
            inputs, options = inputs[:1], {**options, self.second: inputs[1]}
        given = {
            name: value
            for name, value in options.items()
            if value is not None and value is not False
        }
        for name in options.keys() - self.options.keys():
            hint = did_you_mean(name, self.options)
            raise SettingError((name,), f"{self.name} has no such option. {hint}")
        checked(Switches, {name: given[name] for name in given.keys() & Switches.declared().keys()})
        values = {**self.defaults, **self._side_outputs(given), **_shown_bands(given), **given}
        steps = [step for step in self.steps if not step.skipped(given)]
        for step in self.steps:
            for name in sorted(given.keys() & step.settings.keys()):
                if not any(name in active.settings for active in steps):
                    raise SettingError((name,), f"cannot apply {step.skipped(given)}.")
        stages = []
        writing = {name: values.pop(name) for name in _WRITING if name in values}
        for step in steps:  # any other option goes to the first stage that takes it
            values |= writing if step is steps[-1] else {}
            own = {key: values.pop(name) for name, key in step.settings.items() if name in values}
            stages.append({step.stage: own})
        shared = {name: values[name] for name in self.shared if name in values}
        try:
            return build_pipeline({"input": inputs, **shared, "stages": stages})
        except SettingError as error:
            if error.place[:1] != ("stages",):
                raise
            step = steps[int(error.place[1])]
            place = [step.renamed.get(str(key), key) for key in error.place[3:]]
            raise SettingError(tuple(place), error.problem) from None

    def _side_outputs(self, given: Given) -> dict[str, str]:
        output = Path(as_path(given.get("output") or "."))
        suffixes = self.beside_output.items() if output.suffix else ()
        return {name: str(output.with_suffix(suffix)) for name, suffix in suffixes}


def _uncleaned(given: Given) -> str | None:
    if given.get("no_clean"):
        return "without cleaning"
    return "with plain bands" if _colors(given) == "bands" else None


def _colors(given: Given) -> str:
    return colors_meant(given.get("colors"), given.get("rgb"))


def _shown_bands(given: Given) -> dict[str, Any]:
    """A composite of plain bands reads only those."""
    return {"bands": given.get("rgb", TRUE_COLOR)} if _colors(given) == "bands" else {}


def _nothing_to_fill(given: Given) -> str | None:
    return None if str(given.get("max_gap", 0)) != "0" or given.get("holes") else _uncleaned(given)


def _ungrouped(given: Given) -> str | None:
    if given.get("model"):
        return "with a model, which decides it"
    return f"with colors {colors}" if (colors := _colors(given)) in UNGROUPED else None


def _unrefined(given: Given) -> str | None:
    colors = _colors(given)
    return _ungrouped(given) or (None if colors == "joint" else f"with colors {colors}")


_DETECTOR = {"method": "detect_method"}
_CLEANING = (
    Step("detect", _DETECTOR, skipped=_uncleaned),
    Step("inpaint", {"method": "fill_method"}, ("method", "max_gap", "holes"), _nothing_to_fill),
)
_NORMALIZING = Step(
    "normalize",
    {"to": "normalize_to"},
    skipped=lambda given: None if given.get("normalize_to") else "without normalize_to",
)
_CHANNELS = (
    *_CLEANING,
    replace(_NORMALIZING, only=("to",)),
    Step("group_pca", skipped=_ungrouped),
    Step("refine", skipped=_unrefined),
)
_COMMON = (*Reading.model_fields, "report", *Computing.model_fields)
_FITTED = ("aoi", "fit_on", "save_model", *_COMMON)
_REUSED = ("model", *_FITTED)

_ALL = (
    Command(
        "composite",
        "Show all bands in one picture: vegetation red, bare ground green or grey, water blue.",
        (*_CHANNELS, Step("composite")),
        _REUSED,
    ),
    Command(
        "pca",
        "Write principal components or the minimum noise fraction.",
        (replace(_NORMALIZING, only=("to",)), Step("pca")),
        _REUSED,
    ),
    Command(
        "clean",
        "Replace impulse noise, and keep what was replaced as points.",
        (Step("detect", _DETECTOR), Step("inpaint"), _NORMALIZING),
        ("aoi", *_COMMON),
        beside_output={"impulses": ".impulses.gpkg"},
    ),
    Command(
        "fill",
        "Fill gaps, clouds and named areas from their edges, other bands and other dates.",
        (Step("inpaint"), _NORMALIZING),
        ("aoi", *_COMMON),
        defaults={"max_gap": 32},
    ),
    Command(
        "change",
        "Map how much the ground changed between two dates, and measure the changed area.",
        (Step("change"),),
        ("aoi", *_COMMON),
        "BEFORE AFTER",
        second="after",
    ),
    Command(
        "destripe",
        "Even out stripes along columns or rows, and fill dead detectors.",
        (Step("destripe"),),
        ("aoi", *_COMMON),
    ),
    Command(
        "denoise",
        "Remove Gaussian noise, stripes, dead lines and dense impulses together.",
        (Step("denoise"),),
        ("aoi", *_COMMON),
    ),
    Command(
        "mosaic",
        "Join scenes of the same bands into one.",
        (Step("mosaic"),),
        ("aoi", *(name for name in _COMMON if not name.endswith("mosaic"))),
    ),
    Command(
        "reconstruct",
        "Rebuild the bands from the composite's three channels.",
        (*_CHANNELS, Step("reconstruct")),
        _REUSED,
    ),
    Command(
        "invert",
        "Rebuild the bands from an output of pca or of composite --float.",
        (Step("invert"),),
        ("model", "aoi", "save_model", *Computing.model_fields),
        "COMPONENTS",
    ),
    Command(
        "spectrum",
        "Compare original and rebuilt spectra at points.",
        (*_CHANNELS, Step("spectrum")),
        tuple(name for name in _REUSED if name != "aoi"),
    ),
    Command(
        "colorspace",
        "Put an RGB image in the YCrCb or its optimal colour space.",
        (Step("colorspace"),),
        _FITTED,
        "IMAGE...",
    ),
    Command(
        "sequence",
        "Find component images and curves in a stack of frames.",
        (Step("sequence"),),
        _FITTED,
        "FRAMES...",
        beside_output={"curves": ".curves.csv"},
    ),
    Command(
        "features", "Describe objects by the algebra of their chips.", (Step("features"),), _COMMON
    ),
    Command(
        "rank", "Rate regions by their attributes or band means.", (Step("rank"),), _COMMON, "TABLE"
    ),
)
COMMANDS = {command.name: command for command in _ALL}

# What `rspca run` lets the user override.
RUN_OPTIONS = ("output_dir", "resume", *Computing.model_fields)
