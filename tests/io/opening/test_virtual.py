import os

import pytest
import rasterio
from numpy.testing import assert_array_equal

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres
from tests.io.reading import names, noise, physical, whole
from tests.support import ROOT, write_scene

SAMPLE = ROOT / "sample_scenes" / "landsat8"


def write_vrt(path, sources, extra=""):
    with rasterio.open(sources[0][0]) as first:
        head = (
            f'<VRTDataset rasterXSize="{first.width}" rasterYSize="{first.height}">'
            f"<SRS>{first.crs}</SRS><GeoTransform>{str(first.transform.to_gdal())[1:-1]}</GeoTransform>"
        )
    bands = "".join(
        f'<VRTRasterBand dataType="Int32" band="{number}"><ComplexSource><SourceFilename '
        f'relativeToVRT="1">{os.path.relpath(file, path.parent)}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand>{extra}</ComplexSource></VRTRasterBand>"
        for number, (file, band) in enumerate(sources, 1)
    )
    path.write_text(f"{head}{bands}</VRTDataset>")
    return path


def test_a_stack_of_band_files_reads_as_the_files_do(tmp_path):
    sources = [(next(SAMPLE.glob(f"*_B{n}.TIF")), 1) for n in (4, 2, 10, 5)]
    scene = open_scene([write_vrt(tmp_path / "a.vrt", sources)])
    files = open_scene([SAMPLE], bands=["B4", "B2", "B5"])
    assert (names(scene.source), centres(scene)) == (["B4", "B2", "B5"], [655, 482, 865])
    assert_array_equal(physical(scene.source), physical(files.source))
    assert scene.clouds is not None


def test_values_that_the_vrt_changes_are_not_scaled_again(tmp_path):
    file = write_scene(tmp_path / "a.tif", noise(), wavelengths=[500, 600, 700], scales=[2, 3, 4])
    inner = write_vrt(tmp_path / "inner.vrt", [(file, 3), (file, 1)])
    outer = open_scene([write_vrt(tmp_path / "outer.vrt", [(inner, 2), (inner, 1)])])
    assert [(band.wavelength, band.scale) for band in outer.catalog] == [(500, 2), (700, 4)]
    halved = open_scene(
        [write_vrt(tmp_path / "b.vrt", [(file, 2)], "<ScaleRatio>0.5</ScaleRatio>")]
    )
    assert (centres(halved), halved.catalog[0].scale) == ([600], 1)


def test_a_vrt_of_itself_is_refused(tmp_path):
    path = write_vrt(tmp_path / "a.vrt", [(write_scene(tmp_path / "a.tif", noise()), 1)])
    path.write_text(path.read_text().replace("a.tif", "a.vrt"))
    with pytest.raises(RspcaError, match=r"a\.vrt"):
        whole(open_scene([path]).source)


def test_georeferencing_that_is_not_a_number_is_refused(tmp_path):
    path = write_vrt(tmp_path / "a.vrt", [(write_scene(tmp_path / "a.tif", noise()), 1)])
    path.write_text(path.read_text().replace("500000.0", "nan"))
    with pytest.raises(RspcaError, match="not finite"):
        open_scene([path])
