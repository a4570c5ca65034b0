"""Progress and summaries. Results go to standard output, the rest to standard error."""

from __future__ import annotations

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from rspca.engine.progress import Progress, no_progress

Summary = dict[str, Any]
COMPILING = "Compiling for this machine and this kind of data. Later runs start faster."
MOST_ROWS = 30
MOST_COMPONENTS = 8
BAND_FIGURES = (
    "color",
    "noise",
    "snr",
    "stripes",
    "dead",
    "noise_ratio",
    "impulses",
    "filled",
    "unfilled",
    "gain",
    "offset",
    "mae",
    "rmse",
    "residual_ratio",
)


def progress(quiet: bool) -> Progress:
    """Bars on a terminal, or lines such as "progress: 40 Fitting" for a program that asks."""
    if os.environ.get("RSPCA_PROGRESS") == "lines":
        return _lines
    return _bar if sys.stderr.isatty() and not quiet else no_progress


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(label, total=total)
        yield lambda: bars.advance(task)


@contextmanager
def _lines(label: str, total: int) -> Iterator[Callable[[], None]]:
    done = iter(range(1, total + 1))

    def advance() -> None:
        count = next(done)
        if 100 * count // total > 100 * (count - 1) // total:
            click.echo(f"progress: {100 * count // total} {label}", err=True)

    click.echo(f"progress: 0 {label}", err=True)
    yield advance


@contextmanager
def compiling_announced(quiet: bool) -> Iterator[None]:
    """Inside, the first loop that has to be compiled is announced, since that is a long pause."""
    logger, said = logging.getLogger("rspca.kernels.compiled"), quiet

    def announce(record: logging.LogRecord) -> bool:
        nonlocal said
        if not said:
            said = True
            lines = os.environ.get("RSPCA_PROGRESS") == "lines"
            click.echo("progress: 0 " * lines + COMPILING, err=True)
        return False

    logger.setLevel(logging.INFO)
    logger.addFilter(announce)
    try:
        yield
    finally:
        logger.removeFilter(announce)
        logger.setLevel(logging.NOTSET)


