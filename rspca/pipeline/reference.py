"""How a setting is shown in help, in forms and in the reference."""

from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from rspca.settings.fields import role_of

PLACEHOLDERS = {
    "at": "X Y", "block_size": "PIXELS", "columns": "NAMES", "keep": "NUMBERS", "max_gap": "PIXELS",
    "memory": "SIZE", "nodata": "VALUE|none", "rgb": "R,G,B", "scheduler": "ADDRESS",
    "stretch": "LOW,HIGH", "wavelengths": "NM,...", "components": "N", "stages": "LIST",
    "axes": "y,x,band",
}  # fmt: skip
# These come first in help, and stay out of a form's advanced part.
COMMON = {
    "aoi", "at", "bands", "colors", "columns", "components", "keep", "label", "method", "no_clean",
    "objects", "overwrite", "points", "resume", "scene", "sensor", "space", "variables",
}  # fmt: skip
COMMON_IN = {
    "change": ("after", "threshold"),
    "fill": ("holes", "max_gap", "reference", "clouds"),
    "destripe": ("along",),
}


def is_common(command: str, option: str) -> bool:
    return option in COMMON or option in COMMON_IN.get(command, ())


def _types(annotation: Any) -> list[Any]:
    """The annotation and all that are nested in it."""
    nested = () if get_origin(annotation) is Literal else get_args(annotation)
    return [annotation, *(inner for one in nested for inner in _types(one))]


def choices(name: str, field: FieldInfo) -> list[str]:
    """The only values that a setting takes, if it is a choice."""
    literals = [one for one in _types(field.annotation) if get_origin(one) is Literal]
    return (
        [] if name in PLACEHOLDERS else [str(value) for one in literals for value in get_args(one)]
    )


def placeholder(name: str, field: FieldInfo) -> str:
    """What stands for a setting's value in help; empty for a switch."""
    if field.annotation is bool:
        return ""
    if role := role_of(field):
        return {"bands": "BANDS", "folder": "DIR", "scene": "SCENE"}.get(role.kind, "FILE")
    types = _types(field.annotation)
    plain = "N" if int in types else "NUMBER" if float in types else "NAME"
    return PLACEHOLDERS.get(name) or "|".join(choices(name, field)) or plain


def explained(field: FieldInfo, default: Any) -> str:
    shown = default is not None and default is not False and default != ()
    return f"{field.description}{f' Default: {default}.' if shown else ''}"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
