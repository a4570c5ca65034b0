"""Pair the bands of a model with those of another scene."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.model import Model, ModelBand
from rspca.sources.probes import search
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Source

# Values against a model's, in the median band. Snow under a model of forest stays below the first,
# and clear water under one of desert above the second, and in its brightest band above the third.
BRIGHTEST, DARKEST, DARKEST_IN_ALL = 30, 1 / 100, 1 / 50
_PATCHES, _PATCH_PIXELS = 12, 4096
_QUANTITIES = {True: "radiance", False: "reflectance or counts"}


def paired_bands(wanted: Sequence[ModelBand | Band], bands: Sequence[Band]) -> dict[int, int]:
    """For those of the wanted bands that have one, the index of their partner among `bands`."""
    spectral = _by_wavelength(wanted, bands)
    pairs = _near_pairs(wanted, bands) if spectral else _named_pairs(wanted, bands)
    partners: dict[int, int] = {}
    taken = set()
    for slot, index in pairs:
        if slot not in partners and index not in taken:
            partners[slot] = index
            taken.add(index)
    return partners


def match_bands(
    wanted: Sequence[ModelBand | Band], bands: Sequence[Band], model: str, scene: str
) -> list[int]:
    """For each wanted band, the index of its own partner among `bands`.

    Wavelength decides. Names decide only where one side has no wavelengths, because B4 is
    near-infrared on Landsat 7 and red on Landsat 8.
    """
    partners, spectral = paired_bands(wanted, bands), _by_wavelength(wanted, bands)
    if missing := [band for slot, band in enumerate(wanted) if slot not in partners]:
        advice = "" if spectral else " Give sensor or wavelengths to match bands by wavelength."
        raise RspcaError(
            f"{model} needs {listed(map(_label, missing))}, which {scene} lacks; its bands are "
            f"{listed(map(_label, bands), 14)}.{advice}"
        )
    return [partners[slot] for slot in range(len(wanted))]


def _reference(like: Model | Scene) -> tuple[str, Sequence[ModelBand | Band]]:
    """What messages call a model, or the one shared with a scene, and its bands."""
    if isinstance(like, Model):
        return "The model", like.bands
    return f"A model shared with {like.name}", like.source.layout.bands


def partners(like: Model | Scene, scene: Scene) -> Source:
    """The bands of `scene` that match those of a model, or of the scene that it is shared with."""
    name, wanted = _reference(like)
    bands = scene.source.layout.bands
    found = match_bands(wanted, bands, name, scene.name)
    positions = [re.fullmatch(r"band (\d+)", band.name) for band in wanted]
    if all(positions) and not _by_wavelength(wanted, bands) and len(bands) != len(wanted):
        last = max(int(position[1]) for position in positions if position)
        count = (like.scene_bands or last) if isinstance(like, Model) else len(like.catalog)
        if count != len(scene.catalog):
            raise RspcaError(
                f"{name} is for scenes of {count} bands without names or wavelengths, and "
                f"{scene.name} has {len(scene.catalog)}. Fit a model on such a scene or, if the "
                "bands are the same, choose them with --bands."
            )
    return scene.source.select(found)


def check_units(like: Model | Scene, scene: Scene) -> None:
    """Refuse a scene that declares another processing level or other units than `like`."""
    (name, wanted), bands = _reference(like), partners(like, scene).layout.bands
    if like.level and scene.level and like.level != scene.level:
        raise RspcaError(
            f"{name} holds {like.level} data, but {scene.name} is {scene.level}. "
            "Fit a model on scenes of the same processing level."
        )
    for one, other in zip(wanted, bands, strict=True):
        if one.unit and other.unit and one.unit.casefold() != other.unit.casefold():
            raise RspcaError(
                f'{name} has {one.name} in "{one.unit}", but {scene.name} has {other.name} in '
                f'"{other.unit}". Fit a model on scenes in the same units.'
            )
    # Both come from deliveries, which leave the unit of reflectance empty.
    radiance = _is_radiance(wanted), _is_radiance(bands)
    if like.level and scene.level and radiance[0] != radiance[1]:
        raise RspcaError(
            f"{name} holds {_QUANTITIES[radiance[0]]}, but {scene.name} holds "
            f"{_QUANTITIES[radiance[1]]}. Fit a model on scenes in the same units."
        )


def check_magnitude(model: Model, source: Source, scene: str) -> None:
    """Refuse values in other units that nothing declares, such as counts for reflectance.

    One patch of the scene with values near the model's is enough to pass.
    """
    fitted, factor = np.sqrt(np.square(model.means) + model.variances), None
    for pixels in islice(_patches(source), _PATCHES):
        seen = np.sqrt(np.square(pixels).mean(axis=1))
        both = (fitted > 0) & (seen > 0)
        if both.any():
            ratios = seen[both] / fitted[both]
            factor = np.median(ratios)
            if DARKEST < factor < BRIGHTEST and ratios.max() > DARKEST_IN_ALL:
                return
    if factor is not None:
        raise RspcaError(
            f"The values of {scene} are about {factor:.2g} times those that the model was "
            "fitted on, so their units differ. Fit a model on scenes in the same units."
        )


def _patches(source: Source) -> Iterator[Array]:
    """The valid (band, pixel) physical values of places all over a source, the centre first."""
    layout = source.layout
    for block in map(source.read, search(layout)):
        pixels = block.values.reshape(len(layout.bands), -1)
        pixels = pixels if block.valid is None else pixels[:, block.valid.ravel()]
        if pixels.size:
            pixels = pixels[:, :: -(-pixels.shape[1] // _PATCH_PIXELS)]
            yield (pixels.T * layout.scales + layout.offsets).T


def _by_wavelength(wanted: Sequence[ModelBand | Band], bands: Sequence[Band]) -> bool:
    return all(band.wavelength for band in wanted) and any(band.wavelength for band in bands)


def _is_radiance(bands: Sequence[ModelBand | Band]) -> bool:
    """Whether all are measured per steradian."""
    return all("sr" in (band.unit or "") for band in bands)


def _near_pairs(wanted: Sequence[ModelBand | Band], bands: Sequence[Band]) -> list[tuple[int, int]]:
    """Candidates, nearest first: within 4.5%, which pairs one Landsat's bands with another's,
    and not halfway to the next wanted band."""
    ours, theirs = (np.array([band.wavelength for band in side], float) for side in (wanted, bands))
    spacing = np.abs(ours[:, None] - ours) + np.diag(np.full(len(ours), np.inf))
    reach = np.minimum(0.045 * ours, np.maximum(spacing.min(axis=1) / 2, 6))
    distance = np.abs(ours[:, None] - theirs)
    pairs = np.argwhere(distance <= reach[:, None])
    return [tuple(pair) for pair in pairs[np.argsort(distance[*pairs.T], kind="stable")].tolist()]


def _named_pairs(
    wanted: Sequence[ModelBand | Band], bands: Sequence[Band]
) -> list[tuple[int, int]]:
    names = [band.name.casefold() for band in bands]
    return [
        (slot, index)
        for slot, name in enumerate(band.name.casefold() for band in wanted)
        for index, other in enumerate(names)
        if name == other
    ]


def _label(band: ModelBand | Band) -> str:
    return f"{band.name} ({band.wavelength:g} nm)" if band.wavelength else band.name
