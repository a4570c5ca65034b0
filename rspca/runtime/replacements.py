"""Have a pass count the samples that are replaced, and keep them as points."""

import tempfile
from collections.abc import Iterator
from typing import IO, Any, cast

import numpy as np

from rspca.engine.passes import Job
from rspca.io.areas import open_area
from rspca.kernels import Array
from rspca.runtime.run import Run
from rspca.runtime.tally import Repairs, Tally
from rspca.sources.edits import PATCH
from rspca.sources.grid import Window
from rspca.sources.repair import Repaired, repair

BATCH = 20_000  # points written at once


def tally_of(run: Run, points: str | None = None) -> Tally:
    """The run's tally. The first call has the next pass fill it, and write the `points` file.

    Where no correction repairs the scene, it counts what the scene's detector would replace.
    """
    if run.results.tally:
        return run.results.tally
    steps = [run.scenes.after(stage) for stage in run.scenes.corrections]
    new = (one for one in steps if one.layers[0] is not run.scenes.original.layers[0])
    applied = next((one for one in new if isinstance(one.layers[0], Repaired)), None)
    scene = applied or steps[-1]
    if detector := scene.detector:
        scene = scene.with_layers(lambda layer: repair(layer, finder=detector(layer)))
    layer_of, aoi = np.array([layer for _, layer, _ in scene.places]), run.options.aoi
    repairs = Repairs(
        cast(tuple[Repaired, ...], scene.layers),
        [np.flatnonzero(layer_of == number) for number in range(len(scene.layers))],
        [open_area(aoi, layer.layout.grid) if aoi else None for layer in scene.layers],
        scene.grid,
        run.outputs.window,
    )
    run.results.tally = Tally(repairs, run.outputs.part(scene.complete).layout, bool(applied))
    if run.engine.cost.counts:
        _follow(run, run.results.tally, points)
    return run.results.tally


def _follow(run: Run, tally: Tally, points: str | None) -> None:
    spill = None
    if points:
        folder = run.outputs.path(points).parent
        spill = run.engine.exits.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115

    def take(window: Window, found: tuple[Array, Array]) -> None:
        tally.add(*found)
        if spill:
            spill.write(found[0].tobytes())

    def finish() -> None:
        tally.counted = True
        if tally.gate is not None:
            run.results.record(tally.bands, impulses=tally.impulses)
        if tally.applied and tally.impulses.any() and not points:
            run.results.note(
                f"Impulses were replaced ({tally.impulses.sum():,}). --impulses FILE lists them, "
                "and --no-clean keeps them; in a pipeline, see the detect stage."
            )
        if tally.fills:
            run.results.record(tally.bands, filled=tally.filled, unfilled=tally.unfilled)
        if spill and points:
            from rspca.io.vector.writing import write_table

            with spill:
                write_table(run.outputs.path(points), points, _points(spill, tally, points))

    run.engine.pending.append(Job(tally.layout, tally.repairs.counted, take, finish, last=True))


def _points(spill: IO[bytes], tally: Tally, name: str) -> Iterator[Any]:
    """The spilled patches as frames of points; one empty frame if there are none."""
    import geopandas

    names, grid = np.array([band.name for band in tally.bands], object), tally.repairs.grid
    size = spill.tell()
    spill.seek(0)
    for _ in range(0, size or 1, BATCH * PATCH.itemsize):
        patches = np.frombuffer(spill.read(BATCH * PATCH.itemsize), PATCH)
        x, y = grid.affine * tuple(tally.repairs.place(patches)[::-1])
        columns = {field: patches[field].copy() for field in PATCH.names or ()}
        columns |= {"band": patches["band"] + 1, "name": names[patches["band"]]}
        if name.lower().endswith(".csv"):
            columns |= {"x": x, "y": y}
        crs = grid.crs.to_wkt() if grid.crs and grid.transform else None
        yield geopandas.GeoDataFrame(columns, geometry=geopandas.points_from_xy(x, y), crs=crs)
