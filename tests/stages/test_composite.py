import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import colors
from tests import oracles
from tests.running import column, refusal, summary
from tests.support import AVIRIS, OLINDA, SENTINEL2, TRANSFORM, read, read_physical, write_scene

ETM = [485, 560, 660, 835, 1650, 2220]
LARGE = "s2_l1c_13band", "micasense_rededge"


@pytest.mark.parametrize("scene", [OLINDA, SENTINEL2, AVIRIS])
def test_channels_hold_as_much_as_the_best_three(scene, tmp_path):
    summary("composite", scene, "-o", tmp_path / "out.tif", "--float", "--no-clean")
    cube = read_physical(scene)
    left = cube - oracles.rebuild(cube, read(tmp_path / "out.tif").astype(float), "linear")
    assert_allclose(left.var(axis=(1, 2), ddof=1).sum(), oracles.pca(cube)[0][3:].sum(), rtol=1e-6)


def test_the_picture_beats_false_colour_on_real_scenes(scenes):
    real = [one for one in (colors.CHOSEN_ON | colors.OTHERS).values() if one[0] not in LARGE]
    pairs = np.array([colors.compare(scenes / path, options) for path, options in real])
    (_, chroma, distances, colours), ours = pairs.transpose(1, 2, 0)
    assert ours[0].min() >= 25 and ours[0].max() <= 50 and (ours[1] >= 0.7 * chroma).all()
    assert (ours[2] - distances).mean() >= 0.05
    assert np.exp(np.log(ours[3] / colours).mean()) >= 1.4


def test_a_photo_keeps_its_colours(tmp_path):
    photo = read(OLINDA)[2::-1]
    scene = write_scene(tmp_path / "in.tif", photo, photometric="rgb")
    summary("composite", scene, "-o", tmp_path / "out.tif", "--float", "--no-clean")
    assert_allclose(
        read(tmp_path / "out.tif"), photo - photo.mean((1, 2), keepdims=True), atol=1e-3
    )


@pytest.mark.parametrize("bands", [(4, 3, 1), (1, 4, 5), (6, 4, 2)])
def test_each_colour_follows_the_group_that_is_named(bands, tmp_path):
    groups = "--ir", bands[0], "--visible", bands[1], "--uv", bands[2]
    summary("composite", OLINDA, "-o", tmp_path / "out.tif", "--float", "--no-clean", *groups)
    both = np.vstack([read(tmp_path / "out.tif"), read(OLINDA)[np.array(bands) - 1]])
    likeness = np.corrcoef(both.reshape(6, -1))[:3, 3:]
    assert np.diag(likeness).min() > 0.9 and likeness.argmax(axis=1).tolist() == [0, 1, 2]


def test_blocks_and_workers_leave_no_seams(tmp_path):
    summary("composite", SENTINEL2, "-o", tmp_path / "one.tif", "--workers", 1)
    summary("composite", SENTINEL2, "-o", tmp_path / "many.tif", "--workers", 3, "--block-size", 48)
    difference = np.abs(read(tmp_path / "one.tif").astype(int) - read(tmp_path / "many.tif"))
    assert difference.max() <= 1 and difference.mean() < 1e-3


def test_picture_is_the_stretched_channels_and_only_missing_pixels_are_masked(tmp_path):
    cube = read(OLINDA)
    cube[2, 100:120] = 0
    scene = write_scene(tmp_path / "in.tif", cube, nodata=0, wavelengths=ETM)
    summary("composite", scene, "-o", tmp_path / "picture.tif")
    summary("composite", scene, "-o", tmp_path / "channels.tif", "--float")
    channels, picture = read(tmp_path / "channels.tif"), read_physical(tmp_path / "picture.tif")
    low, high = np.nanpercentile(channels, [2, 98], axis=(1, 2))[..., None, None]
    assert_allclose(picture, ((channels - low) / (high - low)).clip(0, 1) * 255, atol=0.51)
    assert_array_equal(np.isnan(picture[0]), cube[2] == 0)
    assert (picture == 0).any()


