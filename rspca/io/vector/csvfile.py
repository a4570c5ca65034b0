"""Reading CSV as spreadsheets export it, and writing CSV that they open safely."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rspca.errors import RspcaError, did_you_mean

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
LARGEST_FILE = 200_000_000  # bytes
EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234: either reading is possible
TOTAL = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)


def _cell(value: Any) -> Any:
    """A cell's value, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, float) and math.isnan(value):
        return None
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky and not NUMBER.fullmatch(value.strip()) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write UTF-8 CSV, with NaN as an empty cell and no text that would run as a formula."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def find_column(name: str, columns: Iterable[str], table: str) -> str:
    """The column of that name, in any letter case."""
    columns = list(columns)
    alike = [column for column in columns if column.casefold() == name.strip().casefold()]
    if name not in columns and len(alike) != 1:
        raise RspcaError(f'{table} has no column "{name}". {did_you_mean(name, columns)}')
    return name if name in columns else alike[0]


@dataclass(frozen=True)
class Table:
    """Cells as text, by column, with the line that each row came from."""

    name: str
    columns: dict[str, list[str]]
    lines: list[int]
    delimiter: str = ","
    row_word: str = "line"  # what messages call a row

    def is_numeric(self, column: str) -> bool:
        """Whether most of the filled cells are numbers, in whatever notation."""
        cells = [cell for cell in self.columns[column] if cell.casefold() not in EMPTY]
        numeric = sum(
            bool(re.fullmatch(r"[-+−($€£]*[\d.,][\d.,'’\s]*(e[+-]?\d+)?[)%$€£]*", cell, re.I))
            for cell in cells
        )
        return 2 * numeric > len(cells)

    def numbers(self, column: str) -> list[float]:
        """A column as floats, NaN for empty cells.

        Decimal commas are understood. A cell that has two readings, such as 1,234, is refused.
        """
        cells = ["nan" if cell.casefold() in EMPTY else cell for cell in self.columns[column]]
        commas = [cell for cell in cells if "," in cell]
        decimal_comma = not all(map(THOUSANDS.fullmatch, commas))
        grouped = all(THOUSANDS.fullmatch(cell) for cell in cells if "." in cell)
        numbers = []
        for line, cell in zip(self.lines, cells, strict=True):
            text = cell.replace("−", "-")
            if decimal_comma and "." not in text:
                text = text.replace(",", ".")
            # Where commas are decimal, or may be, a point can mark thousands.
            doubtful = (
                THOUSANDS.fullmatch(cell)
                and "." in cell
                and (decimal_comma or (self.delimiter == ";" and grouped))
            )
            if cell != "nan" and (doubtful or not NUMBER.fullmatch(text)):
                raise RspcaError(
                    f'{self.name}, {self.row_word} {line}: "{cell}" in column "{column}" is not '
                    "plainly a number. Write it like 1234.5, without units or thousands separators."
                )
            numbers.append(float(text))
        return numbers


def read_text(path: str | Path, largest: int) -> str:
    """A UTF-8 text file of at most `largest` bytes."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(largest + 1)
        if len(content) > largest:
            raise RspcaError(f"{path} is over the limit of {largest / 10**6:g} MB for such a file.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise RspcaError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RspcaError(f"{path} is not UTF-8 text. Save it again with that encoding.") from None


def read_csv(path: str) -> Table:
    """A table separated by commas, semicolons or tabs. Titles above its header are skipped."""
    text = read_text(path, LARGEST_FILE)
    try:
        delimiter = max(",;\t|", key=lambda mark: _regularity(_rows(text[:20_000], mark)))
        rows = _rows(text, delimiter)
    except csv.Error as error:
        raise RspcaError(f"{path} is not CSV: {error}.") from None
    # The header is the first row that fills most of the table's width.
    width = max((len(cells) for _, cells in rows[:100]), default=0)
    start = next(
        (
            i
            for i, (_, cells) in enumerate(rows)
            if sum(map(bool, cells)) > max(width / 2, min(width - 1, 1))
        ),
        None,
    )
    if start is None or len(rows) <= start + 1:
        raise RspcaError(f"{path} needs a header line and at least one row below it.")
    (line, header), body = rows[start], rows[start + 1 :]
    if all(NUMBER.fullmatch(name) for name in header if name) and "." in "".join(header):
        raise RspcaError(f"{path}, line {line}: the header holds only numbers. Name the columns.")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise RspcaError(f'{path}, line {line}: two columns are named "{repeated[0]}". Rename one.')
    _check_rows(path, len(header), body, delimiter)
    columns = {
        name or f"column_{index + 1}": cells
        for index, name in enumerate(header)
        if any(cells := [row[index] if index < len(row) else "" for _, row in body]) or name
    }
    return Table(path, columns, [line for line, _ in body], delimiter)


def _check_rows(path: str, width: int, body: list[tuple[int, list[str]]], delimiter: str) -> None:
    """Refuse a row that is wider than the header, and a last row of totals."""
    for line, cells in body:
        if len(cells) > width:
            raise RspcaError(
                f"{path}, line {line}: {len(cells)} cells under a header of {width}. Keep one "
                f'header line, and put quotes around cells that contain "{delimiter}".'
            )
    line, cells = body[-1]
    if TOTAL.fullmatch(label := next(filter(None, cells))):
        raise RspcaError(f'{path}, line {line}: "{label}" sums up the other rows. Remove it.')


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows with more than dashes, with their line numbers and without trailing empty cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if "".join(cells).strip("-") and not cells[0].lower().startswith(("sep=", "```")):
            rows.append((reader.line_num, cells))
    return rows


def _regularity(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """How many rows a delimiter splits, and how many of them into the same number of cells."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return widths.total(), max(widths.values(), default=0)
