"""What `rspca qgis install` recorded: the forms, and where rspca is."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Field:
    """An argument or an option of a command."""

    name: str
    kind: str
    label: str
    flag: str = ""  # empty for the argument, and for what the plugin does itself
    help: str = ""
    default: Any = None
    choices: Sequence[str] = ()
    suffixes: Sequence[str] = ()
    beside: str = ""  # the suffix under which it is written beside OUTPUT, unless it is named
    required: bool = False
    advanced: bool = False

    @property
    def is_output(self) -> bool:
        return self.kind.endswith("output")


@dataclass(frozen=True)
class Form:
    name: str
    help: str
    fields: Sequence[Field]

    @property
    def scene(self) -> Field:
        """The field whose bands the band pickers offer."""
        return next(field for field in self.fields if field.kind in ("scene", "raster"))


@dataclass(frozen=True)
class Description:
    version: str
    program: str  # its Python
    package: str  # its folder
    forms: Sequence[Form]


def load_description() -> Description:
    content = json.loads(Path(__file__).with_name("description.json").read_text("utf-8"))
    forms = [
        Form(form["name"], form["help"], [Field(**field) for field in form["fields"]])
        for form in content["forms"]
    ]
    return Description(content["version"], content["program"], content["package"], forms)
