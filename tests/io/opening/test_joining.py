import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import Resampling, calculate_default_transform, reproject

import rspca
from rspca.io.opening.scenes import open_scene
from tests.io.reading import physical, whole
from tests.running import refusal, summary
from tests.support import OLINDA, SENTINEL2, TRANSFORM, read, read_physical, write_scene

GROUND = read(OLINDA)[:, 60:220, 40:240].astype("uint16")
ETM = (485, 560, 660, 835, 1650, 2220)


def tile(path, values, top, left, size=1, **profile):
    place = TRANSFORM * rasterio.Affine(size, 0, left, 0, size, top)
    return write_scene(path, values, transform=place, **profile)


def quarters(folder, values, overlap=20, change=lambda number, part: part, **profile):
    height, width = (side // 2 for side in values.shape[1:])
    corners = [(top, left) for top in (0, height - overlap) for left in (0, width - overlap)]
    parts = [
        values[:, top : top + height + overlap, left : left + width + overlap]
        for top, left in corners
    ]
    return [
        tile(folder / f"tile_{number}.tif", change(number, part), *corner, **profile)
        for number, (part, corner) in enumerate(zip(parts, corners, strict=True))
    ]


def test_overlapping_tiles_give_the_whole_scenes_composite(tmp_path):
    values = GROUND.copy()
    values[2][np.random.default_rng(0).random(values.shape[1:]) < 0.002] = 3000
    (tmp_path / "tiles").mkdir()
    quarters(tmp_path / "tiles", values, wavelengths=ETM)
    scene = write_scene(tmp_path / "whole.tif", values, wavelengths=ETM)
    summary("composite", scene, "-o", tmp_path / "a.tif")
    facts = summary("composite", tmp_path / "tiles", "-o", tmp_path / "b.tif", "--block-size", 48)
    assert any("4 scenes are joined" in note for note in facts["notes"])
    assert_allclose(read(tmp_path / "b.tif"), read(tmp_path / "a.tif").astype(int), atol=1)


def test_the_enmap_tiles_give_their_mosaic(scenes, tmp_path):
    folder = scenes / "enmap_potsdam"
    tiles, joined = sorted(folder.glob("*_tile_*.tif")), folder / "enmap_potsdam_mosaic.tif"
    summary("mosaic", *tiles, "-o", tmp_path / "m.tif")
    assert_array_equal(read(tmp_path / "m.tif"), read(joined))
    ours, theirs = (open_scene([path]) for path in (tmp_path / "m.tif", joined))
    assert ours.grid.transform.almost_equals(theirs.grid.transform)
    for key in ("wavelength", "fwhm", "scale", "nodata", "left_out"):
        assert [getattr(b, key) for b in ours.catalog] == [getattr(b, key) for b in theirs.catalog]
    summary("composite", *tiles, "-o", tmp_path / "a.tif")
    summary("composite", joined, "-o", tmp_path / "b.tif")
    assert_allclose(read(tmp_path / "a.tif"), read(tmp_path / "b.tif").astype(int), atol=1)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=2, max_size=4),
    st.sampled_from(["uint16", "float32"]),
    st.lists(st.sampled_from([None, 0, 7777]), min_size=4, max_size=4),
    st.integers(1, 3),
)
def test_each_sample_comes_from_the_first_tile_that_has_it(
    tmp_path_factory, corners, dtype, nodata, bands
):
    folder, rng = tmp_path_factory.mktemp("tiles"), np.random.default_rng(0)
    expected, files = np.full((bands, 60, 60), np.nan), []
    for number, (top, left) in enumerate(corners):
        values = rng.integers(1, 5000, (bands, 20 - number, 20)).astype(dtype)
        gaps = (rng.random(values.shape) < 0.2) & (nodata[number] is not None)
        values[gaps] = nodata[number] or 0
        files.append(tile(folder / f"{number}.tif", values, top, left, nodata=nodata[number]))
        part = expected[:, top : top + 20 - number, left : left + 20]
        np.copyto(part, values, where=np.isnan(part) & ~gaps)
    found = physical(open_scene(files, mosaic=True).source, (9, 13))
    top, left = np.min(corners, axis=0)
    assert_array_equal(found, expected[:, top:, left:][:, : found.shape[1], : found.shape[2]])
    assert np.isfinite(found).sum() == np.isfinite(expected).sum()


