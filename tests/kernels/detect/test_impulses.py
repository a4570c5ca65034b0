import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import damage
from rspca.kernels.detect.impulses import HALO, calibrate, find_impulses
from tests.kernels.detect.detecting import as_flags, assert_found, detect, plant, scatter
from tests.support import AVIRIS, OLINDA, SENTINEL2, read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DTYPES = ["uint8", "int8", "int16", "uint16", "int32", "uint32", "float32", "float64"]


@pytest.fixture(scope="module")
def olinda():
    return read(OLINDA)


@pytest.fixture(scope="module")
def corner(olinda):
    """A small part of Olinda with impulses in two bands, and where they are."""
    values = olinda[:, :100, :120]
    hits = scatter(values.shape, 0.01)
    return plant(values, hits), hits


@pytest.mark.parametrize("path", [OLINDA, SENTINEL2])
def test_clean_scene_is_left_alone(path):
    assert not detect(read(path)).any()


@pytest.mark.parametrize("names", ["02 03 04 08", "05 06 07 8A 11 12"])
def test_boats_and_roofs_of_a_whole_sentinel2_scene_stay(scenes, names):
    files = [scenes / "s2_l1c_13band" / f"s2_B{name}.jp2" for name in names.split()]
    assert detect(np.concatenate([read(file) for file in files])).mean() < 1e-6


def test_bands_out_of_register_are_left_alone(scenes):
    files = sorted((scenes / "micasense_rededge").glob("*.tif"))
    assert detect(np.concatenate([read(file) for file in files])).mean() < 1e-6


@pytest.mark.parametrize("path", [OLINDA, SENTINEL2])
@pytest.mark.parametrize("rate", [0.001, 0.01])
def test_impulses_in_a_third_of_the_bands_are_found(path, rate):
    values = read(path)
    hits = scatter(values.shape, rate)
    assert_found(detect(plant(values, hits)), hits)


def test_small_impulses_are_found(olinda):
    hits = scatter(olinda.shape, 0.01)
    assert_found(detect(plant(olinda, hits, (1.5, 3))), hits, recall=0.85)


def test_runs_of_three_are_found(olinda):
    starts = scatter(olinda.shape, 0.002)
    hits = starts | np.roll(starts, 1, axis=2) | np.roll(starts, 2, axis=2)
    assert_found(detect(plant(olinda, hits, (4, 5))), hits, recall=0.9)


@pytest.mark.parametrize(("bands", "recall"), [([0, 1], 0.95), (slice(None), 0.85)])
def test_several_bands_hit_at_one_pixel_are_found(bands, recall):
    values = read(SENTINEL2)
    hits = np.zeros(values.shape, bool)
    hits[bands] = scatter(values.shape, 0.002)[0]
    assert_found(detect(plant(values, hits)), hits, recall=recall)


@pytest.mark.parametrize("bands", [[3], slice(None)])
@pytest.mark.parametrize(("path", "top"), [(OLINDA, 255), (SENTINEL2, 65535), (SENTINEL2, 10000)])
def test_salt_and_pepper_is_found(path, top, bands):
    values = read(path)
    noisy, pixels = values.copy(), scatter(values.shape, 0.005)[0]
    for band in np.arange(len(values))[bands]:
        noisy[band, pixels] = np.resize([0, top], pixels.sum())
    assert_found(detect(noisy), noisy != values)


@pytest.mark.parametrize("bands", [0, 3, slice(None)])
@pytest.mark.parametrize("at", [(0, 0), (0, 200), (383, 383), (150, 170)])
def test_hot_pixel_outside_the_sample_is_found_even_on_the_edge(bands, at):
    values = read(SENTINEL2)
    detector = calibrate([(values[:, 200:300, :100], None)])
    values[bands, at[0], at[1]] = 65535
    found = find_impulses(values, None, detector)
    assert np.array_equal(as_flags(found, values.shape), values == 65535)


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_hyperspectral_cube_hit_in_every_band(rate):
    values = read(AVIRIS)
    hits = scatter(values.shape, rate, slice(None))
    flags = detect(plant(values, hits))
    assert_found(flags & (hits | ~detect(values)), hits, precision=0.95, recall=0.9)


@pytest.mark.parametrize("around", ["nodata", "sea"])
@pytest.mark.parametrize("side", [500, 1500])  # sampled whole, and searched
def test_land_is_cleaned_alike_whatever_lies_around_it(around, side):
    land = read(SENTINEL2)[[0, 1, 2, 6], :160, :160]
    noisy = plant(land, scatter(land.shape, 0.005), (1.5, 8))
    sea = np.random.default_rng(0).normal([900, 700, 450, 250], 6, (100, 100, 4)).T.astype("u2")
    for values in (land, noisy):
        scene, part = damage.surround(values, side, 310, 290, sea if around == "sea" else None)
        flags = detect(np.ma.getdata(scene), ~np.ma.getmaskarray(scene))
        alone = detect(values)
        assert (flags[part] != alone).sum() <= 0.02 * alone.sum()
        assert flags.sum() == flags[part].sum()


def test_land_is_cleaned_alike_in_real_sea(scenes):
    cube = damage.load(scenes, "Sentinel-2, 10 m").data
    land = cube[:, 300:600, 300:600]
    land = plant(land, scatter(land.shape, 0.005), (1.5, 8))
    scene, part = damage.surround(land, 2500, 1111, 333, cube[:, 1400:1900, 1400:1900])
    flags, alone = detect(scene), detect(land)
    assert (flags[part] != alone).sum() <= 0.02 * alone.sum()


