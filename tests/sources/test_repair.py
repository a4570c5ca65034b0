import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rspca.errors import RspcaError
from rspca.sources import edits
from rspca.sources import repair as module
from rspca.sources import wide_holes as areas
from rspca.sources.grid import Grid, Window
from rspca.sources.repair import repair
from rspca.sources.source import Band, Block, Layout, Source
from tests.support import AVIRIS, OLINDA, ROOT, read

DTYPES = ["uint8", "int8", "int16", "uint16", "int32", "uint32", "float32", "float64"]


class Cube(Source):
    """Pixel-interleaved values in memory, with a list of the windows that were read."""

    def __init__(self, values, nodata=None, mask=None):
        self.values = np.ascontiguousarray(values.transpose(1, 2, 0)).transpose(2, 0, 1)
        self.mask, self.reads = mask, []
        bands = tuple(Band(str(number), nodata=nodata) for number in range(len(values)))
        self.layout = Layout(
            grid=Grid(*values.shape[1:]), bands=bands, dtype=values.dtype, masked=mask is not None
        )

    def read(self, window):
        self.reads.append(window)
        part = (..., *window.inside(self.layout.grid.window))
        mask = None if self.mask is None else self.mask[part]
        return Block(window, self.values[part].copy(order="K"), self.layout.nodata, mask)


class Equal:
    """Finds the samples that have one value."""

    halo = 1

    def __init__(self, value):
        self.value = value

    def __call__(self, values, valid):
        assert values.flags.c_contiguous
        at = np.nonzero(values == self.value)
        return *at, np.full(len(at[0]), 9.0)


def repaired(
    values, nodata=None, *, finder=None, holes=None, max_gap=0, method="guided", mask=None
):
    holes = None if holes is None else Cube(holes.astype("uint8"))
    source = Cube(values, nodata, mask)
    return repair(source, finder=finder, holes=holes, max_gap=max_gap, method=method)


def whole(source):
    return source.read(source.layout.grid.window)


def with_changes(source):
    return whole(source), *source.changes(source.layout.grid.window)


def in_blocks(source, height, width):
    scene = source.layout.grid.window
    values = np.empty((len(source.layout.bands), *scene.shape), source.layout.dtype)
    for window in scene.split(height, width):
        values[:, *window.inside(scene)] = source.read(window).values
    return values


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.fixture(scope="module")
def olinda():
    return read(OLINDA).astype("float32")


def with_impulses(cube, rate, bands=slice(None)):
    hit = np.zeros(cube.shape, bool)
    hit[bands] = np.random.default_rng(0).random(hit[bands].shape) < rate
    return np.where(hit, 30000, cube).astype(cube.dtype), hit


@pytest.mark.parametrize("dtype", DTYPES)
def test_impulse_on_a_slope_is_replaced_and_recorded(dtype):
    y, x = np.mgrid[:20, :30]
    clean = np.stack([y + x, 2 * y + x + 5]).astype(dtype)
    dirty = clean.copy()
    dirty[1, 12, 17] = 127
    window = Window(10, 10, 8, 12)
    source = repaired(dirty, finder=Equal(127))
    block, (patches, gaps) = source.read(window), source.changes(window)
    np.testing.assert_allclose(block.values, clean[:, 10:18, 10:22], atol=1e-4)
    assert block.values.dtype == dtype
    assert patches.tolist() == [(1, 12, 17, 127, pytest.approx(46), 9)]
    assert not gaps.any()


@pytest.mark.parametrize(("path", "rate", "gain"), [(OLINDA, 0.01, 2), (AVIRIS, 0.05, 1.5)])
def test_other_bands_improve_replacements(path, rate, gain):
    clean = read(path).astype("float32")
    dirty, hit = with_impulses(clean, rate)
    guided, plain = (
        (whole(repaired(dirty, finder=Equal(30000), method=method)).values - clean)[hit]
        for method in ("guided", "plain")
    )
    assert rms(guided) < rms(plain) / gain


def test_block_size_changes_no_replacement(olinda):
    dirty, _ = with_impulses(olinda[:, :90, :90], 0.1)
    at_once, in_parts = (repaired(dirty, finder=Equal(30000)) for _ in range(2))
    assert at_once.layout.halo == 5
    np.testing.assert_array_equal(whole(at_once).values, in_blocks(in_parts, 17, 23))


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 24), st.integers(1, 24), st.data())
def test_only_holes_change_and_patches_undo_it(seed, bands, height, width, data):
    rng = np.random.default_rng(seed)
    shape = bands, height, width
    values = rng.integers(1, 40, shape).astype(data.draw(st.sampled_from(["uint16", "float32"])))
    values[rng.random(shape) < data.draw(st.sampled_from([0, 0.1, 0.6, 1]))] = 0
    named = rng.random((data.draw(st.sampled_from([1, bands])), height, width)) < 0.1
    max_gap = data.draw(st.integers(0, 5))
    block, patches, gaps = with_changes(
        repaired(values, 0, finder=Equal(39), holes=named, max_gap=max_gap)
    )

    missing = values == 0
    untouched = ~named & (values != 39) & (~missing | (max_gap == 0))
    np.testing.assert_array_equal(block.values[untouched], values[untouched])
    assert np.isfinite(block.values).all()
    assert block.values[~missing].all()
    left = block.values == 0
    assert gaps.tolist() == np.sum([missing & ~left, left], axis=(2, 3)).tolist()
    undone = block.values.copy()
    undone[patches["band"], patches["row"], patches["col"]] = patches["original"]
    np.testing.assert_array_equal(undone[~missing], values[~missing])
    assert (patches["original"] != patches["replacement"]).all()


