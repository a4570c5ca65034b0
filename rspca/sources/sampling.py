"""A fixed sample of a scene in whole tiles, for estimates that need neighbours."""

from rspca.kernels.detect.impulses import sample_windows
from rspca.sources.grid import Window
from rspca.sources.source import Source


def sample_of(source: Source) -> list[Window]:
    """The whole scene if it is small. Block size and workers have no effect on it."""
    grid = source.layout.grid
    return [
        Window(*tile) for tile in sample_windows(grid.height, grid.width, len(source.layout.bands))
    ]
