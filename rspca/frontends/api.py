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
    scene: Location | Sequence[Location],
    *,
    frames: bool = False,
    chunks: Any = None,
    **options: Any,
) -> xarray.DataArray:
    """Open a scene as a lazy (band, y, x) DataArray in physical units, NaN where missing.

    `scene` is a file, a folder, an archive or a URL, or a list of band files. `options` are those
    of `rspca info`, such as bands, sensor, wavelengths, nodata, resolution, variable, mask and
    mask_clouds. With `frames`, the files are frames in time, for `sequence`. `chunks` are dask's,
    such as 512 or {"y": 512, "x": -1}; by default each holds all bands, in about 32 MB.

    >>> cube = rspca.open("sample_scenes/olinda.tif", bands="B3,B4")
    >>> cube.shape, cube.wavelength.values.tolist()
    ((2, 352, 349), [660.0, 835.0])
    """
    import rspca.frontends.xarray.accessor  # noqa: F401
    from rspca.frontends.xarray.calls import token_of
    from rspca.frontends.xarray.cube import to_cube

    inputs, reading = checked(Pipeline, {"input": scene}).input or (), checked(Reading, options)
    opened = open_input(reading, inputs, frames)
    return to_cube(
        opened, token_of(opened.files, inputs, reading.model_dump_json(), frames), chunks
    )


def write(cube: xarray.DataArray | xarray.Dataset, path: Location, **options: Any) -> None:
    """Write a cube to `path` as a tiled GeoTIFF, whole or not at all.

    A cube as rspca made it keeps its stored type, its metadata and its model. `options` are cog,
    compress, overwrite, workers, memory, block_size, scheduler and axes.

    >>> cube = rspca.open("sample_scenes/olinda.tif")
    >>> rspca.write(cube[:3, :100], "top.tif", cog=True)
    >>> rspca.open("top.tif").shape
    (3, 100, 349)
    """
    from rspca.frontends.xarray import calls

    computing = {
        key: options.pop(key) for key in (*Computing.model_fields, "axes") if key in options
    }
    stage = checked(Write, {**options, "output": path})
    calls.write(cube, checked(Pipeline, computing).model_copy(update={"stages": (stage,)}))


def run(pipeline: Location, *, dry_run: bool = False, **overrides: Any) -> dict[str, Any]:
    """Run a pipeline file, and return the summary that `--json` prints.

    `overrides` replace the file's top-level settings. With `dry_run`, nothing is written, and the
    plan is returned.

    >>> summary = rspca.run("pipelines/mnf.yaml")
    >>> summary["method"], summary["pixels_used"]
    ('mnf', 9216)
    """
    from rspca.pipeline.batch import run_pipeline
    from rspca.pipeline.loading import load_pipeline

    return run_pipeline(load_pipeline(pipeline, **overrides), dry_run=dry_run)


def rank(table: Location, **options: Any) -> Any:
    """Rate the rows of a vector file or CSV by the principal components of their columns.

    Returns the rows as a frame with the new columns pc1 to pc3 and rank, where rank 1 is the
    highest pc1. `options` are those of `rspca rank`.

    >>> counties = rspca.rank("sample_scenes/counties.gpkg", columns=["BIR74", "SID74"])
    >>> counties.sort_values("rank").NAME.iloc[0]
    'Mecklenburg'
    """
    pipeline = COMMANDS["rank"].pipeline(table, options)
    with started(pipeline) as state:
        apply_stages(state, pipeline)
        state.outputs.staging.commit()
    return state.results.table
