"""Precision, recall and false alarms of impulse detection on real scenes, as Markdown tables.

python benchmarks/detection.py SCENES_DIR PEERS_DIR [--seed N]
"""

import argparse
import runpy
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio

from rspca.kernels import Array
from rspca.kernels.impulses import calibrate, find_impulses, sample_windows

Method = Callable[[Array, Array], Array]
Noise = Callable[[Array, Array, np.random.Generator], Array]

REFLECTIVE_TM = "123457"
# Files, the bands to take from them, and the values that stand for missing data.
MULTISPECTRAL = {
    "Sentinel-2, 10 m": (
        [f"s2_l1c_13band/s2_B{b}.jp2" for b in ("02", "03", "04", "08")],
        None,
        (),
    ),
    "Sentinel-2, 20 m": (
        [f"s2_l1c_13band/s2_B{b}.jp2" for b in ("05", "06", "07", "8A", "11", "12")],
        None,
        (),
    ),
    "Landsat 7, Olinda": (["l7_olinda/*.tif"], None, ()),
    "Landsat 7, Talca": (["l7_slcoff_talca/talca.tif"], [0, 1, 2, 3, 4, 6], (-9999, 0)),
    "Landsat 5, Pará": ([f"l5_para_1988/*_B{b}.TIF" for b in REFLECTIVE_TM], None, (255,)),
}
SMALL = {
    "Landsat 8, 41×41": ([f"l8_tiny_mtl/*_B{b}.TIF" for b in "1234567"], None, ()),
    "Landsat 7, 41×41": ([f"l7_tiny_mtl/*_B{b}.TIF" for b in REFLECTIVE_TM], None, ()),
    "Landsat 8, shrunk": ([f"l8_c2_l2_tiny/*_SR_B{b}.TIF" for b in "1234567"], None, (0,)),
}
OTHERS = {
    "Sentinel-2, 60 m": ([f"s2_l1c_13band/s2_B{b}.jp2" for b in ("01", "09", "10")], None, ()),
    "Sentinel-2, B08 alone": (["s2_l1c_13band/s2_B08.jp2"], None, ()),
    "MicaSense, not co-registered": (
        [f"micasense_rededge/IMG_0001_{b}.tif" for b in "12345"],
        None,
        (),
    ),
    "EnMAP": (["enmap_potsdam/enmap_potsdam_mosaic.tif"], None, (-32768,)),
}
PINES = (["aviris_indian_pines/indian_pines.tif"], None, ())


def load(
    folder: Path, patterns: list[str], bands: list[int] | None, missing: tuple[float, ...]
) -> tuple[Array, Array]:
    layers = []
    for pattern in patterns:
        with rasterio.open(next(folder.glob(pattern))) as dataset:
            layers.append(dataset.read())
    values = np.concatenate(layers)[bands or slice(None)]
    return values, ~np.isin(values, missing)


def rspca(values: Array, valid: Array) -> Array:
    parts = [
        np.s_[:, top : top + height, left : left + width]
        for top, left, height, width in sample_windows(
            values.shape[1], values.shape[2], len(values)
        )
    ]
    found = find_impulses(values, valid, calibrate([(values[p], valid[p]) for p in parts]))
    flags = np.zeros(values.shape, bool)
    flags[found.band, found.row, found.col] = True
    return flags


def by_band(peer: Callable[[Array], Array], values: Array, valid: Array) -> Array:
    """A peer, which knows no missing data, on each band with its median in the gaps."""
    filled = (
        np.where(ok, band, np.median(band[ok]) if ok.any() else 0).astype(np.float32)
        for band, ok in zip(values, valid, strict=True)
    )
    return np.stack([peer(band) for band in filled]) & valid


def deviations(values: Array, valid: Array) -> Array:
    return np.array([band[ok].std() for band, ok in zip(values, valid, strict=True)])


def impulses(
    values: Array,
    valid: Array,
    rng: np.random.Generator,
    *,
    rate: float,
    sizes: tuple[float, float] = (3, 8),
    share: float = 1 / 3,
    together: bool = False,
    run: int = 1,
) -> Array:
    """Move `rate` of the samples in `share` of the bands by `sizes` deviations, up or down.

    A move goes up if down would leave the positive numbers. `together` hits the same pixels in
    each band; `run` samples in a row are moved alike.
    """
    noisy, top = values.copy(), np.iinfo(values.dtype).max
    spread, hits = deviations(values, valid), None
    for band in rng.choice(len(values), round(share * len(values)), replace=False):
        if hits is None or not together:
            hits = np.nonzero(rng.random(values.shape[1:])[:, run - 1 :] < rate / run)
        moves = rng.uniform(*sizes, len(hits[0])) * spread[band]
        down = (rng.random(len(moves)) < 0.5) | (values[band][hits] + moves > top)
        moves[down & (values[band][hits] - moves >= 1)] *= -1
        for shift in range(run):
            at = band, hits[0], hits[1] + shift
            noisy[at] = np.clip(np.rint(values[at] + moves), 1, top)
    return np.where(valid, noisy, values)


