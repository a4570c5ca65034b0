"""Change between two dates, and normalisation, through the commands."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from scipy import linalg, ndimage, stats

import rspca
from benchmarks.dates import change_scores, taizhou_labels
from rspca.io.vector import outlines
from rspca.kernels.fit import alteration
from tests.dates import cloudy_delivery
from tests.running import column, refusal, summary
from tests.support import OLINDA, ROOT, SENTINEL2, TRANSFORM, read, read_physical, write_scene

BEFORE, AFTER = (ROOT / "sample_scenes" / "taizhou" / f"{year}.tif" for year in (2000, 2003))
ETM = (485, 560, 660, 835, 1650, 2220)
GAINS, OFFSETS = np.array([1.3, 0.7, 2, 1.1, 0.5, 40]), np.array([5, 30, -20, 0, 100, 1000])


def altered(cube, noise=1.0):
    """Another date on which nothing changed."""
    noisy = cube + np.random.default_rng(0).normal(0, noise, cube.shape)
    return (noisy.T * np.resize(GAINS, len(cube)) + np.resize(OFFSETS, len(cube))).T.astype("f4")


@pytest.fixture
def built(tmp_path):
    """Two dates of 200×200 pixels, between which a square of 20×20 was paved."""
    before = read(OLINDA)[:, :200, :200]
    after = before.copy()
    after[:, 50:70, 90:110] = np.array([150, 90, 170, 30, 40, 200])[:, None, None]
    pair = (("a.tif", before), ("b.tif", altered(after)))
    return [write_scene(tmp_path / name, cube, wavelengths=ETM) for name, cube in pair]


def test_labelled_change_is_found(scenes, tmp_path):
    folder, out = scenes / "l7_taizhou_pair", tmp_path / "change.tif"
    facts = summary("change", folder / "2000TM", folder / "2003TM", "-o", out)
    auc, kappa = change_scores(read(out)[0], facts["threshold"], *taizhou_labels(folder))
    assert auc >= 0.998 and kappa >= 0.945


def test_outputs_agree_with_the_square_and_with_each_other(built, tmp_path):
    out, mask, variates, page = (tmp_path / n for n in ("c.tif", "m.tif", "v.tif", "r.html"))
    options = "--changed", mask, "--variates", variates, "--report", page
    facts = summary("change", *built, "-o", out, *options)
    (change,), (changed,) = read(out), read(mask)
    assert change.dtype == "float32" and facts["passes"] == 1
    assert_array_equal(changed, change > facts["threshold"])
    assert changed[50:70, 90:110].all() and changed.sum() == facts["changed_pixels"] <= 22 * 22
    assert facts["changed_hectares"] == pytest.approx(changed.sum() / 100)
    smoothed = ndimage.gaussian_filter(np.linalg.norm(read(variates), axis=0), 0.7, radius=2)
    assert_allclose(change[2:-2, 2:-2], smoothed[2:-2, 2:-2], rtol=1e-4)
    assert all(f'alt="{title}"' in page.read_text() for title in ("Before", "After", "Change"))


def test_variates_are_those_of_the_textbook_but_for_their_slopes(tmp_path, monkeypatch):
    monkeypatch.setattr(alteration, "_balanced", lambda weights, *_: weights)
    summary("change", BEFORE, AFTER, "-o", tmp_path / "c.tif", "--variates", tmp_path / "v.tif")
    both = np.concatenate([read(BEFORE), read(AFTER)]).reshape(12, -1).astype(float)
    weights = np.ones(both.shape[1])
    for _ in range(30):
        c = np.cov(both, aweights=weights) + np.eye(12) / 12  # with the variance of rounding
        regression = np.linalg.solve(c[6:, 6:], c[6:, :6])
        squares, a = linalg.eigh(c[:6, 6:] @ regression, c[:6, :6])
        centred = both - np.average(both, 1, weights)[:, None]
        mad = a.T @ centred[:6] - (regression @ a / squares**0.5).T @ centred[6:]
        chi2 = (mad.T**2 / (2 - 2 * squares**0.5)).sum(axis=1)
        weights = stats.chi2.sf(chi2, 6)
    ratio = np.linalg.norm(read(tmp_path / "v.tif"), axis=0).ravel() / chi2**0.5
    assert_allclose(np.percentile(ratio, [5, 95]), 1, atol=0.1)


@pytest.mark.parametrize("noise", ["none", "added", "proportional", "rounding"])
@pytest.mark.parametrize("path", [BEFORE, SENTINEL2])
def test_gains_offsets_and_noise_are_not_change(path, noise, tmp_path):
    cube = read(path)
    other = {
        "none": cube,
        "added": altered(cube, 0.2 * cube.std(axis=(1, 2), keepdims=True)),
        "proportional": altered(cube, 0.01 * cube),
        "rounding": np.rint(1.5 * cube),
    }[noise]
    pair = write_scene(tmp_path / "a.tif", cube), write_scene(tmp_path / "b.tif", other)
    assert summary("change", *pair, "-o", tmp_path / "c.tif")["changed_share"] < 0.001


def test_block_size_and_a_given_threshold(tmp_path):
    summary("change", BEFORE, AFTER, "-o", tmp_path / "a.tif")
    options = "--block-size", 48, "--threshold", 20
    facts = summary("change", BEFORE, "--after", AFTER, "-o", tmp_path / "b.tif", *options)
    assert_allclose(read(tmp_path / "b.tif"), read(tmp_path / "a.tif"), rtol=1e-5)
    assert facts["changed_pixels"] == (read(tmp_path / "b.tif") > 20).sum() > 0


@pytest.mark.parametrize("threshold", [6, 1e6])
def test_polygons_are_the_patches_of_changed_pixels(tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(outlines, "_STRIP", 20)
    options = "--changed", tmp_path / "c.gpkg", "--threshold", threshold, "--block-size", 80
    facts = summary("change", BEFORE, AFTER, "-o", tmp_path / "c.tif", *options)
    patches = ndimage.label(read(tmp_path / "c.tif")[0] > threshold)[0]
    found = geopandas.read_file(tmp_path / "c.gpkg")
    assert sorted(found.pixels) == sorted(np.bincount(patches.ravel())[1:])
    assert found.area.sum() / 1e4 == pytest.approx(facts["changed_hectares"])
    assert found.hectares.sum() == pytest.approx(facts["changed_hectares"])
    with rasterio.open(tmp_path / "c.tif") as change:
        inside = change.sample(found.representative_point().get_coordinates().to_numpy())
        assert all(value > threshold for (value,) in inside)


@pytest.mark.parametrize(
    ("crs", "place", "hectares"),
    [
        ("EPSG:4326", Affine(1e-3, 0, 10, 0, -1e-3, 60.06), 55.8 * 111.41 / 1e4),
        ("EPSG:3857", Affine(100, 0, 0, 0, -100, 8405738), 0.25),
        ("EPSG:2263", Affine(100, 0, 1e6, 0, -100, 2e5), 30.48**2 / 1e4),
        (None, Affine(10, 0, 0, 0, -10, 0), None),
    ],
)
def test_hectares_are_on_the_ground(built, tmp_path, crs, place, hectares):
    pair = [write_scene(path, read(path), crs=crs, transform=place) for path in built]
    facts = summary("change", *pair, "-o", tmp_path / "c.tif")
    expected = hectares and pytest.approx(hectares * facts["changed_pixels"], rel=0.01)
    assert facts["changed_hectares"] == expected


def test_a_coarser_sensor_with_fewer_bands_and_another_extent(built, tmp_path):
    coarse = read(built[1])[1:5, 20:].reshape(4, 90, 2, 100, 2).mean(axis=(2, 4))
    place = TRANSFORM * Affine.translation(0, 20) * Affine.scale(2)
    other = write_scene(tmp_path / "coarse.tif", coarse, transform=place)
    summary("change", built[0], other, "-o", tmp_path / "c.tif", "--changed", tmp_path / "m.tif")
    (changed,) = read(tmp_path / "m.tif")
    assert (changed[:20] == 255).all() and changed[52:68, 92:108].all()
    assert changed[20:].sum() <= 24 * 24


def test_flagged_clouds_are_missing_in_either_date(built, tmp_path):
    cloud = np.hypot(*(np.indices((200, 200)) - 140)) < 30
    folder = cloudy_delivery(tmp_path, read(built[0]), cloud)
    for pair in ((folder, built[1]), (built[1], folder)):
        facts = summary("change", *pair, "-o", tmp_path / "c.tif", "--overwrite")
        assert_array_equal(np.isnan(read(tmp_path / "c.tif")[0]), cloud)
        assert 20 * 20 <= facts["changed_pixels"] <= 22 * 22


@pytest.mark.parametrize("command", ["change", "normalize"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [("apart", "does not overlap"), ("bands", "share no band"), ("ground", "no unchanged ground")],
)
def test_scenes_that_cannot_be_compared_are_refused(built, tmp_path, command, fault, words):
    other = write_scene(
        tmp_path / "other.tif",
        read(AFTER) if fault == "ground" else read(built[1]),
        transform=TRANSFORM * Affine.translation(500 * (fault == "apart"), 0),
        wavelengths=np.add(ETM, 2000 * (fault == "bands")),
    )
    words_before = (
        ("change", built[0]) if command == "change" else ("pca", built[0], "--normalize-to")
    )
    assert words in refusal(*words_before, other, "-o", tmp_path / "out.tif")


def test_change_needs_two_scenes_and_never_replaces_either(built, tmp_path):
    assert "Give two scenes" in refusal("change", built[0], "-o", tmp_path / "c.tif")
    assert "input" in refusal("change", *built, "-o", built[1], "--overwrite")


def test_normalising_undoes_gains_and_offsets_despite_change(built, tmp_path):
    facts = summary("fill", built[1], "--normalize-to", built[0], "-o", tmp_path / "n.tif")
    assert_allclose(column(facts, "gain"), 1 / GAINS, rtol=0.01)
    error = (read_physical(tmp_path / "n.tif") - read(built[0]))[:, 100:]
    assert np.abs(error.mean(axis=(1, 2))).max() < 0.1 and error.std() < 1.05


def test_normalising_pairs_bands_by_wavelength_and_names_those_without_a_partner(built, tmp_path):
    some = write_scene(tmp_path / "some.tif", read(built[0])[3:0:-1], wavelengths=ETM[3:0:-1])
    words = "pca", built[1], "--normalize-to", some, "-o", tmp_path / "p.tif"
    assert "no band like" in refusal(*words)
    assert_allclose(column(summary(*words, "--bands", "2-4"), "gain"), 1 / GAINS[1:4], rtol=0.01)


def test_a_normalised_batch_shows_unchanged_ground_in_the_same_colours(tmp_path):
    summary("change", BEFORE, AFTER, "-o", tmp_path / "c.tif", "--changed", tmp_path / "m.tif")
    unchanged, shifts = read(tmp_path / "m.tif")[0] == 0, []
    for first in ([], [{"normalize": {"to": str(BEFORE)}}]):
        stages = [*first, "group_pca", "refine", {"composite": {"output": f"{len(first)}.tif"}}]
        content = {"inputs": [str(BEFORE), str(AFTER)], "shared_model": True, "stages": stages}
        (tmp_path / "p.yaml").write_text(json.dumps(content))
        earlier, later = map(read, rspca.run(tmp_path / "p.yaml")["outputs"])
        shifts.append(np.abs(np.median((later.astype(int) - earlier)[:, unchanged], axis=1)).max())
    assert shifts[0] > 50 and shifts[1] <= 5


def test_arrays_give_what_the_commands_give(built, tmp_path):
    before, after = (rspca.open(path, chunks=96) for path in built)
    summary("change", *built, "-o", tmp_path / "c.tif")
    assert_allclose(before.rspca.change(after * 1), read(tmp_path / "c.tif"), rtol=0.01)
    summary("fill", built[1], "--normalize-to", built[0], "-o", tmp_path / "n.tif")
    assert_allclose(after.rspca.fill(normalize_to=before), read(tmp_path / "n.tif"), atol=0.01)


def test_a_cloud_that_nothing_flags_does_not_hide_lesser_change(tmp_path):
    after = read(AFTER)
    after[:, 10:90, 10:90] = 240
    with rasterio.open(AFTER) as dataset:
        place = {"crs": dataset.crs, "transform": dataset.transform}
    for name, other in (
        ("clear", AFTER),
        ("cloudy", write_scene(tmp_path / "b.tif", after, **place)),
    ):
        options = "-o", tmp_path / f"{name}.tif", "--changed", tmp_path / f"{name}_map.tif"
        summary("change", BEFORE, other, *options)
    clear, cloudy = (read(tmp_path / f"{name}_map.tif")[0] == 1 for name in ("clear", "cloudy"))
    assert cloudy[10:90, 10:90].all()
    assert (clear & cloudy)[100:].sum() > 0.75 * (clear | cloudy)[100:].sum()


def test_axes_apply_to_both_dates(built, tmp_path):
    for path in built:
        xarray.DataArray(read(path).transpose(1, 2, 0), name="a").to_netcdf(f"{path}.nc")
    files = (f"{path}.nc" for path in built)
    facts = summary("change", *files, "--axes", "y,x,band", "-o", tmp_path / "c.tif")
    assert 20 * 20 <= facts["changed_pixels"] <= 22 * 22


def test_a_model_fitted_on_an_area_sees_the_gains_of_the_whole_scene(tmp_path):
    with rasterio.open(AFTER) as dataset:
        box = shapely.box(*dataset.window_bounds(((20, 90), (30, 100))))
        geopandas.GeoSeries([box], crs=dataset.crs).to_file(area := tmp_path / "area.gpkg")
    summary("fill", AFTER, "--normalize-to", BEFORE, "-o", tmp_path / "n.tif")
    summary("pca", tmp_path / "n.tif", "--fit-on", area, "-o", tmp_path / "a.tif")
    summary("pca", AFTER, "--normalize-to", BEFORE, "--fit-on", area, "-o", tmp_path / "b.tif")
    assert_allclose(read(tmp_path / "b.tif"), read(tmp_path / "a.tif"), atol=1e-3)


def test_a_model_of_a_normalised_scene_has_the_other_dates_units(built, tmp_path):
    for path, unit in zip(built, ("counts", "percent"), strict=True):
        with rasterio.open(path, "r+") as dataset:
            dataset.units = [unit] * 6
    model, out = tmp_path / "m.json", tmp_path / "p.tif"
    summary("pca", built[0], "--normalize-to", built[1], "--save-model", model, "-o", out)
    assert {band["unit"] for band in json.loads(model.read_text())["bands"]} == {"percent"}
    summary("pca", built[1], "--model", model, "-o", tmp_path / "q.tif")


def test_a_spectrum_and_its_rebuilt_one_are_both_normalised(built, tmp_path):
    at, out = TRANSFORM * (30.5, 20.5), tmp_path / "s.csv"
    summary("spectrum", built[0], "--normalize-to", built[1], "--at", *at, "-o", out)
    expected = read(built[0])[:, 20, 30] * GAINS + OFFSETS
    assert_allclose(pandas.read_csv(out)["original"], expected, rtol=0.02)


def test_swaths_of_one_size_are_compared_only_if_they_lie_alike(built, tmp_path):
    y, x = np.indices((200, 200)) / 100
    for name, path, north in (("a", built[0], 50), ("b", built[1], 50), ("far", built[1], 30)):
        places = {"lat": (("j", "i"), north - y - x / 5), "lon": (("j", "i"), x + y / 5)}
        swath = xarray.DataArray(read(path), places, ("band", "j", "i"), name="r")
        swath.to_netcdf(tmp_path / f"{name}.nc")
    words = "change", "-o", tmp_path / "c.tif", tmp_path / "a.nc"
    assert "different control points" in refusal(*words, tmp_path / "far.nc")
    assert summary(*words, tmp_path / "b.nc")["changed_pixels"] >= 20 * 20
