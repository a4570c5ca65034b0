import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rspca.errors import RspcaError
from rspca.io.areas import within
from rspca.io.opening.scenes import open_scene
from tests.io.reading import left_out, names, physical, whole
from tests.support import read

pytestmark = pytest.mark.filterwarnings("error::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(
    ("name", "shape", "first", "scale", "valid"),
    [
        ("aviris_indian_pines", (200, 145, 145), 400.02, 1, 1),
        ("enmap_potsdam/enmap_potsdam_mosaic.tif", (218, 64, 128), 418.24, 1e-4, 1),
        ("enmap_potsdam/enmap_potsdam_tile_96_96.tif", (218, 32, 32), 418.24, 1e-4, 1),
        ("envi_gamsberg", (189, 25, 10), 426.82, 1, 1),
        ("l5_para_1988", (6, 310, 287), 485, 0.671, 1),
        ("l7_olinda", (6, 352, 349), None, 1, 1),
        ("l7_slcoff_1band", (1, 168, 168), 485, 1, 0.53),
        ("l7_tiny_mtl", (6, 41, 41), 485, 1.2384e-3, 1),
        ("l8_c2_l2_tiny", (7, 60, 60), 443, 2.75e-5, 0.67),
        ("l8_tiny_mtl", (7, 41, 41), 443, 2e-5, 1),
        ("l9_c2_l1_tar", (7, 60, 60), 443, 2e-5, 0.72),
        ("s2_safe_skeleton", (11, 20, 20), 443, 1e-4, 0.74),
        ("s5p_uv", (3, 512, 256), 300, 1, 1),
        ("awkward/389225main_sw_1965_1024.jpg", (3, 768, 1024), None, 1, 1),
        ("awkward/RGB2.byte.tif", (3, 718, 791), None, 1, 0.67),
        ("awkward/RGBA.uint16.tif", (3, 411, 634), None, 1, 0.49),
        ("awkward/all-nodata.tif", (4, 2475, 71), 480, 1, 0),
        ("awkward/cog_dateline.tif", (1, 2355, 2325), None, 1, 1),
        ("awkward/cog_gcps.tif", (1, 837, 1280), None, 1, 0.98),
        ("awkward/cog_rgb_mask.tif", (3, 232, 383), None, 1, 0.97),
        ("awkward/cog_rgba.tif", (3, 232, 383), None, 1, 0.89),
        ("awkward/cog_scale.tif", (2, 256, 256), None, 1e-4, 1),
        ("awkward/float_nan.tif", (1, 2, 3), None, 1, 0.83),
        ("awkward/goes.tif", (3, 542, 542), None, 1, 0.78),
        ("awkward/inverted_lat.tif", (1, 360, 720), None, 1, 0),
        ("awkward/rotated.tif", (1, 15, 10), None, 1, 1),
        ("awkward/test_rpcs.tif", (1, 274, 232), None, 1, 0.84),
        ("awkward/test_rpcs_ext_file.tif", (1, 274, 232), None, 1, 0.84),
    ],
)
def test_scene_opens(scenes, name, shape, first, scale, valid):
    source = open_scene([scenes / name]).source
    block, band = whole(source), source.layout.bands[0]
    assert block.values.shape == shape
    assert (band.wavelength or 0, band.scale) == pytest.approx((first or 0, scale), rel=1e-3)
    assert (1 if block.valid is None else block.valid.mean()) == pytest.approx(valid, abs=0.01)


def test_talca_zeros_are_gaps(scenes):
    scene = open_scene([scenes / "l7_slcoff_talca"])
    stored = read(scenes / "l7_slcoff_talca" / "talca.tif")
    assert_array_equal(whole(scene.complete).valid_samples, stored > 0)
    assert list(left_out(scene).values()) == ["thermal"]


def test_sentinel2_files_on_three_grids(scenes):
    folder = scenes / "s2_l1c_13band"
    scene = open_scene(sorted(folder.iterdir()))
    assert " ".join(names(scene.source)) == "B01 B02 B03 B04 B05 B06 B07 B08 B8A B11 B12"
    assert (len(scene.layers), scene.grid.window.shape) == (3, (1947, 1933))
    # The 20 m grid starts 10 m further west.
    native = read(folder / "s2_B05.jp2")[0, 0, :2]
    assert whole(scene.source.select([4])).values[0, 0, 0] == np.rint(native @ [0.75, 0.25])
    coarse = open_scene([folder], resolution=20, bands=["B05", "B02"]).source
    assert_array_equal(whole(coarse).values[:1], read(folder / "s2_B05.jp2"))


def test_micasense_wavelengths_come_from_xmp(scenes):
    scene = open_scene([scenes / "micasense_rededge"])
    assert [band.wavelength for band in scene.catalog] == [475, 560, 668, 717, 840]
    assert scene.grid.transform is None


def test_dates_are_frames(scenes):
    scene = open_scene([scenes / "modis_ndvi_series"], frames=True)
    files = sorted((scenes / "modis_ndvi_series").iterdir())
    assert [band.tags["time"] for band in scene.catalog] == [file.stem[-10:] for file in files]
    assert_allclose(physical(scene.source), np.concatenate([read(file) for file in files]))
    rain = open_scene([scenes / "bcsd_netcdf"], variable="pr", frames=True)
    assert np.isnan(physical(rain.source)).mean() == pytest.approx(0.22, abs=0.01)
    assert 0 < whole(within(rain, scenes / "nc_counties" / "nc.shp").source).valid.mean() < 1


def test_other_georeferencing_is_kept(scenes):
    assert len(open_scene([scenes / "awkward/cog_gcps.tif"]).grid.gcps) == 210
    scene = open_scene([scenes / "awkward/test_rpcs_ext_file.tif"])
    assert scene.grid.rpcs and [file.suffix for file in scene.files] == [".tif", ".rpb"]


def test_complex_values_are_described_but_not_read(scenes):
    scene = open_scene([scenes / "awkward/cint16.tif"])
    assert "complex" in scene.refusal
    with pytest.raises(RspcaError, match="complex"):
        whole(scene.source)
