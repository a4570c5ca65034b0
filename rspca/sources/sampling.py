"""A fixed sample of a scene's valid ground, in whole tiles, for estimates that need neighbours.

The sample depends on the pixels alone: not on block size, workers, or how the file is stored.
"""

from math import isqrt
from weakref import WeakKeyDictionary

import numpy as np

from rspca.kernels import Array
from rspca.kernels.texture import as_floats, is_busy, middle_value, relative_texture, texture
from rspca.sources.grid import Window
from rspca.sources.source import Block, Layout, Source

PIXELS, VALUES = 400_000, 4_000_000  # the default size of a sample: whichever is less

_ROWS = 6  # of the first look, and tiles in each row
_BANDS = 4  # that texture is measured in
# Land varies 1.7 times as much over 8 pixels as over 1, and by 6% of its level. Calm water, with
# little but ripples and the sensor's noise, fails one test or both.
_FAR, _GROWTH, _CONTRAST = 8, 1.7, 0.06
_STRIDE = 4  # a search measures every fourth pixel of every fourth row
_CLASSES = 6  # of texture, each half as rough as the last
_SEARCH_BYTES = 16 << 20

# Several estimates sample one source, which never changes, and a search is worth making once.
_searched: WeakKeyDictionary[Source, dict[int, list[Window]]] = WeakKeyDictionary()
_latest: WeakKeyDictionary[Source, tuple[int, list[Block]]] = WeakKeyDictionary()  # one at most


