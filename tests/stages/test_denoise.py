import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.noisy import corrected, figures, mixtures, olinda, rms, with_noise, with_stripes
from tests.support import read, read_physical

SIGMA = np.random.default_rng(0).uniform(0.01, 0.04, 60)


def mixed(ground, sigma, peak):
    """Normal noise, stripes, dead lines, salt and pepper, and impulses of random value."""
    cube, rng = with_noise(ground, sigma), np.random.default_rng(2)
    cube[::3, :, 5::11] += 0.1 * peak * rng.normal(size=cube[::3, :1, 5::11].shape)
    cube[1::5, :, 20], cube[:, :, 41] = 0, 0
    salted, hit = cube[2::6], cube[4::6]
    salted[where] = peak * rng.integers(0, 2, (where := rng.random(salted.shape) < 0.3).sum())
    hit[where] = peak * rng.random((where := rng.random(hit.shape) < 0.1).sum())
    return cube


def test_many_bands_lose_their_mixed_noise_and_the_summary_measures_it(tmp_path):
    ground = mixtures()
    result, summary = corrected(tmp_path, "denoise", mixed(ground, SIGMA, 1))
    error = np.delete(result - ground, 41, axis=2)
    assert rms(error) < 0.3 * rms(SIGMA)
    assert rms(error, (1, 2)).max() < 0.6 * rms(SIGMA)
    assert rms((result - ground)[:, :, 41]) < 0.6 * ground.std((1, 2)).mean()
    np.testing.assert_allclose(figures(summary, "noise"), SIGMA, rtol=0.2)
    snr = ground.std((1, 2)) / SIGMA
    np.testing.assert_allclose(figures(summary, "snr"), snr, rtol=0.25)
    assert summary["bands"][snr.argmin()]["name"] in summary["noisiest"]
    assert summary["stripes_along"] == "columns"


@pytest.mark.parametrize(("bands", "left"), [(1, 0.75), (6, 0.55)])
def test_few_bands_are_filtered_in_space(tmp_path, bands, left):
    ground, sigma = olinda()[-bands:], np.linspace(12, 16, bands)
    result, summary = corrected(tmp_path, "denoise", with_noise(ground, sigma))
    assert rms(result - ground) < left * rms(sigma)
    np.testing.assert_allclose(figures(summary, "noise"), sigma, rtol=0.12)
    assert any("mainly in space" in note for note in summary["notes"])


def test_few_bands_lose_mixed_noise_too(tmp_path):
    result, _ = corrected(tmp_path, "denoise", mixed(olinda(), 8, 255))
    assert (rms(result - olinda(), (1, 2)) < 8).all()


def test_a_clean_scene_hardly_changes(tmp_path):
    result, _ = corrected(tmp_path, "denoise", olinda())
    assert (rms(result - olinda(), (1, 2)) < 0.12 * olinda().std((1, 2))).all()


@pytest.mark.parametrize("pixels", [([30, 30, 31, 31], [50, 51, 50, 51]), ([9, 22, 47, 60],) * 2])
def test_a_rare_absorption_keeps_its_depth(tmp_path, pixels):
    cube, depth = with_noise(mixtures(), SIGMA), 5 * SIGMA[25:35, None]
    plain, _ = corrected(tmp_path, "denoise", cube)
    cube[25:35, *pixels] -= depth
    result, _ = corrected(tmp_path, "denoise", cube)
    assert np.mean((plain - result)[25:35, *pixels] / depth) > 0.9


def test_an_absorption_that_the_factors_partly_follow_keeps_its_depth(tmp_path, scenes):
    ground = read(scenes / "aviris_jasper" / "jasper.tif")
    sigma = np.ptp(ground, (1, 2)) * np.random.default_rng(0).uniform(0.005, 0.03, len(ground))
    cube, at = with_noise(ground, sigma), np.s_[180:190, 46:48, 80:82]
    plain, _ = corrected(tmp_path, "denoise", cube)
    cube[at] -= 5 * sigma[180:190, None, None]
    result, _ = corrected(tmp_path, "denoise", cube)
    assert (plain - result)[at].mean() > 0.9 * 5 * sigma[180:190].mean()


