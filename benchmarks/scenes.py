"""Large inputs for the speed benchmark, made once by mirror-tiling real scenes.

python scenes.py NAME FOLDER [SHARED]

They come from sample_scenes/, or from the uncropped originals if a folder SHARED holds those.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import geopandas
import netCDF4
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio.windows import Window

SAMPLES = Path(__file__).parents[1] / "sample_scenes"
ORIGIN = 399960, 4200000
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}
LARGE_TILES = {"tiled": True, "blockxsize": 512, "blockysize": 512}
# Sentinel-2's bands of 10 m and 20 m, with their pixel sizes.
MSI = {"B02": 10, "B03": 10, "B04": 10, "B05": 20, "B06": 20, "B07": 20, "B08": 10, "B8A": 20,
       "B11": 20, "B12": 20}  # fmt: skip
# For each kind of scene, its sample and the original of that.
KINDS = {
    "ms": ("sentinel2.tif", "s2_l1c_13band/s2_{}.jp2"),
    "hs": ("aviris.tif", "aviris_indian_pines/indian_pines.tif"),
    "2000": ("taizhou/2000.tif", "l7_taizhou_pair/2000TM"),
    "2003": ("taizhou/2003.tif", "l7_taizhou_pair/2003TM"),
}


def read(path, **options):
    with rasterio.open(path) as dataset:
        return dataset.read(**options)


def ground(shared, kind):
    """The pixels to tile, as uint16 (band, y, x) with the bands of the kind's sample."""
    sample, original = KINDS[kind]
    if shared and kind == "ms":
        options = {"out_shape": (1, 1946, 1932), "resampling": rasterio.enums.Resampling.bilinear}
        files = (shared / "scenes" / original.format(band) for band in MSI)
        return np.concatenate([read(file, **options) for file in files])
    values = read(shared / "scenes" / original if shared else SAMPLES / sample)
    return values * np.uint16(40) if values.dtype == np.uint8 else values


