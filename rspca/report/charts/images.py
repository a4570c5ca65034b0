"""Arrays as pictures inside the page."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.image import imsave

from rspca.kernels import Array
from rspca.kernels.fit.project import stretch_limits
from rspca.report.charts.canvas import data_url

MISSING = (255, 214, 240)  # pale pink
LOSSLESS_PIXELS = 160 * 160  # larger pictures are JPEG, to keep the page small
QUALITIES, MOST_BYTES = (85, 65, 45, 25), 130_000  # a busy picture takes the first that fits
Limits = Sequence[Sequence[float]] | Array


def limits_of(layers: Array, percents: tuple[float, float] = (2, 98)) -> Array:
    """(layer, 2): a stretch from the pixels that are valid in every layer."""
    pixels = layers[:, np.isfinite(layers).all(axis=0)].astype(float)
    return stretch_limits(pixels if pixels.size else np.zeros((len(layers), 1)), percents)


def stretched(layers: Array, limits: Limits | None = None) -> Array:
    """(layer, y, x) from 0 to 1; NaN stays."""
    low, high = np.array(limits_of(layers) if limits is None else limits).T[..., None, None]
    return ((layers - low) / (high - low)).clip(0, 1)


def image_url(layers: Array, limits: Limits | None = None, cover: Array | None = None) -> str:
    """One layer as grey or three as colour, fading to MISSING as `cover` falls from 1 to 0."""
    levels = np.moveaxis(stretched(layers, limits), 0, -1)
    held = np.where(np.isfinite(levels).all(axis=-1), 1 if cover is None else cover, 0)
    rgb = 255 * np.nan_to_num(levels) * held[..., None] + MISSING * (1 - held[..., None])
    pixels = np.ascontiguousarray(rgb.round(), np.uint8)
    if held.size <= LOSSLESS_PIXELS:
        return data_url("png", _encoded(pixels, format="png", metadata={"Software": None}))
    for quality in QUALITIES:
        content = _encoded(pixels, format="jpeg", pil_kwargs={"quality": quality, "subsampling": 0})
        if len(content) <= MOST_BYTES:
            break
    return data_url("jpeg", content)


def _encoded(pixels: Array, **options: Any) -> bytes:
    content = io.BytesIO()
    imsave(content, pixels, origin="upper", **options)
    return content.getvalue()
