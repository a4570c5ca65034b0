"""Real scenes, known damage to them, and the commands that should undo it."""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio
from click.testing import CliRunner

from rspca.frontends.cli import main

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SAMPLES = Path(__file__).parents[1] / "sample_scenes"
# The files of each scene, the bands to take (None for all), and the values that mean missing.
SCENES = {
    "Sentinel-2, 10 m": (["s2_l1c_13band/s2_B0[2348].jp2"], None, ()),
    "Sentinel-2, 20 m": (
        [f"s2_l1c_13band/s2_B{band}.jp2" for band in ("0[567]", "8A", "1[12]")],
        None,
        (),
    ),
    "Landsat 7, Olinda": (["l7_olinda/*.tif"], None, ()),
    "Landsat 7, Talca": (["l7_slcoff_talca/talca.tif"], [0, 1, 2, 3, 4, 6], (-9999, 0)),
    "Landsat 5, Pará": (["l5_para_1988/*_B[1-57].TIF"], None, (255,)),
    "Landsat 8, 41×41": (["l8_tiny_mtl/*_B[1-7].TIF"], None, ()),
    "AVIRIS, Indian Pines": (["aviris_indian_pines/indian_pines.tif"], None, ()),
    "EnMAP, Potsdam": (["enmap_potsdam/*mosaic.tif"], [*range(129), *range(135, 224)], ()),
    "MicaSense (not co-registered)": (["micasense_rededge/*.tif"], None, ()),
    "Sentinel-5P (not co-registered)": (["s5p_uv/*.tif"], None, ()),
    "MODIS NDVI (dates)": (["modis_ndvi_series/*.jp2"], None, ()),
}
MULTISPECTRAL = list(SCENES)[:5]
# No constant of the detector was chosen on these.
HELD_OUT = {
    "Landsat 7, Taizhou": (["l7_taizhou_pair/2000TM"], None, ()),
    "Landsat 7, Jülich": (["l7_julich/landsat.tif"], None, ()),
    "Landsat 7, Pennsylvania, July": (["l7_pennsylvania_pair/*07-20.tif"], None, ()),
    "Landsat 7, Pennsylvania, November": (["l7_pennsylvania_pair/*11-25.tif"], None, ()),
    "AVIRIS, Jasper Ridge": (["aviris_jasper/jasper.tif"], None, ()),
    "SAMSON": (["samson/samson.tif"], None, ()),
}
# Those that a clone has too, whole or cropped.
SAMPLED = {
    "Sentinel-2, 10 m": (["sentinel2.tif"], [0, 1, 2, 6], ()),
    "Landsat 7, Olinda": (["olinda.tif"], None, ()),
    "Landsat 7, Taizhou": (["taizhou/2000.tif"], None, ()),
    "AVIRIS, Indian Pines": (["aviris.tif"], None, ()),
}


def at_hand(folder, names):
    """All these scenes if there is a folder of them, and otherwise those among the samples."""
    return [name for name in names if folder or name in SAMPLED]


def load(folder, name):
    """A scene as a masked (band, y, x) array in its stored type; without a folder, its sample."""
    patterns, bands, missing = (SCENES | HELD_OUT if folder else SAMPLED)[name]
    folder = folder or SAMPLES
    cube = np.concatenate([read(path) for one in patterns for path in sorted(folder.glob(one))])
    values = cube[bands or slice(None)]
    return np.ma.masked_array(values, np.isin(values, missing), fill_value=(*missing, 0)[0])


def read(path):
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(path) as dataset,
    ):
        return dataset.read()


