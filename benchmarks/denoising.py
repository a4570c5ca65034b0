"""`rspca denoise` and `destripe` on real scenes with planted noise, beside published methods.

    python -m benchmarks.denoising [SCENES_DIR [PEERS_DIR [NOISE_CASES]]] [--keep FILE]

Prints Markdown tables. PEERS_DIR holds `denoise.py`, which needs bm3d and algotom, and NOISE_CASES
is the script that plants the noise. The peers are slow, so `--keep` stores their scores. Without
these three, it takes the sample scenes, peers.py and noise.py.
"""

import argparse
import json
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import rasterio

import rspca
from benchmarks import noise as own_noise
from benchmarks.damage import SAMPLES, print_table
from benchmarks.peers import load

SEEDS = range(3)
HYPERSPECTRAL = {
    "jasper": "aviris_jasper/jasper.tif",
    "samson": "samson/samson.tif",
    "enmap": "enmap_potsdam/enmap_potsdam_mosaic.tif",
}
MULTISPECTRAL = {
    "sentinel2": SAMPLES / "sentinel2.tif",
    "olinda": SAMPLES / "olinda.tif",
    "julich": "l7_julich/landsat.tif",
    "taizhou": "l7_taizhou_pair/2003TM",
    "july": "l7_pennsylvania_pair/etm_2002-07-20.tif",
    "november": "l7_pennsylvania_pair/etm_2002-11-25.tif",
}
# The letters are those of NOISE_CASES; r is e with impulses of random value.
CASES = {
    "Gaussian": ("a", "heavy"),
    "heavy mixed": ("e", "heavy"),
    "mild mixed": ("e", "mild"),
    "random impulses": ("r", "heavy"),
}


def unit_cube(path, side=None):
    """The bands that have no missing data, each scaled from 0 to 1."""
    with rasterio.open(path) as dataset:
        cube = dataset.read(masked=True)[:, :side, :side].astype(float).filled(np.nan)
    cube = cube[np.isfinite(cube).all(axis=(1, 2))]
    return (cube - cube.min((1, 2), keepdims=True)) / np.ptp(cube, (1, 2), keepdims=True)


def planted(noise, clean, case, level, seed):
    if case != "r":
        return noise.add_noise(clean, case, level, seed)
    noisy, salted, plain = (noise.add_noise(clean, letter, level, seed) for letter in "eda")
    noisy[salted != plain] = np.random.default_rng([seed, 9]).random(np.sum(salted != plain))
    return noisy


def ours(noise, stage, cube):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        noise.write(folder / "in.tif", cube)
        (folder / "p.yaml").write_text(f"input: in.tif\nstages:\n  - {stage}: {{output: out.tif}}")
        rspca.run(folder / "p.yaml")
        with rasterio.open(folder / "out.tif") as dataset:
            return dataset.read()


def denoising_row(noise, kept, name, clean, case, level, peer, seeds):
    """Mean peak signal-to-noise ratios in dB: rspca's, and its lead."""
    scores = []
    for seed in seeds:
        noisy, key = planted(noise, clean, case, level, seed), f"{name} {case} {level} {seed}"
        if (key := f"{key} {peer.__name__}") not in kept:
            kept[key] = noise.mpsnr(clean, peer(noisy))
        scores.append((noise.mpsnr(clean, ours(noise, "denoise", noisy)), kept[key]))
    own, theirs = np.mean(scores, axis=0)
    return f"{own:.1f} ({own - theirs:+.1f})"


def destriping_row(noise, peers, clean):
    """The error left in deviations, and the better peer's error over rspca's."""
    errors = []
    for seed in SEEDS:
        striped = noise.add_stripes(clean, seed)
        results = [
            peers[name](striped) for name in ("column_profile", "wavelet_fft") if name in peers
        ]
        results.append(ours(noise, "destripe", striped))
        relative = [(one - clean) / clean.std((1, 2), keepdims=True) for one in results]
        errors.append([np.sqrt(np.mean(one**2)) for one in relative])
    *theirs, own = np.mean(errors, axis=0)
    return f"{own:.3f}", min(theirs) / own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scenes", "peers", "noise_cases"):
        parser.add_argument(name, type=Path, nargs="?")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    noise, peers = own_noise, load(args.peers, "denoise.py")
    if args.noise_cases:
        noise = SimpleNamespace(**runpy.run_path(str(args.noise_cases)))
    many, few = ("FastHyMix", "FastHyDe") if args.peers else ("components", "components")

    def read(scenes):
        """Without the folder, only those that are samples."""
        paths = {name: (args.scenes or SAMPLES) / path for name, path in scenes.items()}
        return {n: unit_cube(path) for n, path in paths.items() if args.scenes or path.exists()}

    kept = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    cubes = read(HYPERSPECTRAL if args.scenes else {"pines": "aviris.tif"})

    rows = [
        [
            name,
            *(
                denoising_row(noise, kept, name, cube, *case, peers[many.lower()], SEEDS)
                for case in CASES.values()
            ),
        ]
        for name, cube in cubes.items()
    ]
    print_table([f"dB (lead over {many})", *CASES], rows)
    ten, levels = unit_cube(MULTISPECTRAL["sentinel2"], 200), ("heavy", "mild")
    row = [
        denoising_row(noise, kept, "sentinel2", ten, "a", level, peers[few.lower()], [0])
        for level in levels
    ]
    print_table(
        [f"dB (lead over {few})", *(f"{level} Gaussian" for level in levels)],
        [["sentinel2", *row]],
    )
    if args.keep:
        args.keep.write_text(json.dumps(kept))

    cubes = read(MULTISPECTRAL) | cubes
    rows = [
        [name, str(len(cube)), *destriping_row(noise, peers, cube)] for name, cube in cubes.items()
    ]
    print_table(["scene", "bands", "error left", "better peer's error ÷ rspca's"], rows)


if __name__ == "__main__":
    main()
