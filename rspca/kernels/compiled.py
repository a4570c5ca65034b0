"""The one way that loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# The liberties with floats that let loops be vectorised, without those that drop tests for NaN.
FAST = {"contract", "reassoc", "nsz", "arcp"}
# For numbers in loops over float32, which a plain Python number would widen to float64.
single: Any = np.float32


class _Cache(FunctionCache):
    """numba's cache on disk, except that a damaged or full one only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it can compile, which takes a tenth of a second.
            # Compiled code needs only its runtime.
            rtsys.initialize(target_context)
            loaded = self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            logging.getLogger(__name__).info("Compiling %s", self._py_func.__name__)
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit`, without the GIL, and cached on disk if any folder can be written."""
    # Nothing calls these loops from C, and that entry point takes time to compile.
    options |= {"nogil": True, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError):  # numba tried the package's folder, then the user's cache
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate
