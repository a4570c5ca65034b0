import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from rspca.io.opening.selection import find_bands
from rspca.io.raster import handles
from rspca.io.raster.dataset import RasterSource
from tests.io.reading import left_out, names, noise, physical, transform, whole
from tests.support import OLINDA, SENTINEL2, read, write_scene


def wavelengths(scene):
    return [band.wavelength for band in scene.source.layout.bands]


@pytest.mark.parametrize("shape", [(2, 5), (513, 513)])
def test_a_plain_raster_is_its_own_source(tmp_path, shape):
    values = noise(3, *shape, low=65530, high=65536)
    scene = open_scene([write_scene(tmp_path / "my scene.tif", values, tags={"A": "b"})])
    assert isinstance(scene.source, RasterSource)
    assert scene.source is scene.layers[0] is scene.complete
    assert (scene.name, scene.notes, scene.source.layout.tags["A"]) == ("my_scene", (), "b")
    assert_array_equal(physical(scene.source, (512, 512)), values)


def test_each_file_keeps_its_own_nodata(tmp_path):
    paths = []
    for at, (dtype, nodata) in enumerate([("int16", -9999), ("uint16", 0), ("float32", np.nan)]):
        values = noise(1, dtype=dtype)
        values[0, 9, 9], values[0, 5, at] = 0, nodata
        paths.append(write_scene(tmp_path / f"{dtype}.tif", values, nodata=nodata))
    source = open_scene(paths).source
    assert names(source) == ["int16", "uint16", "float32"]
    assert np.argwhere(np.isnan(physical(source))).tolist() == [
        [0, 5, 0],
        [1, 5, 1],
        [1, 9, 9],
        [2, 5, 2],
    ]


@pytest.mark.parametrize("stored", [-3.4e38, np.finfo("float32").min])
def test_float32_nodata_survives_widening(tmp_path, stored):
    values = noise(1, dtype="float32")
    values[0, 3, 4] = stored
    first = write_scene(tmp_path / "a.tif", values, nodata=-3.4e38)
    second = write_scene(tmp_path / "b.tif", noise(1, dtype="float64"))
    for inputs in ([first], [first, second]):
        assert np.argwhere(~whole(open_scene(inputs).source).valid).tolist() == [[3, 4]]


def test_bands_with_no_pixel_in_common_are_both_kept(tmp_path):
    values = noise(2)
    values[0, :12] = values[1, 12:] = 0
    block = whole(open_scene([write_scene(tmp_path / "a.tif", values, nodata=0)]).source)
    assert not block.valid.any()
    assert block.valid_samples.sum(axis=(1, 2)).tolist() == [360, 360]


def test_scale_and_offset_differ_by_band(tmp_path):
    values = noise(2)
    path = write_scene(tmp_path / "a.tif", values, scales=(0.5, 2), offsets=(-1, 7))
    assert_allclose(physical(open_scene([path]).source), [values[0] / 2 - 1, values[1] * 2 + 7])


def test_undeclared_collar_equals_declared(tmp_path):
    values = noise()
    values[:, np.add.outer(np.arange(24), np.arange(30)) > 44] = 0
    declared = physical(open_scene([write_scene(tmp_path / "a.tif", values, nodata=0)]).source)
    values[1, 3, 3] = declared[1, 3, 3] = 0
    path = write_scene(tmp_path / "b.tif", values)
    assert_array_equal(physical(open_scene([path]).source, (7, 7)), declared)
    assert_array_equal(physical(open_scene([path], nodata="none").source), values)
    ours = write_scene(
        tmp_path / "c.tif", values, tags={"RSPCA_CONTENT": "1"}, names=["red", "green", "blue"]
    )
    assert_array_equal(physical(open_scene([ours]).source), values)
    assert wavelengths(open_scene([ours])) == [None] * 3


def test_collar_is_found_beside_an_empty_band(tmp_path):
    values = noise(4, dtype="int16")
    values[:, :2], values[2] = 0, -9999
    scene = open_scene([write_scene(tmp_path / "a.tif", values, nodata=-9999)])
    assert_array_equal(whole(scene.source).valid, values[0] != 0)


