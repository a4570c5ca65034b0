import numpy as np
import pytest

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.reading import left_out, noise, physical, whole
from tests.support import write_scene

NAME = "ENMAP01-____L2A-DT0000001867_20220724T104526Z_008_V010302_20230628T165614Z"


def write_metadata(folder, count):
    bands = "".join(
        f'<bandID number="{n}"><wavelengthCenterOfBand>{400.5 + 100 * n}</wavelengthCenterOfBand>'
        f"<FWHMOfBand>{5 + n}</FWHMOfBand><GainOfBand>{n}e-4</GainOfBand>"
        f"<OffsetOfBand>0.{n}</OffsetOfBand></bandID>"
        for n in range(1, count + 1)
    )
    path = folder / f"{NAME}-METADATA.XML"
    path.write_text(
        "<level_X><specific><backgroundValue>-32768</backgroundValue>"
        f"<bandCharacterisation>{bands}</bandCharacterisation></specific></level_X>"
    )
    return path


def test_metadata_gives_wavelengths_gains_and_background(tmp_path):
    values, cloud = noise(4, dtype="int16"), np.zeros((1, 24, 30), "uint8")
    values[2], cloud[0, 2, 3] = -32768, 1
    image = write_scene(tmp_path / f"{NAME}-SPECTRAL_IMAGE.TIF", values)
    write_scene(tmp_path / f"{NAME}-QL_QUALITY_CLOUD.TIF", cloud)
    write_scene(tmp_path / f"{NAME}-QL_VNIR.TIF", noise())
    metadata = write_metadata(tmp_path, 4)
    for location in (tmp_path, image, metadata):
        scene = open_scene([location])
        assert [(b.wavelength, b.fwhm) for b in scene.catalog[::3]] == [(500.5, 6), (800.5, 9)]
        assert (left_out(scene), scene.level) == ({"band 3": "empty"}, "level-2")
        np.testing.assert_allclose(physical(scene.source)[2], values[3] * 4e-4 + 0.4)
        assert np.argwhere(~whole(scene.source).fit).tolist() == [[2, 3]]
        assert metadata in scene.files
    write_metadata(tmp_path, 5)
    with pytest.raises(RspcaError, match="5 bands, but the image has 4"):
        open_scene([image])


def test_level_1b_puts_vnir_before_swir(tmp_path):
    values = noise(5)
    write_scene(tmp_path / f"{NAME}-SPECTRAL_IMAGE_VNIR.TIF", values[:2])
    swir = write_scene(tmp_path / f"{NAME}-SPECTRAL_IMAGE_SWIR.TIF", values[2:])
    write_metadata(tmp_path, 5)
    np.testing.assert_array_equal(whole(open_scene([tmp_path]).source).values, values)
    assert open_scene([swir]).catalog[0].wavelength == 700.5
