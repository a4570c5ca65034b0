"""Detection and inpainting through the commands, on real scenes."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.fill import fillnodata
from scipy import ndimage

from benchmarks import damage
from benchmarks.damage import accuracy, changed, impulses, salt_and_pepper, through
from tests.running import column, refusal, summary
from tests.support import AVIRIS, OLINDA, SENTINEL2, TRANSFORM, read, write_scene

CUBES = {
    "landsat": read(OLINDA),
    "landsat, four bands": read(OLINDA)[:4],
    "rgb": read(OLINDA)[2::-1],
    "sentinel": read(SENTINEL2),
    "sentinel, int16": read(SENTINEL2)[[0, 1, 2, 6]].astype("int16"),
    "sentinel, reflectance": (read(SENTINEL2)[[0, 1, 2, 6, 8, 9]] / 1e4).astype("float32"),
}
rng = np.random.default_rng


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.mark.parametrize(("rate", "seed"), [(0.001, 0), (0.001, 1), (0.01, 2)])
@pytest.mark.parametrize("name", CUBES)
def test_impulses_in_a_third_of_the_bands_are_replaced(name, rate, seed):
    noisy = impulses(CUBES[name], rng(seed), rate=rate)
    precision, recall = accuracy(changed(noisy), noisy, CUBES[name])
    assert precision >= 0.98 and recall >= 0.95


@pytest.mark.parametrize("every_band", [False, True])
@pytest.mark.parametrize("name", CUBES)
def test_salt_and_pepper_is_replaced(name, every_band):
    noisy = salt_and_pepper(CUBES[name], rng(0), every_band=every_band)
    precision, recall = accuracy(changed(noisy), noisy, CUBES[name], least=3)
    assert precision >= 0.98 and recall >= 0.95


def test_one_hot_pixel_is_all_that_changes_in_a_large_scene():
    cube = np.pad(CUBES["sentinel"][:4], ((0, 0), (0, 1000), (0, 1000)), "symmetric")
    noisy = damage.hot_pixel(cube, rng(0))
    assert np.array_equal(changed(noisy), noisy.data != cube)


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_impulses_in_a_hyperspectral_cube_are_replaced(rate):
    cube = read(AVIRIS)
    noisy = impulses(cube, rng(0), rate=rate)
    precision, recall = accuracy(changed(noisy), noisy, cube, excused=changed(cube))
    assert precision >= 0.95 and recall >= 0.9


@pytest.mark.parametrize("rate", [0, 0.01])
def test_composite_says_how_to_list_or_keep_what_it_replaced(rate):
    notes = through("composite", impulses(CUBES["landsat"][:, :99], rng(0), rate=rate))[1]["notes"]
    assert any("--impulses" in note and "--no-clean" in note for note in notes) == bool(rate)


def test_summary_singles_out_the_noisy_bands():
    noisy = impulses(CUBES["landsat"], rng(0), rate=0.01)
    hits = (noisy.data != CUBES["landsat"]).sum(axis=(1, 2))
    facts = through("clean", noisy)[1]
    assert column(facts, "impulses") == pytest.approx(hits.tolist(), rel=0.02)
    assert np.array_equal(np.array(column(facts, "noise_ratio")) > 1.55, hits > 0)


@pytest.mark.parametrize("name", CUBES)
def test_clean_scene_is_left_alone(name):
    assert changed(CUBES[name]).mean() <= 1e-5


@pytest.mark.parametrize("name", damage.MULTISPECTRAL)
def test_whole_clean_scene_is_left_alone(scenes, name):
    assert changed(damage.load(scenes, name)).mean() <= 1e-5


def test_boats_stay_where_they_are_one_pixel_long(scenes):
    assert changed(damage.load(scenes, "Sentinel-2, 10 m")[:, ::4, ::4]).mean() <= 1e-5


@pytest.mark.parametrize(
    "path",
    [
        "s2_l1c_13band/s2_B01.jp2",
        "micasense_rededge",
        "s5p_uv/s5p_india_3band.tif",
        "enmap_potsdam/enmap_potsdam_mosaic.tif",
        "awkward/RGB2.byte.tif",
        "awkward/goes.tif",
        "awkward/cog_scale.tif",
        "awkward/cog_gcps.tif",
        "awkward/389225main_sw_1965_1024.jpg",
    ],
)
def test_thin_or_odd_evidence_does_no_damage(scenes, tmp_path, path):
    facts = summary("clean", scenes / path, "-o", tmp_path / "out.tif")
    assert sum(column(facts, "impulses")) <= 1e-5 * read(tmp_path / "out.tif").size


@pytest.mark.parametrize(
    ("dtype", "nodata", "suffix"),
    [("uint8", 0, "gpkg"), ("int16", -9999, "geojson"), ("float32", np.nan, "parquet")],
)
def test_output_is_the_input_but_for_the_listed_samples(tmp_path, dtype, nodata, suffix):
    values = impulses(CUBES["landsat"][:3, :150, :150], rng(0), rate=0.01).data.astype(dtype)
    values[:, :, :9] = values[1, 70] = nodata
    scene = write_scene(
        tmp_path / "in.tif", values, nodata=nodata, names="abc", wavelengths=[480, 560, 660],
        scales=[0.5, 1, 2], offsets=[1, 2, 3], tags={"SITE": "Olinda"},
    )  # fmt: skip
    output, points, mask = (tmp_path / name for name in ("out.tif", f"at.{suffix}", "mask.tif"))
    summary("clean", scene, "-o", output, "--impulses", points, "--impulse-mask", mask)

    with rasterio.open(scene) as before, rasterio.open(output) as after:
        for key in ("dtypes", "nodatavals", "scales", "offsets", "descriptions", "transform"):
            np.testing.assert_equal(getattr(after, key), getattr(before, key))
        assert all(before.tags(band).items() <= after.tags(band).items() for band in range(4))
        assert np.array_equal(after.read_masks(), before.read_masks())
        cleaned = after.read()
    table = geopandas.read_parquet(points) if suffix == "parquet" else geopandas.read_file(points)
    at = table["band"] - 1, table["row"], table["col"]
    assert len(table) == read(mask).sum() == read(mask)[at].sum() > 150
    assert np.array_equal(cleaned[at], table["replacement"])
    cleaned[at] = table["original"]
    assert cleaned.tobytes() == values.tobytes()


def test_filled_integers_avoid_nodata():
    values = np.ma.masked_equal(np.tile(np.arange(-4, 5, dtype="int16"), (1, 9, 1)), 0)
    assert np.abs(through("fill", values)[0][0, :, 4]).tolist() == [1] * 9


@pytest.mark.parametrize(("kind", "gain"), [("specks", 1.5), ("lines", 2), ("patches", 2)])
@pytest.mark.parametrize("name", ["landsat", "sentinel"])
def test_holes_in_one_band_are_filled_better_than_by_gdal(name, kind, gain):
    cube, gains = CUBES[name][:, 100:260, 100:260].astype("float32"), []
    for band in range(0, len(cube), 2):
        hole = damage.make_holes(cube.shape[1:], rng(band))[kind]
        theirs, ours = fillnodata(cube[band].copy(), ~hole), damage.fill_band(cube, band, hole)
        gains.append(rms(theirs - cube[band]) / rms(ours - cube[band]))
    assert min(gains) > 1 and np.exp(np.log(gains).mean()) >= gain


def test_polygon_wider_than_any_gap_takes_a_harmonic_function(tmp_path):
    y, x = np.mgrid[:200, :200] / 100
    clean = (x**2 - y**2 + x * y)[None].astype("float32")
    values = clean.copy()
    values[0, 40:160, 50:150] = 99
    box = shapely.box(*TRANSFORM * (50, 160), *TRANSFORM * (150, 40))
    geopandas.GeoSeries([box], crs="EPSG:32618").to_file(holes := tmp_path / "holes.gpkg")
    scene, output = write_scene(tmp_path / "in.tif", values), tmp_path / "out.tif"
    summary("fill", scene, "-o", output, "--holes", holes, "--method", "plain", "--block-size", 64)
    np.testing.assert_allclose(read(output), clean, atol=1e-4)


@pytest.mark.parametrize("pattern", ["l7_slcoff_1band/*.tif", "l7_slcoff_talca/talca.tif"])
def test_real_scan_line_gaps_leave_no_stripes(scenes, tmp_path, pattern):
    scene = next(scenes.glob(pattern))
    summary("fill", scene, "-o", tmp_path / "out.tif")
    inside = np.s_[-3:, 8:-8, 8:-8]
    for before, after in zip(read(scene)[inside], read(tmp_path / "out.tif")[inside], strict=True):
        gaps = ~(before > 0)
        beside = ndimage.binary_dilation(gaps) & ~gaps
        assert gaps.sum() > 300 and (after > 0).all()
        assert abs(after[gaps].mean() - before[beside].mean()) < 0.1 * after.std()


def test_only_fill_fills_and_it_counts_what_is_left():
    values = np.ma.masked_array(CUBES["landsat"][:3, :100, :50], False, fill_value=0)
    values[:, 10:14] = values[:, 40:80] = np.ma.masked
    assert np.array_equal(through("clean", values)[0], values.filled())
    facts = through("fill", values)[1]
    assert column(facts, "filled") == [4 * 50] * 3
    assert column(facts, "unfilled") == [40 * 50] * 3


@pytest.mark.parametrize("command", ["fill", "clean"])
def test_masked_cloud_is_never_filled(tmp_path, command):
    values, cloud = CUBES["landsat"][:3, :60, :60].copy(), np.zeros((1, 60, 60), "uint8")
    values[:, 22] = 0
    cloud[0, 20:25, 20:25] = 1
    scene, output = write_scene(tmp_path / "in.tif", values, nodata=0), tmp_path / "out.tif"
    mask = write_scene(tmp_path / "cloud.tif", cloud)
    summary(command, scene, "-o", output, "--mask", mask, "--max-gap", 16)
    with rasterio.open(output) as dataset:
        assert (dataset.read_masks() == np.where(cloud, 0, 255)).all()


def test_holes_with_the_wrong_number_of_bands_are_refused(tmp_path):
    scene = write_scene(tmp_path / "in.tif", CUBES["landsat"][:3, :20, :20])
    holes = write_scene(tmp_path / "holes.tif", np.ones((2, 20, 20), "uint8"))
    assert "has 2 bands" in refusal("fill", scene, "-o", tmp_path / "out.tif", "--holes", holes)


def spoiled(seed, dtype):
    """A part of Olinda with impulses, a collar, stripes, and a hole of 28×90 in one band."""
    values = impulses(CUBES["landsat"][:4, :128, :160], rng(seed), rate=0.01).data.astype(dtype)
    y, x = np.mgrid[:128, :160]
    gaps = (y + rng(seed).uniform(-0.5, 0.5) * x) % 31 < 1 + seed % 9
    values[: 1 + seed % 4, gaps] = values[:, x < y / 4] = values[2, 50:78, 50:140] = 0
    return np.ma.masked_equal(values, 0)


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["uint8", "int16", "float32"]), st.integers(0, 40))
def test_only_holes_change(seed, dtype, max_gap):
    values = spoiled(seed, dtype)
    filled, facts = through("fill", values, "--max-gap", max_gap + 1)
    assert filled.dtype == dtype
    assert np.array_equal(filled[~values.mask], values.compressed())
    assert column(facts, "filled") == (values.mask & (filled != 0)).sum(axis=(1, 2)).tolist()
    assert not filled[:, 64:, :4].any()


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["uint16", "float32"]), st.sampled_from([48, 64, 112]))
def test_block_size_changes_no_detection_and_hardly_a_fill(seed, dtype, side):
    values = spoiled(seed, dtype)
    (first, facts), (second, others) = (
        through("clean", values, "--max-gap", 32, "--block-size", size) for size in (side, 512)
    )
    assert facts["bands"] == others["bands"]
    assert np.array_equal(first[~values.mask], second[~values.mask])
    allowed = 1e-3 * damage.deviations(values) if dtype == "float32" else 1
    assert (np.abs(first.astype(float) - second) <= allowed).all()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["landsat", "sentinel"])
def test_default_composite_is_close_to_that_of_the_original(name, seed):
    assert damage.composite_gain(CUBES[name], impulses(CUBES[name], rng(seed), rate=0.01)) >= 15
