"""How a run tells a front end how far it is."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Given a pass's name and its number of blocks, yields what to call after each block.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)
