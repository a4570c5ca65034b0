"""The command line."""

from __future__ import annotations

import atexit
import errno
import gc
import io
import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from rspca._version import __version__
from rspca.errors import RspcaError
from rspca.frontends import console
from rspca.frontends.helptext import Explained
from rspca.frontends.signals import ended_by_signals
from rspca.io.locations import redact
from rspca.pipeline.commands import COMMANDS, RUN_OPTIONS, Command
from rspca.pipeline.reference import explained, flag, placeholder
from rspca.pipeline.schema import Pipeline, SettingError, checked
from rspca.settings.fields import role_of
from rspca.settings.options import Reading

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as JSON.")
QUIET = click.Option(["-q", "--quiet"], is_flag=True, help="Print nothing but errors.")


class Failure(click.ClickException):
    exit_code = 2


class Guarded(Explained):
    """A command that ends in one message for what the user can fix, and cleans up when stopped."""

    def get_short_help_str(self, limit: int = 0) -> str:
        return self.help or ""  # whole, where click would cut it off

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # On Windows, redirected output has a code page that lacks most characters.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # Before NumPy loads: the workers own the cores, and idle BLAS threads spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Searching the libraries' objects for cycles, as they load and at exit, costs 0.3 s.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        try:
            with ended_by_signals():
                return super().invoke(ctx)
        except SettingError as error:
            where = f"{flag(str(error.place[0]))}: " if error.place else ""
            raise Failure(console.printable(where + error.problem)) from None
        except RspcaError as error:
            raise Failure(console.printable(redact(str(error)))) from None
        except Exception as error:
            if isinstance(error, click.ClickException) or getattr(error, "errno", 0) == errno.EPIPE:
                raise
            click.echo(redact(traceback.format_exc()), err=True)
            ctx.exit(1)


def _option(
    name: str, field: FieldInfo, default: Any = None, required: bool = False
) -> click.Option:
    """Values stay text: the settings check them, the same way for every front end."""
    value, role = placeholder(name, field), role_of(field)
    return click.Option(
        [*["-o"] * (name == "output"), flag(name), name],
        is_flag=None if value else True,  # False would make the value optional, and refuse -9999
        nargs=len(value.split()) or 1,
        multiple=bool(value),
        callback=_once if value and not (role and role.repeats) else None,
        metavar=value or None,
        required=required,
        help=explained(field, default),
    )


def _once(ctx: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(set(values)) > 1:
        raise Failure(f"{option.opts[-1]} is given more than once. Lists take commas: a,b,c.")
    return values[0] if values else None


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, False, ())}


def _scene_argument(metavar: str = "SCENE...") -> click.Argument:
    return click.Argument(["inputs"], nargs=-1, required=True, metavar=metavar)


def _execute(pipeline: Pipeline, as_json: bool, quiet: bool, dry_run: bool = False) -> None:
    from rspca.pipeline.batch import BatchError, run_pipeline

    present: Callable[[Any], None] = console.show_summary
    if as_json or quiet:
        present = partial(_echo_json, as_json, quiet)
    try:
        with console.compiling_announced(quiet):
            present(run_pipeline(pipeline, console.progress(quiet), dry_run))
    except BatchError as error:
        present(error.summary)
        raise


def _echo_json(as_json: bool, quiet: bool, summary: dict[str, Any]) -> None:
    if not quiet:
        console.show_notes(summary)
    if as_json:
        click.echo(json.dumps(summary))


def _built_in(command: Command) -> click.Command:
    def callback(inputs: tuple[str, ...], as_json: bool, quiet: bool, **options: Any) -> None:
        _execute(command.pipeline(inputs, _given(options)), as_json, quiet)

    options = [
        _option(
            name, field, command.default(name), command.requires(name) and name != command.second
        )
        for name, field in command.options.items()
    ]
    params = [_scene_argument(command.argument), *options, JSON, QUIET]
    return Guarded(command.name, callback=callback, params=params, help=command.help)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="rspca")
def main() -> None:
    """Principal components, colour composites and repairs for multiband rasters of any size.

    A SCENE is a raster, several band files, a folder, a Landsat, Sentinel-2 or EnMAP delivery,
    or a URL.
    """


for _command in COMMANDS.values():
    main.add_command(_built_in(_command))

_READING = [_scene_argument(), *(_option(*item) for item in Reading.declared().items())]


@main.command(cls=Guarded, params=[*_READING, JSON, QUIET])
def info(inputs: tuple[str, ...], as_json: bool, quiet: bool, **options: Any) -> None:
    """Describe a scene: grid, bands, wavelengths, groups and missing data."""
    from rspca.pipeline.describe import describe

    facts = describe(inputs, checked(Reading, _given(options)))
    click.echo(json.dumps(facts) if as_json else console.scene_text(facts))


@main.command(cls=Guarded, params=[*_READING])
@click.option("-o", "--output", metavar="FILE", help="Write it to this file instead, as UTF-8.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
def init(inputs: tuple[str, ...], output: str | None, overwrite: bool, **options: Any) -> None:
    """Print a commented pipeline for a scene."""
    from rspca.pipeline.describe import save_starter, starter_pipeline

    reading = checked(Reading, _given(options))
    if output is None:
        click.echo(starter_pipeline(inputs, reading), nl=False)
    else:
        save_starter(inputs, reading, output, overwrite)
        click.echo(console.printable(f"Wrote {output}."), err=True)


@main.command(
    cls=Guarded,
    params=[*(_option(name, Pipeline.declared()[name]) for name in RUN_OPTIONS), JSON, QUIET],
)
@click.argument("pipeline")
@click.option("--input", multiple=True, metavar="SCENE", help="Read this instead; may be repeated.")
@click.option("--dry-run", is_flag=True, help="Show the passes, memory and outputs, and stop.")
def run(pipeline: str, dry_run: bool, as_json: bool, quiet: bool, **options: Any) -> None:
    """Run a pipeline file."""
    from rspca.pipeline.loading import load_pipeline

    _execute(load_pipeline(pipeline, **_given(options)), as_json, quiet, dry_run)


@main.group()
def qgis() -> None:
    """Set up the QGIS plugin."""


@qgis.command(cls=Guarded)
@click.option("--zip", "archive", metavar="FILE", help="Write an installable plugin instead.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--profile", metavar="NAME", help="A user profile other than the one QGIS starts.")
def install(archive: str | None, overwrite: bool, profile: str | None) -> None:
    """Install or update the plugin in your QGIS profile, with the path to this rspca."""
    from rspca.frontends.qgis.install import install

    click.echo(console.printable(install(archive, profile, overwrite)), err=True)


@qgis.command(hidden=True, context_settings={"allow_interspersed_args": False})
@click.argument("file")
@click.argument("arguments", nargs=-1)
def stoppable(file: str, arguments: tuple[str, ...]) -> None:
    """Run a command that stops and cleans up when FILE appears."""
    from rspca.frontends.qgis.stopping import stop_when_exists

    stop_when_exists(file)
    main(arguments, prog_name="rspca")
