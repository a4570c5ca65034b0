"""Arrays as other libraries make them, and arrays that count what is computed of them."""

import datetime
from pathlib import Path

import numpy as np
import pystac
import rasterio
import shapely
import stackstac
from rasterio.warp import transform_bounds

from tests.support import SENTINEL2, TRANSFORM, read, write_scene


def small_scene(path):
    """Four scaled bands with a missing corner, a gap and an impulse."""
    cube = read(SENTINEL2)[:4, :100, :120]
    cube[:, :10, :30] = cube[:, 47:53, 20:90] = 0
    cube[1, 74, 50] = 30_000
    facts = {"scales": [1e-4] * 4, "offsets": [-0.1] * 4, "wavelengths": [490, 560, 665, 705]}
    return write_scene(path, cube, nodata=0, names=["blue", "green", "red", "edge"], **facts)


def stac_item(scene, day=1):
    """An item with each band of a scene as a file beside it, and those files."""
    with rasterio.open(scene) as dataset:
        box, names = transform_bounds(dataset.crs, 4326, *dataset.bounds), dataset.descriptions
        shape = list(dataset.shape)
    item = pystac.Item(
        f"item{day}",
        shapely.geometry.mapping(shapely.box(*box)),
        box,
        datetime.datetime(2020, 1, day),
        {"proj:epsg": 32618, "proj:shape": shape, "proj:transform": list(TRANSFORM)[:6]},
        stac_extensions=["https://stac-extensions.github.io/projection/v1.1.0/schema.json"],
    )
    (folder := scene.with_suffix("")).mkdir(exist_ok=True)
    files, fields = [], {"raster:bands": [{"nodata": 0, "data_type": "uint16"}]}
    for name, band in zip(names, read(scene), strict=True):
        files.append(write_scene(folder / f"{name}.tif", band[None], nodata=0))
        asset = pystac.Asset(str(files[-1]), None, None, pystac.MediaType.GEOTIFF, ["data"], fields)
        item.add_asset(name, asset)
    return item, files


def stacked(*scenes):
    """The scenes as the dates of a stackstac cube."""
    items = [stac_item(scene, day)[0] for day, scene in enumerate(scenes, 1)]
    with rasterio.open(scenes[0]) as dataset:
        bounds = tuple(dataset.bounds)
    plain = [item.to_dict(transform_hrefs=False) for item in items]
    return stackstac.stack(plain, epsg=32618, resolution=10, bounds=bounds, chunksize=64)


def counted(cube, log):
    """The cube, with a line added to the file `log` by any process that computes a chunk."""

    def noted(chunk, block_id=None):
        import os

        with Path(log).open("a") as file:
            file.write(f"{os.getpid()} {block_id}\n")
        return chunk

    Path(log).touch()
    return cube.copy(data=cube.data.map_blocks(noted, meta=np.empty((0,) * cube.ndim, cube.dtype)))


def counts(log):
    """How often the most computed chunk was, and the processes that computed any."""
    lines = [line.split(" ", 1) for line in Path(log).read_text().splitlines()]
    Path(log).write_text("")
    most = np.unique([chunk for _, chunk in lines], return_counts=True)[1].max(initial=0)
    return most, {int(process) for process, _ in lines}
