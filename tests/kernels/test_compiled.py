import numba
import numpy as np
import pytest

from rspca.kernels.compiled import compiled


def test_function_runs_where_no_cache_can_be_kept():
    # numba finds no cache folder for a function without a file, as for a read-only installation.
    names = {}
    exec(compile("def total(x): return x.sum()", "no such folder/loops.py", "exec"), names)
    assert compiled()(names["total"])(np.arange(4)) == 6


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_heals(files, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled()(doubled)(1)
    (file,) = tmp_path.rglob(files)
    file.write_bytes(file.read_bytes()[:kept])
    damaged, healed = compiled()(doubled), compiled()(doubled)
    assert (damaged(2), healed(3)) == (4, 6)
    assert not damaged.stats.cache_hits and healed.stats.cache_hits
