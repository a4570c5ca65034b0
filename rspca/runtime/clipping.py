"""Tell the user when nearly all of a picture lies outside its stretch."""

from functools import partial

import numpy as np

from rspca.engine.passes import Job
from rspca.kernels import Array
from rspca.kernels.lattice import lattice_pixels, lattice_step
from rspca.runtime.run import Run
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Source

NEARLY_ALL = 0.8  # two channels of three are clipped on open water, which is as it should be


def watch_clipping(run: Run, picture: Source) -> None:
    """Have the pass that writes an 8-bit picture put its share of 0s and 255s in the summary."""
    picture, counts = run.outputs.part(picture), np.zeros(2, int)

    def take(window: Window, part: Array) -> None:
        counts[...] += part

    def finish() -> None:
        run.results.summary["clipped"] = share = float(counts[0] / max(counts[1], 1))
        if share > NEARLY_ALL:
            cause = (
                "The scene is unlike the one that the model was fitted on; fit without the model."
                if run.given
                else "Widen the stretch, or fit on ground more like what is shown."
            )
            run.results.note(f"Warning: {share:.0%} of the picture is clipped to 0 or 255. {cause}")

    step = lattice_step(picture.layout.grid.window.size, 3)
    run.engine.pending.append(Job(picture.layout, partial(_counts, picture, step), take, finish))


def _counts(picture: Source, step: int, read: Reads, window: Window) -> Array:
    block = read(picture, window)
    levels = lattice_pixels(block.values, block.valid, window.top, window.left, step)
    return np.array([np.count_nonzero((levels == 0) | (levels == 255)), levels.size])
