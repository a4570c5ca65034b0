"""Filling from other dates, through the command."""

import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.warp import Resampling, reproject, transform_bounds
from scipy.spatial import ConvexHull

import rspca
from rspca.io.raster.dataset import RasterSource
from rspca.sources import outline
from tests.dates import cloudy_delivery
from tests.running import column, refusal, summary
from tests.support import ROOT, TRANSFORM, read, write_scene

SCENE, OTHER = (read(ROOT / "sample_scenes" / "taizhou" / f"{year}.tif") for year in (2000, 2003))
Y, X = np.indices(SCENE.shape[1:])
STRIPES = ((Y + X // 7) % 32 < 8) & (Y > 8) & (Y < 246)
CLOUD = np.hypot(Y - 120, X - 130) < 45
ALIKE = (SCENE * 7.0 + 100).astype("uint16")  # a date on which nothing changed


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.fixture
def fill(tmp_path):
    """Fill a cube, in which 0 is missing, from references that are cubes or files."""

    def run(cube, *references, options=()):
        words = [write_scene(tmp_path / "scene.tif", cube, nodata=0), "-o", tmp_path / "out.tif"]
        for number, one in enumerate(references):
            if isinstance(one, np.ndarray):
                one = write_scene(tmp_path / f"date{number}.tif", one, nodata=0)
            words += ["--reference", one]
        run.facts = summary("fill", *words, "--overwrite", *options)
        return read(tmp_path / "out.tif").astype(float)

    return run


@pytest.mark.parametrize("hole", [STRIPES, CLOUD])
def test_a_real_date_beats_the_rim_alone_and_changes_no_valid_sample(fill, hole):
    alone = fill(SCENE * ~hole, options=("--max-gap", 100))
    filled = fill(SCENE * ~hole, OTHER)
    assert_array_equal(filled[:, ~hole], SCENE[:, ~hole])
    assert column(fill.facts, "filled") == [hole.sum()] * 6
    assert rms(filled - SCENE) < rms(alone - SCENE) / 1.3
    rim = hole[1:] != hole[:-1]
    assert rms(np.diff(filled, axis=1)[:, rim]) < rms(np.diff(SCENE.astype(float), axis=1)[:, rim])


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_mix_of_the_references_bands_is_recovered(fill, scale):
    mixed = scale * np.stack(
        [2.0 * OTHER[3] - OTHER[1] + 200, OTHER[4, Y, (X - 1).clip(0)], 0 * Y + 7]
    )
    hole = CLOUD | (STRIPES & (X > 4))
    assert_allclose(fill(mixed * ~hole, OTHER) / scale, mixed / scale, atol=0.2)


def test_the_most_similar_date_comes_first_and_the_next_fills_its_gaps(fill):
    filled = fill(SCENE * ~CLOUD, OTHER, ALIKE * (X < 130))
    assert fill.facts["references"] == ["date1", "date0"]
    assert rms((filled - SCENE)[:, CLOUD & (X < 110)]) < 1
    assert rms((filled - SCENE)[:, CLOUD & (X > 130)]) < 7


def test_where_no_date_is_valid_narrow_gaps_are_filled_and_the_rest_is_counted(fill):
    hole, blind = CLOUD | STRIPES, (abs(Y - 120) < 20) & (abs(X - 130) < 20)
    filled = fill(SCENE * ~hole, ALIKE * ~(blind | (X % 40 < 3)))
    left = filled[0] == 0
    assert left[blind].all() and not left[abs(Y - 120) >= 20].any()
    assert column(fill.facts, "unfilled") == [left.sum()] * 6
    assert rms((filled - SCENE)[:, ~left & hole]) < 4


def test_an_unflagged_cloud_in_the_reference_is_not_copied(fill):
    distance = np.hypot(Y - 120, X - 130)
    cover = np.clip((14 - distance) / 4, 0, 1)
    cloudy = (OTHER * (1 - cover) + 250 * cover).astype("uint8")
    error = (fill(SCENE * ~CLOUD, cloudy) - SCENE)[:, cover > 0]
    assert rms(error) < 1.2 * rms(SCENE.std(axis=(1, 2)))


def test_the_collar_stays_though_the_reference_shows_it(fill):
    collar, bite = X < 80 - Y // 2, np.hypot(Y - 128, X - 255) < 50
    assert_array_equal(fill(SCENE * ~(collar | bite), ALIKE)[0, :, 81:] > 0, True)
    assert not fill(SCENE * ~(collar | bite), ALIKE)[:, X < 79 - Y // 2].any()


def test_stripes_that_cut_the_corners_are_filled(fill):
    assert fill(SCENE * ((Y + X // 7) % 32 >= 8), OTHER).all()


def test_outline_is_the_convex_hull(tmp_path, monkeypatch):
    monkeypatch.setattr(outline, "_PIECE", 16)
    valid = (np.random.default_rng(0).random(Y.shape) < 0.3) & (
        np.hypot(Y - 99, X - 2 * Y + 70) < 90
    )
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    path = write_scene(tmp_path / "a.tif", valid[None].astype("uint8"), nodata=0, **tiles)
    first, end = outline.convex_outline(RasterSource(path)).T[..., None]
    faces = ConvexHull(np.argwhere(valid)).equations
    assert_array_equal(
        (first <= X) & (end > X), (np.dstack([Y, X, Y * 0 + 1]) @ faces.T < 1e-7).all(2)
    )


def test_own_bands_guide_where_they_are_valid(fill):
    cube = SCENE.copy()
    cube[2, CLOUD] = 0
    assert rms(fill(cube, OTHER) - SCENE) < rms(fill(SCENE * ~CLOUD, OTHER)[2] - SCENE[2]) / 4


def test_named_areas_and_block_size(fill, tmp_path):
    holes = "--holes", write_scene(tmp_path / "holes.tif", CLOUD[None].astype("uint8"))
    named = fill(np.where(CLOUD, 255, SCENE * ~STRIPES).astype("uint8"), OTHER, options=holes)
    in_blocks = fill(SCENE * ~(CLOUD | STRIPES), OTHER, options=("--block-size", 96))
    assert_allclose(named, in_blocks, atol=1)


def test_another_grid_crs_and_sensor(fill, tmp_path):
    box = rasterio.transform.array_bounds(256, 256, TRANSFORM)
    west, _, _, north = transform_bounds("EPSG:32618", "EPSG:32617", *box)
    place, moved = Affine(8, 0, west - 50, 0, -8, north + 50), np.zeros((4, 350, 350), "uint16")
    reproject(
        ALIKE[1:5], moved, TRANSFORM, src_crs="EPSG:32618", dst_transform=place,
        dst_crs="EPSG:32617", resampling=Resampling.cubic,
    )  # fmt: skip
    other = write_scene(tmp_path / "other.tif", moved, crs="EPSG:32617", transform=place, nodata=0)
    filled = fill(SCENE * ~CLOUD, other)
    assert filled.shape == SCENE.shape and rms((filled - SCENE)[1:5, CLOUD]) < 1


def test_dates_named_together_guide_each_other_whatever_their_extents(tmp_path):
    first = write_scene(tmp_path / "a.tif", SCENE * ~STRIPES, nodata=0)
    place = TRANSFORM * Affine.translation(0, 30)
    second = write_scene(tmp_path / "b.tif", ALIKE[:, 30:], transform=place, nodata=0)
    summary("fill", first, second, "-o", tmp_path / "out.tif")
    assert rms((read(tmp_path / "out.tif")[:6] - SCENE[:, 30:].astype(float))[:, 12:]) < 0.3


@pytest.mark.parametrize("with_reference", [False, True])
def test_flagged_clouds_are_filled(tmp_path, with_reference):
    folder, out = cloudy_delivery(tmp_path, SCENE, CLOUD), tmp_path / "out.tif"
    options = ("--reference", write_scene(tmp_path / "b.tif", ALIKE)) * with_reference
    facts = summary("fill", folder, "--clouds", "-o", out, *options)
    error = read(out) - SCENE.astype(float)
    assert not error[:, ~CLOUD].any() and rms(error[:, CLOUD]) < (0.5 if with_reference else 15)
    assert column(facts, "unfilled") == [0] * 6


def test_flagged_clouds_of_the_reference_are_never_copied(fill, tmp_path):
    filled = fill(SCENE * ~STRIPES, cloudy_delivery(tmp_path, SCENE, CLOUD))
    alone = fill(SCENE * ~STRIPES)
    core = np.hypot(Y - 120, X - 130) < 25
    assert_allclose(filled[:, core], alone[:, core], atol=1)
    assert rms((filled - SCENE)[:, np.hypot(Y - 120, X - 130) > 60]) < 0.2


def test_unusable_references_are_refused(tmp_path):
    scene = write_scene(tmp_path / "a.tif", SCENE * ~CLOUD, nodata=0)
    apart = write_scene(tmp_path / "b.tif", OTHER, transform=TRANSFORM * Affine.translation(300, 0))
    inside = write_scene(tmp_path / "c.tif", OTHER * CLOUD, nodata=0)
    words = "fill", scene, "-o", tmp_path / "out.tif"
    assert "does not overlap" in refusal(*words, "--reference", apart)
    assert "too little valid ground" in refusal(*words, "--reference", inside)
    assert "needs a cloud layer" in refusal(*words, "--clouds")
    assert "input" in refusal("fill", scene, "--reference", inside, "-o", inside, "--overwrite")


def test_a_pipeline_names_references_beside_itself(fill, tmp_path):
    expected = fill(SCENE * ~CLOUD, OTHER, ALIKE)
    stage = {"inpaint": {"reference": ["date*.tif"], "output": "piped.tif"}}
    (tmp_path / "p.yaml").write_text(json.dumps({"input": "scene.tif", "stages": [stage]}))
    assert_array_equal(read(rspca.run(tmp_path / "p.yaml")["outputs"][0]), expected)


def test_lazy_arrays_give_what_the_command_gives(fill, tmp_path):
    expected = fill(SCENE * ~(CLOUD | STRIPES), OTHER)
    cube, other = (
        rspca.open(tmp_path / name, chunks=100) * 1 for name in ("scene.tif", "date0.tif")
    )
    assert_allclose(cube.rspca.fill(reference=[other]), expected, atol=1)


def test_a_reference_of_another_place_is_not_used(fill, tmp_path):
    elsewhere = OTHER[:, ::-1, ::-1].copy()
    fill(SCENE * ~CLOUD, elsewhere, OTHER)
    assert fill.facts["references"] == ["date1"]
    words = "fill", tmp_path / "scene.tif", "-o", tmp_path / "none.tif"
    assert "of the same place" in refusal(*words, "--reference", tmp_path / "date0.tif")


def test_a_bright_cloud_in_the_scene_does_not_disqualify_a_reference(fill):
    fill(np.where(CLOUD & (Y < 128), 5000, SCENE.astype("uint16")) * ~STRIPES, OTHER)
    assert fill.facts["references"] == ["date0"]
