import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, flags, forms, unfit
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


def test_the_portals_archive_of_archives(tmp_path):
    (folder := tmp_path / NAME).mkdir()
    values = noise(4, dtype="int16")
    write_scene(folder / f"{NAME}-SPECTRAL_IMAGE.TIF", values)
    write_scene(folder / f"{NAME}-QL_QUALITY_TESTFLAGS.TIF", flags((0, 1, 1, 8), (0, 2, 2, 32)))
    write_metadata(folder, 4)
    (order := tmp_path / "order").mkdir()
    Path(shutil.make_archive(str(order / NAME), "zip", tmp_path, NAME)).rename(
        order / f"{NAME}.ZIP"
    )
    for inputs in forms(order):
        scene = open_scene(inputs)
        assert (centres(scene), unfit(scene)) == ([500.5, 600.5, 700.5, 800.5], [[2, 2]])
        assert_array_equal(whole(pickle.loads(pickle.dumps(scene.source))).values, values)
    assert scene.files == (Path(inputs[0]),)


def test_desis_spells_its_metadata_and_its_clouds_otherwise(tmp_path):
    (folder := tmp_path / "desis").mkdir()
    name, values = "DESIS-HSI-L2A-DT0707652640_011-20220404T193259-V0220", noise(3, dtype="int16")
    write_scene(folder / f"{name}-SPECTRAL_IMAGE.tif", values)
    write_scene(
        folder / f"{name}-QL_QUALITY-2.tif", flags(*[(n, 0, n, 1) for n in range(10)], count=10)
    )
    bands = "".join(
        f"<band><wavelengthCenterOfBand>{400 + n}</wavelengthCenterOfBand>"
        "<wavelengthWidthOfBand>3.5</wavelengthWidthOfBand><gainOfBand>0.0001</gainOfBand>"
        "<offsetOfBand>0</offsetOfBand></band>"
        for n in (1, 2, 3)
    )
    main = folder / f"{name}-METADATA.xml"
    main.write_text(f"<hsi_doc><bandCharacterisation>{bands}</bandCharacterisation></hsi_doc>")
    for inputs in forms(folder, main):
        scene = open_scene(inputs)
        assert (centres(scene), scene.catalog[0].fwhm) == ([401, 402, 403], 3.5)
        assert unfit(scene) == [[0, 0], [0, 5], [0, 6]]
        np.testing.assert_allclose(physical(scene.source), values / 1e4)
