"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit`, without the GIL, and cached on disk if any folder can be written."""
    # Nothing calls these loops from C, and that entry point takes time to compile.
    options |= {"nogil": True, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # numba tried the package's folder, then the user's cache
            return njit(**options)(function)

    return decorate
