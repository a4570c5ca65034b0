"""A command's help: an example, then its options in groups, the common ones first."""

from collections import defaultdict

import click

from rspca.pipeline.commands import COMMANDS, Command
from rspca.pipeline.reference import flag, is_common, placeholder
from rspca.settings.fields import role_of
from rspca.settings.options import Computing, Options, Reading
from rspca.stages.base import RasterStage

COMMON = "Common options"
# After the command's own stages. A name goes to the first group that has it.
SHARED = {
    "The file written": RasterStage.declared(),
    "Reading the scene": Reading.declared(),
    "Areas and models": Options.declared().keys() - {*Computing.declared()},
    "Memory and workers": Computing.declared(),
    "Messages": ("json", "quiet", "help"),
}
# Any other stage is headed by its name.
STAGE_TITLES = {
    "composite": "Colours", "detect": "Finding impulses", "group_pca": "Grouping the bands",
    "inpaint": "Filling", "normalize": "Matching another date", "pca": "Components",
    "reconstruct": "Rebuilding", "refine": "Refining the channels",
}  # fmt: skip
# Any other command's example has just what the command requires.
EXAMPLES = {
    "composite": "scene.tif -o picture.tif --report picture.html",
    "pca": "scene.tif -o scores.tif --components 3",
    "fill": "scene.tif -o filled.tif --holes roads.gpkg",
    "change": "june.tif august.tif -o change.tif --changed changed.gpkg",
    "invert": "scores.tif -o denoised.tif --keep 1-8",
    "spectrum": "scene.tif -o spectrum.png --at 289500 9120000",
    "colorspace": "photo.jpg -o channels.tif --space ycrcb",
    "sequence": "frames/ -o images.tif --components 3",
    "features": "scene.tif -o features.gpkg --objects fields.gpkg",
    "rank": "regions.gpkg -o ranked.gpkg --columns income,jobs,schools",
    "mosaic": "west.tif east.tif -o joined.tif --balance",
    "info": "scene.tif",
    "init": "scene.tif -o pipeline.yaml",
    "run": "pipeline.yaml --dry-run",
}


class Explained(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name = self.name or ""
        if words := example(name):
            with formatter.section("Example"):
                formatter.write(f"  rspca {name} {words}\n")
        command = COMMANDS.get(name)
        own = [_title(step.stage) for step in reversed(command.steps)] if command else []
        groups = defaultdict(list)
        for option in self.get_params(ctx):
            if record := isinstance(option, click.Option) and option.get_help_record(ctx):
                setting = max(option.opts, key=len).lstrip("-").replace("-", "_")
                groups[_group(command, setting)].append(record)
        for title in filter(groups.get, dict.fromkeys([COMMON, *own, *SHARED])):
            with formatter.section(title):
                formatter.write_dl(groups[title], col_max=22)


def example(name: str) -> str:
    if name in EXAMPLES or name not in COMMANDS:
        return EXAMPLES.get(name, "")
    command, words = COMMANDS[name], ["scene.tif"]
    for option in filter(command.requires, command.options):
        role = role_of(field := command.options[option])
        value = f"out{role.suffixes[0]}" if role and role.suffixes else placeholder(option, field)
        words += ["-o" if option == "output" else flag(option), value]
    return " ".join(words)


def _title(stage: str) -> str:
    return STAGE_TITLES.get(stage, stage.replace("_", " ").capitalize())


def _group(command: Command | None, option: str) -> str:
    if is_common(command.name if command else "", option) or option in ("output", "report"):
        return COMMON
    if shared := next((title for title, names in SHARED.items() if option in names), None):
        return shared
    steps = reversed(command.steps) if command else ()
    # What no stage has, such as --input or --no-clean, changes the run as a whole.
    return next((_title(step.stage) for step in steps if option in step.settings), COMMON)
