"""The error that users can fix, and helpers for wording it."""

import difflib
from collections.abc import Iterable


class RspcaError(Exception):
    """Bad input or settings. The message says what is wrong, where, and how to fix it."""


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
