"""One Processing algorithm for each command."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputHtml,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputString,
)

from . import process
from .arguments import Arguments
from .description import Form
from .parameters import definitions, pickers
from .results import LAYER_SUFFIXES, load, style_when_loaded

# rspca opens more than QGIS does (deliveries, band names), so it judges these itself.
UNCHECKED = ("scene", "raster", "rasters", "area", "bands")


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self, form: Form, program: Callable[[], str | None]) -> None:
        super().__init__()
        self.form, self.program = form, program
        self.written: list[str] = []
        self.to_load: list[str] = []

    def createInstance(self) -> Algorithm:
        return type(self)(self.form, self.program)

    def name(self) -> str:
        return self.form.name

    def displayName(self) -> str:
        return "PCA" if self.form.name == "pca" else self.form.name.capitalize()

    def shortDescription(self) -> str:
        return self.form.help

    def tags(self) -> list[str]:
        return re.findall(r"\w{4,}", self.form.help.lower())

    def shortHelpString(self) -> str:
        fields = [field for field in self.form.fields if field.help and not field.advanced]
        lines = [
            f"<b>{escape(field.label)}</b>: {escape(field.help)}"
            for field in fields
            if field.help != f"{field.label}."
        ]
        missing = [] if self.program() else [f"<b>{escape(process.NOT_FOUND)}</b>"]
        return "\n".join([*missing, escape(self.form.help), *lines])

    def icon(self) -> Any:
        return self.provider().icon() if self.provider() else super().icon()

    def initAlgorithm(self, configuration: Any = None) -> None:
        for definition in definitions(self.form):
            self.addParameter(definition)

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        shown = (picker for field in self.form.fields for picker in pickers(field))
        unchecked = {one.name for one in shown if one.kind in UNCHECKED and not one.required}
        checked = {name: value for name, value in parameters.items() if name not in unchecked}
        return super().checkParameterValues(checked, context)

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> dict[str, Any]:
        self.feedback = feedback or QgsProcessingFeedback()
        with process.for_processing(self._reworded), TemporaryDirectory(prefix="rspca-") as folder:
            return self.execute(Arguments(self, parameters, context, Path(folder), self.rspca))

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: Any) -> dict[str, Any]:
        for path in self.to_load:
            load(path, context)
        style_when_loaded(self.written, context)
        return {}  # keeps the results of processAlgorithm

    def rspca(self, arguments: Sequence[str]) -> str:
        self.feedback.pushCommandInfo(" ".join(map(shlex.quote, ["rspca", *arguments])))
        return process.run(self.program(), arguments, self.feedback)

    def show(self, text: str) -> None:
        if QgsApplication.platform() == "desktop":  # its log is HTML, which folds plain spaces
            text = text.replace("  ", "\N{NO-BREAK SPACE}" * 2)
        if text.strip():
            self.feedback.pushConsoleInfo(text.rstrip())

    def execute(self, arguments: Arguments) -> dict[str, Any]:
        self.show(self.rspca(arguments.command()))
        results = dict(arguments.outputs)
        for field in self.form.fields:
            if field.beside and field.name not in results:
                results[field.name] = str(Path(results["OUTPUT"]).with_suffix(field.beside))
                if arguments.context.willLoadLayerOnCompletion(results["OUTPUT"]):
                    self.to_load.append(results[field.name])
            elif field.kind == "output" and _is_temporary(arguments.parameters.get(field.name)):
                self.to_load.append(results[field.name])  # nobody would find it otherwise
        self.written = list(results.values())
        return results

    def _reworded(self, message: str) -> str:
        """With the form's names in place of options."""
        names = {field.flag: f'"{field.label}" ({field.name})' for field in self.form.fields}
        message = message.replace("pass --overwrite", "tick --overwrite")
        return re.sub(r"(?<!\S)--[a-z-]+", lambda flag: names.get(flag[0], flag[0]), message)


def _is_temporary(value: Any) -> bool:
    value = value.sink.staticValue() if hasattr(value, "sink") else value
    return bool(value == QgsProcessing.TEMPORARY_OUTPUT)


class Info(Algorithm):
    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputString("TEXT", "Description as text"))

    def execute(self, arguments: Arguments) -> dict[str, Any]:
        path = arguments.outputs.get("OUTPUT", "")
        if path and not path.lower().endswith((".txt", ".json")):
            raise process.Refusal(f"{path} must end in .txt or .json.")
        as_json = ["--json"] * path.lower().endswith(".json")
        text = self.rspca(arguments.command(*as_json, without=["OVERWRITE"]))
        self.show(text)
        if path:
            _save(Path(path), text, arguments.is_on("OVERWRITE"))
        return {**arguments.outputs, "TEXT": text}


def _save(path: Path, text: str, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise process.Refusal(f"{path} already exists. Choose another name, or pass --overwrite.")
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise process.Refusal(f"Cannot write {path}: {error.strerror}.") from None


class Run(Algorithm):
    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputMultipleLayers("LAYERS", "Layers"))
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))

    def execute(self, arguments: Arguments) -> dict[str, Any]:
        if arguments.is_on("DRY_RUN"):
            self.show(self.rspca(arguments.command()))
            return dict(arguments.outputs)
        summary = json.loads(self.rspca(arguments.command("--json")))
        self.written = [str(Path(path).absolute()) for path in summary["outputs"]]
        self.show("\n".join(self.written))
        layers = [path for path in self.written if path.lower().endswith(LAYER_SUFFIXES)]
        reports = (path for path in self.written if path.lower().endswith((".html", ".htm")))
        self.to_load = layers if arguments.is_on("LOAD") else []
        return {**arguments.outputs, "LAYERS": layers, "REPORT": next(reports, "")}
