"""What the speed benchmark compares with.

python baselines.py numpy IN OUT | io IN OUT READS [LIKE] | median IN OUT | fillnodata IN OUT
                    | mnf IN OUT | nspi IN OUT REFERENCE PEER_FILE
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


def numpy(source, target):
    """Three principal components as float32, as a careful script would stream them."""
    with rasterio.open(source) as scene:

        def blocks():
            for window in windows(scene):
                values = scene.read(window=window).reshape(scene.count, -1)
                valid = np.ones(values.shape[1], bool)
                if scene.nodata is not None:
                    valid = (values != values.dtype.type(scene.nodata)).all(axis=0)
                yield window, values.astype(np.float32), valid

        count, total, products, shift = 0, 0, 0, None
        for _, values, valid in blocks():
            if valid.any():
                # Near the mean, so that float32 sums over one block keep their digits.
                shift = values[:, valid].mean(axis=1, keepdims=True) if shift is None else shift
                values -= shift
                if not valid.all():
                    values *= valid
                count += np.count_nonzero(valid)
                total += values.sum(axis=1).astype(float)
                products += (values @ values.T).astype(float)
        covariance = products - np.outer(total, total) / count
        weights = np.linalg.eigh(covariance)[1].T[:-4:-1].astype(np.float32)
        mean = (shift + total[:, None] / count).astype(np.float32)
        layout = {"count": 3, "dtype": "float32", "nodata": np.nan, "interleave": "band"}
        with rasterio.open(target, "w", **scene.profile | layout | {"compress": "none"}) as out:
            for window, values, valid in blocks():
                values -= mean
                scores = weights @ values
                np.copyto(scores, np.nan, where=~valid)
                out.write(scores.reshape(3, window.height, window.width), window=window)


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
    jobs = {job.__name__: job for job in (numpy, io, median, fillnodata, nspi, mnf)}
    jobs[sys.argv[1]](*sys.argv[2:])
