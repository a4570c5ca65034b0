"""Work on polygons block by block: their chips, and the means of the bands inside them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from rspca.errors import RspcaError, listed
from rspca.io.raster.handles import FILTERING
from rspca.kernels import Array
from rspca.kernels.fit import chips
from rspca.kernels.missing import physical
from rspca.runtime.run import Run
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Grid, Window
from rspca.sources.linear import derived_layout
from rspca.sources.source import Band, Block, Source, physical_block

MOST_OBJECTS = 1_000_000


@dataclass(frozen=True)
class Objects:
    """Polygons in pixel coordinates, and the windows that bound them on the grid."""

    shapes: Array
    boxes: Array  # (object, 4): top, left, bottom, right; all 0 for an object off the grid

    @classmethod
    def of(cls, frame: Any, grid: Grid, name: str, scene: str) -> Objects:
        """From a frame in the grid's CRS."""
        if other := set(frame.geom_type.dropna()) - {"Polygon", "MultiPolygon"}:
            raise RspcaError(f"{name} holds {listed(sorted(other))} features. Give polygons.")
        if len(frame) > MOST_OBJECTS:
            raise RspcaError(
                f"{name} has {len(frame):,} polygons, and the limit is {MOST_OBJECTS:,}."
            )
        with np.errstate(invalid="ignore"):
            shapes = shapely.transform(
                frame.geometry.to_numpy(), lambda xy: np.column_stack(~grid.affine * xy.T)
            )
        left, top, right, bottom = np.nan_to_num(shapely.bounds(shapes), posinf=0, neginf=0).T
        # An outline drawn along pixel edges stays on them, also after a change of CRS.
        low, high = np.floor(np.add([top, left], 0.01)), np.ceil(np.subtract([bottom, right], 0.01))
        high = np.where((right > left) & (bottom > top), np.maximum(high, low + 1), high)
        boxes = np.vstack([low, high]).T.clip(0, 2 * grid.window.shape).astype(int)
        boxes[(boxes[:, 2:] <= boxes[:, :2]).any(axis=1)] = 0
        if not boxes.any():
            raise RspcaError(f"No polygon of {name} lies on {scene}. Check that its CRS is right.")
        return cls(shapes, boxes)

    @property
    def sizes(self) -> Array:
        return self.boxes[:, 2:] - self.boxes[:, :2]

    def window(self, index: int) -> Window:
        top, left, bottom, right = self.boxes[index].tolist()
        return Window(top, left, bottom - top, right - left)

    def touching(self, window: Window) -> list[int]:
        start, end = np.array(window.ranges).T
        return np.flatnonzero(
            ((self.boxes[:, :2] < end) & (self.boxes[:, 2:] > start)).all(1)
        ).tolist()

    def apart(self, window: Window) -> Iterator[list[int]]:
        """The objects in a window, in sets whose boxes do not overlap."""
        waiting = self.touching(window)
        while waiting:
            taken, members, rest = np.zeros(window.shape, bool), list[int](), list[int]()
            for index in waiting:
                box = taken[self.window(index).grow(1).clip(window).inside(window)]
                (rest if box.any() else members).append(index)
                box[...] = True
            waiting = rest
            yield members

    def burnt(self, members: list[int], window: Window, touched: bool = False) -> Array:
        """(y, x): index + 1 of the object that holds each pixel's centre, or touches it; else 0."""
        shapes = zip(self.shapes[members], np.add(members, 1).tolist(), strict=True)
        corner = Affine.translation(window.left, window.top)
        with FILTERING:  # rasterize changes the warning filters
            return rasterize(
                shapes, window.shape, 0, transform=corner, all_touched=touched, dtype="int32"
            )


def read_chip(
    source: Source, block: Block, window: Window, size: int | None
) -> tuple[Array | None, int]:
    """An object's image matrix, from the block at hand if it is all there."""
    inside = window.clip(block.window) == window
    values = physical_block(block.crop(window) if inside else source.read(window), source.layout)
    matrix, missing = chips.chip_matrix(values)
    return chips.resized(matrix, (size, size)) if size and matrix is not None else matrix, missing