def test_other_zeros_stay_data(tmp_path):
    values = noise()
    values[:, 0, 0] = values[:, 8:12, 8:12] = values[0, -4:] = 0
    assert whole(open_scene([write_scene(tmp_path / "a.tif", values)]).source).valid is None


def test_zeros_in_a_landsat_stack_are_missing_if_they_form_gaps(tmp_path):
    values = noise(6)
    values[2, 5, 5] = 0
    lone = open_scene([write_scene(tmp_path / "a.tif", values)], sensor="landsat-7")
    assert whole(lone.source).valid is None
    values[4, 10, 4:20] = 0
    striped = open_scene([write_scene(tmp_path / "b.tif", values)], sensor="landsat-7")
    gap = np.zeros(values.shape, bool)
    gap[4, 10, 4:20] = True
    assert_array_equal(whole(striped.source).valid_samples, ~gap)


def test_empty_bands_keep_their_place_in_the_complete_source(tmp_path):
    values = noise(4, 300, 400)
    values[1] = values[2] = 9
    values[2, 77, 140] = 1
    path = write_scene(tmp_path / "a.tif", values, nodata=9)
    scene = open_scene([path])
    assert left_out(scene) == {"band 2": "empty"}
    assert_array_equal(whole(scene.source).values, values[[0, 2, 3]])
    assert_array_equal(whole(scene.complete).values, values)
    assert find_bands(scene, ["1-4"]) == [0, 1, 2]
    assert names(open_scene([path], bands=["4-2"]).complete) == ["band 4", "band 3"]
    with pytest.raises(RspcaError, match=r"band 2.*empty"):
        open_scene([path], bands=["1", "2"])


def test_wavelengths_in_micrometres(tmp_path):
    path = write_scene(tmp_path / "a.tif", noise(), names=["a 0.45 µm", "b 0.865um", "2200 nm"])
    assert wavelengths(open_scene([path])) == [450, 865, 2200]
    assert wavelengths(open_scene([path], wavelengths=[0.4, 0.5, 1.6])) == [400, 500, 1600]


def test_sensors_apply_to_unnamed_stacks(tmp_path):
    path = write_scene(tmp_path / "a.tif", noise(6))
    scene = open_scene([path], sensor="Landsat 7")
    assert names(scene.source) == ["B1", "B2", "B3", "B4", "B5", "B7"]
    assert wavelengths(scene) == [485, 560, 660, 835, 1650, 2220]
    table = [{"name": f"c{n}", "wavelength": n / 2, "fwhm": 0.01} for n in range(1, 7)]
    band = open_scene([path], sensor=table).catalog[1]
    assert (band.name, band.wavelength, band.fwhm) == ("c2", 1000, 10)
    with pytest.raises(RspcaError, match="could be"):
        open_scene([write_scene(tmp_path / "b.tif", noise(8))], sensor="landsat-etm")


def test_loose_files_go_in_wavelength_order(tmp_path):
    for seed, name in enumerate(["nir", "red", "blue", "red_edge"]):
        write_scene(tmp_path / f"field_{name}.tif", noise(1, seed=seed))
    source = open_scene([tmp_path]).source
    assert names(source) == ["field_blue", "field_red", "field_red_edge", "field_nir"]
    assert_array_equal(whole(source).values[3:], noise(1, seed=0))


def test_numbered_files_from_a_shell_pattern_go_in_number_order(tmp_path):
    for number in range(1, 12):
        write_scene(tmp_path / f"x_band{number}.tif", noise(1, 4, 4) * 0 + number)
    scene = open_scene(sorted(map(str, tmp_path.iterdir())), wavelengths=range(400, 950, 50))
    assert whole(scene.source).values[:, 0, 0].tolist() == list(range(1, 12))


