"""How settings are declared. YAML, options, forms and the reference all come from these."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from rspca.errors import check_parquet

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


RASTER = (".tif", ".tiff")
VECTOR = (".gpkg", ".parquet", ".geojson", ".csv")


@dataclass(frozen=True)
class Role:
    """What a setting names, so that paths can be resolved and forms can offer a picker."""

    kind: Literal["scene", "area", "vector", "file", "folder", "bands", "output"]
    suffixes: tuple[str, ...] = ()  # of an output; the first is the usual one
    repeats: bool = False  # whether it names several

    @property
    def is_path(self) -> bool:
        return self.kind != "bands"


def role_of(field: FieldInfo) -> Role | None:
    return next((item for item in field.metadata if isinstance(item, Role)), None)


def as_path(value: Any) -> Any:
    if value == "":
        raise ValueError("needs a file name")
    return os.path.expanduser(value) if isinstance(value, str | os.PathLike) else value  # noqa: PTH111


def as_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [as_path(item) for item in value]
    return value if value is None else [as_path(value)]


def as_list(value: Any) -> Any:
    """A list from one value or from comma-separated text, as people type both."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    value = value.tolist() if hasattr(value, "tolist") else value
    return [value] if isinstance(value, int | float) and not isinstance(value, bool) else value


def as_words(value: Any) -> Any:
    items = as_list(value)
    if not isinstance(items, list | tuple | range):
        return items
    if not items:
        raise ValueError("needs at least one item")
    return [str(item) if type(item) is int else item for item in items]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def ending_in(*suffixes: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        path = as_path(value)
        if isinstance(path, str) and "://" in path:
            raise ValueError("must be a local file")
        if isinstance(path, str) and not path.lower().endswith(suffixes):
            raise ValueError(f"must end in {' or '.join(suffixes)}")
        check_parquet(str(path))
        return path

    return BeforeValidator(check)


def component_numbers(value: Any) -> Any:
    """Numbers from 1, with ranges such as 1-3 written out."""
    if not isinstance(words := as_words(value), list):
        return words
    numbers: set[int] = set()
    for word in words:
        match = re.fullmatch(r"(\d{1,4})(?:\s*-\s*(\d{1,4}))?", str(word))
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise ValueError("must be component numbers from 1, such as 1-3,5")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def _amount(value: Any) -> Any:
    text = str(lowered(value)).replace(" ", "")
    if re.fullmatch(r"[1-9]\d*", text):
        return int(text)
    is_share = re.fullmatch(r"\d+(\.\d+)?%", text) and 0 < float(text[:-1]) <= 100
    if not is_share and text not in ("all", "pareto"):
        raise ValueError('must be a count from 1, a share such as 99%, "pareto" or "all"')
    return text


AnyCase = BeforeValidator(lowered)
Listed = BeforeValidator(as_list, json_schema_input_type=list[float] | str)
Words = BeforeValidator(as_words, json_schema_input_type=list[str | int] | str | int | None)
Amount = Annotated[int | str, BeforeValidator(_amount)]
Bands = Annotated[tuple[str, ...] | None, Words, Role("bands")]
Scaling = Annotated[Literal["none", "std", "range"] | None, AnyCase]
Basis = Annotated[Literal["linear", "laplacian", "quadratic", "full"], AnyCase]
SceneFile = Annotated[str | None, BeforeValidator(as_path), Role("scene")]
SceneFiles = Annotated[
    tuple[str, ...],
    BeforeValidator(as_paths, json_schema_input_type=str | list[str]),
    Role("scene", repeats=True),
]
Area = Annotated[str | None, BeforeValidator(as_path), Role("area")]
VectorFile = Annotated[str | None, BeforeValidator(as_path), Role("vector")]
File = Annotated[str | None, BeforeValidator(as_path), Role("file")]
Folder = Annotated[str | None, BeforeValidator(as_path), Role("folder")]
RasterOutput = Annotated[str | None, ending_in(*RASTER), Role("output", RASTER)]
VectorOutput = Annotated[str | None, ending_in(*VECTOR), Role("output", VECTOR)]
CsvOutput = Annotated[str | None, ending_in(".csv"), Role("output", (".csv",))]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
        protected_namespaces=(),
    )

    @classmethod
    def declared(cls) -> dict[str, FieldInfo]:
        """The fields by the names that users type."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    def paths(self, *kinds: str) -> list[str]:
        """The files named by settings of these kinds."""
        named = (
            getattr(self, name)
            for name, field in type(self).model_fields.items()
            if (role := role_of(field)) and role.kind in kinds
        )
        each = (path for one in named for path in (one if isinstance(one, tuple) else [one]))
        return [path for path in each if isinstance(path, str)]
