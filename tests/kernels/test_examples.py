import doctest
from importlib import import_module

import pytest

from tests.support import ROOT

MODULES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted(ROOT.glob("rspca/kernels/**/*.py"))
    if ">>>" in file.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_docstrings_hold(name):
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed
