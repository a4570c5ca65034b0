import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support import ROOT


def test_what_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["cluster"], *extras["parquet"]]
    declared = {re.match(r"[a-z0-9]+", name.lower())[0] for name in wanted}
    imported = set()
    for file in (ROOT / "rspca").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    owners = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"rspca", "qgis", "processing"}:
        assert re.match(r"[a-z0-9]+", owners[module][0].lower())[0] in declared, module
