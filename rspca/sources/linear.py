"""Sources that a model computes from a scene: scores, channels, pictures and rebuilt bands."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit import basis
from rspca.kernels.fit.groups import COLORS
from rspca.kernels.fit.project import project
from rspca.kernels.missing import physical
from rspca.model import MODEL_TAG, Model, Transform
from rspca.sources.derived import Derived, Reads
from rspca.sources.grid import Window
from rspca.sources.source import Band, Block, Layout, Source, physical_block
from rspca.sources.tags import CONTENT_TAG

# Dataset tags that describe the input's bands or stored values, in lower case.
STALE_TAGS = (
    "band_", "wavelength", "fwhm", "bbl", "netcdf_dim", "scale_factor", "add_offset", "_fillvalue",
    "tifftag_minsamplevalue", "tifftag_maxsamplevalue", "statistics_", "rspca_",
)  # fmt: skip


def derived_layout(
    parent: Layout, bands: Sequence[Band], content: str, model: Model | None = None
) -> Layout:
    """The layout of float32 bands computed from `parent`, tagged with what they are."""
    tags = {
        key: text for key, text in parent.tags.items() if not key.lower().startswith(STALE_TAGS)
    }
    tags[CONTENT_TAG] = content
    if model:
        tags[MODEL_TAG] = model.to_json()
    return replace(
        parent,
        bands=tuple(replace(band, scale=1.0, offset=0.0, nodata=math.nan) for band in bands),
        dtype=np.dtype(np.float32),
        tags=tags,
        masked=False,
        work=parent.pixel_bytes,
    )


class Linear(Derived):
    """`weights` @ (physical values − `centre`) + `bias`; missing where any band is."""

    def __init__(
        self, parent: Source, layout: Layout, centre: Array, weights: Array, bias: Array
    ) -> None:
        self.parent, self.layout, self.bias = parent, layout, bias
        self.centre = (centre - parent.layout.offsets) / parent.layout.scales
        self.weights = weights * parent.layout.scales

    def derive(self, read: Reads, window: Window) -> Block:
        block, as_bytes = read(self.parent, window), self.layout.dtype == np.uint8
        values = project(
            block.values, block.valid, self.centre, self.weights, self.bias, as_bytes=as_bytes
        )
        mask = block.valid[None] if as_bytes and block.valid is not None else None
        return Block(window, values, self.layout.nodata, mask, block.fit)


def transformed(source: Source, model: Model, transform: Transform, content: str) -> Linear:
    """The model's components or channels, as float32."""
    bands = [Band(name) for name in transform.names]
    layout = derived_layout(source.layout, bands, content, model)
    weights = transform.forward / model.scales
    return Linear(source, layout, np.array(model.means), weights, np.zeros(len(bands)))


def channels(source: Source, model: Model) -> Linear:
    assert model.channels
    return transformed(source, model, model.channels, "channels")


def picture(source: Source, model: Model) -> Linear:
    """The channels stretched to 8-bit red, green and blue, with a mask."""
    assert model.channels and model.stretch
    low, high = np.array(model.stretch).T
    gain = 255 / (high - low)
    names = model.channels.names
    layout = replace(
        derived_layout(source.layout, (), "picture", model),
        bands=tuple(Band(name, color=color) for name, color in zip(names, COLORS, strict=True)),
        dtype=np.dtype(np.uint8),
        masked=True,
    )
    weights = model.channels.forward / model.scales * gain[:, None]
    return Linear(source, layout, np.array(model.means), weights, -low * gain)


def original_bands(model: Model) -> list[Band]:
    return [
        Band(band.name, band.wavelength, band.fwhm, unit=band.unit, tags=band.tags)
        for band in model.bands
    ]


def inverted(scores: Source, model: Model, transform: Transform) -> Linear:
    """The bands from the `transform`'s scores, by its loadings."""
    layout = derived_layout(scores.layout, original_bands(model), "rebuilt", model)
    weights = (np.array(transform.loadings) * model.scales).T
    return Linear(scores, layout, np.zeros(len(transform.names)), weights, np.array(model.means))


def read_terms(
    read: Reads, channels: Source, window: Window, name: str, units: Array
) -> tuple[Array, Block]:
    """The (term, y, x) of a basis in a window, and the channels there."""
    around = read(channels, window, basis.halo(name))
    values = around.values
    if around.mask is not None or not np.isnan(np.array(around.nodata, float)).all():
        values = physical(values, around.valid, np.ones(3), np.zeros(3))
    terms = basis.basis_terms(values, name, units)
    return terms[:, *window.inside(around.window)], around.crop(window)


class Rebuilt(Derived):
    """The bands from the three channels, on the model's basis."""

    def __init__(self, channels: Source, model: Model, bands: Sequence[Band] = ()) -> None:
        assert model.rebuild
        self.channels, self.basis = channels, model.rebuild.basis
        self.units = np.array(model.rebuild.units)
        self.intercepts = np.array(model.rebuild.intercepts)
        self.coefficients = np.array(model.rebuild.coefficients)
        layout = derived_layout(channels.layout, bands or original_bands(model), "rebuilt", model)
        self.layout = replace(layout, halo=layout.halo + basis.halo(self.basis))

    def derive(self, read: Reads, window: Window) -> Block:
        terms, centre = read_terms(read, self.channels, window, self.basis, self.units)
        zero = np.zeros(len(terms))
        values = project(terms, centre.valid, zero, self.coefficients, self.intercepts)
        return Block(window, values, self.layout.nodata)


class Residual(Derived):
    """A source's physical values less their rebuilt form."""

    def __init__(self, source: Source, rebuilt: Source) -> None:
        self.source, self.rebuilt = source, rebuilt
        self.layout = derived_layout(rebuilt.layout, rebuilt.layout.bands, "residual")

    def derive(self, read: Reads, window: Window) -> Block:
        rebuilt = read(self.rebuilt, window).values
        values = physical_block(read(self.source, window), self.source.layout)
        return Block(window, np.subtract(values, rebuilt, dtype=np.float32), self.layout.nodata)