def test_noise_ratio_is_gaussian_unless_a_band_is_hit():
    values = np.random.default_rng(0).normal(1000, 10, (4, 100, 100))
    values[2, ::10, ::10] += 300
    ratios = calibrate([(values, None)]).noise_ratios
    assert ratios[[0, 1, 3]] == pytest.approx(np.sqrt(np.pi / 2), abs=0.05)
    assert ratios[2] > 2


def test_settings_decide_how_much_is_taken(olinda):
    noisy = plant(olinda, scatter(olinda.shape, 0.01), (1.5, 3))
    default, lone = detect(noisy), detect(noisy, gate=100)
    assert lone.sum() < detect(noisy, threshold=14).sum() < default.sum()
    noisy[:, 50, 50] = 0
    assert not detect(noisy, gate=100, lone_threshold=1e6).any()


@given(top=st.integers(0, 90), left=st.integers(0, 110), size=st.integers(9, 60))
def test_cutting_the_scene_changes_nothing_inside_the_halo(corner, top, left, size):
    values = corner[0].copy()
    values[2] = plant(values, scatter(values.shape, 0.3, [2]), (6, 12))[2]
    values[:, 5::17, 3::13] = np.random.default_rng(0).integers(0, 256, (6, 6, 9))
    valid = ~scatter(values.shape, 0.05, [1, 3])
    detector = calibrate([(values, valid)])
    assert [dense.band for dense in detector.dense.bands] == [2]

    def scores(part):
        found = find_impulses(np.ascontiguousarray(values[part]), valid[part], detector)
        image = np.zeros(values[part].shape, np.float32)
        image[found.band, found.row, found.col] = found.score
        return image

    part, inner = np.s_[:, top : top + size, left : left + size], np.s_[:, HALO:-HALO, HALO:-HALO]
    assert np.array_equal(scores(part)[inner], scores(np.s_[:])[part][inner])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_stored_type_gives_the_same_answer(corner, dtype):
    values, hits = corner
    limits = np.iinfo(dtype) if "int" in dtype else None
    offset = 0 if limits is None else limits.max - 255
    assert_found(detect((values.astype(np.int64) + offset).astype(dtype)), hits)


@pytest.mark.parametrize("scale", [1e-9, 1e30])
def test_magnitude_of_floats_does_not_matter(corner, scale):
    values, hits = corner
    assert_found(detect((values * scale).astype(np.float32)), hits)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_largest_finite_values_are_impulses_with_finite_scores(olinda, dtype):
    values = (olinda[:, :60, :60] * 1e-9).astype(dtype)
    values[1, 20, 20], values[4, 30, 40] = np.finfo(dtype).max, np.finfo(dtype).min
    found = find_impulses(values, None, calibrate([(values, None)]))
    assert [list(part) for part in found[:3]] == [[1, 4], [20, 30], [20, 40]]
    assert np.isfinite(found.score).all()


@pytest.mark.parametrize("filler", [np.nan, -3.4e38, 0])
def test_missing_samples_are_neither_flagged_nor_used(corner, filler):
    values, hits = corner
    valid = np.ones(values.shape, bool, order="F")
    for band in range(5):
        valid[band, band * 2 :: 9] = False
    valid[5] = valid[:, :, :15] = False
    flags = detect(np.where(valid, values, filler).astype(np.float32), valid)
    assert np.array_equal(flags, detect(values.astype(np.float32), valid))
    assert not flags[~valid].any()
    assert_found(flags, hits & valid, recall=0.9)


def test_constant_duplicated_and_saturated_bands_do_no_harm(olinda):
    clean = olinda[:, :150, :150]
    extra = [np.full_like(clean[0], 7), clean[1], np.minimum(clean[2], np.uint8(50))]
    values = np.concatenate([clean, extra])
    assert not detect(values).any()
    hits = scatter(values.shape, 0.01, [0, 4])
    assert_found(detect(plant(values, hits)), hits)


@pytest.mark.parametrize("bands", [1, 2])
def test_one_or_two_bands_give_up_only_clear_impulses(bands):
    values = read(SENTINEL2)[:bands]
    assert not detect(values).any()
    values[0, 100, 100] = 9000
    assert np.array_equal(detect(values), values == 9000)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 40), (4, 40, 1), (5, 2, 2), (600, 5, 6)])
def test_tiny_scenes_of_noise_hold_no_impulses(shape):
    assert not detect(np.random.default_rng(0).normal(100, 5, shape)).any()


@pytest.mark.parametrize("pixels", [0, 3])
def test_sample_with_almost_no_data_finds_nothing(corner, pixels):
    valid = np.zeros(corner[0].shape, bool)
    valid[:, 0, :pixels] = True
    detector = calibrate([(corner[0], valid)])
    assert np.isnan(detector.noise_ratios).tolist() == [True] * 6
    assert len(find_impulses(corner[0], None, detector).band) == 0


def test_detector_survives_pickling_and_results_are_sorted(corner):
    values = corner[0].copy()
    values.flags.writeable = False
    detector = calibrate([(values, None)])
    found = find_impulses(values, None, pickle.loads(pickle.dumps(detector)))
    assert np.array_equal(found[:3], np.nonzero(detect(values)))
