import shutil

import pytest
from numpy.testing import assert_allclose

from rspca.io.raster.dataset import RasterSource
from tests.running import summary
from tests.support import OLINDA, read


@pytest.mark.parametrize(("free", "decodings"), [(10**9, 1), (10**6, 2)])
def test_a_compressed_file_is_decoded_once_if_there_is_room(free, decodings, tmp_path, monkeypatch):
    summary("pca", OLINDA, "-o", tmp_path / "a.tif")
    usage, sizes, plain = shutil.disk_usage(tmp_path)._replace(free=free), [], RasterSource.read
    monkeypatch.setattr("rspca.engine.scratch.SMALL", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    monkeypatch.setattr(RasterSource, "read", lambda s, w: sizes.append(w.size) or plain(s, w))
    assert summary("pca", OLINDA, "-o", tmp_path / "b.tif", "--block-size", 96)["passes"] == 2
    assert sum(sizes) / (349 * 352) == pytest.approx(decodings, abs=0.1)
    assert_allclose(read(tmp_path / "b.tif"), read(tmp_path / "a.tif"), atol=1e-4)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.tif", "b.tif"]
