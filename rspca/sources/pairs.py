"""Two scenes of one place as one source, and a sample of the ground that both show."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.kernels.fit.alteration import Alteration
from rspca.kernels.fit.balance import in_squares
from rspca.sources.geometry import check_alignable, footprint, window_on
from rspca.sources.grid import Grid, Window
from rspca.sources.scene import Scene
from rspca.sources.source import Layout, Source
from rspca.sources.stack import gather

_SIDE = 48  # of the sample's windows
_SQUARE = 12  # pixels a side; averages over these are blind to the blur of resampling
_PIXELS = 160_000  # in a sample, unless
_SAMPLES = 4_000_000  # it would hold more values than this
_MOST_WINDOWS = 2000  # looked at in search of valid ground


def overlap(scene: Scene, other: Scene) -> Window:
    """The window of a scene that another reaches. Refuses scenes that have none."""
    check_alignable(other.grid, scene.grid, other.name, scene.name)
    ours, theirs = ({(p.row, p.col, p.x, p.y) for p in one.grid.gcps} for one in (scene, other))
    if ours and theirs and ours != theirs:
        raise RspcaError(
            f"{scene.name} and {other.name} are placed by different control points, so their "
            "pixels do not line up. Put them on a map first, with gdalwarp."
        )
    if not (window := footprint(other.grid, scene.grid)).size:
        raise RspcaError(
            f"{other.name} does not overlap {scene.name}. Give scenes of one place, or check "
            "their coordinate systems."
        )
    return window


def paired(first: Source, second: Source) -> Source:
    """The bands of `first`, and then those of `second`, which is on the same grid."""
    picks = [(one, band) for one in (first, second) for band in range(len(one.layout.bands))]
    return gather(picks, first.layout.grid, first.layout.tags)


def common_sample(pair: Source, split: int, within: Window) -> list[Array]:
    """Windows of a pair as (band, y, x) stored values in floats, NaN where missing or flagged.

    They are drawn from all over `within`, wherever there is data both in the bands before `split`
    and in those from there on. A small area is taken whole. Block size has no effect on this.
    """
    wanted = min(_PIXELS, _SAMPLES // len(pair.layout.bands))
    windows = [within] if within.size <= wanted else within.split(_SIDE, _SIDE)
    cubes = []
    for number in np.random.default_rng(0).permutation(len(windows))[:_MOST_WINDOWS]:
        block = pair.read(windows[number])
        cube = block.values.astype(float)
        for usable in (block.valid_samples, block.fit):
            if usable is not None:
                np.copyto(cube, np.nan, where=~usable)
        held = np.isfinite(cube)
        if count := np.count_nonzero(held[:split].any(axis=0) & held[split:].any(axis=0)):
            cubes.append(cube)
            # Windows with little data count for a quarter, which bounds the sample's memory.
            if (wanted := wanted - max(int(count), cube[0].size // 4)) <= 0:
                break
    return cubes


def radiometry(
    pair: Layout, other: Grid, sample: Sequence[Array], alteration: Alteration, fitted: list[int]
) -> tuple[Array, Array]:
    """The physical mean and standard deviation of each band of a pair, on unchanged ground.

    `alteration` was fitted to the `fitted` bands of the `sample`. `other` is the second scene's own
    grid. Resampling lowers its deviations, which would pass for a gain, so where it was resampled
    the averages of small squares stand in for pixels. An empty band has 0 for both.
    """
    side, parts = 1 if window_on(other, pair.grid) else _SQUARE, []
    for cube in sample:
        squares = in_squares(np.where(np.isfinite(cube[fitted]).all(axis=0), cube, np.nan), side)
        parts.append(squares[:, alteration.unchanged(squares[fitted])])
    ground = np.ma.masked_invalid(np.concatenate(parts, axis=1))
    means, spreads = ground.mean(axis=1).filled(0), ground.std(axis=1).filled(0)
    spreads[spreads < 1e-10 * np.abs(means)] = 0  # the rounding of a flat band's mean
    return means * pair.scales + pair.offsets, spreads * np.abs(pair.scales)