def read_sample(source: Source, pixels: int | None = None) -> list[Block]:
    """Disjoint tiles of about `pixels` pixels together, or the whole scene if it has no more.

    The first look is at up to 36 tiles spread over the scene, and gives those that hold data. If
    under a sixth of them show textured ground, as in a sliver at a swath's edge or an island in
    calm sea, the whole scene is read once instead. Tiles are then drawn in equal numbers from
    each class of texture, so such a sample shows the scene's variety and not its proportions.
    Tiles may hold missing samples, and there is always at least one tile.
    """
    pixels = pixels or min(PIXELS, VALUES // len(source.layout.bands))
    size, blocks = _latest.get(source, (0, []))
    if size != pixels:
        blocks = _draw(source, pixels)
        _latest.clear()
        _latest[source] = pixels, blocks
    return list(blocks)


def _draw(source: Source, pixels: int) -> list[Block]:
    layout = source.layout
    if layout.grid.window.size <= pixels:
        return [source.read(layout.grid.window)]
    bands = _probed_bands(layout)
    blocks = [_read(source, window) for window in _spread(layout.grid.window, pixels)]
    if sum(_is_textured(block, bands) for block in blocks) >= len(blocks) / _ROWS:
        return [
            block for block in blocks if block.valid_samples is None or block.valid_samples.any()
        ]
    del blocks[1:]
    searches = _searched.setdefault(source, {})
    if pixels not in searches:
        searches[pixels] = _search(source.select(bands.tolist()), pixels)
    return [_read(source, window) for window in searches[pixels]] or blocks


def textured_tiles(source: Source, side: int, pixels: int) -> list[Block]:
    """Tiles of the default sample, of at most `side` a side and about `pixels` together.

    They are spread evenly over those that are not far calmer than the busy ones. So what is
    fitted to them is much the same however much sea, snow or fill lies around the land.
    """
    tiles = [
        block.crop(part.shift(*block.window[:2]))
        for block in read_sample(source)
        for part in _even_parts(block.window.shape, side)
    ]
    bands = _probed_bands(source.layout)
    textures = np.stack([texture(_thinned(tile, bands), _STRIDE) for tile in tiles], axis=1)
    tiles = [tiles[at] for at in np.flatnonzero(is_busy(textures, least=2))]
    count = min(max(round(pixels * len(tiles) / sum(t.window.size for t in tiles)), 1), len(tiles))
    return [tiles[(2 * step + 1) * len(tiles) // (2 * count)] for step in range(count)]


def sample_of(source: Source, pixels: int | None = None) -> list[Window]:
    """Where the tiles of `read_sample` lie, for reading other sources on the same grid."""
    return [block.window for block in read_sample(source, pixels)]


def _read(source: Source, window: Window) -> Block:
    """A block that does not keep alive a larger one that it was cut from."""
    block = source.read(window)
    mask, fit = (None if flags is None else flags.copy() for flags in (block.mask, block.fit))
    return Block(window, block.values.copy(), block.nodata, mask, fit)


def _probed_bands(layout: Layout) -> Array:
    return np.unique(np.linspace(0, len(layout.bands) - 1, _BANDS).round().astype(int))


def _thinned(block: Block, bands: Array) -> Array:
    """Every few rows of these bands, as floats with NaN where missing."""
    part, valid = (bands, slice(None, None, _STRIDE)), block.valid_samples
    return as_floats(block.values[part], None if valid is None else valid[part])


def _even_parts(shape: tuple[int, int], side: int) -> list[Window]:
    """Windows of nearly one size that cover a shape."""
    return Window(0, 0, *shape).split(*(-(-extent // -(-extent // side)) for extent in shape))


def _spread(scene: Window, pixels: int) -> list[Window]:
    """Tiles in a few rows, which share a file's strips. Each row is shifted against the last."""
    height, width = scene.shape
    count = min(max(isqrt(pixels) // 16, 1), _ROWS)
    side = max(isqrt(pixels) // count, 3)
    rows, columns = (min(max(extent // side, 1), count) for extent in (height, width))
    tall = min(max(side, pixels // (rows * width)), height // rows)
    wide = min(max(side, pixels // (rows * columns * tall)), width // columns)
    slack_y, slack_x = height // rows - tall, width // columns - wide
    return [
        Window(
            row * height // rows + slack_y // 2,
            column * width // columns + slack_x * (2 * row + 1) // (2 * rows),
            tall,
            wide,
        )
        for row in range(rows)
        for column in range(columns)
    ]


def _is_textured(block: Block, bands: Array) -> bool:
    """Whether at least half of a tile is valid, and varies as land does."""
    values = _thinned(block, bands)
    values = values[np.isnan(values).mean(axis=(1, 2)) < 0.5]
    levels = middle_value(np.abs(values).reshape(len(values), values.shape[1] * values.shape[2]))
    near, far, level = (
        one.sum(dtype=float) for one in (texture(values, 1), texture(values, _FAR), levels)
    )
    return bool(far > max(_GROWTH * near, _CONTRAST * level))


def _search(source: Source, pixels: int) -> list[Window]:
    """Read the whole source, and choose cells of a lattice in turn from each class of texture."""
    side = 2 ** int(np.clip(np.log2(pixels / 16) // 2, 4, 6))
    scene = source.layout.grid.window
    shape = -(-scene.height // side), -(-scene.width // side)
    held = np.zeros(shape)
    textures = np.zeros((len(source.layout.bands), *shape), np.float32)
    for window in scene.split(*_piece_shape(source.layout, side)):
        top, left = window.top // side, window.left // side
        share, rough = _measure_cells(source.read(window), side)
        part = slice(top, top + share.shape[0]), slice(left, left + share.shape[1])
        held[part], textures[:, *part] = share, rough

    cells = np.random.default_rng(0).permutation(np.flatnonzero(held))
    roughness = relative_texture(textures.reshape(len(textures), -1)[:, cells])
    roughness /= max(roughness.max(initial=0), 1e-300)
    classes = np.log2(np.maximum(roughness, 2.0 ** (1 - _CLASSES))).round()
    turns = np.empty(len(cells))
    for members in (classes == one for one in np.unique(classes)):
        turns[members] = np.arange(members.sum())
    # Flat cells, such as undeclared fill, come last. Nearly empty ones use up some of the budget.
    cells = cells[np.lexsort((-classes, turns, roughness == 0))]
    spent = np.cumsum(np.maximum(held.flat[cells], 0.5)) * side**2
    rows, columns = np.divmod(np.sort(cells[: max((spent <= pixels).sum(), 1)]), shape[1])
    return [
        Window(row * side, column * side, side, side).clip(scene)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
    ]


def _piece_shape(layout: Layout, side: int) -> tuple[int, int]:
    """Rows and columns to read at once: whole cells, and the file's own blocks if they fit."""
    most = max(_SEARCH_BYTES // layout.pixel_bytes // side**2, 1)
    rows, columns = (-(-extent // side) for extent in layout.tile)
    columns = min(max(most // rows // columns, 1) * columns, most)
    return min(rows, most // columns) * side, columns * side


def _measure_cells(block: Block, side: int) -> tuple[Array, Array]:
    """The (row, column) share of each cell that holds data, and its (band, row, column) texture."""
    part, valid = np.s_[:, ::_STRIDE, ::_STRIDE], block.valid_samples
    values = as_floats(block.values[part], None if valid is None else valid[part])
    side //= _STRIDE
    padding = [(0, 0), *((0, -extent % side) for extent in values.shape[1:])]
    values = np.pad(values, padding, constant_values=np.nan)
    cells = values.reshape(len(values), -1, side, values.shape[2] // side, side).swapaxes(2, 3)
    held = 1 - np.isnan(cells).all(axis=0).mean(axis=(2, 3))
    return held, texture(cells[..., ::2, :], 1)