def sentinel2(shared, band, size):
    """(1, y, x) of one band, at pixels of 10 m or 20 m."""
    return ground(shared, "ms")[[list(MSI).index(band)], :: size // 10, :: size // 10]


def tile(path, source, shape, change=lambda block, rows: block, size=10, like=None, **profile):
    """Write `source` mirrored over `shape`, with seeded noise and then `change` applied.

    The bands take their names and wavelengths from the file `like`.
    """
    (height, width), rng = shape, np.random.default_rng(0)
    down, across = (
        np.pad(np.arange(own), (0, side), "symmetric")[:side]
        for own, side in zip(source.shape[1:], shape, strict=True)
    )
    with rasterio.open(
        path, "w", driver="GTiff", count=len(source), height=height, width=width,
        dtype=source.dtype, crs="EPSG:32618", bigtiff="if_safer",
        transform=rasterio.transform.from_origin(*ORIGIN, size, size), **profile,
    ) as dataset:  # fmt: skip
        if like:
            with rasterio.open(like) as sample:
                dataset.descriptions = sample.descriptions
                for band in sample.indexes:
                    dataset.update_tags(band, **sample.tags(band))
        for top in range(0, height, 512):
            rows = np.arange(top, min(top + 512, height))
            block = source[:, down[rows]].take(across, axis=2)
            block += rng.integers(1, 5, block.shape, np.uint8)
            dataset.write(change(block, rows[:, None]), window=Window(0, top, width, len(rows)))


def standard(kind, side, shared, path, impulses=0, gaps=False, **profile):
    """A square uint16 scene with wavelengths, and a slanted collar over a tenth of it.

    `impulses` is the share of samples hit. `gaps` are like Landsat 7's: they widen to one side.
    """
    rng = np.random.default_rng(1)

    def damaged(block, rows):
        hits = rng.integers(block.size, size=round(impulses * block.size))
        block.flat[hits] += rng.integers(3000, 9000, len(hits), np.uint16)
        columns = np.arange(block.shape[2])
        block *= 5 * columns + rows >= len(columns)
        if gaps:
            block *= (rows + columns // 7) % 32 >= np.linspace(2, 11, len(columns))
        return block

    options = {"like": SAMPLES / KINDS[kind][0], "nodata": 0, **(profile or LARGE_TILES)}
    tile(path, ground(shared, kind), (side, side), damaged, **options)


def aerial(shared, path):
    source = read(SAMPLES / "olinda.tif")[:4].clip(0, 250)
    tile(path, source, (9000, 9000), compress="deflate", photometric="minisblack")


def thirteen(shared, path):
    source = ground(shared, "ms")[[0, *range(8), 7, 7, 8, 9]].astype("int16")
    tile(path, source, (6000, 6000), compress="zstd", predictor=2, nodata=-9999, **TILED)


def floats(shared, path):
    """224 bands: EnMAP's or, from the samples, AVIRIS's with some of them twice."""
    if shared:
        source = read(shared / "scenes/enmap_potsdam/enmap_potsdam_mosaic.tif").clip(-500)
    else:
        source = ground(None, "hs")[np.arange(224) * 200 // 224].astype("float32")
    tile(path, source, (1200, 1200), interleave="band")


def detectors(shared, path):
    """The full tile, with an offset in every column of every band and a few dead columns."""
    source, rng = ground(shared, "ms"), np.random.default_rng(1)
    offsets = rng.integers(0, 100, (len(source), 1, 10980), np.uint16)
    alive = rng.random(offsets.shape) > 0.001
    tile(path, source, (10980, 10980), lambda b, rows: (b + offsets) * alive, **LARGE_TILES)


def stripes(shared, path):
    """Slanted gaps, 7 rows in every 35, in all bands."""

    def cut(block, rows):
        return block * ((rows + np.arange(7000) // 7) % 35 >= 7)

    source = read(SAMPLES / "olinda.tif").clip(0, 250)
    tile(path, source, (7000, 7000), cut, nodata=0, **TILED)


def frames(shared, path):
    """2,000 thermograms of a cooling plate, a file each."""
    path.mkdir()
    heating, rng = (
        read(SAMPLES / "olinda.tif")[3].repeat(2, 0).repeat(2, 1)[:512, :640],
        np.random.default_rng(0),
    )
    for number in range(2000):
        frame = 3000 + heating * (100 / np.sqrt(number + 1)) + rng.integers(0, 9, heating.shape)
        with rasterio.open(
            path / f"frame{number}.tif", "w", count=1, height=512, width=640, dtype="uint16"
        ) as dataset:
            dataset.write(frame.astype("uint16"), 1)


def landsat(shared, path):
    """Seven deflated band files of a whole Landsat scene's size."""
    path.mkdir()
    for number, band in enumerate(("B02", "B02", "B03", "B04", "B8A", "B11", "B12"), 1):
        name = f"LC08_L1TP_014034_20200101_20200102_02_T1_B{number}.TIF"
        options = {"size": 30, "compress": "deflate", "predictor": 2, **TILED}
        tile(path / name, sentinel2(shared, band, 20), (7800, 7700), **options)


def jpeg2000(shared, path):
    """A whole Sentinel-2 tile's 10 m and 20 m bands, as lossless JPEG 2000."""
    path.mkdir()
    for band, size in MSI.items():
        source, plain = sentinel2(shared, band, size), path / "plain.tif"
        tile(plain, source, (109800 // size,) * 2, size=size)
        name = path / f"T18SUG_20200101T000000_{band}.jp2"
        rasterio.shutil.copy(plain, name, "JP2OpenJPEG", quality=100, reversible=True)
        plain.unlink()


def band_last(packing, shared, path):
    """The AVIRIS scene as NetCDF (y, x, wavelength), and a GeoTIFF packed alike beside it."""
    twin = path.parents[1] / f"{path.name}.tif"
    standard("hs", 2048, shared, twin, compress="deflate" if packing else "none", **LARGE_TILES)
    with rasterio.open(twin) as scene, netCDF4.Dataset(path, "w") as file:
        axes = {
            "y": scene.xy(range(scene.height), [0] * scene.height)[1],
            "x": scene.xy([0] * scene.width, range(scene.width))[0],
            "wavelength": [float(scene.tags(band)["wavelength"]) for band in scene.indexes],
        }
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = values
        cube = file.createVariable("radiance", "u2", tuple(axes), fill_value=0, **packing)
        for top in range(0, scene.height, 256):
            block = scene.read(window=Window(0, top, scene.width, 256))
            cube[top : top + 256] = block.transpose(1, 2, 0)


def polygons(shared, path):
    """10,000 fields of 20 to 80 pixels across, over the full tile."""
    rng = np.random.default_rng(0)
    x, y = ORIGIN[0] + rng.uniform(0, 109800, 10_000), ORIGIN[1] - rng.uniform(0, 109800, 10_000)
    fields = shapely.buffer(shapely.points(x, y), rng.uniform(100, 400, 10_000), quad_segs=3)
    geopandas.GeoSeries(fields, crs=32618).to_file(path, layer="fields")


def pieces(side, count, shared, path):
    """`count`² files that make up a scene of this side, cut from it in GDAL's default strips."""
    path.mkdir()
    standard("ms", side, shared, whole := path.with_name("whole.tif"))
    size = side // count
    with rasterio.open(whole) as scene:
        for number in range(count**2):
            window = Window(number % count * size, number // count * size, size, size)
            place = {"width": size, "height": size, "transform": scene.window_transform(window)}
            with rasterio.open(path / f"{number:03}.tif", "w", **scene.meta | place) as piece:
                piece.write(scene.read(window=window))
                piece.descriptions = scene.descriptions
                for band in scene.indexes:
                    piece.update_tags(band, **scene.tags(band))


MAKERS = {
    "small.tif": lambda shared, path: shutil.copyfile(SAMPLES / "olinda.tif", path),
    "tile.tif": partial(standard, "ms", 10980),
    "tile_deflate.tif": partial(standard, "ms", 10980, compress="deflate", interleave="band"),
    "tile_lzw.tif": partial(standard, "ms", 10980, compress="lzw", **LARGE_TILES),
    "tile_impulses.tif": partial(standard, "ms", 10980, impulses=1e-5),
    "tile_noisy.tif": partial(standard, "ms", 10980, impulses=1e-2),
    "tile_5060.tif": partial(standard, "ms", 5060),
    "tile_16000.tif": partial(standard, "ms", 16000),
    "aviris.tif": partial(standard, "hs", 2048),
    "2000.tif": partial(standard, "2000", 7000),
    "2000_gaps.tif": partial(standard, "2000", 7000, gaps=True),
    "2003.tif": partial(standard, "2003", 7000),
    "band_last.nc": partial(band_last, {}),
    "band_last_deflate.nc": partial(band_last, {"zlib": True, "chunksizes": (64, 64, 200)}),
    "uint8.tif": aerial,
    "int16.tif": thirteen,
    "float32.tif": floats,
    "stripes.tif": stripes,
    "tile_detectors.tif": detectors,
    "400_tiles": partial(pieces, 10980, 20),
    "frames": frames,
    "landsat": landsat,
    "jpeg2000": jpeg2000,
    "fields.gpkg": polygons,
}


def make(name, shared, folder):
    if not (folder / name).exists():
        shutil.rmtree(folder / "making", ignore_errors=True)
        (folder / "making").mkdir()
        MAKERS[name](shared, folder / "making" / name)
        (folder / "making" / name).rename(folder / name)


if __name__ == "__main__":
    make(sys.argv[1], Path(sys.argv[3]) if sys.argv[3:] else None, Path(sys.argv[2]))
