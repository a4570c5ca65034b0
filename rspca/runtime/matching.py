"""Pair the bands of a model with those of another scene."""

from collections.abc import Sequence

import numpy as np

from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.model import Model, ModelBand
from rspca.sources.scene import Scene
from rspca.sources.source import Band, Source

OTHER_UNITS = 50


def match_bands(
    wanted: Sequence[ModelBand | Band], bands: Sequence[Band], model: str, scene: str
) -> list[int]:
    """For each wanted band, the index of its own partner among `bands`.

    Wavelength decides. Names decide only where one side has no wavelengths, because B4 is
    near-infrared on Landsat 7 and red on Landsat 8.
    """
    spectral = all(band.wavelength for band in wanted) and any(band.wavelength for band in bands)
    pairs = _near_pairs(wanted, bands) if spectral else _named_pairs(wanted, bands)
    partners: dict[int, int] = {}
    taken = set()
    for slot, index in pairs:
        if slot not in partners and index not in taken:
            partners[slot] = index
            taken.add(index)
    if missing := [band for slot, band in enumerate(wanted) if slot not in partners]:
        advice = "" if spectral else " Give sensor or wavelengths to match bands by wavelength."
        raise RspcaError(
            f"{model} needs {listed(map(_label, missing))}, which {scene} lacks; its bands are "
            f"{listed(map(_label, bands), 14)}.{advice}"
        )
    for slot, index in partners.items():
        one, other = wanted[slot], bands[index]
        if one.unit and other.unit and one.unit.casefold() != other.unit.casefold():
            raise RspcaError(
                f'{model} has {one.name} in "{one.unit}", but {scene} has {other.name} in '
                f'"{other.unit}". Fit a model on scenes in the same units.'
            )
    return [partners[slot] for slot in range(len(wanted))]


def partners(like: Model | Scene, scene: Scene) -> Source:
    """The bands of `scene` that match those of a model, or of the scene that it is shared with."""
    name = "The model" if isinstance(like, Model) else f"A model shared with {like.name}"
    wanted = like.bands if isinstance(like, Model) else like.source.layout.bands
    if like.level and scene.level and like.level != scene.level:
        raise RspcaError(
            f"{name} holds {like.level} data, but {scene.name} is {scene.level}. "
            "Fit a model on scenes of the same processing level."
        )
    return scene.source.select(match_bands(wanted, scene.source.layout.bands, name, scene.name))


def check_magnitude(model: Model, pixels: Array, name: str, scene: str) -> None:
    """Refuse (band, pixel) values in other units that nothing declares, as counts for reflectance.

    No change of ground or season moves every band by as much as such a factor does.
    """
    fitted = np.sqrt(np.square(model.means) + model.variances)
    seen = np.sqrt(np.square(pixels, dtype=float).mean(axis=1)) if pixels.size else fitted
    ratios = seen[(fitted > 0) & (seen > 0)] / fitted[(fitted > 0) & (seen > 0)]
    if ratios.size and (ratios.min() > OTHER_UNITS or ratios.max() < 1 / OTHER_UNITS):
        raise RspcaError(
            f"The values of {scene} are about {np.median(ratios):.2g} times those that {name} was "
            "fitted on, so their units differ. Fit a model on scenes in the same units."
        )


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
