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
_LARGE, _SMALL = DCT[1, :2]

# The loops work on panels of columns, in rows of one flat array. Its layout is fixed, so that the
# compiler sees that the rows do not overlap, and vectorises.
_PANEL, _ROW = 285, 304
_NOISY, _PILOT, _PARTS, _WEIGHT, _SUMS, _MASSES, _END = (
    _ROW * n for n in (0, 4, 8, 24, 25, 29, 33)
)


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
def _forward(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """`DCT` of four values."""
    ends, middle, outer, inner = a + d, b + c, a - d, b - c
    even, odd = single(0.5) * (ends + middle), _LARGE * outer + _SMALL * inner
    return even, odd, single(0.5) * (ends - middle), _SMALL * outer - _LARGE * inner


@compiled(fastmath=FAST, inline="always")
def _inverse(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    ends, middle = single(0.5) * (a + c), single(0.5) * (a - c)
    outer, inner = _LARGE * b + _SMALL * d, _SMALL * b - _LARGE * d
    return ends + outer, middle + inner, middle - inner, ends - outer


@compiled(fastmath=FAST, inline="always")
def _down(image: Array, y: int, left: int, count: int, work: Array, at: int) -> None:
    """Transform four rows down their columns, into four rows of `work`."""
    a, b, c, d = image[y, left:], image[y + 1, left:], image[y + 2, left:], image[y + 3, left:]
    for x in range(count + SIDE - 1):
        _put(work, at + x, _forward(a[x], b[x], c[x], d[x]))


@compiled(fastmath=FAST, inline="always")
def _across(work: Array, at: int) -> tuple[float, float, float, float]:
    return _forward(work[at], work[at + 1], work[at + 2], work[at + 3])


@compiled(inline="always")
def _put(work: Array, at: int, four: tuple[float, float, float, float]) -> None:
    work[at], work[at + _ROW], work[at + 2 * _ROW], work[at + 3 * _ROW] = four


@compiled(fastmath=FAST, inline="always")
def _gather(work: Array, at: int, x: int) -> float:
    """The weighted sum, for column x, of the four patches that cover it."""
    w, at = _WEIGHT + x, at + x
    first = work[at + 3] * work[w + 3] + work[at + _ROW + 2] * work[w + 2]
    return first + work[at + 2 * _ROW + 1] * work[w + 1] + work[at + 3 * _ROW] * work[w]


@compiled(fastmath=FAST, inline="always")
def _ramp(c: float, start: float) -> float:
    """The first pass's gain. A hard threshold would magnify rounding errors."""
    return min(max(abs(c) - start, single(0)), single(1))


@compiled(fastmath=FAST, inline="always", error_model="numpy")
def _wiener(own: float, borrowed: float) -> float:
    variance = single(1 - _BORROWED) * own * own + borrowed
    return variance / (single(1) + variance)


@compiled(fastmath=FAST)
def _add_energy(pilot: Array, energy: Array) -> None:
    """Add the squares of the coefficients to (row, 16, patch) `energy`, but for the mean's."""
    work = np.empty(SIDE * _ROW, np.float32)
    for left in range(0, energy.shape[2], _PANEL):
        count = min(_PANEL, energy.shape[2] - left)
        for y in range(len(energy)):
            _down(pilot, y, left, count, work, 0)
            for k in range(1, SIDE**2):
                line, total = work[k // SIDE * _ROW :], energy[y, k, left:]
                a, b, c, d = DCT[k % SIDE]
                for x in range(count):
                    total[x] += (
                        a * line[x] + b * line[x + 1] + c * line[x + 2] + d * line[x + 3]
                    ) ** 2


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
    start, lent, edge, trace = single(threshold - 0.5), single(share), SIDE - 1, single(1e-6)
    for left in range(0, out.shape[1], _PANEL):
        columns, work = min(_PANEL, out.shape[1] - left), np.zeros(_END, np.float32)
        count = columns + edge
        for y in range(len(whole)):
            _down(noisy, y, left, count, work, _NOISY)
            if not threshold:
                _down(pilot, y, left, count, work, _PILOT)
            for x in range(count):
                work[_WEIGHT + x] = single(0.1)
            for u in range(SIDE):
                line, part = u * _ROW, _PARTS + SIDE * u * _ROW
                if threshold:
                    least = single(u == 0)  # the patch's mean always stays
                    for x in range(count):
                        a, b, c, d = _across(work, _NOISY + line + x)
                        p, q = max(_ramp(a, start), least), _ramp(b, start)
                        r, s = _ramp(c, start), _ramp(d, start)
                        work[_WEIGHT + x] += p * p + q * q + r * r + s * s
                        _put(work, part + x, _inverse(p * a, q * b, r * c, s * d))
                    continue
                e, f = energy[y, SIDE * u, left:], energy[y, SIDE * u + 1, left:]
                g, h = energy[y, SIDE * u + 2, left:], energy[y, SIDE * u + 3, left:]
                for x in range(count):
                    a, b, c, d = _across(work, _NOISY + line + x)
                    p, q, r, s = _across(work, _PILOT + line + x)
                    p, q = _wiener(p, lent * e[x]), _wiener(q, lent * f[x])
                    r, s = _wiener(r, lent * g[x]), _wiener(s, lent * h[x])
                    work[_WEIGHT + x] += p * p + q * q + r * r + s * s
                    _put(work, part + x, _inverse(p * a, q * b, r * c, s * d))
            used = whole[y, left:]
            for x in range(count):
                work[_WEIGHT + x] = used[x] / work[_WEIGHT + x]
            for x in range(columns):
                a, b = _gather(work, _PARTS, x), _gather(work, _PARTS + SIDE * _ROW, x)
                c, d = _gather(work, _PARTS + 8 * _ROW, x), _gather(work, _PARTS + 12 * _ROW, x)
                _push(work, _SUMS + x, _inverse(a, b, c, d))
                w = work[_WEIGHT + x] + work[_WEIGHT + x + 1]
                w += work[_WEIGHT + x + 2] + work[_WEIGHT + x + 3]
                _push(work, _MASSES + x, (w, w, w, w))
            if y >= edge:
                source, target = noisy[y, left + edge :], out[y - edge, left:]
                for x in range(columns):  # a pixel in no whole patch keeps its value
                    target[x] = (work[_SUMS + x] + trace * source[x]) / (work[_MASSES + x] + trace)


@compiled(fastmath=FAST, inline="always")
def _push(work: Array, at: int, four: tuple[float, float, float, float]) -> None:
    """Move four rows of sums up by one, and add to them. The top one is then complete."""
    a, b, c, d = four
    a, b, c = a + work[at + _ROW], b + work[at + 2 * _ROW], c + work[at + 3 * _ROW]
    _put(work, at, (a, b, c, d))