@given(st.integers(0, 999), st.integers(1, 6), st.integers(20, 70), st.booleans())
def test_block_size_hardly_changes_a_fill(olinda, seed, max_gap, side, in_every_band):
    rng = np.random.default_rng(seed)
    values = olinda[:3, :100, :130].copy()
    y, x = np.mgrid[:100, :130]
    for band in range(3):
        if band == 0 or not in_every_band:
            gaps = (y + rng.uniform(-1, 1) * x) % 15 < rng.integers(1, max_gap + 1)
            gaps |= rng.random(gaps.shape) < 0.05
        values[band, gaps | (x < y / 3)] = np.nan
    at_once, in_parts = (repaired(values, max_gap=max_gap) for _ in range(2))
    np.testing.assert_allclose(
        whole(at_once).values, in_blocks(in_parts, side, side), atol=1e-3 * np.nanstd(values[0])
    )


def test_halo_grows_where_valid_pixels_are_sparse(olinda):
    values = np.full((1, 320, 320), np.nan, "float32")
    values[0, ::16, ::16] = olinda[3, :320:16, :320:16]
    at_once, in_parts = (repaired(values, max_gap=16) for _ in range(2))
    np.testing.assert_allclose(
        whole(at_once).values, in_blocks(in_parts, 160, 160), atol=1e-3 * np.nanstd(values)
    )


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_plain_mode_reproduces_a_harmonic_function(scale):
    y, x = np.mgrid[:150, :170] / 100
    clean = scale * (x**3 - 3 * x * y**2 + x * y + 7)[None]
    named = (np.hypot(y - 0.7, x - 0.8) < 0.6)[None]
    source = repaired(np.where(named, 0, clean), holes=named, method="plain")
    np.testing.assert_allclose(in_blocks(source, 64, 64), clean, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_guide_recovers_a_mix_of_bands_among_empty_constant_and_equal_ones(olinda, scale):
    first, second = olinda[2:4, :80, :80].astype(float)
    clean = scale * np.stack([2 * first - second, first, first, second, first * 0, first * np.nan])
    values = clean.copy()
    values[0, 30:46, 30:46] = np.nan
    values[0, 10, 10] = 1e3 * scale
    block, _, gaps = with_changes(repaired(values, finder=Equal(1e3 * scale), max_gap=32))
    np.testing.assert_allclose(block.values / scale, clean / scale, atol=0.05)
    assert gaps.tolist() == [[256, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 6400]]


def test_bands_missing_together_are_guided_by_the_rest(olinda):
    values = olinda[:, :120, :120].copy()
    values[1, 40:56, 40:56] = values[2, 44:60, 36:52] = np.nan
    hole = np.isnan(values)
    guided, plain = (
        (whole(repaired(values, max_gap=32, method=method)).values - olinda[:, :120, :120])[hole]
        for method in ("guided", "plain")
    )
    assert rms(guided) < rms(plain) / 2


def test_collar_is_neither_filled_nor_a_source():
    y, x = np.mgrid[:84, :120]
    collar, stripes = x < 3 + y // 3, y % 12 // 4 == 1
    values = np.where(collar | stripes, -9999, 500).astype("int16")[None]
    filled = whole(repaired(values, -9999, max_gap=8)).values[0]
    assert (filled[collar] == -9999).all()
    assert (filled[x > 6 + y // 3] == 500).all()
    assert set(np.unique(filled)) == {-9999, 500}


def test_gap_wider_than_the_limit_stays_and_is_counted():
    values = np.ones((1, 40, 30), "uint16")
    values[0, 5:9] = values[0, 20:25] = 0
    block, _, gaps = with_changes(repaired(values, 0, max_gap=4))
    assert np.flatnonzero(block.values[0, :, 7] == 0).tolist() == [20, 21, 22, 23, 24]
    assert gaps.tolist() == [[120], [150]]


def test_filled_samples_leave_the_mask():
    values = np.full((2, 9, 9), 5, "uint16")
    mask = np.ones((1, 9, 9), bool)
    mask[0, 4, 4] = mask[0, :, :3] = values[:, 4, 4] = 0
    block, patches, _ = with_changes(repaired(values, mask=mask, max_gap=2))
    assert block.values[:, 4, 4].tolist() == [5, 5]
    assert block.mask.shape == (1, 9, 9)
    assert block.mask[0, :, 3:].all()
    assert not block.mask[0, :, 0].any()
    assert not len(patches)


def test_hole_that_touches_nothing_valid_stays():
    values = np.arange(24, dtype="uint16").reshape(2, 3, 4)
    block = whole(repaired(values, holes=np.ones((1, 3, 4))))
    np.testing.assert_array_equal(block.values, values)


@pytest.mark.parametrize("in_bands", [1, 3])
def test_wide_area_is_solved_once_whatever_the_blocks(olinda, monkeypatch, in_bands):
    values = olinda[:3]
    named = np.zeros((in_bands, *values.shape[1:]), bool)
    named[0, 20:200, 30:220] = named[0, 100:120] = named[0, 200:, 60:110] = True
    expected = whole(repaired(values, holes=named)).values

    solved, solve = [], module.solve_area
    monkeypatch.setattr(module, "solve_area", lambda *a: solved.append(1) or solve(*a))
    source = repaired(values, holes=named)
    windows = source.layout.grid.window.split(128, 128)
    with ThreadPoolExecutor(2) as pool:
        for block in pool.map(source.read, windows):
            part = expected[:, *block.window.inside(source.layout.grid.window)]
            np.testing.assert_allclose(block.values, part, atol=1e-3 * values[0].std())
    assert len(solved) == 1
    assert rms(expected[0, 50:150, 50:150] - values[0, 50:150, 50:150]) > 1


@pytest.mark.parametrize("in_bands", [1, 3])
def test_area_too_large_for_memory_is_solved_in_tiles_without_seams(olinda, monkeypatch, in_bands):
    values, named = olinda[:3], np.zeros((in_bands, *olinda.shape[1:]), bool)
    named[0, 15:330, 20:] = True
    exact = whole(repaired(values, holes=named)).values[0]
    monkeypatch.setattr(areas, "SOLVER_BYTES", 4_000_000)
    error = whole(repaired(values, holes=named)).values[0] - exact
    assert error.any()
    assert rms(exact + error - values[0]) < 1.1 * rms(exact - values[0])
    assert max(np.abs(np.diff(error, axis=axis)).max() for axis in (0, 1)) < 0.03 * values[0].std()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("bands", [slice(1, 2), slice(None)])
def test_dead_lines_at_the_edge_are_filled(olinda, turns, bands):
    values = olinda[:, :90, :70].copy()
    np.rot90(values, turns, (1, 2))[bands, :, :2] = np.nan
    filled = in_blocks(repaired(values, max_gap=4), 32, 32)
    hole = np.isnan(values)
    assert rms((filled - olinda[:, :90, :70])[hole]) < (3 if bands.start else 15)


@pytest.mark.parametrize("collar", [np.s_[:, :5], np.s_[:1, :], np.s_[-2:, :]])
def test_wide_or_cornered_margins_are_a_collar(collar):
    values = np.ones((2, 40, 50), "uint16")
    values[:, :, 0] = values[:, *collar] = 0
    np.testing.assert_array_equal(whole(repaired(values, 0, max_gap=4)).values, values)


def test_holes_on_another_grid_are_refused():
    with pytest.raises(RspcaError, match="grid of 5 x 4"):
        repaired(np.ones((3, 4, 5)), holes=np.ones((2, 4, 5)))


def test_later_passes_read_no_halo(olinda):
    dirty, _ = with_impulses(olinda[:, :100, :100], 0.01)
    parent = Cube(dirty)
    source = repair(parent, finder=Equal(30000), holes=None, max_gap=0, method="guided")
    first = in_blocks(source, 40, 40)
    copy = pickle.loads(pickle.dumps(source))
    window = Window(40, 40, 40, 40).grow(1)
    block = copy.read(window)
    assert copy.parent.reads[len(parent.reads) :] == [window]
    np.testing.assert_array_equal(block.values, first[:, 39:81, 39:81])
    assert len(copy.changes(window)[0]) == np.count_nonzero(dirty[:, 39:81, 39:81] == 30000)


def test_cache_is_bounded_and_released(olinda, monkeypatch):
    gc.collect()
    monkeypatch.setattr(edits, "CACHE_BYTES", 20_000)
    source = repaired(with_impulses(olinda, 0.01)[0], finder=Equal(30000))
    first = in_blocks(source, 64, 64)
    assert 10_000 < edits.cache.size <= 20_000
    np.testing.assert_array_equal(in_blocks(source, 64, 64), first)
    del source
    assert edits.cache.size == 0


def test_real_scan_line_gaps_are_filled(scenes):
    values = read(next((scenes / "l7_slcoff_1band").glob("*.tif")))
    filled = whole(repaired(values, 32768, max_gap=32)).values
    assert np.isnan(values).mean() > 0.4
    assert np.isfinite(filled[:, 8:-8, 8:-8]).all()
    assert np.nanmin(values) <= np.nanmin(filled) <= np.nanmax(filled) <= np.nanmax(values)


def test_repairing_imports_no_scipy_solver():
    code = "import sys, rspca.sources.repair; assert 'scipy.ndimage' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
