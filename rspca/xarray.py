"""Importing this module gives every DataArray and Dataset the `.rspca` accessor."""

from rspca.frontends.xarray.accessor import Accessor

__all__ = ["Accessor"]