def test_half_of_the_area_decides_unless_the_user_does(tmp_path):
    first, near, far = (tile(tmp_path / f"{n}.tif", GROUND, 0, n) for n in (0, 90, 110))

    def shape(*files, **options):
        return rspca.open(files, **options).shape

    assert shape(first, near) == (12, 160, 110) and shape(first, far) == (6, 160, 310)
    assert shape(first, near, mosaic=True) == (6, 160, 290)
    assert shape(first, far, no_mosaic=True) == shape(first, far, mosaic=False) == (12, 160, 90)


def test_an_undeclared_collar_covers_no_other_tile(tmp_path):
    west = GROUND[:, :, :130].copy()
    west[:, :, 110:] = 0
    files = (
        tile(tmp_path / "w.tif", west, 0, 0),
        tile(tmp_path / "e.tif", GROUND[..., 100:], 0, 100),
    )
    summary("mosaic", *files, "-o", tmp_path / "m.tif")
    assert_array_equal(read_physical(tmp_path / "m.tif"), GROUND)


def test_tiles_of_different_scalings_are_joined_in_physical_units(tmp_path):
    west = tile(tmp_path / "w.tif", GROUND[..., :100], 0, 0, scales=[0.5] * 6)
    east = tile(
        tmp_path / "e.tif", GROUND[..., 100:] + 10, 0, 100, scales=[0.5] * 6, offsets=[-5] * 6
    )
    summary("mosaic", west, east, "-o", tmp_path / "m.tif")
    assert_array_equal(read_physical(tmp_path / "m.tif"), GROUND / 2)


def test_clear_pixels_win_and_each_band_keeps_its_own_grid(tmp_path):
    values, cloud = read(SENTINEL2)[:, :40, :80], np.s_[4:10, 16:24]
    for name, left in (("T18SUH_20200101T100000", 0), ("T18SVH_20200101T100000", 32)):
        part, classes = values[..., left : left + 48].copy(), np.full((1, 20, 24), 4, "uint8")
        if not left:  # the last eight columns of 20 m are the overlap
            classes[0, 4:10, 12:24], part[:, 8:20, 24:] = 9, 9000
        for band, label in enumerate(("B02", "B03", "B04", "B08")):
            tile(tmp_path / f"{name}_{label}.tif", part[band : band + 1], 0, left)
        tile(tmp_path / f"{name}_B11.tif", part[8:9, ::2, ::2], 0, left, 2)
        tile(tmp_path / f"{name}_SCL.tif", classes, 0, left, 2)
    scene = open_scene([tmp_path])
    assert [layer.layout.grid.window.shape for layer in scene.layers] == [(40, 80), (20, 40)]
    assert_array_equal(whole(scene.layers[1]).values[0][cloud], values[8, ::2, ::2][cloud])
    expected, flagged = values[:4].copy(), np.zeros((40, 80), bool)
    expected[:, 8:20, 24:32], flagged[8:20, 24:32] = 9000, True
    block = whole(scene.source)
    assert_array_equal(block.values[:4], expected)
    assert_array_equal(block.fit, ~flagged)


