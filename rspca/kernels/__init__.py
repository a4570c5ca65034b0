"""Arrays in, arrays out: no files, no dask, and inputs left unchanged."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
