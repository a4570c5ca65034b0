"""The plugin's forms as plain data, from the same declarations as the command line."""

from typing import Any

from pydantic.fields import FieldInfo

from rspca.pipeline.commands import COMMANDS, RUN_OPTIONS, Command
from rspca.pipeline.reference import choices, explained, flag, is_common, placeholder
from rspca.pipeline.schema import Pipeline
from rspca.settings.fields import RASTER, VECTOR, role_of
from rspca.settings.options import Reading
from rspca.stages.composite import PICTURE

Entry = dict[str, Any]  # the fields of `Field` or of `Form` in plugin/description.py

LABELS = {
    "aoi": "Area to write", "at": "Point", "cog": "Cloud Optimized GeoTIFF",
    "fit_on": "Area to fit on", "float": "Unstretched channels", "holes": "Area to fill",
    "ir": "Infrared bands", "mask": "Area to blank", "max_gap": "Widest gap to fill, in pixels",
    "no_clean": "Leave impulses as they are", "overwrite": "Replace outputs that exist",
    "rgb": "Bands or components as RGB", "save_model": "Saved model", "uv": "Ultraviolet bands",
    "visible": "Visible bands",
}  # fmt: skip
PICKERS = {"at": "point", "columns": "columns", "label": "column"}
ARGUMENTS = {"COMPONENTS": "raster", "TABLE": "table"}  # any other is a scene
RESULTS = {
    "clean": "Cleaned scene", "colorspace": "Channels", "fill": "Filled scene",
    "denoise": "Denoised scene", "destripe": "Destriped scene",
    "invert": "Rebuilt bands", "pca": "Components", "rank": "Ranking",
    "reconstruct": "Rebuilt bands", "sequence": "Component images",
}  # fmt: skip


def forms() -> list[Entry]:
    return [*map(_command_form, COMMANDS.values()), _info_form(), _run_form()]


def _kind(name: str, field: FieldInfo) -> str:
    if role := role_of(field):
        if role.repeats:
            return "rasters"
        outputs = {RASTER: "raster_output", PICTURE: "raster_output", VECTOR: "vector_output"}
        return outputs.get(role.suffixes) or {"scene": "raster"}.get(role.kind, role.kind)
    value = placeholder(name, field)
    if field.annotation in (int, int | None) and value != "SIZE":
        return "integer"
    # Fractions stay text, because a spin box would round 1e-07 to nothing.
    return PICKERS.get(name, "choice" if choices(name, field) else "text" if value else "switch")


def _option(name: str, field: FieldInfo, default: Any = None) -> Entry:
    role = role_of(field)
    return {
        "name": name.upper(),
        "flag": flag(name),
        "kind": _kind(name, field),
        "label": LABELS.get(name, name.replace("_", " ").capitalize()),
        "help": explained(field, default),
        "default": None if default == () else default,
        "choices": choices(name, field),
        "suffixes": role.suffixes if role else (),
        "advanced": not (is_common("", name) or (role and role.kind == "output")),
    }


def _argument(metavar: str) -> Entry:
    kind = ARGUMENTS.get(metavar, "scene")
    label = metavar.split()[0].rstrip(".").capitalize()
    return {"name": "INPUT", "kind": kind, "label": label, "required": True}


def _command_form(command: Command) -> Entry:
    options = {
        name: _option(name, field, command.default(name)) | {"required": command.requires(name)}
        for name, field in command.options.items()
    }
    options["output"]["label"] = RESULTS.get(command.name, command.name.capitalize())
    for name in options:
        options[name]["advanced"] &= not is_common(command.name, name)
    for name, suffix in command.beside_output.items():
        options[name]["beside"] = suffix
    fields = [_argument(command.argument), *options.values()]
    return {"name": command.name, "help": command.help, "fields": fields}


def _info_form() -> Entry:
    output = {
        "name": "OUTPUT",
        "kind": "output",
        "label": "Description",
        "help": "Keep the description as text or JSON. It is also shown in the log.",
        "suffixes": (".txt", ".json"),
    }
    fields = [
        _argument("SCENE..."),
        *(_option(*item) for item in Reading.declared().items()),
        _option("overwrite", Pipeline.declared()["overwrite"]),
        output,
    ]
    about = "Describe a scene: grid, bands, wavelengths, groups and missing data."
    return {"name": "info", "help": about, "fields": fields}


def _run_form() -> Entry:
    options = {name: _option(name, Pipeline.declared()[name]) for name in RUN_OPTIONS}
    options["output_dir"] |= {
        "name": "OUTPUT",
        "kind": "folder_output",
        "label": "Output folder",
        "advanced": False,
    }
    fields = [
        {"name": "INPUT", "kind": "file", "label": "Pipeline file", "required": True},
        {
            "name": "SCENE",
            "flag": "--input",
            "kind": "scene",
            "label": "Scene",
            "help": "Read this instead of the pipeline's own input.",
        },
        {
            "name": "DRY_RUN",
            "flag": "--dry-run",
            "kind": "switch",
            "label": "Dry run",
            "help": "Show the passes, memory and outputs, and stop.",
        },
        {"name": "LOAD", "kind": "switch", "label": "Load the results", "default": True},
        *options.values(),
    ]
    return {"name": "run", "help": "Run a pipeline file.", "fields": fields}