def test_tiles_in_two_utm_zones_meet(tmp_path):
    y, x = np.mgrid[:120, :300]
    field = np.stack([np.sin(x / 15) + np.cos(y / 11), x / 100]).astype("float32")
    place = rasterio.Affine(30, 0, 758000, 0, -30, 4200000)
    west = write_scene(tmp_path / "w.tif", field[..., :160], transform=place)
    bounds = rasterio.transform.array_bounds(120, 160, place * rasterio.Affine.translation(140, 0))
    moved, width, height = calculate_default_transform(
        "EPSG:32618", "EPSG:32619", 160, 120, *bounds, resolution=30
    )
    east = np.full((2, height, width), np.nan, "float32")
    reproject(
        field, east, src_transform=place, src_crs="EPSG:32618", dst_transform=moved,
        dst_crs="EPSG:32619", dst_nodata=np.nan, resampling=Resampling.cubic,
    )  # fmt: skip
    east = write_scene(tmp_path / "e.tif", east, transform=moved, crs="EPSG:32619")
    summary("mosaic", west, east, "-o", tmp_path / "m.tif")
    with rasterio.open(tmp_path / "m.tif") as mosaic:
        row, column = mosaic.index(758015, 4199985)
        found = mosaic.read()[:, row : row + 120, column : column + 300]
    assert_allclose(found[:, 3:-3, :-3], field[:, 3:-3, :-3], atol=0.02)


def test_what_cannot_be_joined_gets_one_message(tmp_path):
    out, first = tmp_path / "m.tif", tile(tmp_path / "a.tif", GROUND, 0, 0, wavelengths=ETM)
    other = tile(tmp_path / "b.tif", GROUND[:3], 0, 200, wavelengths=ETM[:3])
    assert "has no band like" in refusal("mosaic", first, other, "-o", out)
    assert "no area in common" in refusal("pca", first, other, "-o", out)
    far = tile(tmp_path / "c.tif", GROUND, 9000, 9000, wavelengths=ETM)
    assert "far apart" in refusal("pca", first, far, "-o", out)
    beside = tile(tmp_path / "d.tif", GROUND, 0, 200, wavelengths=ETM)
    assert "cannot be balanced" in refusal("mosaic", first, beside, "--balance", "-o", out)
    plain = write_scene(tmp_path / "e.tif", GROUND, crs=None, transform=None)
    assert "no geotransform" in refusal("mosaic", first, plain, "-o", out)


def halves(folder, west, east, west_profile=None, **profile):
    first = tile(folder / "w.tif", west[..., :120], 0, 0, **(west_profile or profile))
    return first, tile(folder / "e.tif", east[..., 84:], 0, 84, **profile)


def test_bands_are_paired_by_wavelength_whatever_their_names(tmp_path):
    order, west = [2, 0, 1], {"wavelengths": ETM[:3], "names": ["B1", "B2", "B3"]}
    east = {"wavelengths": [ETM[band] for band in order], "names": ["B2", "B3", "B4"]}
    summary(
        "mosaic",
        *halves(tmp_path, GROUND[:3], GROUND[order], west, **east),
        "-o",
        tmp_path / "m.tif",
    )
    assert_array_equal(read(tmp_path / "m.tif"), GROUND[:3])


@pytest.mark.parametrize("name", ["{tile}_{band}.tif", "{band}_{tile}.tif"])
def test_tiles_may_be_files_named_after_their_tile_and_band(name, tmp_path):
    for band, plane in zip(("dem", "rain", "slope"), GROUND[:3, None], strict=True):
        tile(tmp_path / name.format(tile="west", band=band), plane[..., :120], 0, 0)
        tile(tmp_path / name.format(tile="east", band=band), plane[..., 84:], 0, 84)
    assert_array_equal(physical(open_scene(sorted(tmp_path.iterdir())).source), GROUND[:3])


def test_a_band_that_only_the_first_tile_lacks_is_not_said_to_be_left_out(tmp_path):
    west = GROUND * (np.arange(6) != 2)[:, None, None].astype("uint16")
    scene = open_scene(halves(tmp_path, west, GROUND, nodata=0))
    assert len(scene.used) == 6 and not any("Left out" in note for note in scene.notes)


def test_a_marker_in_a_thermal_band_covers_no_other_tile(tmp_path):
    west = GROUND.astype("int16")
    west[..., 100:] = -9999
    files = halves(tmp_path, west, GROUND.astype("int16"), wavelengths=(*ETM[:5], 11450))
    summary("mosaic", *files, "-o", tmp_path / "m.tif")
    assert_array_equal(read(tmp_path / "m.tif"), GROUND)


