"""Sums and cross-products of a block's bands: the inner loop of every fit."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.compiled import compiled
from rspca.kernels.runs import centre_run, flat, run_length

_MANY = 300  # bands; past this BLAS is faster, whose rearranging of each run then counts for little
_LONG_RUN = 2064  # pixels, for BLAS


def sums_of_products(values: Array, valid: Array | None, centre: Array) -> tuple[Array, Array]:
    """Σ d and Σ d dᵀ over the valid pixels, in float64, where d = values − centre.

    Products within a short run of pixels are summed in the type of `centre`.
    """
    bands = len(values)
    length = _LONG_RUN if bands > _MANY else run_length(bands)
    run = np.zeros((-(-bands // 3) * 3, length), centre.dtype)
    sums, lower = np.zeros(len(run)), np.zeros((len(run), len(run)))
    values, valid = flat(values, valid)
    if bands > _MANY:
        for start in range(0, values.shape[1], length):
            centre_run(values, valid, centre, start, run)
            sums += run.sum(axis=1)
            lower += np.dot(run, run.T)
    else:
        _by_threes(values, valid, centre, run, sums, lower)
    products = np.tril(lower[:bands, :bands])
    return sums[:bands], products + np.tril(products, -1).T


@compiled(fastmath={"reassoc", "contract"})
def _by_threes(
    values: Array, valid: Array, centre: Array, run: Array, sums: Array, out: Array
) -> None:
    """Nine products at a time, so that each number loaded is used three times."""
    for start in range(0, values.shape[1], run.shape[1]):
        centre_run(values, valid, centre, start, run)
        for band in range(len(values)):
            row, total = run[band], run.dtype.type(0)
            for x in range(len(row)):
                total += row[x]
            sums[band] += total
        for i in range(0, len(run), 3):
            for j in range(0, i + 1, 3):
                a, b, c, u, v, w = run[i], run[i + 1], run[i + 2], run[j], run[j + 1], run[j + 2]
                au = av = aw = bu = bv = bw = cu = cv = cw = run.dtype.type(0)
                for x in range(len(a)):
                    au, av, aw = au + a[x] * u[x], av + a[x] * v[x], aw + a[x] * w[x]
                    bu, bv, bw = bu + b[x] * u[x], bv + b[x] * v[x], bw + b[x] * w[x]
                    cu, cv, cw = cu + c[x] * u[x], cv + c[x] * v[x], cw + c[x] * w[x]
                for place, total in enumerate((au, av, aw, bu, bv, bw, cu, cv, cw)):
                    out[i + place // 3, j + place % 3] += total
