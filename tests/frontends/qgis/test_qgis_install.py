"""Installing the plugin, which needs no QGIS."""

import ast
import json
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from rspca.frontends.cli import main
from rspca.frontends.qgis.bundle import plugin_files
from rspca.frontends.qgis.forms import forms
from rspca.frontends.qgis.profiles import enable, find_profiles


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(tmp_path))
    return find_profiles()[0]


def install(*options):
    return CliRunner().invoke(main, ["qgis", "install", *map(str, options)])


def test_forms_offer_the_options_of_the_command_line():
    for form in forms():
        flags = {param.opts[-1] for param in main.commands[form["name"]].params}
        offered = {field.get("flag") for field in form["fields"]}
        assert {flag for flag in flags if flag[0] == "-"} - offered == {"--json", "--quiet"}


def test_plugin_imports_only_qgis_and_the_standard_library():
    sources = [code for name, code in plugin_files().items() if name.endswith(".py")]
    trees = [ast.parse(code, feature_version=(3, 7)) for code in sources]
    imported = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            imported |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.split(".")[0])
    assert imported - sys.stdlib_module_names == {"qgis", "processing"}


def test_installing_again_updates(profile):
    assert install().exit_code == 0
    plugin = profile.plugins / "rspca_qgis"
    (plugin / "retired.py").touch()
    assert install().exit_code == 0
    assert list(profile.plugins.iterdir()) == [plugin]
    assert not (plugin / "retired.py").exists()
    assert json.loads((plugin / "description.json").read_text())["program"] == sys.executable
    assert profile.settings.read_text().count("rspca_qgis=true") == 1


def test_a_strangers_folder_is_kept(profile):
    (profile.plugins / "rspca_qgis").mkdir(parents=True)
    (profile.plugins / "rspca_qgis" / "mine.py").touch()
    assert install().exit_code == 2
    assert (profile.plugins / "rspca_qgis" / "mine.py").exists()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_enabling_changes_one_line(tmp_path, newline):
    lines = [b"[A]", b"x\\Y=@ByteArray(\\0%\xff)", b"[PythonPlugins]", b"mine=false", b"b=true"]
    text = newline.join([*lines, b"[Z]", b"mine=false", b""])
    (tmp_path / "QGIS3.ini").write_bytes(text)
    assert enable(tmp_path / "QGIS3.ini", "mine")
    assert (tmp_path / "QGIS3.ini").read_bytes() == text.replace(b"mine=false", b"mine=true", 1)


def test_settings_that_qgis_is_writing_are_left_alone(profile):
    profile.settings.parent.mkdir(parents=True)
    profile.settings.with_suffix(".ini.lock").touch()
    result = install()
    assert result.exit_code == 0
    assert "tick rspca" in result.stderr
    assert not profile.settings.exists()


@pytest.mark.parametrize(
    ("platform", "settings"),
    [
        ("linux", ".local/share/QGIS/QGIS3/profiles/default/QGIS/QGIS3.ini"),
        ("darwin", "Library/Application Support/QGIS/QGIS3/profiles/default/qgis.org/QGIS3.ini"),
        ("win32", "AppData/Roaming/QGIS/QGIS3/profiles/default/QGIS/QGIS3.ini"),
    ],
)
def test_each_system_has_its_place(tmp_path, monkeypatch, platform, settings):
    for name in ("QGIS_CUSTOM_CONFIG_PATH", "XDG_DATA_HOME", "APPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(sys, "platform", platform)
    assert [found.settings for found in find_profiles()] == [tmp_path / settings]


def test_a_flatpak_profile_is_found_beside_the_usual_one(tmp_path, monkeypatch):
    for name in ("QGIS_CUSTOM_CONFIG_PATH", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(sys, "platform", "linux")
    used = [
        tmp_path / ".local/share/QGIS/QGIS3/profiles/default/QGIS/QGIS3.ini",
        tmp_path / ".var/app/org.qgis.qgis/data/QGIS/QGIS4/profiles/default/QGIS/QGIS4.ini",
    ]
    for settings in used:
        settings.parent.mkdir(parents=True)
        settings.touch()
    assert [found.settings for found in find_profiles()] == used


def test_the_users_default_profile_is_taken(profile, tmp_path):
    (tmp_path / "profiles" / "field").mkdir(parents=True)
    (tmp_path / "profiles" / "profiles.ini").write_text("[core]\ndefaultProfile=field\n")
    assert install().exit_code == 0
    assert (tmp_path / "profiles/field/python/plugins/rspca_qgis/metadata.txt").exists()
    assert install("--profile", "field").exit_code == 0
    assert install("--profile", "misspelt").exit_code == 2


@pytest.mark.parametrize(
    ("said", "started"),
    [
        ("lastProfile=survey", "survey"),
        ("lastProfile=survey\nselectionPolicy=1", "field"),
        ("lastProfile=deleted", "field"),
    ],
)
def test_the_profile_that_qgis_starts_is_taken(said, started, profile, tmp_path):
    for name in ("field", "survey"):
        (tmp_path / "profiles" / name).mkdir(parents=True)
    (tmp_path / "profiles" / "profiles.ini").write_text(f"[core]\ndefaultProfile=field\n{said}\n")
    assert find_profiles()[0].plugins == tmp_path / "profiles" / started / "python" / "plugins"


def test_zip_replaces_only_with_overwrite(profile, tmp_path):
    file = tmp_path / "plugin.zip"
    file.write_text("mine")
    assert install("--zip", file).exit_code == 2
    assert file.read_text() == "mine"
    assert install("--zip", file, "--overwrite").exit_code == 0
    with zipfile.ZipFile(file) as archive:
        assert {"rspca_qgis/__init__.py", "rspca_qgis/metadata.txt"} <= set(archive.namelist())
    assert list(tmp_path.iterdir()) == [file]
