"""Files that hold several variables, such as NetCDF and HDF5."""

import re
from dataclasses import replace

from rspca.errors import RspcaError, did_you_mean, listed
from rspca.io.deliveries.delivery import Delivery
from rspca.io.locations import redact, stem
from rspca.io.raster.dataset import RasterSource, SeveralVariables, subdatasets

_COORDINATES = re.compile(r"(.*/)?(lat|lon|latitude|longitude|.*_bnds|.*_bounds)", re.IGNORECASE)


def open_file(location: str, variable: str | None) -> Delivery:
    """Open a raster file or, of a file with variables, those that `variable` names.

    If none is named, variables that are single bands of one size are read together.
    """
    if variable is None:
        try:
            return Delivery.of(RasterSource(location))
        except SeveralVariables:
            pass
    shown, variables = redact(location), subdatasets(location)
    if not variables:
        advice = "Leave out --variable." if variable else "Check that it is a raster."
        raise RspcaError(f"{shown} has no variables to choose from. {advice}")
    if variable is None:
        names = [name for name in variables if not _COORDINATES.fullmatch(name)] or list(variables)
    else:
        names = [_find(variables, name.strip(), shown) for name in variable.split(",")]
    parts = [Delivery.of(RasterSource(variables[name])) for name in names]
    entries = [
        entry.but(
            name=name if len(part.entries) == 1 else f"{name} {entry.band.name}", described=True
        )
        if len(parts) > 1 or (len(part.entries) == 1 and not entry.band.described)
        else entry
        for name, part in zip(names, parts, strict=True)
        for entry in part.entries
    ]
    delivery = replace(parts[0], name=stem(location), entries=tuple(entries))
    if variable is not None:
        return delivery
    if len(parts) == 1 or (
        len(entries) == len(parts) and len({e.raster.layout.grid.window for e in entries}) == 1
    ):
        return delivery.noting(f"The bands are those of the variables {listed(names)}.")
    refusal = f"{shown} holds the variables {listed(names, 30)}. Choose one with --variable."
    first = tuple(entries[: len(parts[0].entries)])
    return replace(delivery, entries=first, refusal=refusal)


def _find(variables: dict[str, str], wanted: str, shown: str) -> str:
    """The variable that `wanted` names: exactly, in any letter case, or without its group."""
    for key in (str, str.casefold, lambda name: name.rpartition("/")[2].casefold()):
        found = [name for name in variables if key(name) == key(wanted.strip("/"))]
        if len(found) == 1:
            return found[0]
    raise RspcaError(f'{shown} has no variable "{wanted}". {did_you_mean(wanted, variables)}')
