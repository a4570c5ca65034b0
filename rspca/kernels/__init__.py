"""Arrays in, arrays out: no files, no dask, and inputs left unchanged."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any  # settings import the kernels' defaults, and may not wait for NumPy
