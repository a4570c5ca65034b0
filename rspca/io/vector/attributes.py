"""The attribute table of a vector file or a CSV, with its numbers read one way."""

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
    name: str
    frame: Any  # as it is written out again
    text: Table  # the columns that are not stored as numbers

    @property
    def has_geometry(self) -> bool:
        return isinstance(self.frame, geopandas.GeoDataFrame)

    @property
    def columns(self) -> list[str]:
        geometry = self.frame.geometry.name if self.has_geometry else None
        return [column for column in self.frame.columns if column != geometry]

    def numeric_columns(self) -> list[str]:
        """A vector file declares which they are; in a CSV the cells tell."""
        return [
            column
            for column in self.columns
            if column not in self.text.columns
            or (not self.has_geometry and self.text.is_numeric(column))
        ]

    def numbers(self, name: str) -> tuple[str, Array]:
        """A column's own name and its values, NaN where empty."""
        column = find_column(name, self.columns, self.name)
        if column in self.text.columns:
            return column, np.array(self.text.numbers(column))
        return column, self.frame[column].to_numpy(float, na_value=np.nan)

    def labels(self, name: str | None) -> Array:
        """Each row's label: this column, one called name, the first with text, or its number."""
        words = [column for column in self.text.columns if not self.text.is_numeric(column)]
        name = name or min(words, key=lambda column: column.casefold() != "name", default=None)
        if name is None:
            return np.array([f"row {row}" for row in range(1, len(self.frame) + 1)], object)
        return self.frame[find_column(name, self.columns, self.name)].astype(str).to_numpy()


def read_attributes(location: str) -> Attributes:
    """A CSV's cells stay text in `frame`, so that codes such as 007 come out as they went in."""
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
