"""Salt and pepper, known by their value. Pepper over dark water moves too little to score high."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.sample import Sample
from rspca.kernels.detect.tuning import CLUSTERED, DENSE_SHARE, FEWEST_FOR_SHARE, STUCK_SHARE

HALO = 1


def stuck_values(sample: Sample, bands: Array) -> dict[int, dict[float, float]]:
    """By band, the values that only salt and pepper take, each with its share of the samples.

    Such a value is the least or the greatest, is common and scattered at random, and a gap sets
    it apart from the rest of the histogram. Sparse salt is not included, since small bright
    objects saturate too.
    """
    piles = {band: _scattered_piles(sample.image(band)) for band in bands.tolist()}
    # Dark ground may come close to the pepper in one band, but a gap in another gives it away.
    marks = {value for pile in piles.values() for value, _, apart in pile if apart}
    found = {
        band: {value: share for value, share, _ in pile if value in marks}
        for band, pile in piles.items()
    }
    return {band: shares for band, shares in found.items() if shares}


def find_stuck(image: Array, valid: Array, value: float, share: float) -> tuple[Array, Array]:
    """Rows and columns of a stuck value in a (y, x) band, but for patches that are ground.

    Sparse noise seldom has three neighbours of its own value, and any noise seldom has eight.
    """
    at = (image == value) & valid
    rows, cols = np.divmod(np.flatnonzero(at), at.shape[1])
    padded = np.pad(at, 1).view(np.uint8)
    alike = sum(padded[rows + down, cols + across] for down in range(3) for across in range(3)) - 1
    alone = alike < (8 if share > STUCK_SHARE else 3)
    return rows[alone], cols[alone]


def _scattered_piles(image: Array) -> list[tuple[float, float, bool]]:
    """The value and share of what may be salt or pepper, and whether a gap sets it apart."""
    samples, found = image[~np.isnan(image)], []
    least, greatest = samples.min(), samples.max()
    for value in (least, greatest):
        at = image == value
        count = int(np.count_nonzero(at))
        share = count / len(samples)
        dense = share > STUCK_SHARE and len(samples) > FEWEST_FOR_SHARE
        if (
            count < 10
            or share > DENSE_SHARE[1]
            or not (dense or (value == least and value in (0, 1)))
        ):
            continue
        beside = np.count_nonzero(at[1:] & at[:-1]) / max(int(at[1:].sum()), 1)
        rest = samples[(samples > least) & (samples < greatest)].astype(float)
        if beside > share + CLUSTERED or len(rest) < 2:
            continue
        # Noise that is clipped at the value also piles up there, but runs right up to it. For
        # Gaussian noise, about count × reach / (2 deviation) samples or more lie within reach.
        deviation = np.hypot(rest.std(), level_step(rest))
        reach = max(deviation * max(1 / 50, 10 / count), level_step(rest))
        near = np.count_nonzero(np.abs(rest - value) <= reach)
        if near < count / 2:
            found.append((float(value), share, bool(near < count * reach / deviation / 4)))
    return found


def level_step(samples: Array) -> float:
    """1 if the samples are whole numbers, else 0."""
    return float((samples == np.rint(samples)).all())
