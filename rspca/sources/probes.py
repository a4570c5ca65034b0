"""Questions about a scene's pixels that a few small reads usually answer."""

from collections.abc import Iterator

import numpy as np

from rspca.sources.grid import Window
from rspca.sources.source import Layout, Source

_SMALL_BYTES = 8 * 2**20
_SCAN_BYTES = 16 * 2**20


def is_small(layout: Layout) -> bool:
    return layout.grid.window.size * layout.pixel_bytes <= _SMALL_BYTES


def spots(layout: Layout, height: int = 16, width: int = 128) -> list[Window]:
    """Small windows at the centre, then at the middle of each edge and at the corners."""
    whole = layout.grid.window
    rows, columns = max(whole.height - height, 0), max(whole.width - width, 0)
    windows = (
        Window(top, left, height, width).clip(whole)
        for top in (rows // 2, 0, rows)
        for left in (columns // 2, 0, columns)
    )
    return list(dict.fromkeys(windows))


def scan(layout: Layout, window: Window | None = None) -> list[Window]:
    """Windows of bounded size that cover the grid, or `window`, along the file's own blocks."""
    rows, columns = layout.tile
    pixels = _SCAN_BYTES // layout.pixel_bytes
    width = min(layout.grid.width, max(pixels // rows // columns, 1) * columns)
    return (window or layout.grid.window).split(max(pixels // width // rows, 1) * rows, width)


def search(layout: Layout) -> Iterator[Window]:
    """The spots, then the whole grid: for a question that one find settles."""
    yield from spots(layout)
    yield from scan(layout)


def empty_bands(source: Source) -> list[int]:
    """The bands without a single valid sample."""
    layout = source.layout
    suspects = [
        index
        for index, band in enumerate(layout.bands)
        if band.nodata is not None or layout.masked or layout.dtype.kind == "f"
    ]
    for window in search(layout):
        if not suspects:
            break
        valid = source.select(suspects).read(window).valid_samples
        if valid is None:
            return []
        suspects = [band for band, seen in zip(suspects, valid, strict=True) if not seen.any()]
    return suspects


def is_opacity(source: Source) -> bool:
    """Whether a band labelled alpha is one: most of what is not zero has a single top value."""
    seen = np.empty(0, source.layout.dtype)
    for count, window in enumerate(search(source.layout), 1):
        values = source.read(window).values
        seen = np.concatenate([seen, values[values > 0]])
        if seen.size >= 1000 and count >= len(spots(source.layout)):
            break
    return not seen.size or bool(np.mean(seen == seen.max()) > 0.5)