def through(command, cube, *options):
    """Run an rspca command on a cube, masked or not. Returns the output and the summary."""
    count, height, width = cube.shape
    nodata = cube.fill_value if np.ma.is_masked(cube) else None
    with tempfile.TemporaryDirectory() as folder:
        scene, output = Path(folder, "scene.tif"), Path(folder, "output.tif")
        grid = "EPSG:32618", rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000)
        with rasterio.open(
            scene, "w", "GTiff", width, height, count, *grid, cube.dtype, nodata,
            photometric="minisblack",
        ) as dataset:  # fmt: skip
            dataset.write(np.ma.filled(cube))
        arguments = [command, scene, "-o", output, "--json", "--quiet", *options]
        result = CliRunner().invoke(main, list(map(str, arguments)))
        if result.exit_code:
            raise RuntimeError(result.output)
        return read(output), json.loads(result.stdout)


def changed(cube, *options):
    """True at the samples that `rspca clean` changes."""
    return through("clean", cube, *options)[0] != np.ma.filled(cube)


def deviations(cube):
    return np.array([band.std(dtype=float) for band in cube])[:, None, None]


def full_scale(cube):
    return 1 if cube.dtype.kind == "f" else np.iinfo(cube.dtype).max


def _where_valid(cube, damaged):
    """`damaged`, missing where `cube` is."""
    missing = np.ma.getmaskarray(cube)
    return np.ma.masked_array(damaged, missing, fill_value=np.ma.asarray(cube).fill_value)


def impulses(cube, rng, *, rate, sizes=(3, 8), share=1 / 3, together=False, run=1):
    """Move `rate` of the samples in `share` of the bands by `sizes` deviations, up or down.

    A move goes up if down would leave the positive numbers. `together` hits the same pixels in
    each band; `run` samples in a row are moved alike.
    """
    values, spread, hits = np.ma.filled(cube), deviations(cube).ravel(), None
    noisy, top = values.copy(), full_scale(cube)
    for band in rng.choice(len(cube), round(share * len(cube)), replace=False):
        if hits is None or not together:
            hits = np.nonzero(rng.random(cube.shape[1:])[:, run - 1 :] < rate / run)
        moves = rng.uniform(*sizes, len(hits[0])) * spread[band]
        down = (rng.random(len(moves)) < 0.5) | (values[band][hits] + moves > top)
        moves[down & (values[band][hits] > moves)] *= -1
        for shift in range(run):
            at = band, hits[0], hits[1] + shift
            moved = values[at] + moves
            noisy[at] = moved if cube.dtype.kind == "f" else np.clip(np.rint(moved), 1, top)
    return _where_valid(cube, noisy)


def salt_and_pepper(cube, rng, *, every_band, rate=0.005):
    """Set `rate` of the pixels to 0 or full scale, in one band or in all."""
    noisy = np.ma.filled(cube).copy()
    hits = rng.random(cube.shape[1:]) < rate
    ends = rng.choice([0, full_scale(cube)], hits.sum())
    for band in range(len(cube)) if every_band else [rng.integers(len(cube))]:
        noisy[band, hits] = ends
    return _where_valid(cube, noisy)


def bright_points(cube, rng, *, bands, sizes=(8, 20), width=0.4, spacing=12, count=300, fine=1):
    """Add points of `sizes` deviations in all, at any position, spread by a Gaussian of `width`.

    The Gaussian is taken at `fine`² places in each pixel. Returns the cube, and the rows and
    columns of the 3×3 pixels around each point as (point, 9) arrays.
    """
    lit, spread = np.ma.filled(cube).astype(float), deviations(cube)[bands]
    whole = ~np.ma.getmaskarray(cube).any(axis=0)
    places = np.argwhere(whole[6:-6:spacing, 6:-6:spacing]) * spacing + 6
    places = rng.permutation(places)[:count]
    steps = (np.arange(5 * fine) + 0.5) / fine - 2.5
    for y, x in places:
        bells = np.exp(-0.5 * ((steps - rng.uniform(-0.5, 0.5, (2, 1))) / width) ** 2)
        shape = np.outer(*bells.reshape(2, 5, fine).sum(axis=2))
        lit[bands, y - 2 : y + 3, x - 2 : x + 3] += (
            rng.uniform(*sizes) * spread * shape / shape.sum()
        )
    if cube.dtype.kind != "f":
        lit = np.minimum(np.rint(lit), full_scale(cube))
    around = places.T[..., None] + np.mgrid[-1:2, -1:2].reshape(2, 1, 9)
    return _where_valid(cube, lit.astype(cube.dtype)), tuple(around)


