"""`fill --reference` beside NSPI, and `change` against labels, on real pairs of dates.

    python -m benchmarks.dates [SCENES_DIR [PEERS_DIR]] [--seed N]

Prints Markdown tables. PEERS_DIR holds `two_dates.py`, with the peers and the shapes of the holes.
Without the folders, it fills the sample pair beside a regression, and has no labels of change.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.image import imread
from scipy import stats

from benchmarks.damage import SAMPLES, print_table
from benchmarks.peers import load
from tests.running import summary
from tests.support import read, write_scene

PAIRS = {
    "Taizhou": ("l7_taizhou_pair/2000TM", "l7_taizhou_pair/2003TM"),
    "Pennsylvania": (
        "l7_pennsylvania_pair/etm_2002-07-20.tif",
        "l7_pennsylvania_pair/etm_2002-11-25.tif",
    ),
}
SAMPLED = {"Taizhou, cropped": ("taizhou/2000.tif", "taizhou/2003.tif")}


def taizhou_labels(folder):
    """The pixels that Wu, Du and Zhang (2014) labelled as changed, and as unchanged."""
    return [np.atleast_3d(imread(folder / f"{n}.bmp"))[..., 0] > 0 for n in ("change", "unchanged")]


def change_scores(magnitude, threshold, changed, unchanged):
    """The area under the ROC curve, and Cohen's kappa at the threshold."""
    yes, no = magnitude[changed], magnitude[unchanged]
    auc = stats.mannwhitneyu(yes, no).statistic / (len(yes) * len(no))
    found, truth = np.r_[yes, no] > threshold, np.arange(len(yes) + len(no)) < len(yes)
    chance = found.mean() * truth.mean() + (1 - found.mean()) * (1 - truth.mean())
    return auc, (np.mean(found == truth) - chance) / (1 - chance)


def fill_gains(scenes, peers, seed, work):
    """For each pair, direction and kind of hole: the peer's RMS error ÷ rspca's."""
    fill = peers.get("nspi") or peers["regression"]
    for name, files in (PAIRS if scenes else SAMPLED).items():
        cubes = [read((scenes or SAMPLES) / file) for file in files]
        for direction, (scene, other) in (("earlier", cubes), ("later", cubes[::-1])):
            gains = []
            for kind in ("stripes", "clouds"):
                hole = peers["holes"](scene.shape[1:], kind, seed)
                words = write_scene(work / "a.tif", scene * ~hole, nodata=0), "--reference"
                words += write_scene(work / "b.tif", other), "-o", work / "out.tif"
                summary("fill", *words, "--overwrite")
                results = fill(scene, hole, other), read(work / "out.tif")
                theirs, ours = (
                    np.square((one - scene.astype(float))[:, hole]).mean() for one in results
                )
                gains.append(np.sqrt(theirs / ours))
            yield f"{name}, holes in the {direction} date", *gains


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path, nargs="?")
    parser.add_argument("peers", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    peers, scenes = load(arguments.peers, "two_dates.py"), arguments.scenes
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rows = list(fill_gains(scenes, peers, arguments.seed, work))
        means = stats.gmean([row[1:] for row in rows])
        header = f"{'NSPI' if arguments.peers else 'regression'}'s error ÷ rspca's"
        print_table([header, "stripes", "clouds"], [*rows, ("**geometric mean**", *means)])
        if not scenes:
            return
        facts = summary("change", *(scenes / one for one in PAIRS["Taizhou"]), "-o", work / "c.tif")
        labels = taizhou_labels(scenes / "l7_taizhou_pair")
        auc, kappa = change_scores(read(work / "c.tif")[0], facts["threshold"], *labels)
        print(f"Change at Taizhou: AUC {auc:.4f}, kappa {kappa:.3f}")


if __name__ == "__main__":
    main()
