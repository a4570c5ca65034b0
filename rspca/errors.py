"""The error that users can fix, and helpers for wording it."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class RspcaError(Exception):
    """Bad input or settings. The message says what is wrong, where, and how to fix it."""


def check_parquet(location: str) -> None:
    """Refuse a GeoParquet file, to read or to write, unless its extra is installed."""
    if location.lower().endswith((".parquet", ".geoparquet")) and not find_spec("pyarrow"):
        raise RspcaError(
            "GeoParquet needs pyarrow, which is in rspca's extra [parquet]. "
            "Run: pip install pyarrow. Or use a GeoPackage (.gpkg)."
        )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest of `choices`, or all of them when none is near."""
    known = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), known, n=1):
        return f'Did you mean "{known[nearest[0]]}"?'
    return f"Choose from {listed(known.values(), most=30)}."


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names joined by commas, cut short after `most`."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