def test_files_offset_by_three_pixels_are_aligned(tmp_path):
    ground = noise(1, 24, 33)
    first = write_scene(tmp_path / "a.tif", ground[..., :30])
    second = write_scene(tmp_path / "b.tif", ground[..., 3:], transform=transform(left=500030))
    values = physical(open_scene([first, second]).source, (5, 2))
    assert np.isnan(values[1, :, :3]).all()
    assert_array_equal(values[1, :, 3:], values[0, :, 3:])


def test_dates_stack_on_their_common_grid(tmp_path):
    ground = noise(2, 24, 33)
    labels = {"names": ["red", "nir"]}
    write_scene(tmp_path / "b_20200105.tif", ground[..., :30], **labels)
    write_scene(
        tmp_path / "a_20210607.tif", ground[..., 3:], transform=transform(left=500030), **labels
    )
    scene = open_scene([tmp_path])
    assert names(scene.source) == [
        "2020-01-05 red",
        "2020-01-05 nir",
        "2021-06-07 red",
        "2021-06-07 nir",
    ]
    assert scene.grid.transform == transform(left=500030)
    assert_array_equal(physical(scene.source), np.tile(ground[..., 3:30], (2, 1, 1)))
    assert find_bands(scene, ["nir"]) == find_bands(scene, ["840nm"]) == [1, 3]


def test_resolution_averages():
    scene = open_scene([SENTINEL2], resolution=40)
    means = read(SENTINEL2).reshape(10, 96, 4, 96, 4).mean(axis=(2, 4))
    assert scene.grid.transform.a == 40
    assert_array_equal(physical(scene.source, (50, 33)), np.rint(means))


def test_frames_keep_their_order_within_the_open_file_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(handles, "_most_idle", lambda: 8)
    for number in range(40):
        frame = np.full((1, 6, 6), number, "uint8")
        write_scene(tmp_path / f"frame{number}.tif", frame, wavelengths=[10000 - number])
    scene = open_scene([tmp_path], frames=True)
    assert physical(scene.source)[:, 0, 0].tolist() == list(range(40))
    assert handles._POOL.count <= 8
    given = open_scene([tmp_path / "frame9.tif", tmp_path / "frame2.tif"], frames=True)
    assert names(given.source) == ["frame9", "frame2"]
    write_scene(tmp_path / "frame41.tif", noise(1, 7, 6))
    with pytest.raises(RspcaError, match=r"frame41\.tif is 6×7"):
        open_scene([tmp_path], frames=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_clouds": True}, "cloud layer"),
        ({"variable": "pr"}, "no variables"),
        ({"sensor": "landsat-ol"}, 'Did you mean "landsat-oli"'),
        ({"sensor": "landsat-mss"}, "has B5, B7"),
        ({"wavelengths": [400, 500]}, "2 wavelengths.*6 bands"),
        ({"wavelengths": [0.4, 500, 600, 700, 800, 900]}, "all in nm"),
        ({"nodata": -9999}, "cannot occur"),
        ({"resolution": 0}, "above 0"),
        ({"resolution": 1e-4}, "limit"),
        ({"bands": ["9"]}, "Choose from 1 to 6"),
        ({"mask": "absent.gpkg"}, "does not exist"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(RspcaError, match=message):
        open_scene([OLINDA], **options)


def test_inputs_that_make_no_scene_are_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.tif").write_text("hello")
    (tmp_path / "bad.zip").write_text("hello")
    here = write_scene(tmp_path / "a.tif", noise())
    far = write_scene(tmp_path / "b.tif", noise(), transform=transform(left=0))
    bare = write_scene(tmp_path / "c.tif", noise(3, 5, 5), transform=None, crs=None)
    for inputs, message in [
        ([tmp_path / "absent.tif"], "does not exist"),
        ([tmp_path / "empty"], "No raster"),
        ([tmp_path / "text.tif"], "Cannot open"),
        ([tmp_path / "bad.zip"], "Cannot read"),
        ([here, here], "twice"),
        ([here, far], "no area in common"),
        ([here, bare], "geotransform"),
    ]:
        with pytest.raises(RspcaError, match=message):
            open_scene(inputs)
