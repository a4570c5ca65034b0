import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from rspca.errors import RspcaError
from rspca.kernels.fill import multigrid
from rspca.kernels.fill.heat import BORDER, batches
from rspca.kernels.fill.holes import HOLE, KNOWN, WALL

Y, X = np.mgrid[:70, :90]
HOLES = {
    "disc": np.hypot(Y - 35, X - 40) < 30,
    "stripes to the edges": (Y + X // 7) % 16 < 6,
    "scatter": np.random.default_rng(1).random(Y.shape) < 0.55,
    "all but one pixel": (Y != 3) | (X != 50),
}
COLLAR = X < Y // 4


def solved(state, band, heat=None, tension=0):
    padded, result = np.pad(state, BORDER), np.full(band.shape, np.nan)
    heat = None if heat is None else np.pad(heat, BORDER)
    for batch in batches(padded, state == HOLE, padded == HOLE if tension else None)[0]:
        result[batch.rows, batch.cols] = batch.solve(band[None], 0, heat, tension)
    return result


def direct(state, band, heat, tension=0):
    """The minimum of the energy by sparse LU, over the holes that touch a known pixel."""
    parts = ndimage.label(state != WALL)[0]
    live = np.isin(parts, parts[state == KNOWN]).ravel()
    number = np.arange(state.size).reshape(state.shape)
    ends = np.c_[
        [number[:, :-1].ravel(), number[:, 1:].ravel()], [number[:-1].ravel(), number[1:].ravel()]
    ]
    pixels = sparse.identity(state.size, format="csr")
    first, second = ends[:, live[ends].all(axis=0)]
    gradient = pixels[second] - pixels[first]
    laplacian = gradient.T @ gradient
    bent = sparse.diags(tension * (laplacian.diagonal() == 4).astype(float))
    system, load = (
        laplacian + laplacian @ bent @ laplacian,
        (pixels + laplacian @ bent) @ heat.ravel(),
    )
    free = live & (state == HOLE).ravel()
    load -= system @ np.where(state == KNOWN, band, 0).ravel()
    result = np.full(state.size, np.nan)
    result[free] = spsolve(system.tocsr()[free][:, free].tocsc(), load[free])
    return result.reshape(state.shape)


@pytest.mark.parametrize("name", HOLES)
@pytest.mark.parametrize(("heated", "tension"), [(0, 0), (1, 0), (1, 0.5), (1, 16)])
def test_solution_is_that_of_a_direct_solve(name, heated, tension):
    state = np.select([COLLAR, HOLES[name]], [WALL, HOLE], KNOWN).astype("uint8")
    rng = np.random.default_rng(0)
    band, heat = 1000 + 100 * rng.random(Y.shape), heated * rng.normal(size=Y.shape)
    expected = direct(state, band, heat, tension)
    assert_allclose(solved(state, band, heat if heated else None, tension), expected, atol=2e-3)


def test_integers_are_solved_to_within_half_a_step():
    state = np.where(HOLES["disc"], HOLE, KNOWN).astype("uint8")
    band = np.random.default_rng(0).integers(0, 60000, Y.shape).astype("uint16")
    assert_allclose(solved(state, band), direct(state, band, 0.0 * Y), atol=0.5)


def test_a_solve_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(multigrid, "_MOST_ITERATIONS", 2)
    with pytest.raises(RspcaError, match="did not converge in 2 steps"):
        solved(np.where(HOLES["disc"], HOLE, KNOWN).astype("uint8"), np.sin(X / 5.0))