def test_named_groups(tmp_path):
    groups = "--ir", "B4", "--visible", "3,b2", "--uv", "400-500nm"
    facts = summary("composite", OLINDA, "-o", tmp_path / "out.tif", *groups)
    assert column(facts, "group") == ["ultraviolet", "visible", "visible", "infrared", None, None]
    assert column(facts, "color") == ["blue", "green", "green", "red", None, None]


def test_colors_pca_picks_and_negates(tmp_path):
    options = "--colors", "pca", "--rgb", "4,-5,3", "--float", "--no-clean"
    summary("composite", OLINDA, "-o", tmp_path / "out.tif", *options)
    scores = oracles.pca(read_physical(OLINDA))[1]
    assert_allclose(read(tmp_path / "out.tif"), [scores[3], -scores[4], scores[2]], atol=1e-3)


def test_colors_ycrcb_groups_and_decorrelation(tmp_path):
    found = {}
    for name in ("ycrcb", "groups", "decorrelation"):
        output = tmp_path / f"{name}.tif"
        summary("composite", OLINDA, "-o", output, "--colors", name, "--float", "--no-clean")
        found[name] = read(output)
    cube = read_physical(OLINDA)
    y, cr, cb = oracles.pca(cube)[1][:3]
    assert_allclose(found["ycrcb"], [y + 1.5 * cr, y - (3 * cr + cb) / 4, y + 1.75 * cb], atol=1e-3)
    assert_allclose(found["groups"][1], oracles.pca(cube[1:3])[1][0], atol=1e-3)
    assert_allclose(np.corrcoef(found["decorrelation"].reshape(3, -1)), np.eye(3), atol=1e-5)


def test_adjoining_tiles_with_one_model_meet_without_a_seam(scenes, tmp_path):
    folder = scenes / "enmap_potsdam"
    whole = tmp_path / "whole.tif"
    summary("composite", folder / "enmap_potsdam_mosaic.tif", "-o", whole)
    for name in ("96_96", "128_96"):
        summary(
            "composite",
            folder / f"enmap_potsdam_tile_{name}.tif",
            "-o",
            tmp_path / f"{name}.tif",
            "--model",
            whole,
        )
        with rasterio.open(tmp_path / f"{name}.tif") as tile, rasterio.open(whole) as mosaic:
            assert_allclose(
                tile.read(), mosaic.read(window=mosaic.window(*tile.bounds)).astype(int), atol=1
            )


def test_a_model_matches_bands_by_wavelength_not_by_name(tmp_path):
    summary("composite", OLINDA, "-o", tmp_path / "first.tif", "--no-clean")
    oli = [2201, 1609, 865, 655, 561, 482]
    names = ["B1", "B2", "B3", "B4", "B5", "B7"]
    other = write_scene(tmp_path / "in.tif", read(OLINDA)[::-1], wavelengths=oli, names=names)
    summary(
        "composite",
        other,
        "-o",
        tmp_path / "second.tif",
        "--no-clean",
        "--model",
        tmp_path / "first.tif",
    )
    assert_allclose(read(tmp_path / "second.tif"), read(tmp_path / "first.tif").astype(int), atol=1)


def test_the_summary_describes_the_scene_and_the_channels_shown(tmp_path):
    facts = summary(
        "composite",
        OLINDA,
        "-o",
        tmp_path / "a.tif",
        "--colors",
        "groups",
        "--float",
        "--basis",
        "linear",
    )
    cube = read_physical(OLINDA)
    left = cube - oracles.rebuild(cube, read(tmp_path / "a.tif").astype(float), "linear")
    assert_allclose(column(facts, "rmse"), left.std(axis=(1, 2)), atol=1e-4)
    other = write_scene(tmp_path / "in.tif", read(OLINDA), wavelengths=ETM, names=list("abcdef"))
    again = summary("composite", other, "-o", tmp_path / "b.tif", "--model", tmp_path / "a.tif")
    assert column(again, "name") == list("abcdef")
    assert all(
        column(again, key) == column(facts, key) for key in ("group", "noise_ratio", "impulses")
    )


