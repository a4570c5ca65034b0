import os
import re
import subprocess

import pytest

from rspca.frontends import cli
from rspca.frontends.console import COMPILING
from rspca.frontends.helptext import example
from rspca.pipeline.commands import COMMANDS
from tests.running import RSPCA, invoke
from tests.support import OLINDA


def groups(command):
    parts = re.split(r"(?m)^(\w[\w ]+):$", invoke(command, "--help").stdout)[1:]
    flags = (re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text) for text in parts[1::2])
    return dict(zip(parts[::2], flags, strict=True))


@pytest.mark.parametrize("command", [*COMMANDS, "info", "init", "run"])
def test_every_option_is_in_one_short_group_after_an_example(command):
    found = groups(command)
    assert list(found)[:2] == ["Example", "Common options"]
    declared = {one.opts[-1] for one in cli.main.commands[command].params if one.opts[0][0] == "-"}
    assert sorted(flag for flags in found.values() for flag in flags) == sorted(
        {*declared, "--help"}
    )
    assert max(map(len, found.values())) <= 14


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_is_a_valid_command(command, monkeypatch):
    built = []
    monkeypatch.setattr(cli, "_execute", lambda pipeline, *_: built.append(pipeline))
    result = invoke(command, *example(command).split())
    assert (result.exit_code, len(built)) == (0, 1), result.output


def test_options_stand_with_their_stage():
    found = groups("composite")
    assert {"--output", "--colors", "--bands", "--report"} <= {*found["Common options"]}
    assert {"--gate", "--impulses"} <= {*found["Finding impulses"]}
    assert "..." not in invoke("--help").stdout.partition("Commands:")[2]


def test_only_a_run_that_compiles_says_so(tmp_path):
    command = [*RSPCA, "pca", OLINDA, "-o", tmp_path / "out.tif", "--overwrite"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in "12")
    assert [run.stderr.count(COMPILING) for run in runs] == [1, 0]
