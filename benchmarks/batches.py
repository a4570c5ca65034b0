"""Time a batch of small scenes on one worker and on two, locally and on a cluster.

python benchmarks/batches.py WORK [--scenes N] [--repeats N]
"""

import argparse
import os
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import rasterio
from distributed import LocalCluster
from rasterio.windows import Window
from speed import timed

SAMPLE = Path(__file__).resolve().parents[1] / "sample_scenes" / "sentinel2.tif"
SIDE = 320
STAGES = {
    "pca": "[pca: {components: 3, output: a.tif}]",
    "composite": "[detect, inpaint, group_pca, refine, composite: {output: a.tif}]",
}


def make(count):
    """Crops of the Sentinel-2 sample, each a little further along."""
    Path("batch").mkdir(exist_ok=True)
    with rasterio.open(SAMPLE) as sample:
        for number in range(count):
            window = Window(number % 64, number // 64, SIDE, SIDE)
            place = {"crs": sample.crs, "transform": sample.window_transform(window)}
            size = {"count": sample.count, "height": SIDE, "width": SIDE, "dtype": "uint16"}
            with rasterio.open(f"batch/{count}_{number}.tif", "w", **size, **place) as crop:
                crop.write(sample.read(window=window))
                crop.descriptions = sample.descriptions


def seconds(workers, on_cluster, repeats):
    """The median, after one run that warms the caches and the cluster's workers."""
    with ExitStack() as exits:
        options = ["--workers", str(workers)]
        if on_cluster:
            local = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
            cluster = exits.enter_context(LocalCluster(n_workers=workers, **local))
            options = ["--scheduler", cluster.scheduler_address]
        words = [Path(sys.executable).with_name("rspca"), "run", "batch.yaml", *options]
        return statistics.median([timed(words)[0] for _ in range(repeats + 1)][1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scenes", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    os.chdir(args.work)
    make(args.scenes)
    print("| batch | where | one worker, s | two, s | times as fast |\n|---|---|--:|--:|--:|")
    for name, stages in STAGES.items():
        text = f"inputs: batch/{args.scenes}_*.tif\noutput_dir: out\nstages: {stages}\n"
        Path("batch.yaml").write_text(text)
        for where in ("locally", "cluster"):
            one, two = (seconds(workers, where == "cluster", args.repeats) for workers in (1, 2))
            print(f"| {name} | {where} | {one:.1f} | {two:.1f} | {one / two:.2f} |", flush=True)


if __name__ == "__main__":
    main()
