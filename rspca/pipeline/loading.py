"""Read a pipeline file, with what it extends, into checked settings."""

import glob
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from rspca.errors import RspcaError
from rspca.io.locations import natural_order, redact
from rspca.io.vector.csvfile import read_text
from rspca.pipeline.schema import Pipeline, Place, SettingError, build_pipeline, map_paths
from rspca.settings.fields import Role

LARGEST_FILE = 1_000_000  # bytes
MOST_VALUES = 50_000  # with aliases written out
DEEPEST = 12
MOST_FILES = 32  # read through `extends`
NOT_A_PATH = re.compile(r"[A-Za-z][\w+]+:|/vsi")  # a URL, or a name that only GDAL understands

Lines = dict[Place, str]  # where each setting was read, as "file, line n"


def load_pipeline(path: str | os.PathLike[str], **overrides: Any) -> Pipeline:
    """`overrides` replace top-level settings; their paths are relative to the working folder."""
    file = Path(path)
    content, lines = _with_parents(file, (), [])
    content.setdefault("output_dir", str(file.parent))
    try:
        if "input" in overrides and "inputs" in content:
            overrides["inputs"] = overrides.pop("input")
        _override(content, lines, map_paths(overrides, partial(_located, Path())), {})
        pipeline = build_pipeline(content)
        _check_complete(pipeline)
    except SettingError as error:
        places = (error.place[:end] for end in range(len(error.place), 0, -1))
        where = next((lines[place] for place in places if place in lines), file)
        raise RspcaError(f"{where}: {error}") from None
    return pipeline


def _check_complete(pipeline: Pipeline) -> None:
    if not (pipeline.input or pipeline.inputs):
        raise SettingError(("input",), "is missing. Add it, or pass --input.")
    for index, stage in enumerate(pipeline.stages):
        idle = stage.place == 5 and not stage.paths("output") and not pipeline.paths("output")
        if idle or (not pipeline.outputs and stage is pipeline.stages[-1]):
            raise SettingError(("stages", index, stage.name), "writes nothing. Give it an output.")


def _with_parents(
    file: Path, chain: tuple[Path, ...], seen: list[Path]
) -> tuple[dict[str, Any], Lines]:
    if file.resolve() in [one.resolve() for one in chain]:
        loop = " extends ".join(map(str, (*chain, file)))
        raise RspcaError(f"{loop}, which is a loop. Remove one extends.")
    seen.append(file)
    if len(seen) > MOST_FILES:
        raise RspcaError(f"{seen[0]} extends more than {MOST_FILES} files.")
    own, own_lines = _parse(file)
    parents = own.pop("extends", None) or []
    content: dict[str, Any] = {}
    lines: Lines = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        if not isinstance(parent, str):
            raise RspcaError(f"{own_lines.get(('extends',), file)}: extends must name a file.")
        inherited = _with_parents(file.parent / Path(parent).expanduser(), (*chain, file), seen)
        _override(content, lines, *inherited)
    _override(content, lines, map_paths(own, partial(_located, file.parent)), own_lines)
    return content, lines


def _override(
    content: dict[str, Any], lines: Lines, newer: dict[str, Any], newer_lines: Lines
) -> None:
    replaced = set(newer) | ({"input", "inputs"} if {"input", "inputs"} & set(newer) else set())
    for key in replaced:
        content.pop(key, None)
    for place in [place for place in lines if place[0] in replaced]:
        del lines[place]
    content |= newer
    lines |= newer_lines


def _parse(file: Path) -> tuple[dict[str, Any], Lines]:
    text = read_text(file, LARGEST_FILE)
    lines: Lines = {}
    try:
        # Measured before it is built, because aliases can make a small file expand without bound.
        _walk(YAML(typ="safe", pure=True).compose(text), (), file, lines, [0])
        content = YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise RspcaError(f"{file} is nested more than {DEEPEST} levels deep.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        problem = problem.split(" with value")[0].replace("found duplicate key", "repeats the key")
        if mark and re.search(
            "[\t\xa0]", "".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1])
        ):
            problem += "; use plain spaces in place of tabs and no-break spaces"
        where = f"{file}, line {mark.line + 1}" if mark else file
        raise RspcaError(redact(f"{where}: not valid YAML: {problem}.")) from None
    if not isinstance(content, dict):
        raise RspcaError(
            f"{file} must hold keys such as input and stages. Start one with rspca init."
        )
    return content, lines


def _walk(node: Any, place: Place, file: Path, lines: Lines, count: list[int]) -> None:
    """Note the line of every setting, and refuse a document past the limits."""
    count[0] += 1
    if count[0] > MOST_VALUES or len(place) > DEEPEST:
        raise RspcaError(f"{file} expands to over {MOST_VALUES:,} values or {DEEPEST} levels.")
    children: list[tuple[str | int, Any, Any]] = []
    if isinstance(node, SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise RspcaError(
                    f"{file}, line {key.start_mark.line + 1}: a key must be plain text. "
                    "Put quotes around values that contain braces."
                )
            children.append((key.value, key, value))
    for step, start, child in children:
        lines[(*place, step)] = f"{file}, line {start.start_mark.line + 1}"
        _walk(child, (*place, step), file, lines, count)


def _located(folder: Path, value: Any, role: Role, key: str) -> Any:
    """A path setting as seen from the working folder, with a scene's globs written out."""
    if role.kind == "output":
        return value
    if key not in ("input", "inputs") and not role.repeats:
        return _joined(folder, value)
    found = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, list | tuple):
            found.append(_located(folder, item, role, "input"))
        else:
            found += _matches(folder, item)
    return None if value is None else found


def _joined(folder: Path, value: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str) or not value or NOT_A_PATH.match(value):
        return value
    return _tidied(folder / Path(value).expanduser())


def _tidied(path: Path) -> str:
    """Without `..`, unless a link gives that another meaning."""
    short = os.path.normpath(path)
    return short if os.path.realpath(short) == os.path.realpath(path) else str(path)


def _matches(folder: Path, value: Any) -> list[Any]:
    path = _joined(folder, value)
    if (
        not isinstance(value, str)
        or not glob.has_magic(value)
        or (path == value and NOT_A_PATH.match(value))
        or Path(path).exists()
    ):
        return [path]
    pattern = str(Path(value).expanduser())
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if not found:
        raise RspcaError(f"No file matches {path}.")
    return [str(folder / name) for name in sorted(found, key=natural_order)]
