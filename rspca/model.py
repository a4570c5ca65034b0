"""The model: what was fitted, as versioned JSON."""

from __future__ import annotations

import html
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rspca.errors import RspcaError
from rspca.files import Staging
from rspca.kernels import Array
from rspca.kernels.fit.basis import TERMS
from rspca.kernels.fit.groups import COLOR_OF

VERSION = 1
MODEL_TAG = "RSPCA_MODEL"
LARGEST_FILE = 256_000_000  # bytes; every component of 2,000 bands takes about 170 MB

Vector = tuple[float, ...]
Matrix = tuple[Vector, ...]
Positive = Annotated[float, Field(gt=0)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelBand(_Frozen):
    """A band that the model was fitted on. Another scene's bands are matched to these."""

    name: str
    wavelength: float | None = None  # nm
    fwhm: float | None = None
    unit: str | None = None
    group: str | None = None
    tags: dict[str, str] = {}


class Transform(_Frozen):
    """A linear map from a pixel's bands to named components or channels, and back.

    For a pixel x, let z = (x − means) / scales, with the model's means and scales. The scores are
    y = `forward` @ z, and z ≈ `loadings`ᵀ @ y.
    """

    method: str
    names: tuple[str, ...] = Field(min_length=1)
    loadings: Matrix  # (name, band)
    weights: Matrix | None = None  # (name, band); None where they equal the loadings

    @classmethod
    def of(cls, method: str, names: list[str], weights: Array, loadings: Array) -> Self:
        """Make a transform from (name, band) arrays."""
        own = None if np.array_equal(weights, loadings) else weights.tolist()
        return cls(method=method, names=tuple(names), loadings=loadings.tolist(), weights=own)

    @property
    def forward(self) -> Array:
        """The (name, band) weights that give the scores."""
        return np.array(self.weights or self.loadings)

    @property
    def unit_loadings(self) -> Array:
        """The loadings with rows of unit length, as they are shown."""
        lengths = np.linalg.norm(self.loadings, axis=1, keepdims=True)
        return self.loadings / np.where(lengths > 0, lengths, 1)

    def take(self, rows: list[int]) -> Self:
        """The transform to these components alone, counted from 0."""
        names = [self.names[row] for row in rows]
        return self.of(self.method, names, self.forward[rows], np.array(self.loadings)[rows])


class Rebuild(_Frozen):
    """How to get a pixel's bands x back from its three channels Y, in physical units.

    x ≈ `intercepts` + `coefficients` @ terms, where the terms are those of the `basis`, computed
    from Y / `units`.
    """

    basis: Literal["linear", "laplacian", "quadratic", "full"]
    units: tuple[Positive, ...]
    intercepts: Vector
    coefficients: Matrix  # (band, term)
    rmse: Vector  # over the pixels fitted


class Model(_Frozen):
    """What a fit found: the components and, for a composite, its three channels.

    With x a pixel's bands in physical units, z = (x − `means`) / `scales`, and its scores are
    `components.forward` @ z. A model is frozen, and applies to any scene with the same bands.

    >>> cube = rspca.open("sample_scenes/olinda.tif")
    >>> model = cube.rspca.pca(components=2).rspca.model
    >>> model.components.forward.shape
    (2, 6)
    >>> model.save("model.json")
    >>> rspca.Model.load("model.json") == model
    True
    """

    format: Literal["rspca-model"] = "rspca-model"
    version: int = VERSION
    bands: tuple[ModelBand, ...] = Field(min_length=1)
    level: str | None = None  # the processing level of the scene fitted
    scene_bands: int | None = None  # how many that scene had, if only some unnamed ones were used
    pixels_used: int = Field(ge=1)
    means: Vector
    variances: Vector
    scaling: Literal["none", "std", "range"]
    scales: tuple[Positive, ...]
    eigenvalues: Vector  # of all components, also those not kept
    components: Transform
    whitened: bool = False  # whether the components' scores have unit variance
    channels: Transform | None = None
    iterations: int | None = None
    stretch: tuple[tuple[float, float], ...] | None = None  # per channel: shown as 0 and 255
    rebuild: Rebuild | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        bands = len(self.bands)
        per_band = self.means, self.scales, self.variances
        shapes: list[tuple[Any, tuple[int, ...]]] = [(table, (bands,)) for table in per_band]
        for transform in filter(None, (self.components, self.channels)):
            shape = (len(transform.names), bands)
            shapes += [(transform.loadings, shape), (transform.weights, shape)]
        shapes += [(self.channels and self.channels.names, (3,)), (self.stretch, (3, 2))]
        if rebuild := self.rebuild:
            shapes += [(rebuild.coefficients, (bands, 3 * len(TERMS[rebuild.basis])))]
            shapes += [(rebuild.intercepts, (bands,)), (rebuild.rmse, (bands,))]
            shapes += [(rebuild.units, (3,))]
        if any(value is not None and np.shape(value) != shape for value, shape in shapes):
            raise ValueError(f"its tables do not all fit its {bands} bands")
        if len(self.eigenvalues) < len(self.components.names):
            raise ValueError("it has fewer eigenvalues than components")
        if any(low >= high for low, high in self.stretch or ()):
            raise ValueError("its stretch does not rise")
        return self

    @property
    def transform(self) -> Transform:
        """The channels if there are any, else the components."""
        return self.channels or self.components

    def removed(self, rows: list[int]) -> Array:
        """Each band's RMS error when rebuilt from the components `rows` alone, counted from 0.

        That is the root of the band's variance less Σ λ × (loading × scale)² over those components.
        """
        spread = np.ones(len(rows)) if self.whitened else np.array(self.eigenvalues)[rows]
        explained = spread @ (np.array(self.components.loadings)[rows] * self.scales) ** 2
        left = np.array(self.variances) - explained
        left[left <= 1e-13 * np.array(self.variances)] = 0  # only rounding
        return np.sqrt(left * (1 - 1 / self.pixels_used))

    def replace(self, **changes: Any) -> Model:
        """A copy with these fields changed, checked like a new model."""
        return Model(**{**dict(self), **changes})

    def to_json(self) -> str:
        # ASCII, because GeoTIFF metadata is not safe for other bytes in every reader.
        """The model as JSON, which `from_json` reads back exactly."""
        return json.dumps(self.model_dump(exclude_none=True), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> Model:
        """Read a model from JSON. `origin` names it in the error if the text holds none."""
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise RspcaError(f"{origin} is not an rspca model: {error}.") from None
        if not isinstance(content, dict) or content.get("format") != "rspca-model":
            raise RspcaError(f"{origin} is not an rspca model. Make one with --save-model.")
        if content.get("version") != VERSION:
            raise RspcaError(
                f"{origin} has model format {content.get('version')}, and this rspca reads "
                f"{VERSION}. Upgrade rspca."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            problem = f"{where} {first['msg'].removeprefix('Value error, ')}".strip()
            raise RspcaError(f"{origin} is a damaged model: {problem}. Fit it again.") from None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as JSON, whole or not at all. Only `overwrite` replaces a file."""
        with Staging(overwrite=overwrite) as staging:
            staging.reserve(path).write_text(self.to_json(), encoding="ascii")
            staging.commit()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Read a model from a file of `save`, or from a GeoTIFF or PNG that rspca wrote."""
        if "://" in str(path) and not Path(path).exists():
            raise RspcaError("A model is not read from a URL. Download it first.")
        file = Path(path)
        try:
            with file.open("rb") as stream:
                is_raster = stream.read(2) in (b"II", b"MM", b"\x89P")
            if is_raster:
                return cls.from_json(_model_tag(file), str(path))
            if file.stat().st_size > LARGEST_FILE:
                raise RspcaError(
                    f"{path} is over {LARGEST_FILE // 10**6} MB, too large for a model."
                )
            return cls.from_json(file.read_bytes(), str(path))
        except OSError as error:
            raise RspcaError(f"Cannot read the model {path}: {error.strerror or error}.") from None

    def __repr__(self) -> str:
        method, names = self.transform.method, self.transform.names
        return f"<rspca.Model: {len(self.bands)} bands to {len(names)} by {method}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        """A compact table for notebooks: at most 12 bands and 5 components."""
        names, loadings = self.transform.names[:5], self.transform.unit_loadings[:5].T
        rows = [
            [
                band.name,
                f"{band.wavelength:g}" if band.wavelength else "",
                COLOR_OF.get(band.group, ""),
                f"{mean:.5g}",
                *(f"{value:+.3f}" for value in loading),
            ]
            for band, mean, loading in zip(self.bands, self.means, loadings, strict=True)
        ]
        if len(rows) > 12:
            rows[6:-6] = [["…"] * len(rows[0])]
        lines = [("th", ["band", "nm", "group", "mean", *names]), *(("td", row) for row in rows)]
        table = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
            for tag, cells in lines
        )
        caption = html.escape(f"{repr(self)[1:-1]}, fitted on {self.pixels_used:,} pixels")
        return f"<table><caption>{caption}</caption>{table}</table>"


def _model_tag(file: Path) -> str:
    import warnings

    import rasterio

    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(file) as dataset,
    ):
        text = dataset.tags().get(MODEL_TAG)
    if text is None:
        raise RspcaError(
            f"{file} carries no rspca model. Use an output of pca, composite or reconstruct, "
            "or a file from --save-model."
        )
    return text
