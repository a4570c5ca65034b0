"""Sources computed from others, and the reads that one task shares among them."""

from abc import abstractmethod

from rspca.sources.grid import Window
from rspca.sources.source import Block, Source


class Reads:
    """The blocks that one task has read, so that the jobs of a pass share them."""

    def __init__(self) -> None:
        self._held: list[tuple[Source, Block]] = []

    def __call__(self, source: Source, window: Window, halo: int = 0) -> Block:
        window = window.grow(halo).clip(source.layout.grid.window)
        for origin, block in self._held:
            if origin is source and window.clip(block.window) == window:
                return block.crop(window)
        block = source.derive(self, window) if isinstance(source, Derived) else source.read(window)
        self._held.append((source, block))
        return block


class Derived(Source):
    """A source computed from others."""

    @abstractmethod
    def derive(self, read: Reads, window: Window) -> Block: ...

    def read(self, window: Window) -> Block:
        return self.derive(Reads(), window)
