"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from rspca.errors import RspcaError

# GIS programs leave these beside a file; they would describe its replacement wrongly.
SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")

_temporary: set[Path] = set()
_scratch: list[str] = []  # the folders that the runs now under way were given


@contextmanager
def scratch_in(folder: str | None) -> Iterator[None]:
    """Have `scratch_folder` use this folder meanwhile, in all threads."""
    with ExitStack() as exits:
        if folder:
            _scratch.append(folder)
            exits.callback(_scratch.remove, folder)
        yield


def scratch_folder(owner: object) -> Path:
    """A new folder in scratch space or else the system's, which goes when `owner` does."""
    parent = Path(next(reversed(_scratch), None) or tempfile.gettempdir())
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = temporary_folder(parent, private=True)
    except OSError as error:
        raise RspcaError(f"Cannot use {parent} as scratch space: {error.strerror}.") from None
    weakref.finalize(owner, remove_temporary_folders, folder)
    return folder


prefix = ".rspca-"  # of hidden names; a worker process adds a mark, to find what it leaves


def temporary_folder(parent: Path, private: bool = False) -> Path:
    """A new hidden folder, as an absolute path, which GDAL never takes for a URL.

    On Windows a file keeps the permissions of the folder that it was made in, so a folder for
    outputs must not be `private`.
    """
    folder = _hidden_name(parent).absolute()
    _temporary.add(folder)
    folder.mkdir(0o700 if private else 0o777)
    return folder


def remove_temporary_folders(*folders: Path) -> None:
    """These, or else all that this process has made."""
    for folder in folders or _temporary.copy():
        shutil.rmtree(folder, ignore_errors=True)
        _temporary.discard(folder)


def _hidden_name(parent: Path) -> Path:
    return parent / f"{prefix}{secrets.token_hex(6)}"


def file_state(file: Path) -> list[int] | None:
    """A file's size and the time of its last change; None if there is no such file."""
    try:
        return [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else None
    except OSError:
        return None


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
            folder = temporary_folder(target.parent)
        except OSError as error:
            raise RspcaError(f"Cannot write {target}: {error.strerror}.") from None
        self.staged[target] = folder / f"partial{target.suffix}"
        return self.staged[target]

    def commit(self) -> None:
        """Give every file its name, with any that were written beside it (a shapefile's parts).

        If one cannot be replaced, all the older files are put back.
        """
        moves = {
            file: target.with_name(target.stem + file.name.removeprefix("partial"))
            for target, staged in self.staged.items()
            for file in sorted(staged.parent.iterdir(), key=staged.__eq__)
        }
        stale = [one.with_name(one.name + suffix) for one in self.staged for suffix in SIDECARS]
        stale += [one.with_suffix(".pgw") for one in self.staged if one.suffix.lower() == ".png"]
        for target in moves.values():
            if target not in stale:
                self._check(target)
        _move_all(moves, stale)
        self._made.clear()

    def _check(self, target: Path, inputs: Iterable[str | Path] = ()) -> None:
        check_output(target, self.overwrite or target in self.replaceable, inputs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for staged in self.staged.values():
            remove_temporary_folders(staged.parent)
        for folder in self._made:
            with suppress(OSError):
                folder.rmdir()


def _move_all(moves: dict[Path, Path], stale: list[Path]) -> None:
    """Move files onto their targets and delete the `stale` ones, or else change nothing."""
    targets, older = list(moves.values()), []
    try:
        with ExitStack() as undo:
            # Nothing can fail after the last move, so that one replaces its target in one step.
            for target in filter(os.path.lexists, [*stale, *targets[:-1]]):
                older.append(target.rename(_hidden_name(target.parent)))
                undo.callback(older[-1].rename, target)
            for file, target in moves.items():
                file.replace(target)
                if target != targets[-1]:
                    undo.callback(target.unlink)
            undo.pop_all()
    except OSError as error:
        raise RspcaError(
            f"Cannot replace {target}: {error.strerror}. Close it in any program that has it open, "
            "or choose another name. No file was changed."
        ) from None
    for file in older:
        with suppress(OSError):
            file.unlink()
