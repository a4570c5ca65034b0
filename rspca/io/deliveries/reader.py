"""What a reader of one kind of delivery provides, and what it is given."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from rspca.errors import RspcaError, listed
from rspca.io.arrays.formats import is_store
from rspca.io.deliveries.delivery import Delivery
from rspca.io.folders import files_in, rasters_among
from rspca.io.locations import file_name, folder_of

if TYPE_CHECKING:
    from rspca.io.arrays.store import Store


def _open_store(file: str) -> "Store | None":
    if not is_store(file):
        return None
    from rspca.io.arrays.store import Store

    return Store(file)


@dataclass(frozen=True)
class Request:
    """The user's options for one opening, and the folders listed during it."""

    variable: str | None = None
    frames: bool = False
    axes: Sequence[str] | None = None
    mosaic: bool | None = None  # whether several scenes are tiles; None lets their places tell
    # (folder, depth) -> its files, also inside an archive; nothing for a URL.
    listing: Callable[[str, int], list[str]] = field(default_factory=lambda: cache(files_in))
    # file -> its variables, if it is NetCDF, HDF5 or Zarr.
    store: Callable[[str], "Store | None"] = field(default_factory=lambda: cache(_open_store))

    def beside(self, file: str) -> list[str]:
        """The files in the folder of `file`."""
        return self.listing(folder_of(file), 0)

    def rasters_beside(self, file: str) -> list[str]:
        return rasters_among(self.beside(file))

    def tiles(self, main: str, names: Sequence[str]) -> list[str]:
        """The files that a main file lists. Without one of them, the scene would have a hole."""
        beside = {file_name(file): file for file in self.beside(main)}
        if absent := [name for name in names if name not in beside]:
            raise RspcaError(
                f"{main} lists {listed(absent)}, not found beside it. Fetch them again."
            )
        return [beside[name] for name in names]


@dataclass(frozen=True)
class Reader:
    """One kind of delivery.

    `match(file)` looks at a raster's name alone. It returns None if the file cannot be of this
    kind, and otherwise a key that all files of one delivery share.

    `open(files, request)` gets the files of one key. It returns their bands with wavelengths,
    scaling, fill values and flags, or None to leave the files to the next reader.

    `named_by(file, request)` returns the files that a main file, such as a metadata file, stands
    for, and None for any other file.
    """

    match: Callable[[str], Hashable | None]
    open: Callable[[list[str], Request], Delivery | None]
    named_by: Callable[[str, Request], list[str] | None] = lambda file, request: None


def same_start(pattern: str) -> Callable[[str, Request], list[str] | None]:
    """A `named_by` for main files. The names of their rasters start with the pattern's group."""

    def named_by(file: str, request: Request) -> list[str] | None:
        if main := re.fullmatch(pattern, file_name(file), re.IGNORECASE):
            return [other for other in request.beside(file) if file_name(other).startswith(main[1])]
        return None

    return named_by
