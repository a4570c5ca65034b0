"""The manual's commands, code and pipelines run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rspca
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def clone(tmp_path):
    for name in ("pipelines", "configs", "sample_scenes"):
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_a_page_runs(page, clone):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "QGIS_CUSTOM_CONFIG_PATH": str(clone / "qgis")}
    runners = {"sh": ["sh", "-e"], "python": [sys.executable], "yaml": ["rspca", "run"]}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        (clone / "block").write_text(text, "utf-8")
        words = [*runners[language], "block"]
        result = subprocess.run(words, cwd=clone, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{text}\n{result.stderr}"


@pytest.mark.parametrize("name", sorted(file.name for file in ROOT.glob("pipelines/*.yaml")))
def test_an_example_pipeline_runs(name, clone):
    outputs = rspca.run(clone / "pipelines" / name)["outputs"]
    assert outputs and all(Path(output).stat().st_size for output in outputs)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
