"""Close-ups of the worst bands, before and after `destripe` or `denoise`."""

from collections.abc import Iterator

from rspca.report.facts import Crop
from rspca.runtime.run import Run
from rspca.sources.derived import Reads
from rspca.sources.source import physical_block

CROPS = 4
SIDE = 160  # pixels


def noise_crops(run: Run) -> Iterator[Crop]:
    """Each on its band's own grid, about the tile of the sample that held most data."""
    layers, summary, read = run.results.restored, run.results.summary, Reads()
    if not layers:
        return
    worst = [*summary["most_striped"][: CROPS // 2], *summary["noisiest"]]
    for name in list(dict.fromkeys(worst))[:CROPS]:
        own = [layer for layer in layers if name in (band.name for band in layer.described)]
        if not own:
            continue
        first, last = own[0], own[-1]
        grid, tile = first.layout.grid.window, first.fullest
        top = max(min(tile.top + (tile.height - SIDE) // 2, grid.height - SIDE), 0)
        left = max(min(tile.left + (tile.width - SIDE) // 2, grid.width - SIDE), 0)
        window = grid._replace(top=top, left=left, height=SIDE, width=SIDE).clip(grid)
        index = [band.name for band in first.layout.bands].index(name)
        after, before = (
            physical_block(read(one, window), one.layout)[index] for one in (last, first.parent)
        )
        yield Crop(name, top, left, before, after)
