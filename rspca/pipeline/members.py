"""Run one scene of a batch, in the calling process or on a worker."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Hashable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from rspca.engine.progress import Progress, no_progress
from rspca.errors import RspcaError
from rspca.files import Staging, file_state
from rspca.io.versions import version_of
from rspca.pipeline.parcels import Parcel
from rspca.pipeline.receipts import Receipt, digest_of
from rspca.pipeline.runner import Summary, open_for, run_scene
from rspca.pipeline.schema import Pipeline
from rspca.runtime.matching import check_units, partners
from rspca.runtime.run import Run
from rspca.runtime.scenes import Pool
from rspca.sources.scene import Scene

Opened = dict[Hashable, list[Scene]]


def pooled(scenes: dict[str, Pipeline], errors: dict[str, str]) -> tuple[Pool, str]:
    """The scenes that open and have the first one's bands, and the digest of their files.

    The others' errors are added.
    """
    members, versions = list[Scene](), []
    for name, single in scenes.items():
        try:
            opened = open_for(single)
            scene = opened[None][0]
            check = partners if any(stage.rescales for stage in single.stages) else check_units
            check(members[0] if members else scene, scene)
            members.append(scene)
            versions.append(_versions(single, opened))
        except RspcaError as error:
            errors[name] = str(error)
    return Pool(members), digest_of(versions)


def _versions(single: Pipeline, opened: Opened) -> list[Any]:
    read = [file_state(file) for scene in chain(*opened.values()) for file in scene.files]
    return [*read, *map(version_of, (*(single.input or ()), *single.side_inputs))]


def run_here(
    single: Pipeline,
    receipt: Receipt,
    progress: Progress,
    pool: Pool | None,
    opened: Opened | None = None,
) -> Summary:
    """Run one scene, unless its receipt shows that the very same run wrote the files now there."""
    opened = opened or open_for(single)
    digest = digest_of(receipt.settings, _versions(single, opened))
    if digest == receipt.finished:
        return receipt.skipped

    def write_receipt(run: Run, summary: Summary) -> None:
        receipt.write(digest, run.outputs.staging, summary)

    staging = Staging(overwrite=single.overwrite, replaceable=receipt.replaceable(digest))
    return run_scene(single, progress, write_receipt, opened=opened, pool=pool, staging=staging)


def run_nearby(
    pool: Pool | None, again: bool, single: Pipeline, receipt: Receipt, largest: int
) -> Summary | None:
    """In a worker process, `again` if another died on this scene.

    None if the scene has more than `largest` bytes, or fails within its share of the memory.
    """
    opened = open_for(single)
    if _size(opened) > largest:
        return None
    if again:
        receipt.read()
    try:
        return run_here(
            single.model_copy(update={"workers": 1}), receipt, no_progress, pool, opened
        )
    except RspcaError:
        if single.memory:
            return None
        raise


def run_away(
    pool: Pool | None, single: Pipeline, settings: str, finished: str | None, largest: int
) -> Parcel | None:
    """On a cluster: a scene's outputs, for the caller to write; None beyond `largest` bytes."""
    opened = open_for(single)
    digest = digest_of(settings, _versions(single, opened))
    if digest == finished:
        return Parcel(digest)
    if _size(opened) > largest:
        return None
    with tempfile.TemporaryDirectory(prefix="rspca-") as folder:
        staging = _Packing(Path(folder))
        own = single.model_copy(update={"workers": 1, "scheduler": None, "scratch": folder})
        summary = run_scene(own, opened=opened, pool=pool, staging=staging)
    return Parcel(digest, summary, staging.files, staging.inputs)


def _size(opened: Opened) -> int:
    layouts = (scene.complete.layout for scene in chain(*opened.values()))
    return sum(one.grid.window.size * len(one.bands) * one.dtype.itemsize for one in layouts)


class _Packing(Staging):
    """Stages outputs in a folder of the worker's, and commits them to memory."""

    def __init__(self, folder: Path) -> None:
        super().__init__(overwrite=True)
        self.folder, self.files, self.inputs = folder, list[dict[str, bytes]](), list[str]()

    def reserve(self, path: str | os.PathLike[str], inputs: Iterable[str | Path] = ()) -> Path:
        self.inputs = list(map(str, inputs))
        own = Path(tempfile.mkdtemp(dir=self.folder))
        self.staged[Path(path)] = own / f"partial{Path(path).suffix}"
        return self.staged[Path(path)]

    def commit(self) -> None:
        folders = (staged.parent for staged in self.staged.values())
        self.files = [{file.name: file.read_bytes() for file in one.iterdir()} for one in folders]