def printable(text: str) -> str:
    """Without control characters, which a file's metadata could use to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None else printable(str(value)).replace("\n", " ")


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = MOST_ROWS) -> str:
    """Columns that are empty throughout are left out."""
    cells = [[_cell(value) for value in row] for row in rows]
    used = [column for column in range(len(header)) if any(row[column] for row in cells)]
    if len(cells) > most:
        cells[most // 2 : -most // 2] = [["..."] * len(header)]
    lines = [list(map(_cell, header)), *cells]
    widths = {column: max(len(line[column]) for line in lines) for column in used}
    return "\n".join("  ".join(line[i].ljust(widths[i]) for i in used).rstrip() for line in lines)


def show_notes(summary: Summary) -> None:
    for note in summary.get("notes", ()):
        click.echo(printable(note), err=True)


def show_summary(summary: Summary) -> None:
    if "scenes" in summary:
        for scene in summary["scenes"]:
            click.echo(printable(f"{scene['scene']}: {_closing(scene)}"), err=True)
        shared = dict.fromkeys(note for scene in summary["scenes"] for note in scene["notes"])
        show_notes({"notes": list(shared)[:MOST_ROWS]})
        return
    show_notes(summary)
    if summary.get("dry_run"):
        click.echo(printable(_closing(summary)))
        return
    for table in filter(
        None, (_variance_table(summary), _band_table(summary), _other_table(summary))
    ):
        click.echo(table + "\n")
    click.echo(printable(_closing(summary)), err=True)


def _closing(summary: Summary) -> str:
    outputs = ", ".join(summary["outputs"])
    if summary.get("skipped"):
        return "finished earlier; skipped."
    if summary.get("dry_run"):
        plan = ""
        if passes := summary["passes"]:
            plan = (
                f"Passes over the scene: {len(passes)} ({', '.join(passes).lower()}), in blocks of "
                f"{summary['block'][1]} x {summary['block'][0]} on {summary['workers']} workers.\n"
                f"Peak memory: about {summary['memory_mb']} MB.\n"
            )
        return f"{plan}Outputs: {outputs}"
    facts = []
    if summary.get("noisiest"):
        facts.append(f"Noisiest: {', '.join(summary['noisiest'])}.")
    if along := summary.get("stripes_along"):
        facts.append(f"Most striped, along {along}: {', '.join(summary['most_striped'])}.")
    if any("impulses" in band for band in summary.get("bands", ())):
        facts.append(f"Impulses: {sum(band.get('impulses', 0) for band in summary['bands']):,}.")
    if (share := summary.get("changed_share")) is not None:
        area = summary["changed_hectares"]
        size = f"{summary['changed_pixels']:,} pixels" if area is None else f"{area:,.1f} ha"
        facts.append(f"Changed: {size}, {share:.2%} of the ground compared.")
    if "variance_kept" in summary:
        facts.append(f"The three channels hold {summary['variance_kept']:.2%} of the variance.")
    return " ".join([*facts, f"Wrote {outputs} in {summary['seconds']:.1f} s."])


def _shows_components(summary: Summary) -> bool:
    """Whether the run made numbered components, rather than the channels of a picture."""
    if "loadings" not in summary or "variance_kept" in summary or "matrix" in summary:
        return False
    return summary["components"][0][-1].isdigit()


def _variance_table(summary: Summary) -> str:
    if not (_shows_components(summary) or "objects" in summary):
        return ""
    values, total, rows = summary["eigenvalues"], sum(summary["eigenvalues"]) or 1, []
    held = 0.0
    for name in summary["components"]:
        if (number := re.search(r"\d+$", name)) is None:
            return ""
        value = values[int(number[0]) - 1]
        held += value
        rows.append([name, value, f"{value / total:.2%}", f"{held / total:.2%}"])
    return _table(["component", "eigenvalue", "share", "cumulative"], rows) if rows else ""


def _band_table(summary: Summary) -> str:
    bands = (
        [{"name": name} for name in summary["columns"]]
        if "columns" in summary
        else summary.get("bands", ())
    )
    header = ["name", "wavelength", *BAND_FIGURES]
    rows = [[band.get(key) for key in header] for band in bands]
    if _shows_components(summary):
        header += summary["components"][:MOST_COMPONENTS]
        for index, row in enumerate(rows):
            row += [f"{one[index]:+.3f}" for one in summary["loadings"][:MOST_COMPONENTS]]
    header[:3] = "indicator" if "columns" in summary else "band", "nm", "starts in"
    return _table(header, rows) if any(cell is not None for row in rows for cell in row[2:]) else ""


def _other_table(summary: Summary) -> str:
    if "colors" in summary:
        return _table(["colour", "shows mostly"], list(summary["colors"].items()))
    if "leaders" in summary:
        return printable(f"Ranked first: {', '.join(summary['leaders'])}")
    if "matrix" not in summary:
        return ""
    shares = summary["shares"]
    rows = [
        [
            name,
            *(f"{value:+.4f}" for value in row),
            *(f"{one[index]:.1%}" for one in shares.values()),
        ]
        for index, (name, row) in enumerate(
            zip(summary["components"], summary["matrix"], strict=True)
        )
    ]
    return _table(
        ["channel", "red", "green", "blue", *(f"share in {name}" for name in shares)], rows
    )


def scene_text(facts: Summary) -> str:
    transform = facts["transform"]
    place = [facts["crs"] or "no CRS"]
    if transform:
        a, b, _, d, e, _ = transform
        place.append(f"pixels of {abs(complex(a, d)):.6g} x {abs(complex(b, e)):.6g}")
    place += [f"{facts['gcps']} GCPs"] * bool(facts["gcps"]) + ["RPCs"] * facts["rpcs"]
    scaled = any((band["scale"], band["offset"]) != (1, 0) for band in facts["bands"])
    rows = [
        [number, band["name"], band["wavelength"] and f"{band['wavelength']:g}", band["color"]]
        + [f"{band[key]:g}" if scaled else None for key in ("scale", "offset")]
        + [band["unit"], band["left_out"]]
        for number, band in enumerate(facts["bands"], 1)
    ]
    header = ["#", "band", "nm", "starts in", "scale", "offset", "unit", "left out"]
    size = f"{facts['width']} x {facts['height']} pixels, {len(rows)} bands, {facts['dtype']}"
    origin = facts["wavelengths_from"] or "nowhere; give --sensor or --wavelengths"
    lines = [
        f"{facts['scene']}: {size}" + (f", {facts['level']}" if facts["level"] else ""),
        f"Grid: {', '.join(place)}",
        f"Wavelengths from: {origin}",
        f"Missing: {'; '.join(facts['missing']) or 'nothing'}",
        "",
        _table(header, rows, most=len(rows)),
        "",
        *facts["notes"],
    ]
    return printable("\n".join(lines).rstrip())
