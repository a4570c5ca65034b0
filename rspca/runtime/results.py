"""What the stages of a run have found."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rspca.kernels import Array
from rspca.model import Model, ModelBand, Transform
from rspca.sources.source import Band, Source

if TYPE_CHECKING:
    from rspca.sources.change import Changed
    from rspca.sources.stripes import Restored

if TYPE_CHECKING:
    from rspca.runtime.tally import Tally

COLOR_SPACES = ("ycrcb", "optimal")
WORST = 5  # bands that are named for their noise, or for their stripes
SEQUENCES = ("frames", "pixels")


@dataclass(frozen=True)
class Fit:
    """A model, and which of its transforms a stage used."""

    model: Model
    transform: Transform
    bands: Sequence[int] | None = None  # of those in use, where the model has only some

    @property
    def is_channels(self) -> bool:
        return self.transform is self.model.channels

    @property
    def rows(self) -> list[int]:
        """Which of the model's components were used, counted from 0."""
        return [self.model.components.names.index(name) for name in self.transform.names]

    @property
    def kind(self) -> str:
        """One of channels, colorspace, sequence and components."""
        if self.is_channels:
            return "channels"
        if self.transform.method in COLOR_SPACES:
            return "colorspace"
        return "sequence" if self.transform.method in SEQUENCES else "components"


@dataclass(frozen=True)
class ChipSpace:
    """The Karhunen-Loève space of a set of chips."""

    basis_images: Array  # (image, y, x)
    eigenvalues: Sequence[float]
    coordinates: Array  # (object, component); NaN where not measured


@dataclass
class Results:
    """Stages add to these; later stages, the summary and the report read them."""

    channels: Model | None = None  # with the three channels that later stages go on with
    groups: Model | None = None  # with those channels before refinement
    # By index of the bands in use: the nm, known or assumed, that decide the channels' colours.
    wavelengths: Mapping[int, float] = field(default_factory=dict)
    convergence: Sequence[float] = ()  # the error at each iteration of refinement
    fits: list[Fit] = field(default_factory=list)  # every model that a stage used, in order
    raster: Source | None = None  # the last one computed, whether or not it is written
    table: Any = None  # the last one computed, as a pandas or geopandas frame
    spectra: Any = None  # the table of `spectrum`
    labels: Array | None = None  # of the rows that were ranked
    objects: ChipSpace | None = None
    change: Changed | None = None
    tally: Tally | None = None
    restored: list[Restored] = field(default_factory=list)  # layers without stripes or noise
    summary: dict[str, Any] = field(default_factory=dict)
    bands: dict[str, dict[str, Any]] = field(default_factory=dict)  # figures, by band name
    # The scene's partner of each band of a given model, which may have another name.
    partners: Mapping[str, Band] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def model(self) -> Model | None:
        """The run's model: its last channels, together with its last components."""
        channels = next((fit.model for fit in reversed(self.fits) if fit.is_channels), None)
        other = next((fit.model for fit in reversed(self.fits) if not fit.is_channels), None)
        if not (channels and other and len(other.bands) == len(channels.bands)):
            return channels or other
        if other.components.method in COLOR_SPACES:  # not centred, so it shares no means
            return channels
        own, ratio = channels.transform, np.divide(other.scales, channels.scales)
        rescaled = own.of(own.method, list(own.names), own.forward * ratio, own.loadings / ratio)
        kept = {key: getattr(channels, key) for key in ("bands", "stretch", "rebuild")}
        return other.replace(channels=rescaled, iterations=channels.iterations, **kept)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def in_scene(self, band: Band | ModelBand) -> Band | ModelBand:
        return self.partners.get(band.name, band) if isinstance(band, ModelBand) else band

    def record_noise(
        self, bands: Sequence[Band] | Sequence[ModelBand], noise: Array, snr: Array
    ) -> None:
        """Give bands their noise in physical units, 0 if unknown, and name the worst so far."""
        known = np.where(noise > 0, 1, np.nan)
        self.record(bands, noise=noise * known, snr=snr * known)
        ratios = {
            name: one["snr"] for name, one in self.bands.items() if one.get("snr") is not None
        }
        count = min(WORST, (len(ratios) + 2) // 3)
        self.summary["noisiest"] = sorted(ratios, key=ratios.__getitem__)[:count]

    def record(self, bands: Sequence[Band] | Sequence[ModelBand], **columns: Iterable[Any]) -> None:
        """Add per-band figures to the summary."""
        for band, *values in zip(bands, *columns.values(), strict=True):
            facts = self.bands.setdefault(self.in_scene(band).name, {})
            for key, value in zip(columns, values, strict=True):
                value = value.item() if hasattr(value, "item") else value
                finite = not isinstance(value, float) or math.isfinite(value)
                facts[key] = value if finite else None
