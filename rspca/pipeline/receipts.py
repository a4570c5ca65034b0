"""Receipts, which let `--resume` skip a scene whose outputs the very same run wrote."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rspca._version import __version__
from rspca.files import Staging, file_state
from rspca.io.locations import redact
from rspca.pipeline.schema import Pipeline, map_paths

RECEIPTS = ".rspca-finished"  # a folder beside the outputs


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Receipt:
    """That of one scene. A run's digest is made from `settings` and the versions of its inputs."""

    def __init__(self, single: Pipeline, shared: str | None = None) -> None:
        """`shared` is the digest of the other scenes that its model is fitted on."""
        self.outputs, first = single.outputs, Path(single.outputs[0])
        self.file = first.parent / RECEIPTS / f"{first.name}.json"
        self.settings = digest_of(__version__, _portable(single), shared)
        self._digest, self._summary, self.intact = None, dict[str, Any](), list[Path]()
        if single.resume:
            self.read()

    def read(self) -> None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(self.file.read_text(encoding="ascii"))
            pairs = zip(map(Path, self.outputs), kept["outputs"], strict=True)
            self._digest, self._summary = kept["digest"], kept["summary"]
            self.intact = [path for path, state in pairs if file_state(path) == state]

    @property
    def finished(self) -> str | None:
        """The digest of the run that wrote all the files now there."""
        return self._digest if len(self.intact) == len(self.outputs) else None

    @property
    def skipped(self) -> dict[str, Any]:
        return self._summary | {"skipped": True, "outputs": self.outputs}

    def replaceable(self, digest: str) -> Iterable[Path]:
        """What the same run left when it was cut short."""
        return self.intact if digest == self._digest else ()

    def write(self, digest: str, staging: Staging, summary: dict[str, Any]) -> None:
        """Before the files take their names, which keeps their state: no kill can fall between."""
        outputs = [file_state(staging.staged[Path(output)]) for output in self.outputs]
        content = {"digest": digest, "outputs": outputs, "summary": summary | {"outputs": []}}
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps(content), encoding="ascii")


def _portable(single: Pipeline) -> dict[str, Any]:
    """The settings, the same from whichever folder the run is started."""

    def absolute(value: Any, *_: object) -> Any:
        if isinstance(value, list):
            return [absolute(item) for item in value]
        return redact(value) if "://" in value else str(Path(value).resolve())

    return map_paths(single.chosen(), absolute)
