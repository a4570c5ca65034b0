"""Sums and cross-products of a block's bands: the inner loop of every fit.

Products are summed in float64, because float32 loses the small eigenvalues. Integer data is first
tried in 16-bit integers with 32-bit sums, which is faster, and exact wherever they fit.
"""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.runs import centre_run, flat, run_length

_MANY = 300  # bands; past this BLAS is faster, whose rearranging of each run then counts for little
_LONG_RUN = 2064  # pixels, for BLAS
_INTEGER_RUN = 448  # pixels; 32 bits then hold the products of steps with an RMS of 2,100
_ROOM = 0.99 * 2**31  # the rest is for the rounding of the check itself


def sums_of_products(values: Array, valid: Array | None, centre: Array) -> tuple[Array, Array]:
    """Σ d (band,) and Σ d dᵀ (band, band) in float64, where d = pixel − `centre`.

    The sums run over the `valid` (y, x) pixels of the (band, y, x) `values`. `centre` is a pixel
    of the same type.
    """
    bands = len(values)
    rows = -(-bands // 3) * 3
    sums, lower = np.zeros(rows), np.zeros((rows, rows))
    values, valid = flat(values, valid)
    centre = centre.astype(float)
    if bands > _MANY:
        run = np.zeros((rows, _LONG_RUN))
        for start in range(0, values.shape[1], _LONG_RUN):
            centre_run(values, valid, centre, start, run)
            sums += run.sum(axis=1)
            lower += np.dot(run, run.T)
    elif values.dtype.kind in "iu" and values.itemsize <= 2:
        starts = np.arange(0, values.shape[1], _INTEGER_RUN)
        steps, wide = np.zeros((rows, _INTEGER_RUN), np.int16), np.zeros(len(starts), bool)
        _add_integers(values, valid, centre, steps, wide, sums, lower)
        if wide.any():
            _add_floats(values, valid, centre, starts[wide], np.zeros(steps.shape), sums, lower)
    else:
        run = np.zeros((rows, run_length(bands)))
        starts = np.arange(0, values.shape[1], run.shape[1])
        _add_floats(values, valid, centre, starts, run, sums, lower)
    products = np.tril(lower[:bands, :bands])
    return sums[:bands], products + np.tril(products, -1).T


@compiled()
def _add_floats(
    values: Array, valid: Array, centre: Array, starts: Array, run: Array, sums: Array, lower: Array
) -> None:
    for start in starts:
        centre_run(values, valid, centre, start, run)
        _add_run(run, np.float64, sums, lower)


@compiled()
def _add_integers(
    values: Array, valid: Array, centre: Array, steps: Array, wide: Array, sums: Array, lower: Array
) -> None:
    """Add the runs that fit in integers, and flag the others as `wide`."""
    for number in range(len(wide)):
        wide[number] = not _narrow_run(values, valid, centre, number * steps.shape[1], steps)
        if not wide[number]:
            _add_run(steps, np.int32, sums, lower)


@compiled(fastmath={"reassoc", "contract"})
def _narrow_run(values: Array, valid: Array, centre: Array, start: int, steps: Array) -> bool:
    """`centre_run` into int16. False if a step, or a sum of products, might overflow.

    By the Cauchy–Schwarz inequality, no |Σ a b| exceeds the larger of Σ a² and Σ b².
    """
    end = start + steps.shape[1]
    flags = valid[start:end]
    for band in range(len(values)):
        source, target = values[band, start:end], steps[band]
        shift, squares, bits = np.int32(centre[band]), np.float32(0), np.int32(0)
        for x in range(len(source)):
            step = np.int32(0 if len(flags) and not flags[x] else source[x] - shift)
            target[x] = step
            squares += np.float32(step) * np.float32(step)
            bits = np.int32(bits | (step + 2**15))  # stays below 2¹⁶ if every step fits int16
        if bits >> 16 or squares > _ROOM:
            return False
        target[len(source) :] = 0
    return True


@compiled(fastmath={"reassoc", "contract"})
def _add_run(run: Array, kind: type, sums: Array, lower: Array) -> None:
    """Add up in the type `kind`, nine products at a time, so that each load serves three."""
    for band in range(len(run)):
        row, total = run[band], kind(0)
        for x in range(len(row)):
            total = kind(total + row[x])
        sums[band] += total
    for i in range(0, len(run), 3):
        for j in range(0, i + 1, 3):
            a, b, c, u, v, w = run[i], run[i + 1], run[i + 2], run[j], run[j + 1], run[j + 2]
            au = av = aw = bu = bv = bw = cu = cv = cw = kind(0)
            for x in range(len(a)):
                au, av, aw = kind(au + a[x] * u[x]), kind(av + a[x] * v[x]), kind(aw + a[x] * w[x])
                bu, bv, bw = kind(bu + b[x] * u[x]), kind(bv + b[x] * v[x]), kind(bw + b[x] * w[x])
                cu, cv, cw = kind(cu + c[x] * u[x]), kind(cv + c[x] * v[x]), kind(cw + c[x] * w[x])
            for place, total in enumerate((au, av, aw, bu, bv, bw, cu, cv, cw)):
                lower[i + place // 3, j + place % 3] += total
