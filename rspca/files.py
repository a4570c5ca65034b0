"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from rspca.errors import RspcaError

# GIS programs leave these beside a file; they would describe its replacement wrongly.
SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")


def check_output(path: Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse a name that is a folder, is one of the `inputs`, or is taken."""
    if path.is_dir():
        raise RspcaError(f"The output {path} is a folder. Give a file name.")
    if not os.path.lexists(path):
        return
    for other in inputs:
        with suppress(OSError):
            if path.samefile(other):
                raise RspcaError(f"The output {path} is also an input. Choose another name.")
    if path.exists() and not path.is_file():
        raise RspcaError(f"The output {path} is not an ordinary file. Choose another name.")
    if not overwrite:
        raise RspcaError(f"{path} already exists. Choose another name, or pass --overwrite.")


class Staging:
    """Files written in hidden folders beside their targets, and moved there by `commit`."""

    def __init__(self, *, overwrite: bool, replaceable: Iterable[Path] = ()) -> None:
        self.overwrite = overwrite
        self.replaceable = set(replaceable)
        self.staged: dict[Path, Path] = {}
        self._made: list[Path] = []

    def reserve(self, path: str | os.PathLike[str], inputs: Iterable[str | Path] = ()) -> Path:
        """Check that `path` can be written, and return where to write it meanwhile."""
        target = Path(path)
        if any(target.resolve() == other.resolve() for other in self.staged):
            raise RspcaError(f"Two outputs are named {target}. Give each its own name.")
        try:
            self._check(target, inputs)
            self._made[:0] = [folder for folder in target.parents if not folder.exists()]
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = tempfile.mkdtemp(prefix=".rspca-", dir=target.parent)
        except OSError as error:
            raise RspcaError(f"Cannot write {target}: {error.strerror}.") from None
        # Absolute, so that GDAL never takes it for a URL.
        self.staged[target] = Path(folder, "partial" + target.suffix).absolute()
        return self.staged[target]

    def commit(self) -> None:
        """Give every file its name, with any that were written beside it (a shapefile's parts)."""
        moves = {
            file: target.with_name(target.stem + file.name.removeprefix("partial"))
            for target, staged in self.staged.items()
            for file in sorted(staged.parent.iterdir(), key=staged.__eq__)
        }
        for file, target in moves.items():
            if not file.name.endswith(SIDECARS):
                self._check(target)
        for target in self.staged:
            for suffix in SIDECARS:
                target.with_name(target.name + suffix).unlink(missing_ok=True)
        for file, target in moves.items():
            file.replace(target)
        self._made.clear()

    def _check(self, target: Path, inputs: Iterable[str | Path] = ()) -> None:
        check_output(target, self.overwrite or target in self.replaceable, inputs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for staged in self.staged.values():
            shutil.rmtree(staged.parent, ignore_errors=True)
        for folder in self._made:
            with suppress(OSError):
                folder.rmdir()
