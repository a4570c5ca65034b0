import doctest
import inspect
import shutil

import pytest

import rspca
from rspca.xarray import Accessor
from tests.support import ROOT

PUBLIC = {name: getattr(rspca, name) for name in ("open", "write", "run", "rank", "Model")} | {
    name: member for name, member in vars(Accessor).items() if not name.startswith("_")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_call_has_an_example_that_runs(name, tmp_path, monkeypatch):
    for folder in ("pipelines", "sample_scenes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, {"rspca": rspca}, name, None, 0)
    failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried and not failed