def test_resolution_applies_to_the_mosaic_whichever_tile_is_first(tmp_path):
    files = halves(tmp_path, GROUND, GROUND)
    files = (files[1], tile(tmp_path / "sliver.tif", GROUND[..., :3], 0, 0), files[0])
    found = open_scene(files, resolution=80)
    expected = open_scene([write_scene(tmp_path / "whole.tif", GROUND)], resolution=80)
    assert found.grid == expected.grid
    assert_array_equal(physical(found.source), physical(expected.source))


def test_tiles_named_as_on_a_chessboard_are_no_bands(tmp_path):
    for path, name in zip(quarters(tmp_path, GROUND[:1]), ("A1", "A2", "B1", "B2"), strict=True):
        path.rename(tmp_path / f"dem_{name}.tif")
    assert_array_equal(physical(open_scene([tmp_path]).source), GROUND[:1])


@pytest.mark.parametrize("collar", [False, True])
def test_a_tile_of_zeros_is_missing_only_beside_a_collar(collar, tmp_path):
    x = np.arange(200)
    fading = np.maximum(x - 135 - 5 * np.arange(6)[:, None, None], 0)  # band by band, as rain does
    values = GROUND * (x > 135 if collar else fading).astype("uint16")
    found = physical(open_scene(halves(tmp_path, values, values)).source)
    assert_array_equal(found, np.where(collar & (x <= 135), np.nan, values))


def test_no_band_is_dropped_in_silence(tmp_path):
    files = halves(tmp_path, GROUND[:5], GROUND, {"wavelengths": ETM[:5]}, wavelengths=ETM)
    for order in (files, files[::-1]):
        assert "no band like band 6" in refusal("mosaic", *order, "-o", tmp_path / "m.tif")


def test_opposite_switches_get_one_message(tmp_path):
    words = "pca", OLINDA, "--balance", "--no-mosaic", "-o", tmp_path / "m.tif"
    assert "cannot go with" in refusal(*words)


def test_balance_evens_out_the_bands_that_are_left_out(tmp_path):
    ground = GROUND.astype("float32")
    files = halves(tmp_path, ground, 1.2 * ground + 3, wavelengths=(*ETM[:5], 11450))
    summary("mosaic", *files, "--balance", "-o", tmp_path / "m.tif")
    assert_allclose(read(tmp_path / "m.tif"), GROUND, atol=1e-3)


def test_the_blur_of_resampling_is_not_taken_for_a_gain(tmp_path):
    ground = GROUND.astype("float32")
    coarse = ground[..., 84:].reshape(6, 80, 2, 58, 2).mean(axis=(2, 4))
    west = tile(tmp_path / "w.tif", ground[..., :120], 0, 0)
    plain = open_scene([west, tile(tmp_path / "a.tif", coarse, 0, 84, 2)])
    evened = open_scene([west, tile(tmp_path / "b.tif", 1.3 * coarse + 5, 0, 84, 2)], balance=True)
    error = (physical(evened.source) - physical(plain.source))[..., 120:]
    assert (np.sqrt(np.square(error).mean(axis=(1, 2))) < 0.03 * GROUND.std(axis=(1, 2))).all()


@pytest.mark.parametrize("altered", [{1}, {1, 2, 3}])
def test_balance_restores_altered_tiles(altered, tmp_path):
    def change(number, part):
        rng, part = np.random.default_rng(number), part.astype("float32")
        if number in altered:
            part = (part.T * rng.uniform(0.7, 1.4, 6) + rng.uniform(-20, 20, 6)).T.astype("float32")
            part[:, 5:15, 2:12] = 250 if number == 1 else part[:, 5:15, 2:12]  # a hidden cloud
        return part

    summary(
        "mosaic", *quarters(tmp_path, GROUND, change=change), "--balance", "-o", tmp_path / "m.tif"
    )
    error = np.abs(read(tmp_path / "m.tif") - GROUND).max(axis=(1, 2))
    assert (error < 0.01 * GROUND.std(axis=(1, 2))).all()