def salt_and_pepper(
    values: Array, valid: Array, rng: np.random.Generator, *, every_band: bool
) -> Array:
    """Set 0.5% of the pixels to 0 or the type's maximum, in one band or in all."""
    noisy = values.copy()
    hits = rng.random(values.shape[1:]) < 0.005
    ends = rng.choice([0, np.iinfo(values.dtype).max], hits.sum())
    for band in range(len(values)) if every_band else [rng.integers(len(values))]:
        noisy[band, hits] = ends
    return np.where(valid, noisy, values)


def hot_pixel(values: Array, valid: Array, rng: np.random.Generator) -> Array:
    noisy = values.copy()
    noisy.flat[rng.choice(np.flatnonzero(valid))] = np.iinfo(values.dtype).max
    return noisy


# Name, noise, and the least move (in deviations) that counts toward recall.
CASES: list[tuple[str, Noise, float]] = [
    ("3–8 σ, 0.1%", partial(impulses, rate=0.001), 0),
    ("3–8 σ, 1%", partial(impulses, rate=0.01), 0),
    ("salt and pepper, one band", partial(salt_and_pepper, every_band=False), 3),
    ("salt and pepper, all bands", partial(salt_and_pepper, every_band=True), 3),
    ("3–8 σ, 1%, same pixels", partial(impulses, rate=0.01, together=True), 0),
    ("3–8 σ, 1%, runs of three", partial(impulses, rate=0.01, run=3), 0),
    ("1.5–3 σ, 1%", partial(impulses, rate=0.01, sizes=(1.5, 3)), 0),
    ("3–8 σ, 0.1%, whole pixels", partial(impulses, rate=0.001, share=1, together=True), 0),
]
PINES_CASES: list[tuple[str, Noise, float]] = [
    (f"3–8 σ, {rate:.0%}, {label}", partial(impulses, rate=rate, share=share), 0)
    for share, label in ((1 / 3, "a third of the bands"), (1, "all bands"))
    for rate in (0.01, 0.05)
]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    row(*cells)
    print("|---" * len(cells) + "|")


def accuracy(
    scene: tuple[Array, Array], noise: Noise, least: float, methods: dict[str, Method], seed: int,
    excused: dict[str, Array] | None = None,
) -> list[str]:  # fmt: skip
    """The number of impulses, then each method's precision / recall."""
    values, valid = scene
    noisy = noise(values, valid, np.random.default_rng(seed))
    moved = np.abs(noisy.astype(np.float32) - values)
    counted = (moved > 0) & (moved >= least * deviations(values, valid)[:, None, None])
    cells = [str(counted.sum())]
    for name, method in methods.items():
        flags = method(noisy, valid)
        right, wrong = flags & (moved > 0), flags & (moved == 0)
        if excused:
            wrong &= ~excused[name]
        precision = right.sum() / max(right.sum() + wrong.sum(), 1)
        cells.append(f"{precision:.3f} / {flags[counted].mean():.3f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("peers", type=Path, help="the folder that holds fill.py")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true", help="much quicker")
    args = parser.parse_args()
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    peers = runpy.run_path(str(args.peers / "fill.py"))
    methods: dict[str, Method] = {"rspca": rspca}
    if not args.no_peers:
        methods |= {name: partial(by_band, peers[name]) for name in ("median", "hampel")}
    files = MULTISPECTRAL | SMALL | OTHERS | {"Indian Pines": PINES}
    scenes = {name: load(args.scenes, *spec) for name, spec in files.items()}

    header("Samples flagged per 100,000, with nothing added", "scene", "samples", *methods)
    for name, (values, valid) in scenes.items():
        rates = (f"{1e5 * run(values, valid).sum() / valid.sum():.2f}" for run in methods.values())
        row(name, f"{valid.sum():,}", *rates)

    header("Precision / recall", "noise", "scene", "impulses", *methods)
    for case, noise, least in CASES:
        for name in MULTISPECTRAL:
            row(case, name, *accuracy(scenes[name], noise, least, methods, args.seed))
    pines = scenes["Indian Pines"]
    excused = {name: method(*pines) for name, method in methods.items()}
    for case, noise, least in PINES_CASES:
        row(case, "Indian Pines", *accuracy(pines, noise, least, methods, args.seed, excused))

    header("One hot pixel in a scene, 20 times over", "scene", "found by rspca")
    rng = np.random.default_rng(args.seed)
    for name in MULTISPECTRAL:
        values, valid = scenes[name]
        trials = (hot_pixel(values, valid, rng) for _ in range(20))
        row(name, sum(rspca(noisy, valid)[noisy != values].any() for noisy in trials))


if __name__ == "__main__":
    main()