def test_a_model_that_does_not_fit_is_refused(tmp_path):
    def scene(name, count=6, level="L2", **more):
        cube, tags = read(OLINDA)[:count], {"PROCESSING_LEVEL": level}
        return write_scene(tmp_path / name, cube, wavelengths=ETM[:count], tags=tags, **more)

    summary("composite", scene("a.tif", units=["W"] * 6), "-o", tmp_path / "model.tif")
    for other, cause in (
        (scene("b.tif", count=5), "2220 nm"),
        (scene("c.tif", level="L1"), "processing level"),
        (scene("d.tif", units=["K"] * 6), "units"),
        (scene("e.tif", scales=[1e-4] * 6), "units"),
    ):
        assert cause in refusal(
            "composite", other, "-o", tmp_path / "out.tif", "--model", tmp_path / "model.tif"
        )


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_pixels_outside_fit_on_have_no_effect(kind, tmp_path):
    inside = np.zeros((352, 349), bool)
    inside[50:200, 40:240] = True
    area = tmp_path / ("area.gpkg" if kind == "polygons" else "area.tif")
    if kind == "polygons":
        box = shapely.box(*(TRANSFORM * (40, 200)), *(TRANSFORM * (240, 50)))
        geopandas.GeoSeries([box], crs=32618).to_crs(4326).to_file(area)
    else:
        write_scene(area, inside[None].astype("uint8"))
    cube, models = read(OLINDA), []
    for name, values in (("a", cube), ("b", np.where(inside, cube, cube[::-1, ::-1]))):
        scene = write_scene(tmp_path / f"{name}.tif", values, wavelengths=ETM)
        facts = summary(
            "composite",
            scene,
            "-o",
            tmp_path / f"{name}_out.tif",
            "--float",
            "--fit-on",
            area,
            "--save-model",
            tmp_path / f"{name}.json",
        )
        assert facts["pixels_used"] == inside.sum()
        assert np.isfinite(read(tmp_path / f"{name}_out.tif")).all()
        models.append((tmp_path / f"{name}.json").read_text())
    assert models[0] == models[1]


def test_aoi_cuts_the_output_but_not_the_fit(tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA), wavelengths=ETM)
    box = shapely.box(*(TRANSFORM * (40, 200)), *(TRANSFORM * (240, 50)))
    geopandas.GeoSeries([box], crs=32618).to_file(tmp_path / "area.gpkg")
    summary("reconstruct", scene, "-o", tmp_path / "whole.tif")
    summary("reconstruct", scene, "-o", tmp_path / "part.tif", "--aoi", tmp_path / "area.gpkg")
    with rasterio.open(tmp_path / "part.tif") as part:
        assert tuple(part.bounds) == box.bounds
        assert_allclose(part.read(), read(tmp_path / "whole.tif")[:, 50:200, 40:240], atol=1e-3)


def test_clouds_stay_out_of_the_fit_and_are_blanked_on_request(scenes, tmp_path):
    folder = scenes / "l8_c2_l2_tiny"
    quality = read(next(folder.glob("*QA_PIXEL.TIF")))[0]
    valid = np.all([read(file)[0] > 0 for file in folder.glob("*SR_B?.TIF")], axis=0)
    clear = valid & (quality & 0b11110 == 0)
    facts = summary("pca", folder, "-o", tmp_path / "all.tif")
    summary("pca", folder, "-o", tmp_path / "clear.tif", "--mask-clouds")
    assert facts["pixels_used"] == clear.sum()
    assert facts["cloud_share"] == pytest.approx(1 - clear.sum() / valid.sum())
    assert_array_equal(np.isfinite(read(tmp_path / "all.tif")[0]), valid)
    assert_array_equal(np.isfinite(read(tmp_path / "clear.tif")[0]), clear)
