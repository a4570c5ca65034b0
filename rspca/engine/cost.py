"""What stages declare before any pixel is read."""

from typing import NamedTuple


class Cost(NamedTuple):
    """What a stage needs, known before any pixel is read."""

    fits: tuple[str, ...] = ()  # its passes before the last; stages share those of one name
    writes: bool = False  # whether it takes part in the last pass
    halo: int = 0
    work: int = 0  # bytes per pixel held while a block is computed
    result: int = 0  # bytes per pixel handed back to be written
    fixed: int = 0  # bytes whatever the block size: libraries, samples, caches
