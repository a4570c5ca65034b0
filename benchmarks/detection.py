"""Precision, recall and false alarms of `rspca clean` on real scenes, as Markdown tables.

    python -m benchmarks.detection [SCENES_DIR [PEERS_DIR]] [--seeds N] [--pictures]

PEERS_DIR holds `fill.py`, with its median and Hampel tests. Without the folders, it takes the
sample scenes and the tests of peers.py.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import damage
from benchmarks.damage import MULTISPECTRAL, accuracy, changed, impulses, salt_and_pepper
from benchmarks.peers import load

PINES = "AVIRIS, Indian Pines"
# The noise, and the least move (in deviations) that counts toward recall.
CASES = {
    "3–8 σ, 0.1%": (partial(impulses, rate=0.001), 0),
    "3–8 σ, 1%": (partial(impulses, rate=0.01), 0),
    "salt and pepper, one band": (partial(salt_and_pepper, every_band=False), 3),
    "salt and pepper, all bands": (partial(salt_and_pepper, every_band=True), 3),
    "runs of three, 1%": (partial(impulses, rate=0.01, run=3), 0),
    "1.5–3 σ, 1%": (partial(impulses, rate=0.01, sizes=(1.5, 3)), 0),
    **{f"3–8 σ, {rate:.0%}": (partial(impulses, rate=rate), 0) for rate in (0.05, 0.2, 0.5)},
    "3–8 σ, 50%, all bands": (partial(impulses, rate=0.5, share=1), 0),
    "salt and pepper, 50%": (partial(salt_and_pepper, every_band=False, rate=0.5), 3),
    "whole pixels, 0.1%": (partial(impulses, rate=0.001, share=1, together=True), 0),
}
# The bands that a bright point is in, and those that also hold 1% impulses.
POINTS = {
    "fires, last two bands": (np.s_[-2:], np.s_[:0]),
    "roofs, all bands": (np.s_[:], np.s_[:0]),
    "fires, last band only": (np.s_[-1:], np.s_[:0]),
    "fires in bands with impulses": (np.s_[-2:], np.s_[-2:]),
}
PINES_CASES = {
    f"3–8 σ, {rate:.0%}, {label}": partial(impulses, rate=rate, share=share)
    for share, label in ((1 / 3, "a third of the bands"), (1, "all bands"))
    for rate in (0.01, 0.05)
}


def middle(cube, side=500):
    """The part of a large scene that noise is added to."""
    top, left = (max(extent - side, 0) // 2 for extent in cube.shape[1:])
    return cube[:, top : top + side, left : left + side]


def by_band(peer, cube):
    """A peer, which knows no missing data, on each band with its median in the gaps."""
    bands = (band.astype(np.float32).filled(np.ma.median(band)) for band in cube)
    return np.stack([peer(band) for band in bands]) & ~cube.mask


def worst(cube, noise, seeds, method=changed, least=0, excused=False):
    """The lowest precision and the lowest recall over the seeds."""
    trials = (noise(cube, np.random.default_rng(seed)) for seed in range(seeds))
    found = [accuracy(method(noisy), noisy, cube, least, excused) for noisy in trials]
    return "{:.3f} / {:.3f}".format(*np.min(found, axis=0))


def hot_pixels(cube, trials=10):
    noisy = (damage.hot_pixel(cube, np.random.default_rng(seed)) for seed in range(trials))
    return f"{sum(changed(one)[one.data != cube.data].any() for one in noisy)} of {trials}"


def points_kept(cube, bands, noisy_bands, seeds):
    """The least share of bright points of which no sample changes in the 3×3 pixels around."""
    shares = []
    for rng in map(np.random.default_rng, range(seeds)):
        lit, around = damage.bright_points(cube, rng, bands=bands)
        hits = np.zeros(cube.shape, bool)
        hits[noisy_bands] = True
        hits[:, *around] = False
        noisy = impulses(cube, rng, rate=0.01, share=1)
        hits &= noisy.data != cube.data
        lit.data[hits] = noisy.data[hits]
        shares.append(1 - changed(lit)[:, *around].any(axis=(0, 2)).mean())
    return f"{min(shares):.3f}"


def least_gain(cube, seeds):
    noisy = (impulses(cube, np.random.default_rng(seed), rate=0.01) for seed in range(seeds))
    return f"{min(damage.composite_gain(cube, one) for one in noisy):.0f}×"


def accuracy_rows(cubes, peers, seeds):
    for case, (noise, least) in CASES.items():
        yield case, *(worst(cube, noise, seeds, least=least) for cube in cubes)
    yield "one hot pixel", *map(hot_pixels, cubes)
    for case, bands in POINTS.items():
        yield f"kept: {case}", *(points_kept(cube, *bands, seeds) for cube in cubes)
    yield "composite nearer the original's", *(least_gain(cube, seeds) for cube in cubes)
    case, (noise, _) = next(iter(CASES.items()))
    for name, peer in peers.items():
        yield f"{name} test: {case}", *(worst(cube, noise, 1, peer) for cube in cubes)


def print_tables(folder, peers, seeds):
    scenes = damage.at_hand(folder, damage.SCENES | damage.HELD_OUT)
    cubes = {name: damage.load(folder, name) for name in scenes}
    methods = {"rspca": changed} | peers
    rows = (
        (name, *(1e5 * method(cube).sum() / cube.count() for method in methods.values()))
        for name, cube in cubes.items()
    )
    damage.print_table(["changed per 100,000, with nothing added", *methods], rows)

    for group in (damage.HELD_OUT, MULTISPECTRAL):
        names = damage.at_hand(folder, group)
        rows = accuracy_rows([middle(cubes[name]) for name in names], peers, seeds)
        damage.print_table(["precision / recall", *names], rows)

    pines, excused = cubes[PINES], changed(cubes[PINES])
    rows = (
        (case, worst(pines, noise, seeds, excused=excused)) for case, noise in PINES_CASES.items()
    )
    damage.print_table(["precision / recall", PINES], rows)


def draw(folder):
    from scipy.ndimage import median_filter

    cube = damage.load(folder, "Landsat 7, Olinda")
    noisy = impulses(cube, np.random.default_rng(0), rate=0.01, share=1)
    part = np.s_[2, 160:280, 200:320]
    images = {
        "Red band, 1% impulses": noisy.data[part],
        "3×3 median": median_filter(noisy.data[part], 3),
        "rspca clean": damage.through("clean", noisy)[0][part],
    }
    damage.save_panels("detection.png", [images], "Landsat 7, USGS; from stars (Apache-2.0).")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path, nargs="?")
    parser.add_argument("peers", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--pictures", action="store_true", help="also redraw the manual's picture")
    arguments = parser.parse_args()
    functions = load(arguments.peers, "fill.py")
    peers = {name: partial(by_band, functions[name.lower()]) for name in ("median", "Hampel")}
    if arguments.pictures:
        draw(arguments.scenes)
    print_tables(arguments.scenes, peers, arguments.seeds)


if __name__ == "__main__":
    main()
