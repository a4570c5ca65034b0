import shutil

import pytest
from numpy.testing import assert_allclose

from tests.running import summary
from tests.support import OLINDA, read


@pytest.mark.parametrize(("free", "passes"), [(10**9, 3), (10**6, 2)])
def test_a_compressed_file_is_decoded_once_if_there_is_room(free, passes, tmp_path, monkeypatch):
    summary("pca", OLINDA, "-o", tmp_path / "a.tif")
    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr("rspca.engine.scratch.SMALL", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    assert summary("pca", OLINDA, "-o", tmp_path / "b.tif", "--block-size", 96)["passes"] == passes
    assert_allclose(read(tmp_path / "b.tif"), read(tmp_path / "a.tif"), atol=1e-4)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.tif", "b.tif"]