def surround(cube, side, top, left, water=None):
    """A cube set in a square of missing data, or of `water` (a small cube) mirrored over it."""
    if water is None:
        scene = np.ma.masked_array(
            np.zeros((len(cube), side, side), cube.dtype), True, fill_value=0
        )
    else:
        scene = np.pad(water, [(0, 0), *((0, side - one) for one in water.shape[1:])], "symmetric")
    part = np.s_[:, top : top + cube.shape[1], left : left + cube.shape[2]]
    scene[part] = cube
    return scene, part


def hot_pixel(cube, rng):
    """Set one valid sample to full scale, which must move it by three deviations."""
    noisy = np.ma.filled(cube).copy()
    far = np.ma.filled(cube <= full_scale(cube) - 3 * deviations(cube), False)
    noisy.flat[rng.choice(np.flatnonzero(far))] = full_scale(cube)
    return _where_valid(cube, noisy)


def accuracy(flags, noisy, cube, least=0, excused=False):
    """Precision, and recall among the samples moved by at least `least` deviations."""
    moved = np.abs(np.ma.filled(noisy).astype(np.float32) - np.ma.filled(cube))
    right, wrong = (flags & (moved > 0)).sum(), (flags & (moved == 0) & ~np.asarray(excused)).sum()
    counted = (moved > 0) & (moved >= least * deviations(cube))
    return right / max(right + wrong, 1), flags[counted].mean()


def make_holes(shape, rng):
    """Specks on 1% of the pixels, three-row lines, and 16×16 patches; none on the edge."""
    specks, lines, patches = (np.zeros(shape, bool) for _ in range(3))
    specks[1:-1, 1:-1] = rng.random((shape[0] - 2, shape[1] - 2)) < 0.01
    for top in range(rng.integers(4, 16), shape[0] - 6, 24):
        lines[top : top + 3] = True
    for top in range(2, shape[0] - 32, 48):
        for left in range(2, shape[1] - 32, 48):
            y, x = np.array([top, left]) + rng.integers(0, 16, 2)
            patches[y : y + 16, x : x + 16] = True
    return {"specks": specks, "lines": lines, "patches": patches}


def fill_band(cube, band, hole, *options):
    """What `rspca fill` makes of a float cube's band once `hole` is cut out of it."""
    damaged = cube.copy()
    damaged[band, hole] = np.nan
    return through("fill", damaged, *options)[0][band]


def composite_gain(cube, noisy):
    """RMS distance between the composites of the two without cleaning, over that with it."""
    distances = []
    for options in (["--no-clean"], []):
        first, second = (through("composite", one, *options)[0] for one in (cube, noisy))
        distances.append(np.sqrt(np.mean((first.astype(float) - second) ** 2)))
    return distances[0] / distances[1]


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        cells = (cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def save_panels(name, rows, credit):
    """Draw rows of titled images, the grey ones on the stretch of their row's first."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 2.7 * len(rows) + 0.4), layout="constrained")
    grey = colormaps["gray"].with_extremes(bad="#d95f02")
    for panels, images in zip(figure.subplots(len(rows), 3, squeeze=False), rows, strict=True):
        low, high = np.nanpercentile(next(iter(images.values())), [2, 98])
        for panel, (title, image) in zip(panels, images.items(), strict=True):
            panel.imshow(image, grey, vmin=low, vmax=high, interpolation="nearest")
            panel.set_title(title, fontsize=10)
            panel.set_axis_off()
    figure.supxlabel(credit, fontsize=8)
    figure.savefig(IMAGES / name, dpi=100)