@dataclass(frozen=True)
class ChipReader:
    """Measures each chip in the block that holds its upper left pixel."""

    objects: Objects
    size: int | None
    common: tuple[int, int]  # the shape that chips are compared at
    count: int
    rank: int

    def __call__(self, source: Source, read: Reads, window: Window) -> list[tuple[Any, ...]]:
        """(index, missing pixels, features, chip at the common size) of those with data."""
        found = []
        for index in self.objects.touching(window):
            box = self.objects.window(index)
            if box.top >= window.top and box.left >= window.left:
                matrix, missing = read_chip(source, read(source, window), box, self.size)
                if matrix is not None:
                    features = chips.matrix_features(matrix, self.count, self.rank)
                    found.append((index, missing, features, chips.resized(matrix, self.common)))
        return found


class Approximations(Derived):
    """Each chip's best low-rank approximation in its place on the scene, and NaN elsewhere."""

    def __init__(self, source: Source, reader: ChipReader) -> None:
        self.source, self.reader = source, reader
        self.layout = derived_layout(source.layout, [Band(f"rank {reader.rank}")], "chips")

    def derive(self, read: Reads, window: Window) -> Block:
        values, reader = np.full((1, *window.shape), np.nan, np.float32), self.reader
        for index in reader.objects.touching(window):
            box = reader.objects.window(index)
            matrix, _ = read_chip(self.source, read(self.source, window), box, reader.size)
            if matrix is not None:
                image = chips.resized(chips.best_approximation(matrix, reader.rank), box.shape)
                part = box.clip(window)
                values[0, *part.inside(window)] = image[part.inside(box)]
        return Block(window, values, self.layout.nodata)


class Images(Source):
    """(image, y, x) values in memory, without georeferencing."""

    def __init__(self, values: Array, names: list[str], like: Source) -> None:
        self.values = values.astype(np.float32)
        layout = derived_layout(like.layout, [Band(name) for name in names], "basis images")
        self.layout = replace(layout, grid=Grid(*values.shape[1:]), tile=(1, 1), halo=0, work=0)

    def read(self, window: Window) -> Block:
        part = self.values[:, *window.inside(self.layout.grid.window)]
        return Block(window, part, self.layout.nodata)


def band_means(run: Run, source: Source, objects: Objects) -> Array:
    """(object, band): the mean of the valid, cloud-free pixels whose centres are inside.

    A polygon too small to hold a centre takes the pixels that it touches. NaN if there are none.
    """
    bands = len(source.layout.bands)
    sums = np.zeros((2, len(objects.boxes), bands + 1))
    kernel = partial(_block_sums, objects)
    for touched, index, part in run.engine.reduce(source, kernel, list.__iadd__, "Averaging"):
        sums[touched, index] += part
    chosen = np.where(sums[0, :, -1:] > 0, sums[0], sums[1])
    with np.errstate(invalid="ignore"):
        means = chosen[:, :-1] / chosen[:, -1:]
    return physical(means.T, None, source.layout.scales, source.layout.offsets).T


def _block_sums(objects: Objects, source: Source, read: Reads, window: Window) -> list[Any]:
    """(whether by touch, object, the bands' sums and then the count)."""
    sums = []
    for layer in objects.apart(window):
        labels, block = objects.burnt(layer, window), read(source, window)
        for index in layer:
            part = objects.window(index).clip(window)
            inside = labels[part.inside(window)] == index + 1
            if touched := not inside.any():
                inside = objects.burnt([index], part, touched=True) > 0
            crop = block.crop(part)
            pixels = crop.values[:, inside if crop.fitted is None else inside & crop.fitted]
            total = np.append(pixels.sum(axis=1, dtype=float), pixels.shape[1])
            sums.append((int(touched), index, total))
    return sums


def add_fields(run: Run, frame: Any, fields: dict[str, Any]) -> Any:
    """The frame with new fields. Its own fields of the same names get the suffix `_input`."""
    taken = {str(column).casefold() for column in frame.columns}
    renamed = {}
    for column in frame.columns:
        if str(column).casefold() in map(str.casefold, fields):
            name = f"{column}_input"
            while name.casefold() in taken:
                name += "_"
            renamed[column] = name
    if renamed:
        run.results.note(
            f"To make room for the results, these fields were renamed: {listed(renamed.values())}."
        )
    return pandas.concat(
        [frame.rename(columns=renamed), pandas.DataFrame(fields, frame.index)], axis=1
    )
