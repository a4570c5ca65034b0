"""Sources computed from two dates: their variates, how much each pixel changed, and where."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.alteration import HALO, Alteration, magnitude
from rspca.kernels.missing import physical
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.linear import derived_layout
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Block, Source
from rspca.sources.tags import LEVEL_TAG

THRESHOLD_TAG = "RSPCA_THRESHOLD"
UNKNOWN = 255  # in a map of changed pixels


class Variates(Derived):
    """The MAD variates of a pair, from the most correlated to the least."""

    def __init__(self, pair: Source, alteration: Alteration) -> None:
        self.pair, self.alteration = pair, alteration
        bands = [Band(f"MAD{number + 1}") for number in range(len(alteration.weights))]
        self.layout = derived_layout(pair.layout, bands, "variates")

    def derive(self, read: Reads, window: Window) -> Block:
        block = read(self.pair, window)
        return Block(
            window, self.alteration.variates(block.values, block.valid), self.layout.nodata
        )


class Magnitude(Derived):
    """How much each pixel changed. It carries the `threshold` as a tag."""

    def __init__(self, variates: Variates, threshold: float) -> None:
        self.variates, self.threshold = variates, threshold
        layout = derived_layout(variates.layout, [Band("change")], "change")
        tags = {**layout.tags, THRESHOLD_TAG: repr(threshold)}
        self.layout = replace(layout, tags=tags, halo=layout.halo + HALO)

    def derive(self, read: Reads, window: Window) -> Block:
        around = read(self.variates, window, HALO)
        return Block(around.window, magnitude(around.values)[None], self.layout.nodata).crop(window)


class Changed(Derived):
    """uint8: 1 where the magnitude is above its threshold, 0 where not, or `UNKNOWN`."""

    def __init__(self, change: Magnitude) -> None:
        self.change = change
        self.layout = replace(
            derived_layout(change.layout, (), "changed"),
            bands=(Band("changed", nodata=UNKNOWN),),
            dtype=np.dtype(np.uint8),
        )

    def derive(self, read: Reads, window: Window) -> Block:
        values = read(self.change, window).values
        flags = (values > self.change.threshold).view(np.uint8)
        np.copyto(flags, UNKNOWN, where=np.isnan(values))
        return Block(window, flags, self.layout.nodata)


class Normalized(Source):
    """float32: a layer's physical values × `gains` + `offsets`, and NaN where they are missing."""

    def __init__(
        self,
        parent: Source,
        gains: Array,
        offsets: Array,
        units: list[str | None],
        level: str | None,
    ) -> None:
        self.parent, self.gains, self.offsets, self.units = parent, gains, offsets, units
        layout = parent.layout
        bands = tuple(
            replace(band, scale=1.0, offset=0.0, nodata=np.nan, unit=unit, guessed=())
            for band, unit in zip(layout.bands, units, strict=True)
        )
        tags = {**derived_layout(layout, (), "").tags, LEVEL_TAG: level}
        self.layout = replace(
            layout, bands=bands, dtype=np.dtype(np.float32), masked=False, work=layout.pixel_bytes,
            tags={key: text for key, text in tags.items() if text},
        )  # fmt: skip

    def read(self, window: Window) -> Block:
        block, layout = self.parent.read(window), self.parent.layout
        scales, offsets = layout.scales * self.gains, layout.offsets * self.gains + self.offsets
        values = physical(block.values, block.valid_samples, scales, offsets)
        return Block(
            window, values.astype(np.float32, copy=False), self.layout.nodata, fit=block.fit
        )


def normalized_like(scene: Scene, done: Scene) -> Scene:
    """`scene`, which is a cut or an earlier state of `done`, with the gains and offsets of that."""
    layers = tuple(
        Normalized(layer, like.gains, like.offsets, like.units, done.level)
        for layer, like in zip(scene.layers, cast(tuple[Normalized, ...], done.layers), strict=True)
    )
    return replace(scene, layers=layers, level=done.level, self_marking=False)
