"""What the speed benchmark compares with, where no PCA peer does the job.

python baselines.py io IN OUT READS [LIKE] | median IN OUT | fillnodata IN OUT | mnf IN OUT
                    | nspi IN OUT REFERENCE PEER_FILE
"""

import os
import runpy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.update(GTIFF_DIRECT_IO="YES", GDAL_CACHEMAX="64")

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

THREADS = 2


def windows(dataset):
    """Whole blocks of the file, about 8 MB at a time."""
    rows, columns = dataset.block_shapes[0]
    pixels = 8_000_000 // (dataset.count * np.dtype(dataset.dtypes[0]).itemsize)
    columns = min(max(pixels // rows // columns, 1) * columns, dataset.width)
    rows *= max(pixels // rows // columns, 1)
    return [
        Window(x, y, min(columns, dataset.width - x), min(rows, dataset.height - y))
        for y in range(0, dataset.height, rows)
        for x in range(0, dataset.width, columns)
    ]


def io(source, target, reads, like=None):
    """No maths: read the input so many times on two threads, and write a file like `like`."""
    files = sorted(Path(source).iterdir()) if Path(source).is_dir() else [source]
    turns = [(file, n) for _ in range(int(reads)) for file in files for n in range(THREADS)]

    def read(file, share):
        with rasterio.open(file) as dataset:
            for window in windows(dataset)[share::THREADS]:
                out = None
                if dataset.interleaving == rasterio.enums.Interleaving.pixel:
                    out = np.empty((window.height, window.width, dataset.count), dataset.dtypes[0])
                    out = out.transpose(2, 0, 1)
                dataset.read(window=window, out=out)

    writer = threading.Thread(target=write_like, args=(like, target))
    with ThreadPoolExecutor(THREADS) as pool:
        writer.start()
        list(pool.map(read, *zip(*turns, strict=True)))
        writer.join()


def write_like(like, target):
    """One real block of `like`, over and over, so that it compresses as that file does."""
    if like is None:
        return
    with rasterio.open(like) as model:
        profile, blocks, structure = model.profile, windows(model), model.tags(ns="IMAGE_STRUCTURE")
        values = model.read(window=blocks[len(blocks) // 2])
    values = np.pad(
        values,
        [(0, 0), (0, blocks[0].height - values.shape[1]), (0, blocks[0].width - values.shape[2])],
        "reflect",
    )
    cog, packing = structure.get("LAYOUT") == "COG", {"num_threads": THREADS}
    compress = profile.pop("compress", "none")
    if compress != "none" and not cog:
        packing |= {
            "compress": compress,
            "zlevel": 1,
            "zstd_level": 1,
            "predictor": structure.get("PREDICTOR", 1),
        }
    first = target + ".plain.tif" if cog else target
    with rasterio.open(first, "w", **profile, **packing, bigtiff="if_safer") as out:
        for window in blocks:
            out.write(values[:, : window.height, : window.width], window=window)
    if cog:
        options = {} if compress == "none" else {"level": 1, "predictor": "yes"}
        rasterio.shutil.copy(
            first,
            target,
            "COG",
            compress=compress,
            overview_resampling="average",
            **options,
            **packing,
        )


def by_band(source, target, change):
    with (
        rasterio.open(source) as scene,
        rasterio.open(target, "w", **scene.profile | {"interleave": "band"}) as out,
    ):
        for band in scene.indexes:
            out.write(change(scene.read(band), scene.nodata), band)


def median(source, target):
    from scipy.ndimage import median_filter

    by_band(source, target, lambda band, _: median_filter(band, 3))


def fillnodata(source, target):
    from rasterio.fill import fillnodata

    by_band(source, target, lambda band, nodata: fillnodata(band, band != nodata, 32))


def nspi(source, target, reference, peer):
    """In strips with a margin as wide as its search, so that the scene need not fit in memory."""
    fill = runpy.run_path(peer)["nspi"]
    with (
        rasterio.open(source) as scene,
        rasterio.open(reference) as other,
        rasterio.open(target, "w", **scene.profile) as out,
    ):
        for top in range(0, scene.height, 1024):
            first, end = max(top - 44, 0), min(top + 1024, scene.height)
            around = Window(0, first, scene.width, min(end + 44, scene.height) - first)
            values, date = scene.read(window=around), other.read(window=around)
            hole = (values[0] == scene.nodata) & (date[0] != other.nodata)
            filled = fill(values, hole, date)[:, top - first : end - first]
            out.write(
                filled.round().astype(values.dtype), window=Window(0, top, scene.width, end - top)
            )


def mnf(source, target):
    """Spectral Python's, keeping 20 components. It cannot leave the collar out of the noise."""
    import spectral

    with rasterio.open(source) as scene:
        image, profile = scene.read().transpose(1, 2, 0).astype("float32", order="C"), scene.profile
    result = spectral.mnf(spectral.calc_stats(image), spectral.noise_from_diffs(image))
    scores = result.reduce(image, num=20).real.transpose(2, 0, 1).astype("float32")
    with rasterio.open(
        target, "w", **profile | {"count": 20, "dtype": "float32", "interleave": "band"}
    ) as out:
        out.write(scores)


if __name__ == "__main__":
    {job.__name__: job for job in (io, median, fillnodata, nspi, mnf)}[sys.argv[1]](*sys.argv[2:])
