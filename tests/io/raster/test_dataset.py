import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import psutil
import pytest
import rasterio
import rasterio.shutil
import shapely

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from rspca.io.raster.dataset import RasterSource
from rspca.io.vector.reading import read_vectors
from rspca.sources.grid import Window
from tests.io.reading import left_out, names, noise, physical, whole
from tests.support import OLINDA, ROOT, write_scene


@pytest.mark.parametrize(
    ("profile", "tile", "storage"),
    [
        ({}, (1, 1), "plain"),
        ({"interleave": "band"}, (1, 1), "plain"),
        ({"tiled": True, "blockxsize": 16, "blockysize": 16}, (16, 16), "plain"),
        (
            {"tiled": True, "blockxsize": 16, "blockysize": 32, "compress": "lzw"},
            (32, 16),
            "compressed",
        ),
        ({"driver": "ENVI", "interleave": "bip"}, (1, 1), "plain"),
        ({"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}, (40, 50), "costly"),
    ],
)
def test_windows_and_bands_are_read_from_any_layout(tmp_path, profile, tile, storage):
    values = noise(5, 40, 50)
    source = RasterSource(str(write_scene(tmp_path / "a.img", values, **profile)))
    assert (source.layout.tile, source.layout.storage) == (tile, storage)
    block = pickle.loads(pickle.dumps(source)).select([4, 1]).read(Window(7, 9, 30, 20))
    np.testing.assert_array_equal(block.values, values[[4, 1], 7:37, 9:29])
    assert block.mask is None


def test_threads_read_at_once():
    source = RasterSource(str(OLINDA))
    expected, windows = whole(source).values, source.layout.grid.window.split(40, 90)
    with ThreadPoolExecutor(4) as pool:
        for block in pool.map(source.read, windows):
            np.testing.assert_array_equal(
                block.values, expected[(..., *block.window.inside(source.layout.grid.window))]
            )


def test_a_replaced_file_is_never_read_stale(tmp_path):
    path = write_scene(tmp_path / "a.tif", noise())
    old = RasterSource(str(path))
    whole(old)
    write_scene(tmp_path / "b.tif", noise(4, seed=1)).replace(path)
    np.testing.assert_array_equal(whole(RasterSource(str(path))).values, noise(4, seed=1))
    with pytest.raises(RspcaError, match="changed"):
        whole(old)


def test_handles_close_with_their_source(tmp_path):
    def is_open():
        return any(file.path.endswith("held.tif") for file in psutil.Process().open_files())

    source = RasterSource(str(write_scene(tmp_path / "held.tif", noise())))
    assert is_open()
    del source
    gc.collect()
    assert not is_open()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"driver": "GTiff"}),
        ("a.tif", {"driver": "COG", "blocksize": 64}),
        ("a.bsq", {"driver": "ENVI"}),
        ("a.jpg", {"driver": "JPEG"}),
        ("a.png", {"driver": "PNG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
    ],
)
def test_truncated_files_are_refused(tmp_path, capfd, name, options):
    path = tmp_path / name
    rasterio.shutil.copy(
        write_scene(tmp_path / "whole.tif", noise(3, 200, 200, "uint8")), path, **options
    )
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.raises(RspcaError, match=rf"{name}.*(truncated|complete)"):
        whole(open_scene([path]).source)
    assert capfd.readouterr().err == ""


def test_a_header_cannot_claim_any_size(tmp_path):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="2000000" rasterYSize="9">{band}</VRTDataset>'
    )
    with pytest.raises(RspcaError, match="limit"):
        open_scene([tmp_path / "a.vrt"])


def test_vrt_of_mixed_types_keeps_each_nodata(tmp_path):
    counts, floats = noise(1), noise(1, dtype="float32") + 0.5
    counts[0, 5, 5], floats[0, 6, 6] = 7, -0.1
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}" band="{number}"><NoDataValue>{nodata}</NoDataValue>'
        f"<SimpleSource><SourceFilename>{write_scene(tmp_path / f'{kind}.tif', values)}"
        "</SourceFilename></SimpleSource></VRTRasterBand>"
        for number, kind, nodata, values in [(1, "UInt16", 7, counts), (2, "Float32", -0.1, floats)]
    )
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="30" rasterYSize="24">{bands}</VRTDataset>'
    )
    scene = open_scene([tmp_path / "a.vrt"])
    values = physical(scene.source)
    assert np.argwhere(np.isnan(values)).tolist() == [[0, 5, 5], [1, 6, 6]]
    assert values[1, 0, 0] == floats[0, 0, 0]
    assert {file.name for file in scene.files} == {"a.vrt", "UInt16.tif", "Float32.tif"}


def test_alpha_as_band_five_is_a_mask(tmp_path):
    values = noise(5)
    values[4] = 65535
    values[4, :3] = 0
    path = write_scene(tmp_path / "a.tif", values)
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [*dataset.colorinterp[:4], rasterio.enums.ColorInterp.alpha]
    scene = open_scene([path])
    assert left_out(scene) == {"band 5": "alpha"}
    np.testing.assert_array_equal(whole(scene.source).valid, values[4] > 0)
    assert (len(names(scene.source)), len(names(scene.complete))) == (4, 5)


