"""Compare two dates of one place: find their unchanged ground, and add up what changed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rspca.engine.passes import Job
from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.kernels.fit.alteration import Alteration, change_threshold, fit_alteration, magnitude
from rspca.kernels.resample import AVERAGE_FROM
from rspca.runtime.matching import paired_bands
from rspca.runtime.run import Run
from rspca.sources.align import aligned
from rspca.sources.change import UNKNOWN, Normalized
from rspca.sources.derived import Reads
from rspca.sources.geometry import row_hectares, steps
from rspca.sources.grid import Window
from rspca.sources.pairs import common_sample, overlap, paired, radiometry
from rspca.sources.references import clear
from rspca.sources.scene import Scene
from rspca.sources.source import Source


@dataclass(frozen=True)
class Comparison:
    pair: Source  # the bands of both dates, on the first one's grid
    alteration: Alteration
    sample: list[Array]

    def threshold(self) -> float:
        """The magnitude above which a pixel counts as changed, judging by the sample."""
        fitted = self.alteration
        lengths = [magnitude(fitted.variates(cube, None)) for cube in self.sample]
        return change_threshold(lengths, len(fitted.weights))


def compare(scene: Scene, other: Scene) -> Comparison:
    """Fit the alteration between two scenes. Flagged clouds are missing in both."""
    first, second = clear(scene), aligned(clear(other), scene.grid)
    if min(steps(other.grid, scene.grid)) >= AVERAGE_FROM:
        # Detail that only the sharper date has is not change.
        first = aligned(aligned(first, other.grid), scene.grid)
    pair, split = paired(first, second), len(first.layout.bands)
    sample = common_sample(pair, split, overlap(scene, other))
    if not (alteration := fit_alteration(sample, split)):
        raise RspcaError(
            f"{scene.name} and {other.name} have no unchanged ground in common. Check that they "
            "show the same place, line up to within about a pixel, and are not all cloud."
        )
    return Comparison(pair, alteration, sample)


def check_comparable(scene: Scene, other: Scene) -> None:
    """Refuse scenes that do not overlap, or whose wavelengths are known to have none in common."""
    overlap(scene, other)
    bands, others = scene.source.layout.bands, other.source.layout.bands
    if all(band.wavelength for band in (*bands, *others)) and not paired_bands(bands, others):
        raise RspcaError(
            f"{scene.name} and {other.name} share no band: none of their wavelengths agree. "
            "Give scenes that have part of the spectrum in common."
        )


def partner_bands(scene: Scene, other: Scene) -> list[int]:
    """For each band in use, its partner in `other`: by wavelength, name or, lacking both, place."""
    check_comparable(scene, other)
    bands, others = scene.source.layout.bands, other.source.layout.bands
    partners = paired_bands(bands, others)
    unnamed = any(
        not any(one.described or one.wavelength for one in side) for side in (bands, others)
    )
    if unnamed and len(bands) == len(others):
        return list(range(len(bands)))
    if lacking := [band.name for slot, band in enumerate(bands) if slot not in partners]:
        raise RspcaError(
            f"{other.name} has no band like {listed(lacking)} of {scene.name}, so it cannot "
            "normalise them. Choose shared bands with --bands, or give both scenes wavelengths."
        )
    return [partners[slot] for slot in range(len(bands))]


def normalized(scene: Scene, other: Scene) -> Scene:
    """`scene` in the radiometry and units of `other`.

    Each band gets the orthogonal regression of standardised values on the unchanged ground:
    gain = σ of the other ÷ σ, and offset = the other's mean − gain × mean.
    """
    partners, found = np.array(partner_bands(scene, other)), compare(scene, other)
    layout, count = found.pair.layout, len(partners)
    every = list(range(len(layout.bands)))
    means, spreads = radiometry(layout, other.grid, found.sample, found.alteration, every)
    own, theirs = spreads[:count], spreads[count + partners]
    gains = np.divide(theirs, own, out=np.ones(count), where=(own > 0) & (theirs > 0))
    offsets = means[count + partners] - gains * means[:count]
    layers = []
    for number, layer in enumerate(scene.layers):
        bands = layer.layout.bands
        gain, offset, units = np.ones(len(bands)), np.zeros(len(bands)), [one.unit for one in bands]
        for slot, (_, owner, band) in enumerate(scene.used):
            if owner == number:
                gain[band], offset[band] = gains[slot], offsets[slot]
                units[band] = layout.bands[count + partners[slot]].unit
        layers.append(Normalized(layer, gain, offset, units, other.level))
    return replace(scene, layers=tuple(layers), level=other.level, self_marking=False)


def follow_changes(run: Run, changed: Source, polygons: str | None) -> None:
    """Have the next pass add the changed area to the summary, and write it as `polygons`."""
    grid = changed.layout.grid
    counts = np.zeros((2, grid.height), int)  # by row: changed, and compared
    bits = np.zeros((grid.height, -(-grid.width // 8)) if polygons else 0, np.uint8)

    def take(window: Window, found: tuple[Array, Array | None]) -> None:
        rows, (own, packed) = slice(*window.ranges[0]), found
        counts[:, rows] += own
        if packed is not None:  # blocks begin at multiples of 16 columns
            bits[rows, window.left // 8 :][:, : packed.shape[1]] = packed

    def finish() -> None:
        hectares, (pixels, compared) = row_hectares(grid), counts.sum(axis=1).tolist()
        run.results.summary |= {
            "pixels_compared": compared,
            "changed_pixels": pixels,
            "changed_share": pixels / compared if compared else None,
            "changed_hectares": None if hectares is None else float(counts[0] @ hectares),
        }
        if polygons:
            from rspca.io.vector.outlines import outlines
            from rspca.io.vector.writing import write_table

            write_table(run.outputs.path(polygons), polygons, outlines(bits, grid, hectares))

    kernel = partial(_counted, changed, bool(polygons))
    run.engine.pending.append(Job(changed.layout, kernel, take, finish))


def _counted(
    changed: Source, pack: bool, read: Reads, window: Window
) -> tuple[Array, Array | None]:
    block = read(changed, window)
    known = block.values[0] != UNKNOWN
    known = known if block.mask is None else known & block.mask[0]
    flags = known & (block.values[0] == 1)
    counts = np.array([one.view(np.uint8).sum(axis=1, dtype=np.uint32) for one in (flags, known)])
    return counts, np.packbits(flags, axis=1) if pack else None
