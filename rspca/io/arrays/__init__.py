"""Labelled arrays as rasters: a user's xarray objects, and NetCDF, HDF5 and Zarr files."""
