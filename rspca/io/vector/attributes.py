"""The columns of a vector file or a CSV, read as numbers or as labels."""

from dataclasses import dataclass
from typing import Any

import geopandas
import numpy as np
import pandas

from rspca.io.vector.csvfile import CSV_SUFFIXES, Table, find_column, read_csv
from rspca.io.vector.reading import read_vectors
from rspca.kernels import Array


@dataclass(frozen=True)
class Attributes:
    """A table of features or plain rows, as `rank` reads it."""

    name: str
    frame: Any  # the whole table as a DataFrame, which is copied to the output
    text: Table  # the columns that are not stored as numbers

    @property
    def has_geometry(self) -> bool:
        return isinstance(self.frame, geopandas.GeoDataFrame)

    @property
    def columns(self) -> list[str]:
        geometry = self.frame.geometry.name if self.has_geometry else None
        return [column for column in self.frame.columns if column != geometry]

    def numeric_columns(self) -> list[str]:
        """The columns of numbers: by their type in a vector file, and by their cells in a CSV."""
        return [
            column
            for column in self.columns
            if column not in self.text.columns
            or (not self.has_geometry and self.text.is_numeric(column))
        ]

    def numbers(self, name: str) -> tuple[str, Array]:
        """The column's name as the file spells it, and its values as floats, NaN where empty."""
        column = find_column(name, self.columns, self.name)
        if column in self.text.columns:
            return column, np.array(self.text.numbers(column))
        return column, self.frame[column].to_numpy(float, na_value=np.nan)

    def labels(self, name: str | None) -> Array:
        """A label for each row, from the column `name`.

        Without one, the column called "name" is used, else the first with text, else row numbers.
        """
        words = [column for column in self.text.columns if not self.text.is_numeric(column)]
        name = name or min(words, key=lambda column: column.casefold() != "name", default=None)
        if name is None:
            return np.array([f"row {row}" for row in range(1, len(self.frame) + 1)], object)
        return self.frame[find_column(name, self.columns, self.name)].astype(str).to_numpy()


def read_attributes(location: str) -> Attributes:
    """Read a vector file or a CSV. A CSV's cells stay text, so that a code like 007 survives."""
    if location.lower().endswith(CSV_SUFFIXES):
        table = read_csv(location)
        return Attributes(location, pandas.DataFrame(table.columns, dtype=object), table)
    frame = read_vectors(location)
    others = frame.drop(columns=frame.geometry.name).select_dtypes(exclude=["number", "bool"])
    cells = {
        column: [
            "" if empty else str(cell).strip()
            for cell, empty in zip(cells, cells.isna(), strict=True)
        ]
        for column, cells in others.items()
    }
    return Attributes(
        location, frame, Table(location, cells, list(range(1, len(frame) + 1)), "", "feature")
    )
