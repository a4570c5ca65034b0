"""Even out scenes from the unchanged ground in their overlaps."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.kernels.fit.alteration import fit_alteration
from rspca.kernels.fit.balance import Overlap, balance, unreached
from rspca.sources.align import aligned
from rspca.sources.geometry import footprint
from rspca.sources.grid import Window
from rspca.sources.pairs import common_sample, paired, radiometry
from rspca.sources.scene import Scene
from rspca.sources.source import Source


def balancing(
    scenes: Sequence[Scene], windows: Sequence[Window], sources: Sequence[Source], used: list[int]
) -> Array:
    """(scene, 2, band): the gains and offsets that put each scene's physical values on the first's.

    `windows` are the scenes' places on one grid, and `sources` their bands in one order. The
    `used` ones among these tell what did not change.
    """
    overlaps, bands = [], len(sources[0].layout.bands)
    telling = [*used, *(bands + band for band in used)]
    for pair in combinations(range(len(scenes)), 2):
        if not windows[pair[0]].clip(windows[pair[1]]).size:
            continue
        one, other = (sources[number] for number in pair)
        both = paired(one, aligned(other, one.layout.grid))
        sample = common_sample(both, bands, footprint(other.layout.grid, one.layout.grid))
        if found := fit_alteration([cube[telling] for cube in sample], len(used)):
            for cube in sample:  # both must show the same ground in the other bands too
                cube[np.tile(np.isnan(cube[:bands] + cube[bands:]), (2, 1, 1))] = np.nan
            means, spreads = radiometry(both.layout, other.layout.grid, sample, found, telling)
            pixels = sum(int(np.isfinite(cube[used[0]]).sum()) for cube in sample)
            overlaps.append(Overlap(pair, pixels, means.reshape(2, -1), spreads.reshape(2, -1)))
    if apart := unreached(len(scenes), overlaps):
        raise RspcaError(
            f"{listed(scenes[number].name for number in apart)} cannot be balanced with "
            f"{scenes[0].name}: no chain of overlaps with unchanged ground joins them. Leave out "
            "--balance, or add a scene that overlaps both."
        )
    return balance(len(scenes), overlaps)
