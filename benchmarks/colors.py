"""How the composite compares with standard false colour on real scenes, as a Markdown table.

python -m benchmarks.colors [SCENES_DIR] [--pictures FOLDER]

Without the folder, it takes the sample scenes.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.image import imsave
from scipy.stats import entropy, spearmanr

import rspca
from benchmarks.damage import SAMPLES
from rspca.kernels.fit.color import cielab

ETM = {"sensor": "landsat-etm"}
# The scenes on which the orientation's constants were chosen, and then the others.
CHOSEN_ON = {
    "Landsat 7, Olinda": ("l7_olinda", ETM),
    "Landsat 7, Jülich": ("l7_julich", ETM),
    "Landsat 5, Pará": ("l5_para_1988", {}),
    "Landsat 7, Taizhou 2000": ("l7_taizhou_pair/2000TM", {}),
    "Landsat 7, Pennsylvania in July": ("l7_pennsylvania_pair/etm_2002-07-20.tif", {}),
    "Landsat 7, Pennsylvania in November": ("l7_pennsylvania_pair/etm_2002-11-25.tif", {}),
    "Landsat 8, Hesse": ("l8_tiny_mtl", {}),
    "Landsat 5, dry land and cloud": ("l5_c2_l2_tiny", {}),
    "Sentinel-2, half sea": ("s2_l1c_13band", {}),
    "AVIRIS, Indian Pines": ("aviris_indian_pines/indian_pines.tif", {}),
    "SAMSON": ("samson/samson.tif", {}),
}
OTHERS = {
    "Landsat 7, Talca": ("l7_slcoff_talca/talca.tif", {}),
    "Landsat 7, Taizhou 2003": ("l7_taizhou_pair/2003TM", {}),
    "Landsat 7, Hesse": ("l7_tiny_mtl", {}),
    "AVIRIS, Jasper Ridge": ("aviris_jasper/jasper.tif", {}),
    "EnMAP, Potsdam": ("enmap_potsdam/enmap_potsdam_mosaic.tif", {}),
    "MicaSense, orchards": ("micasense_rededge", {"wavelengths": "475,560,668,840,717"}),
}
SAMPLED = {
    name: (name, {}) for name in ("olinda.tif", "sentinel2.tif", "aviris.tif", "taizhou/2003.tif")
}
MOST_PIXELS, PAIRS = 400_000, 50_000


class Score(NamedTuple):
    hue: float  # of vegetation, in degrees
    chroma: float  # of vegetation
    distances: float  # rank correlation of differences in colour and in spectrum
    colours: float  # how many cells of CIELAB, five units wide, are in use


def false_color_bands(wavelengths):
    return [int(np.abs(np.asarray(wavelengths) - nm).argmin()) for nm in (835, 660, 560)]


def false_color(cube, wavelengths):
    """Near infrared, red and green from 0 to 255, between their 2nd and 98th percentiles."""
    bands = cube[false_color_bands(wavelengths)].astype(float)
    low, high = np.nanpercentile(bands, [2, 98], axis=(1, 2), keepdims=True)
    return 255 * np.clip((bands - low) / (high - low), 0, 1)


def score(cube, wavelengths, picture):
    """Score a (3, y, x) picture from 0 to 255 of a (band, y, x) cube with NaN where missing."""
    rng = np.random.default_rng(1)
    rows, columns = rng.permutation(np.argwhere(np.isfinite(cube).all(axis=0)))[:MOST_PIXELS].T
    spectra = cube[:, rows, columns].astype(float)
    colors = cielab(picture[:, rows, columns] / 255)

    infrared, red, _ = spectra[false_color_bands(wavelengths)]
    bright = np.flatnonzero(infrared > np.median(infrared))
    greenest = bright[np.argsort(red[bright] / infrared[bright])[: len(red) // 10]]
    leaf = complex(*np.median(colors[1:, greenest], axis=1))

    one, other = rng.integers(len(red), size=(2, PAIRS))
    gaps = [np.linalg.norm(side[:, one] - side[:, other], axis=0) for side in (spectra, colors)]
    _, counts = np.unique((colors.T // 5) @ [1e4, 1e2, 1], return_counts=True)
    return Score(np.angle(leaf, deg=True), abs(leaf), spearmanr(*gaps)[0], np.exp(entropy(counts)))


def compare(scene, options, saved_as=None):
    """The scores of false colour and of the default composite."""
    cube = rspca.open(scene, **options)
    values, wavelengths = cube.values, cube.wavelength.values
    pictures = false_color(values, wavelengths), cube.rspca.composite().values
    if saved_as:
        imsave(saved_as, np.nan_to_num(np.dstack(pictures)).transpose(1, 2, 0) / 255)
    return [score(values, wavelengths, picture) for picture in pictures]


def averages(pairs):
    standard, ours = np.array(pairs).transpose(1, 2, 0)
    gain = np.exp(np.log(ours[3] / standard[3]).mean())
    return f" | | {standard[2].mean():.2f} → {ours[2].mean():.2f} | {gain:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path, nargs="?")
    parser.add_argument("--pictures", type=Path, help="a folder for each pair of pictures")
    arguments = parser.parse_args()
    print("| scene | hue | chroma | distances | colours |\n|---|--:|--:|--:|--:|")
    every = []
    sets = {"Chosen on": CHOSEN_ON, "Not chosen on": OTHERS}
    for title, scenes in (sets if arguments.scenes else {"Samples": SAMPLED}).items():
        for name, (path, options) in scenes.items():
            file = arguments.pictures and arguments.pictures / f"{name.replace('/', ' ')}.jpg"
            every.append(pair := compare((arguments.scenes or SAMPLES) / path, options, file))
            old, new = pair
            print(
                f"| {name} | {old.hue:.0f}° → {new.hue:.0f}° | {new.chroma / old.chroma:.2f}× | "
                f"{old.distances:.2f} → {new.distances:.2f} | {new.colours / old.colours:.2f}× |"
            )
        print(f"| **{title}: the {len(scenes)} above** |{averages(every[-len(scenes) :])} |")
    print(f"| **All** |{averages(every)} |")


if __name__ == "__main__":
    main()
