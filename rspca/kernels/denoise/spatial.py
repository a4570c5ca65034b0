"""A filter for images whose noise is white with a variance of 1: shrinkage in a sliding DCT.

Every 4 × 4 patch is transformed, its coefficients are multiplied by gains, and the patches are
averaged where they overlap, the smoothest counting most. The first pass keeps what exceeds a
threshold. The second is a Wiener filter, v / (v + 1). It takes the variance v of a coefficient from
the first pass: partly from the image itself, and partly from the strongest images, which show the
same edges more clearly.
"""

from dataclasses import dataclass

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import FAST, compiled, single

SIDE = 4
HALO = 2 * (SIDE - 1)
_THRESHOLD, _WEAK_THRESHOLD = 2.9, 3.7  # for images that are all signal, and all noise
_LEADERS, _BORROWED = 3, 0.4  # how many images guide the others, and their share of v
_ORDER = np.arange(SIDE)
DCT = np.cos(np.pi * np.outer(_ORDER, _ORDER + 0.5) / SIDE) * np.sqrt(2 / SIDE)
DCT[0] /= np.sqrt(2)
DCT = DCT.astype(np.float32)


@dataclass(frozen=True)
class ImageFilter:
    """For a set of images, strongest first. Both fields are (image,) variances of the signal."""

    variance: Array
    detail: Array  # half that of the difference between neighbours

    @classmethod
    def fit(cls, first: Array, second: Array) -> "ImageFilter":
        """From (image, pair) values of neighbouring pixels, centred on zero."""
        variance, detail = np.mean(first**2, axis=1), np.mean((second - first) ** 2, axis=1) / 2
        return cls(np.maximum(variance - 1, 0), np.maximum(detail - 1, 0.002))

    def apply(self, images: Array, held: Array) -> None:
        """Filter finite float32 (image, y, x) in place, without patches that are not all `held`."""
        edge = SIDE - 1
        ok = np.pad(held, edge, "symmetric")
        ok = np.logical_and.reduce([ok[k : len(ok) - edge + k] for k in range(SIDE)])
        ok = np.logical_and.reduce([ok[:, k : ok.shape[1] - edge + k] for k in range(SIDE)])
        whole = ok.astype(np.float32)
        thresholds = _THRESHOLD + (_WEAK_THRESHOLD - _THRESHOLD) / (1 + self.variance)
        shares = _BORROWED * self.detail / self.detail[:_LEADERS].sum()
        energy = np.zeros((len(whole), SIDE**2, whole.shape[1]), np.float32)

        def first_pass(index: int) -> tuple[Array, Array]:
            noisy = np.pad(images[index], edge, "symmetric")
            _shrink(noisy, noisy, energy, float(thresholds[index]), 0.0, whole, images[index])
            return noisy, np.pad(images[index], edge, "symmetric")

        leaders = [first_pass(index) for index in range(min(_LEADERS, len(images)))]
        for _, pilot in leaders:
            _add_energy(pilot, energy)
        for index, image in enumerate(images):
            noisy, pilot = leaders[index] if index < len(leaders) else first_pass(index)
            _shrink(noisy, pilot, energy, 0.0, float(shares[index]), whole, image)


@compiled(fastmath=FAST, inline="always")
def _mix(m: Array, a: Array, b: Array, c: Array, d: Array, out: Array) -> None:
    m0, m1, m2, m3 = m[0], m[1], m[2], m[3]
    for x in range(len(out)):
        out[x] = m0 * a[x] + m1 * b[x] + m2 * c[x] + m3 * d[x]


@compiled(fastmath=FAST)
def _transform(image: Array, y: int, line: Array, out: Array) -> None:
    """Set (16, patch) `out` to the coefficients of the patches whose top row is `y`."""
    for u in range(SIDE):
        _mix(DCT[u], image[y], image[y + 1], image[y + 2], image[y + 3], line)
        for v in range(SIDE):
            _mix(DCT[v], line, line[1:], line[2:], line[3:], out[SIDE * u + v])


@compiled(fastmath=FAST)
def _add_energy(pilot: Array, energy: Array) -> None:
    p, line = np.empty_like(energy[0]), np.empty(pilot.shape[1], np.float32)
    for y in range(len(energy)):
        _transform(pilot, y, line, p)
        for k in range(1, SIDE**2):
            own, total = p[k], energy[y, k]
            for x in range(len(own)):
                total[x] += own[x] * own[x]


@compiled(fastmath=FAST, error_model="numpy")
def _shrink(
    noisy: Array,
    pilot: Array,
    energy: Array,
    threshold: float,
    share: float,
    whole: Array,
    out: Array,
) -> None:
    """The first pass over a padded image or, without a `threshold`, the second."""
    wiener, start = threshold == 0, single(threshold - 0.5)
    kept, borrowed = single(1 - _BORROWED), single(share)
    patches, columns, edge = whole.shape[1], out.shape[1], SIDE - 1
    one, trace = single(1), single(1e-6)
    c, p = np.empty((SIDE**2, patches), np.float32), np.empty((SIDE**2, patches), np.float32)
    line, w = np.empty(noisy.shape[1], np.float32), np.empty(patches, np.float32)
    across, part = np.empty((SIDE, columns), np.float32), np.empty(columns, np.float32)
    total, mass = np.zeros((SIDE, columns), np.float32), np.zeros((SIDE, columns), np.float32)
    for y in range(len(whole)):
        _transform(noisy, y, line, c)
        w[:] = 0.1 if wiener else 1
        if wiener:
            _transform(pilot, y, line, p)
        for k in range(0 if wiener else 1, SIDE**2):
            own, guide, others = c[k], p[k], energy[y, k]
            if wiener:
                for x in range(patches):
                    gain = one - one / (one + kept * guide[x] * guide[x] + borrowed * others[x])
                    own[x] *= gain
                    w[x] += gain * gain
            else:
                for x in range(patches):
                    # A steep ramp, since a hard threshold would magnify rounding errors.
                    gain = min(max(abs(own[x]) - start, single(0)), one)
                    own[x] *= gain
                    w[x] += gain * gain
        used = whole[y]
        for x in range(patches):
            w[x] = used[x] / w[x]
        for u in range(SIDE):
            row = across[u]
            row[:] = 0
            for j in range(SIDE):
                k, at = SIDE * u, edge - j
                _mix(DCT[:, j], c[k, at:], c[k + 1, at:], c[k + 2, at:], c[k + 3, at:], part)
                shifted = w[at:]
                for x in range(columns):
                    row[x] += part[x] * shifted[x]
        for i in range(SIDE):  # `total` and `mass` are rings of the rows that are not finished
            _mix(DCT[:, i], across[0], across[1], across[2], across[3], part)
            sums, masses = total[(y + i) % SIDE], mass[(y + i) % SIDE]
            for x in range(columns):
                sums[x] += part[x]
            for x in range(columns):
                masses[x] += w[x] + w[x + 1] + w[x + 2] + w[x + 3]
        sums, masses = total[y % SIDE], mass[y % SIDE]
        if y >= edge:
            source, target = noisy[y, edge:], out[y - edge]
            for x in range(columns):  # a pixel in no whole patch keeps its value
                target[x] = (sums[x] + trace * source[x]) / (masses[x] + trace)
        sums[:], masses[:] = 0, 0
