"""Choose the size of blocks and the number of workers, and predict the memory they take."""

import math
from dataclasses import dataclass, replace

from rspca.engine.cost import Cost, machine_memory
from rspca.errors import RspcaError
from rspca.kernels.lattice import lattice_step
from rspca.settings.options import Computing
from rspca.sources.source import Layout

MB = 10**6
BLOCK_BYTES = 16 * MB  # what a block should hold while it is computed
HALO_BLOCK_BYTES = 48 * MB  # or with a halo, whose thin margins are slow to read
CLUSTER_FACTOR = 4  # larger blocks for a cluster, where each task costs milliseconds
LARGEST_BLOCK = 200 * MB  # beyond this, tiles of the output shrink too
PROCESS_BYTES = 210 * MB  # Python, NumPy, GDAL and numba
CACHE_BYTES = 16 * MB
WAITING_BYTES = 20 * MB  # of finished blocks, so that the writer and the workers seldom idle
STEP = 16  # GeoTIFF tiles are multiples of this
SIDE = 256  # and usually this
LONG_ROW = 2048  # pixels


@dataclass(frozen=True)
class Plan:
    """How one grid is cut and worked through."""

    layout: Layout
    cost: Cost
    rows: int
    columns: int
    workers: int

    @property
    def tile(self) -> tuple[int, int]:
        """The output tile size that blocks fill exactly, so that each tile is written once."""

        def side(block: int, extent: int) -> int:
            if block >= extent:
                return min(SIDE, _round_up(extent, STEP))
            sides = (2 * SIDE, SIDE, *range(2 * SIDE, 0, -STEP))
            return next(n for n in sides if block % n == 0)

        return side(self.rows, self.layout.grid.height), side(self.columns, self.layout.grid.width)

    @property
    def queued(self) -> int:
        """The most blocks that are being computed or waiting to be taken."""
        result = self.rows * self.columns * self.cost.result + 8 * len(self.layout.bands) ** 2
        return self.workers + min(max(WAITING_BYTES // result, 2), 6)

    @property
    def block_bytes(self) -> int:
        layout, halo = self.layout, 2 * self.cost.halo
        pixels = min(self.rows + halo, layout.grid.height) * min(
            self.columns + halo, layout.grid.width
        )
        flags = len(layout.bands)
        return pixels * (layout.pixel_bytes + flags + self.cost.work + self.cost.result)

    @property
    def cache_bytes(self) -> int:
        """For GDAL: enough that no worker has to decode one of the file's tiles twice."""
        return CACHE_BYTES + self.workers * self._tile_bytes * (self.layout.storage != "plain")

    @property
    def _tile_bytes(self) -> int:
        layout = self.layout
        return math.prod(layout.tile) * len(layout.bands) * layout.dtype.itemsize

    @property
    def peak_bytes(self) -> int:
        grid, bands = self.layout.grid, len(self.layout.bands)
        blocks = math.ceil(grid.height / self.rows) * math.ceil(grid.width / self.columns)
        pixels = min(self.rows, grid.height) * min(self.columns, grid.width)
        working = min(self.workers, blocks)
        waiting = min(self.queued, blocks) - working
        buffers = 1 if self.layout.storage == "plain" else 2  # GDAL's: as stored, and decoded
        sampled = bands * grid.window.size // lattice_step(grid.window.size, bands) ** 2
        statistics = (8 * bands**2 * (self.queued + 6) + 16 * sampled) * bool(self.cost.passes)
        return (
            PROCESS_BYTES
            + self.cost.fixed
            + statistics
            + self.cache_bytes
            + working * (self.block_bytes + buffers * self._tile_bytes)
            + waiting * pixels * self.cost.result
        )


def plan_blocks(layout: Layout, cost: Cost, settings: Computing, workers: int) -> Plan:
    """Blocks of whole input tiles near BLOCK_BYTES, and as many `workers` as memory allows."""
    if settings.block_size:
        side = _round_up(settings.block_size, STEP)
        plan = Plan(layout, cost, side, side, workers)
    else:
        rows, columns = (_round_up(SIDE, _unit(side)) for side in layout.tile)
        if layout.tile[1] == 1:  # each row of each band of a raw file is a read of its own
            columns = _round_up(min(layout.grid.width, LONG_ROW), SIDE)
        plan = Plan(layout, cost, rows, columns, workers)
        size = HALO_BLOCK_BYTES if cost.halo else BLOCK_BYTES
        size *= CLUSTER_FACTOR if settings.scheduler else 1
        plan = _grown(_flattened(plan, size) if layout.tile[0] < STEP else plan, size)
        while plan.block_bytes > LARGEST_BLOCK and (smaller := _halved(plan)):
            plan = smaller
    limit = settings.memory or machine_memory() // 2
    while limit and plan.peak_bytes * 1.1 > limit:
        smaller = None if settings.block_size else _halved(plan)
        if plan.workers > 1 and (not smaller or plan.block_bytes < BLOCK_BYTES / 4):
            smaller = replace(plan, workers=plan.workers - 1)
        if not smaller and settings.memory:
            needed = _round_up(math.ceil(plan.peak_bytes * 1.1 / MB), 10)
            raise RspcaError(
                f"This run needs {needed} MB, and memory is limited to {limit / MB:.0f} MB. "
                f"Pass --memory {needed}MB or more."
            )
        if not smaller:
            break
        plan = smaller
    return plan


def _flattened(plan: Plan, size: int) -> Plan:
    """Fewer rows, where strips make the block wide."""
    while plan.block_bytes > size and plan.rows > max(SIDE // 4, 16 * plan.cost.halo):
        plan = replace(plan, rows=plan.rows // 2)
    return plan


def _grown(plan: Plan, size: int) -> Plan:
    """Wide before tall, since files are stored by rows; and much larger than the halo."""
    grid, down, across = plan.layout.grid, plan.rows, plan.columns
    least = 6 * plan.cost.halo
    plan = replace(
        plan, rows=_round_up(least, down) or down, columns=_round_up(least, across) or across
    )
    while plan.columns < grid.width or plan.rows < grid.height:
        if plan.columns < grid.width:
            larger = replace(plan, columns=plan.columns + across)
        else:
            larger = replace(plan, rows=plan.rows + down)
        if larger.block_bytes > size:
            break
        plan = larger
    return plan


def _halved(plan: Plan) -> Plan | None:
    """A smaller block, if there is one. Only uncompressed tiles are cut, and only across."""
    options, (rows, columns) = [], plan.layout.tile
    tiles = 1 if plan.layout.storage == "plain" else rows, columns
    for name, tile in zip(("rows", "columns"), tiles, strict=True):
        side = getattr(plan, name)
        unit = math.lcm(_unit(tile), SIDE) if side > 2 * SIDE else _unit(tile)
        half = side // 2 // unit * unit or side // 2 // _unit(tile) * _unit(tile)
        if half >= max(2 * plan.cost.halo, STEP):
            options.append((half, replace(plan, **{name: half})))
    return max(options, key=lambda option: option[0])[1] if options else None


def _unit(tile: int) -> int:
    """What a block's side is a multiple of. Cutting a thin strip now and then costs little."""
    return STEP if tile < STEP else _round_up(tile, STEP)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