def test_infrared_labelled_alpha_stays_a_band(tmp_path):
    values = noise(4, dtype="uint8")
    values[3, 10, 10] = 0
    scene = open_scene([write_scene(tmp_path / "a.tif", values, photometric="RGB", alpha="YES")])
    np.testing.assert_array_equal(physical(scene.source), values)
    assert [band.color for band in scene.catalog] == ["red", "green", "blue", "undefined"]


def test_mask_nodata_and_nan_all_count(tmp_path):
    values, mask = noise(dtype="float32"), np.full((24, 30), True)
    values[0, 1, 1], values[1, 2, 2], values[2, 3, 3], mask[4, 4] = -1, np.nan, np.inf, False
    source = open_scene([write_scene(tmp_path / "a.tif", values, nodata=-1, mask=mask)]).source
    assert np.argwhere(~whole(source).valid).tolist() == [[1, 1], [2, 2], [3, 3], [4, 4]]


def test_envi_header_gives_wavelengths_widths_and_bad_bands(tmp_path):
    values = noise(4, dtype="<i2")
    values.tofile(tmp_path / "cube")
    (tmp_path / "cube.hdr").write_text(
        "ENVI\nsamples = 30\nlines = 24\nbands = 4\ndata type = 2\ninterleave = bsq\n"
        "byte order = 0\nwavelength units = Micrometers\nwavelength = {0.45, 0.55,\n 1.4, 2.2}\n"
        "fwhm = {0.01, 0.01, 0.02, 0.02}\nbbl = {1, 1, 0, 1}\nreflectance scale factor = 10000\n"
    )
    for inputs in ([tmp_path / "cube.hdr"], [tmp_path], sorted(tmp_path.iterdir())):
        scene = open_scene(inputs)
        assert [(b.wavelength, b.fwhm) for b in scene.source.layout.bands] == [
            (450, 10),
            (550, 10),
            (2200, 20),
        ]
        assert list(left_out(scene).values()) == ["bbl"]
        np.testing.assert_allclose(physical(scene.complete), values / 10000)
        assert not scene.source.layout.tags


def test_netcdf_variable_has_times():
    path = ROOT / "sample_scenes" / "climate_1999.nc"
    scene = open_scene([path], variable="TAS", frames=True)
    assert [band.tags["time"] for band in scene.catalog[::11]] == ["1999-01-31", "1999-12-31"]
    assert scene.grid.crs.to_epsg() == 4326 and scene.files == (path,)
    with pytest.raises(RspcaError, match=r"pr, tas.*--variable"):
        whole(open_scene([path]).source)
    with pytest.raises(RspcaError, match='Did you mean "tas"'):
        open_scene([path], variable="tass")


def test_a_plain_geotiff_opens_without_heavy_imports():
    code = (
        "import sys; from rspca.io.opening.scenes import open_scene; s = open_scene([sys.argv[1]]);"
        "s.source.read(s.grid.window);"
        "assert not {'numba', 'scipy', 'xarray', 'dask', 'pandas', 'geopandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, OLINDA], check=True)


def test_cog_over_http_keeps_its_secrets(tmp_path, server):
    values = noise(3, 300, 300)
    write_scene(tmp_path / "cog.tif", values, driver="COG", blocksize=128)
    (tmp_path / "junk.tif").write_bytes(b"II*\0" + b"\xff" * 99)
    scene = open_scene([f"http://me:hunter2@{server}/cog.tif?sig=hunter3"])
    np.testing.assert_array_equal(physical(scene.source, (128, 128)), values)
    assert (scene.name, scene.files, scene.source.layout.storage) == ("cog", (), "remote")
    assert "hunter" not in repr((scene, scene.source.layout))
    for name in ("absent.tif", "junk.tif"):
        with pytest.raises(RspcaError, match=name) as error:
            open_scene([f"http://me:hunter2@{server}/{name}?sig=hunter3/hunter4"])
        assert "hunter" not in str(error.value)


def test_polygons_over_http_are_read_with_a_password(tmp_path, server):
    geopandas.GeoSeries([shapely.box(0, 0, 2, 3)], crs=32618).to_file(tmp_path / "area.gpkg")
    assert read_vectors(f"http://me:hunter2@{server}/area.gpkg?sig=1").area.tolist() == [6]


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 16}])
@pytest.mark.parametrize("bands", [[0, 1, 2, 3, 4], [4, 0, 2], [3]])
def test_any_bands_of_a_pixel_interleaved_file_are_read(layout, bands, tmp_path, monkeypatch):
    monkeypatch.setattr("rspca.io.raster.dataset._CACHED_BYTES", 3000)
    values = np.random.default_rng(0).integers(1, 9999, (5, 70, 90)).astype("int16")
    source = RasterSource(write_scene(tmp_path / "a.tif", values, interleave="pixel", **layout))
    block = source.select(bands).read(Window(3, 7, 60, 81))
    np.testing.assert_array_equal(block.values, values[bands, 3:63, 7:88])
