"""A trial correction, as a contributor would add one."""

from dataclasses import replace

from rspca.sources.source import Source
from rspca.stages.base import Correction


class Halved(Source):
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout

    def read(self, window):
        block = self.parent.read(window)
        return replace(block, values=block.values / 2)


class Halve(Correction):
    """Halve every value."""

    name = "halve"

    def correct(self, scene, run):
        return scene.with_layers(Halved)
