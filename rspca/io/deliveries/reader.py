"""What a reader of one kind of delivery provides, and what it is given."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from rspca.io.arrays.formats import is_store
from rspca.io.deliveries.delivery import Delivery
from rspca.io.folders import files_in
from rspca.io.locations import folder_of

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
    # (folder, depth) -> its files, also inside an archive; nothing for a URL.
    listing: Callable[[str, int], list[str]] = field(default_factory=lambda: cache(files_in))
    # file -> its variables, if it is NetCDF, HDF5 or Zarr.
    store: Callable[[str], "Store | None"] = field(default_factory=lambda: cache(_open_store))

    def beside(self, file: str) -> list[str]:
        """The files in the folder of `file`."""
        return self.listing(folder_of(file), 0)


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
