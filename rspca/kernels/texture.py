"""How much a patch of ground varies from pixel to pixel."""

import numpy as np

from rspca.kernels import Array

_CALM = 0.25  # of the busy patches' texture


def as_floats(values: Array, valid: Array | None) -> Array:
    """A copy in a floating type that holds the values exactly, with NaN where not `valid`."""
    floats = values.astype(np.result_type(values.dtype, np.float32))
    if valid is not None:
        np.copyto(floats, np.nan, where=~valid)
    return floats


def middle_value(values: Array) -> Array:
    """The upper median along the last axis, without NaN; NaN where there is nothing else."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    count = values.shape[-1] - np.isnan(values).sum(axis=-1, keepdims=True)
    return np.take_along_axis(np.sort(values), count // 2, axis=-1)[..., 0]


def texture(patches: Array, lag: int) -> Array:
    """The median of |x[y, i + lag] − x[y, i]| in each of the (…, y, x) patches, ignoring NaN.

    As a median, it is the same with a few impulses or ships in the patch as without.
    """
    with np.errstate(over="ignore"):
        steps = np.abs(patches[..., lag:] - patches[..., :-lag])
    return middle_value(steps.reshape(*steps.shape[:-2], steps.shape[-2] * steps.shape[-1]))


def relative_texture(textures: Array) -> Array:
    """One number for each patch from (band, patch) textures, whatever the bands' units.

    It is the harmonic mean over bands of texture / t, where t = Σ texture³ / Σ texture² is the
    texture of the band's busy patches. That mean is low if any band is calm, as water is in the
    infrared alone. Bands that are flat or missing in a patch are left out; without any, it is 0.
    """
    textures = np.nan_to_num(textures.astype(float), posinf=0)
    textures /= np.maximum(textures.max(axis=1, keepdims=True, initial=0), 1e-300)
    squares, cubes = ((textures**power).sum(axis=1, keepdims=True) for power in (2, 3))
    live = textures > 1e-100
    inverse = np.divide(cubes, textures * squares, out=np.zeros_like(textures), where=live)
    return np.asarray(live.sum(axis=0) / np.maximum(inverse.sum(axis=0), 1e-300))


def is_busy(textures: Array, least: int) -> Array:
    """Which patches, by their (band, patch) textures, are not far calmer than the busy ones.

    The `least` roughest always are.
    """
    if not (count := textures.shape[1]):
        return np.zeros(0, bool)
    # The few roughest may be broken data, and must not make all the rest look calm.
    textures = np.nan_to_num(textures, posinf=0)
    textures = np.minimum(textures, np.sort(textures)[:, -1 - min(count // 4, 3), None])
    roughness = relative_texture(textures)
    ranked = np.sort(roughness)
    return np.asarray(roughness >= min(_CALM * min(ranked[-1], 1), ranked[-min(least, count)]))