def test_ground_that_only_one_band_shows_stays(tmp_path):
    ground = mixtures().copy()
    ground[30, 20:40, 20:50] += 0.2
    result, _ = corrected(tmp_path, "denoise", with_noise(ground, SIGMA))
    assert rms((result - ground)[30]) < SIGMA[30]


def test_bands_that_share_nothing_are_not_forced_into_a_few_factors(tmp_path):
    ground = np.stack(
        [olinda()[3, y : y + 64, x : x + 64] for y in range(0, 90, 15) for x in range(0, 120, 15)]
    )
    result, _ = corrected(tmp_path, "denoise", with_noise(ground, 6))
    assert rms(result - ground) < 6


@pytest.mark.parametrize("stage", ["destripe", "denoise"])
@pytest.mark.parametrize("many", [False, True])
def test_block_size_changes_only_rounding(tmp_path, stage, many):
    ground, sigma, peak = (mixtures(), SIGMA, 1) if many else (olinda()[:, :80, :90], 5, 255)
    cube = mixed(with_stripes(ground), sigma, peak)
    cube[:, :20, :25], cube[3, 30:34, 28:36] = np.nan, np.nan
    whole, parts = (corrected(tmp_path, stage, cube, block_size=side)[0] for side in (512, 32))
    np.testing.assert_allclose(parts, whole, atol=1e-4 * peak)


@settings(max_examples=10)
@given(
    st.sampled_from([1, 2, 3, 30]),
    st.integers(16, 40),
    st.sampled_from([1e-9, 1, 1e9]),
    st.floats(0, 0.9),
)
def test_any_small_scene_gives_finite_values_where_it_had_them(
    tmp_path_factory, bands, side, unit, missing
):
    cube = with_noise(mixtures()[:bands, :side, : side + 3], 0.02) * np.float32(unit)
    cube[np.random.default_rng(side).random(cube.shape) < missing**3] = np.nan
    for stage in ("destripe", "denoise"):
        result, _ = corrected(tmp_path_factory.mktemp("any"), stage, cube)
        np.testing.assert_array_equal(np.isfinite(result), np.isfinite(cube))
        assert rms(result - cube) < 0.04 * unit


def test_the_residual_and_the_report_show_what_was_removed(tmp_path):
    stored = (1000 * mixed(mixtures(), SIGMA, 1) + 500).astype("int16")
    profile, own = {"scales": [1e-3] * 60, "offsets": [-0.5] * 60}, {"residual": "removed.tif"}
    _, summary = corrected(tmp_path, "denoise", stored, profile, own, report="r.html")
    before, after = (read_physical(tmp_path / name) for name in ("in.tif", "out.tif"))
    np.testing.assert_allclose(read(tmp_path / "removed.tif"), before - after, atol=1e-6)
    np.testing.assert_allclose(figures(summary, "noise"), SIGMA, rtol=0.2)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count('alt="Removed"') == 4
    for text in ("Dead detectors", '<td class="word">20, 41</td>', "Noise by band"):
        assert text in page


def test_mnf_gives_the_same_figures(tmp_path):
    ground, own = mixtures(), {"method": "mnf", "scale": "std"}
    _, summary = corrected(tmp_path, "pca", with_noise(ground, SIGMA), own=own, report="r.html")
    np.testing.assert_allclose(figures(summary, "noise"), SIGMA, rtol=0.25)
    np.testing.assert_allclose(figures(summary, "snr"), ground.std((1, 2)) / SIGMA, rtol=0.25)
    assert "Noise by band" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_indian_pines_keeps_its_contrast_and_its_fields(tmp_path, scenes):
    cube = read(scenes / "aviris_indian_pines" / "indian_pines.tif")
    fields = np.load(scenes / "aviris_indian_pines" / "Indian_pines_gt.npy")
    result = corrected(tmp_path, "denoise", cube)[0].astype(float)
    result -= result.mean((1, 2), keepdims=True)
    assert (
        (result * cube).sum((1, 2)) > 0.2 * rms(result, (1, 2)) * cube.std((1, 2)) * 145**2
    ).all()
    removed = cube - cube.mean((1, 2), keepdims=True) - result
    between = sum(np.mean(fields == k) * removed[:, fields == k].mean(1) ** 2 for k in range(17))
    assert (between < 0.05 * removed.var((1, 2))).all()
