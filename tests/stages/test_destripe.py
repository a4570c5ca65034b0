import numpy as np
import pytest
import rasterio

from benchmarks.peers import column_profile
from rspca.errors import RspcaError
from tests.noisy import corrected, figures, mixtures, olinda, rms, with_noise, with_stripes
from tests.support import OLINDA, SENTINEL2, read


@pytest.mark.parametrize("along", ["columns", "rows"])
@pytest.mark.parametrize(("bands", "ahead"), [(1, 1.1), (6, 1.3), (60, 2)])
def test_stripes_are_found_and_removed_beside_a_slanted_collar(tmp_path, along, bands, ahead):
    ground = with_noise(mixtures(side=120), 0.002) if bands > 6 else olinda()[-bands:].copy()
    rows, columns = np.indices(ground.shape[1:])
    ground[:, columns < 50 - rows / 2] = np.nan
    striped = with_stripes(ground)
    turn = (lambda a: a) if along == "columns" else (lambda a: a.swapaxes(1, 2))
    result, summary = corrected(tmp_path, "destripe", turn(striped), {"nodata": np.nan})
    assert summary["stripes_along"] == along
    np.testing.assert_array_equal(np.isnan(turn(result)), np.isnan(ground))
    assert ahead * rms(turn(result) - ground) < rms(column_profile(striped) - ground)
    removed = rms(striped - turn(result), (1, 2))
    np.testing.assert_allclose(figures(summary, "stripes"), removed, rtol=0.15)


@pytest.mark.parametrize("scene", [OLINDA, SENTINEL2])
def test_a_scene_without_stripes_is_unchanged(tmp_path, scene):
    result, summary = corrected(tmp_path, "destripe", read(scene))
    np.testing.assert_array_equal(result, read(scene))
    assert summary["stripes_along"] is None
    assert any("changed nothing" in note for note in summary["notes"])


@pytest.mark.parametrize("feature", ["road", "canal", "edge"])
def test_ground_that_runs_along_a_column_stays(tmp_path, feature):
    ground = olinda().copy()
    if feature == "edge":
        ground[:, :, 90:] += 15
    else:
        ground[:, :, 90 : 91 if feature == "road" else 93] = 140 if feature == "road" else 12
    np.testing.assert_array_equal(corrected(tmp_path, "destripe", ground)[0], ground)
    result, _ = corrected(tmp_path, "destripe", with_stripes(ground))
    jump, kept = ((one[:, :, 90] - one[:, :, 89]).mean(axis=1) for one in (ground, result))
    assert rms(kept - jump) < 0.15 * rms(jump)


def test_a_few_bad_detectors_are_corrected_and_nothing_else(tmp_path):
    ground = olinda()
    striped = ground.copy()
    striped[1, :, 30] += 9
    striped[2, :, 70:73] -= 8
    striped[4, :, 120] *= 1.3
    result, _ = corrected(tmp_path, "destripe", striped)
    np.testing.assert_array_equal((result != striped).any(axis=1), (ground != striped).any(axis=1))
    assert (rms(result - ground, (1, 2)) <= 0.2 * rms(striped - ground, (1, 2))).all()


def test_detectors_at_the_seams_of_the_survey_are_treated_like_the_rest(tmp_path):
    ground = np.pad(olinda()[:3, :64], ((0, 0), (0, 0), (0, 900)), "symmetric")
    broken = with_stripes(ground)
    broken[1, :, 366:368], broken[2, :, 738:740] = 0, 0  # cells are 367 columns wide
    result, summary = corrected(tmp_path, "destripe", broken)
    assert list(summary["dead_detectors"].values()) == [[366, 367], [738, 739]]
    left = (result - ground).mean(axis=1) / ground.std((1, 2))[:, None]
    assert rms(left) < 0.06
    assert rms(left[0, np.r_[362:378, 729:745]]) < 0.06


def test_stripes_that_all_bands_share_are_removed(tmp_path):
    ground = olinda()
    striped = ground + np.random.default_rng(0).normal(0, 3, 200).astype("float32")
    assert rms(corrected(tmp_path, "destripe", striped)[0] - ground) < 0.5 * rms(striped - ground)


@pytest.mark.parametrize("nodata", [None, 0])
def test_dead_detectors_are_listed_and_filled(tmp_path, nodata):
    ground = olinda().astype("uint8")
    broken = ground.copy()
    broken[1, :, 40:42], broken[2, :, 100], broken[:, :, 150] = 0, 77, 0
    result, summary = corrected(tmp_path, "destripe", broken, {"nodata": nodata})
    dead = list(summary["dead_detectors"].values())
    assert dead == [[150], [40, 41, 150], [100, 150], [150], [150], [150]]
    assert list(figures(summary, "dead")) == list(map(len, dead))
    error = result.astype(float) - ground
    between = (ground[2, :, 99] / 2 + ground[2, :, 101] / 2) - ground[2, :, 100]
    assert rms(error[2, :, 100]) < 0.6 * rms(between)
    assert max(rms(error[1, :, 40:42]), rms(error[:, :, 150])) < 10
    assert not np.delete(error, [40, 41, 100, 150], axis=2).any()


@pytest.mark.parametrize("stage", ["destripe", "denoise"])
@pytest.mark.parametrize("dtype", ["uint16", "int32", "float64"])
def test_type_metadata_and_missing_data_are_kept(tmp_path, stage, dtype):
    ground = 40 * olinda()[:, :64, :96]
    values = with_stripes(ground).astype(dtype)
    values[:, :10, :30], values[2, 30:40, 50:70], values[5] = 9, 9, 500
    profile = {"nodata": 9, "scales": [0.5] * 6, "names": "uvwxyz", "wavelengths": range(501, 507)}
    result, _ = corrected(tmp_path, stage, values, profile)
    np.testing.assert_array_equal(result == 9, values == 9)
    np.testing.assert_array_equal(result[5], values[5])
    assert (result != values).mean() > 0.6
    with rasterio.open(tmp_path / "in.tif") as old, rasterio.open(tmp_path / "out.tif") as new:
        for key in ("dtypes", "nodatavals", "scales", "descriptions", "transform", "crs"):
            assert getattr(new, key) == getattr(old, key)
        assert float(new.tags(3)["wavelength"]) == 503


@pytest.mark.parametrize("stage", ["destripe", "denoise"])
def test_too_little_data_gets_a_clear_message(tmp_path, stage):
    with pytest.raises(RspcaError, match=f"{stage} needs at least 16 x 16 pixels"):
        corrected(tmp_path, stage, olinda()[:, :10])
    with pytest.raises(RspcaError, match="no band whose valid pixels vary"):
        corrected(tmp_path, stage, np.zeros((3, 40, 40), "uint8"), {"nodata": 0})
