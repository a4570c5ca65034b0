"""The functions of the `rspca` namespace."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.runner import apply_stages, open_input, started
from rspca.pipeline.schema import Pipeline, checked
from rspca.settings.options import Computing, Reading
from rspca.stages.write import Write

if TYPE_CHECKING:
    import xarray

Location = str | os.PathLike[str]


def open(
    scene: Location | Sequence[Location], *, frames: bool = False, **options: Any
) -> xarray.DataArray:
    """A scene as a lazy (band, y, x) cube in physical units, NaN where missing.

    `options` are those of `rspca info`: bands, sensor, wavelengths, nodata, resolution, variable,
    mask and mask_clouds. With `frames`, the files are frames in time, for `sequence`.
    """
    import rspca.frontends.xarray.accessor  # noqa: F401
    from rspca.frontends.xarray.cube import to_cube

    inputs = checked(Pipeline, {"input": scene}).input or ()
    return to_cube(open_input(checked(Reading, options), inputs, frames))


def write(cube: xarray.DataArray | xarray.Dataset, path: Location, **options: Any) -> None:
    """Write a cube as a tiled GeoTIFF, whole or not at all.

    A cube as rspca made it keeps its stored type, its metadata and its model. `options` are cog,
    compress, overwrite, workers, memory, block_size and scheduler.
    """
    from rspca.frontends.xarray.accessor import scene_of
    from rspca.frontends.xarray.cube import pixels_behind

    computing = {key: options.pop(key) for key in Computing.model_fields if key in options}
    stage = checked(Write, {**options, "output": path})
    pipeline = checked(Pipeline, computing).model_copy(update={"stages": (stage,)})
    pixels = pixels_behind(cube) if hasattr(cube, "dtype") else None  # type: ignore[arg-type]
    scene = pixels.scene if pixels else scene_of(cube, Reading())
    with started(pipeline, scene=scene) as state:
        state.recipe = pixels.made.get("recipe", {}) if pixels else {}
        apply_stages(state, pipeline)
        state.staging.commit()


def run(pipeline: Location, *, dry_run: bool = False, **overrides: Any) -> dict[str, Any]:
    """Run a pipeline file and return its summary. `overrides` replace its top-level settings."""
    from rspca.pipeline.batch import run_pipeline
    from rspca.pipeline.loading import load_pipeline

    return run_pipeline(load_pipeline(pipeline, **overrides), dry_run=dry_run)


def rank(table: Location, **options: Any) -> Any:
    """The rows of a vector file or CSV as a frame, with pc1 to pc3 and rank.

    `options` are those of `rspca rank`.
    """
    pipeline = COMMANDS["rank"].pipeline(table, options)
    with started(pipeline) as state:
        apply_stages(state, pipeline)
        state.staging.commit()
    return state.table
