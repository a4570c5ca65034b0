"""Principal components, colour composites and repairs for multiband rasters of any size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rspca._version import __version__
from rspca.errors import RspcaError

if TYPE_CHECKING:
    from rspca.frontends.api import open, rank, run, write
    from rspca.model import Model

__all__ = ["Model", "RspcaError", "__version__", "open", "rank", "run", "write"]


def __getattr__(name: str) -> Any:
    """Load the libraries only when they are needed, so that importing rspca is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'rspca' has no attribute '{name}'")
    return getattr(import_module("rspca.model" if name == "Model" else "rspca.frontends.api"), name)


def __dir__() -> list[str]:
    return __all__
