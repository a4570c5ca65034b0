"""What a report is made from: plain data, with no file or source behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rspca.kernels import Array
from rspca.model import Model, ModelBand
from rspca.runtime.results import ChipSpace, Fit
from rspca.sources.grid import Grid, Window
from rspca.sources.source import Band

Bands = Sequence[Band] | Sequence[ModelBand]
Spectra = tuple[str, Mapping[str, Array]]  # a title, and per-band values by what they are


class Thumbnail(NamedTuple):
    """Means over square cells of a scene."""

    values: Array  # (layer, y, x); NaN where a cell has no valid pixel
    cover: Array  # (y, x): the share of each cell that is valid
    cell: int  # its side in the scene's pixels


class Crop(NamedTuple):
    """The same part of one band before and after cleaning; physical units, NaN where missing."""

    band: str
    row: int  # on the scene's grid, whatever the band's own
    col: int
    before: Array
    after: Array
    change: tuple[float, float] | None = None  # of the impulse at (row, col)


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    bands: Bands
    gate: float | None  # None where impulses were not looked for
    noise_ratios: Array  # NaN where unknown
    impulses: Array | None = None  # per band; None where no pass counted them
    filled: Array | None = None  # per band; None where no holes were to be filled
    applied: bool  # False where impulses were only reported
    window: Window  # the part of the scene's grid that was counted
    samples: int = 0  # that were counted, each on its band's native grid
    resampled: bool = False  # whether any band has another grid than the scene
    density: Array | None = None  # impulses in cells of side `cell`
    cell: int = 1
    crops: Sequence[Crop] = ()


@dataclass(frozen=True, kw_only=True)
class Rebuilding:
    rmse: Mapping[str, Array]  # per band, by basis
    pixels: int  # that the errors were measured on
    sampled: bool  # whether those are fewer than all
    lossless: bool  # whether the linear error is only rounding
    basis: str  # of the rebuilt spectra


@dataclass(frozen=True, kw_only=True)
class Regions:
    labels: Array
    scores: Array  # (region, 3); NaN without a rank
    ranks: Array  # floats; NaN without one
    shapes: Array | None = None  # shapely geometries
    crs: Any = None  # pyproj's


@dataclass(frozen=True, kw_only=True)
class Findings:
    name: str
    summary: Mapping[str, Any]
    settings: str  # YAML
    notes: Sequence[str] = ()
    grid: Grid | None = None
    bands: Bands = ()  # the scene's, in use
    given: bool = False  # whether the model came from elsewhere
    fits: Sequence[Fit] = ()
    variance_kept: float | None = None  # by the channels, where they were fitted in this run
    group_model: Model | None = None
    convergence: Sequence[float] = ()
    # By a fit's kind; also "groups" and "pca" to compare with, and the bands "before" and "after".
    thumbnails: Mapping[str, Thumbnail] = field(default_factory=dict)
    shown_bands: Sequence[str] = ()  # the layers of "before" and "after"
    cleaning: Cleaning | None = None
    noise_crops: Sequence[Crop] = ()  # with the row and column of their corner
    rebuilding: Rebuilding | None = None
    spectra: Sequence[Spectra] = ()
    regions: Regions | None = None
    objects: ChipSpace | None = None
