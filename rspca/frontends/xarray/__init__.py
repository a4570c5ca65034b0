"""Scenes as xarray cubes, and the commands as their methods."""
