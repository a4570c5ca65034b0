"""The settings that repeat a run, without this machine's folders or the secrets of URLs."""

import os
import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from rspca.io.locations import is_remote, redact
from rspca.pipeline.schema import Pipeline, map_paths
from rspca.settings.fields import Role

PREFIX = re.compile(r'\w{2,}:(?://|")?')  # before a path, as in NETCDF:"folder/file":variable


def recipe_of(pipeline: Pipeline) -> dict[str, Any]:
    """Files go by their names, with only as many folders as tell them apart."""
    content = pipeline.chosen()
    content.pop("output_dir", None)
    scenes = [file for files in pipeline.inputs or () for file in files]
    read, written = _Names([*scenes, *pipeline.side_inputs]), _Names(pipeline.outputs)

    def shortened(value: Any, role: Role, key: str) -> Any:
        return (written if role.kind == "output" else read).shortened(value)

    return map_paths(content, shortened)


class _Names:
    """How many of its last parts each of some files needs, to be the only one of that name."""

    def __init__(self, files: list[str]) -> None:
        self.depths: dict[tuple[str, ...], int] = {}
        alike = {_parts(file) for file in files if not is_remote(file)}
        depth = 0
        while alike:
            depth += 1
            uses = Counter(parts[-depth:] for parts in alike)
            self.depths |= dict.fromkeys(alike, depth)
            alike = {parts for parts in alike if uses[parts[-depth:]] > 1}

    def shortened(self, value: Any, depth: int = 0) -> Any:
        """The files of a list all keep as many folders, so that they can stay where they are."""
        depth = depth or self._depth(value)
        if isinstance(value, list):
            return [self.shortened(item, depth) for item in value]
        if is_remote(value):
            return redact(value)
        prefix = PREFIX.match(value)
        return (prefix[0] if prefix else "") + "/".join(_parts(value)[-depth:])

    def _depth(self, value: Any) -> int:
        if isinstance(value, list):
            return max(map(self._depth, value), default=1)
        return self.depths.get(_parts(value), 1)


def _parts(location: str) -> tuple[str, ...]:
    prefix = PREFIX.match(location)
    return PurePath(os.path.abspath(location[prefix.end() if prefix else 0 :])).parts[1:]  # noqa: PTH100
