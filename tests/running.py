"""Run commands as users do, in this process."""

import json
import sys
from pathlib import Path

from click.testing import CliRunner

from rspca.frontends.cli import main

RSPCA = [sys.executable, "-m", "rspca"]  # for a process of its own


def invoke(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def summary(*words):
    """The --json summary of a command that must succeed."""
    result = invoke(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(*words):
    """The one message of a command that must be refused, and leave no file behind."""
    folder = Path(words[words.index("-o") + 1]).parent if "-o" in words else None
    before = sorted(folder.iterdir()) if folder and folder.is_dir() else None
    result = invoke(*words)
    assert result.exit_code == 2, result.output
    assert result.stderr.count("Error:") == 1 and "Traceback" not in result.stderr
    if folder:
        assert (sorted(folder.iterdir()) if folder.is_dir() else None) == before
    return result.stderr


def column(facts, key):
    return [band[key] for band in facts["bands"]]
