import numpy as np

from rspca.kernels.compiled import compiled


def test_function_runs_where_no_cache_can_be_kept():
    # numba finds no cache folder for a function without a file, as for a read-only installation.
    names = {}
    exec(compile("def total(x): return x.sum()", "no such folder/loops.py", "exec"), names)
    assert compiled()(names["total"])(np.arange(4)) == 6
