"""A filled-in form as a command line. Only what differs from the defaults is passed."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsGeometry,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
)
from qgis.PyQt.QtGui import QTransform

from .description import Field, Form
from .layers import export_geometry, export_source, is_path, raster_location
from .parameters import pickers

EDGE_POINTS = 64  # added to each side of an extent, which bends in another CRS


class Arguments:
    """Reads one run's parameters. `folder` takes the files that layers are exported to."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: Mapping[str, Any],
        context: QgsProcessingContext,
        folder: Path,
        rspca: Callable[[Sequence[str]], str],
    ) -> None:
        self.algorithm, self.parameters, self.context = algorithm, parameters, context
        self.form: Form = algorithm.form
        self.folder, self.rspca = folder, rspca
        self._described: dict[str, Any] = {}
        # Read once, because each reading of a temporary output makes up a new name.
        paths = {field.name: self._output(field) for field in self.form.fields if field.is_output}
        self.outputs = {name: path for name, path in paths.items() if path}

    def command(self, *extra: str, without: Sequence[str] = ()) -> list[str]:
        argument, *fields = self.form.fields
        inputs = self._values(argument)
        if not inputs:
            raise QgsProcessingException(f'"{argument.label}" ({argument.name}) is not given.')
        options = self._options([field for field in fields if field.name not in without])
        return [self.form.name, *options, *extra, "--", *inputs]

    def is_on(self, name: str) -> bool:
        return bool(self._read("Boolean", name))

    def _read(self, kind: str, name: str) -> Any:
        read = getattr(self.algorithm, f"parameterAs{kind}")
        return read(self.parameters, name, self.context)

    def _output(self, field: Field) -> str:
        is_layer = field.kind in ("raster_output", "vector_output")
        return str(self._read("OutputLayer" if is_layer else "FileOutput", field.name) or "")

    def _items(self, name: str) -> list[Any]:
        """What a parameter holds, as a list that is empty if nothing is given."""
        value = self.parameters.get(name)
        items = list(value) if isinstance(value, (list, tuple)) else [value]
        for index, item in enumerate(items):
            item = item.sink if isinstance(item, QgsProcessingOutputLayerDefinition) else item
            if isinstance(item, QgsProperty):
                item = item.value(self.context.expressionContext())[0]
            items[index] = item
        return [item for item in items if not _is_empty(item)]

    def _options(self, fields: Sequence[Field]) -> list[str]:
        options = []
        for field in (field for field in fields if field.flag):
            if field.kind == "switch":
                options += [field.flag] * self.is_on(field.name)
            elif field.kind == "point":
                options += self._point(field)
            else:
                options += [f"{field.flag}={value}" for value in self._values(field)]
        return options

    def _values(self, field: Field) -> list[str]:
        if field.is_output:
            return [self.outputs[field.name]] if field.name in self.outputs else []
        given = [picker for picker in pickers(field) if self._items(picker.name)]
        if len(given) > 1:
            raise QgsProcessingException(f"Give either {given[0].name} or {given[1].name}.")
        return self._picked(given[0]) if given else []

    def _picked(self, field: Field) -> list[str]:
        items = self._items(field.name)
        if field.kind in ("scene", "raster", "rasters"):
            return [raster_location(item, self.context) for item in items]
        if field.kind in ("area", "vector", "table"):
            return [items[0] if is_path(items[0]) else self._features(field)]
        if field.kind == "extent":
            return [self._extent(field)]
        if field.kind == "bands":
            return [",".join(map(self._band, items))]
        text = ",".join(map(_text, items))
        text = text.replace(";", ",") if field.kind == "columns" else text
        return [] if field.default is not None and text == _text(field.default) else [text]

    def _features(self, field: Field) -> str:
        source = self._read("Source", field.name)
        if source is None:
            raise QgsProcessingException(
                self.algorithm.invalidSourceError(self.parameters, field.name)
            )
        return export_source(source, self.folder)

    def _extent(self, field: Field) -> str:
        outline = QgsGeometry.fromRect(self._read("Extent", field.name)).densifyByCount(EDGE_POINTS)
        crs = self._read("ExtentCrs", field.name)
        outline = outline if crs.isValid() else self._upright(outline)
        return export_geometry(outline, crs, self.folder / field.name)

    def _point(self, field: Field) -> list[str]:
        if not self._items(field.name):
            return []
        point = QgsGeometry.fromPointXY(self._read("Point", field.name))
        crs = self._read("PointCrs", field.name)
        if not crs.isValid():
            place = self._upright(point).asPoint()
            return [field.flag, repr(place.x()), repr(place.y())]
        if self._items("POINTS"):
            raise QgsProcessingException(f"Give either {field.name} or POINTS.")
        # Only a file tells rspca the CRS.
        return [f"--points={export_geometry(point, crs, self.folder / field.name)}"]

    def _upright(self, geometry: QgsGeometry) -> QgsGeometry:
        """QGIS draws a scene without georeferencing at y = -row, where rspca has y = row."""
        if geometry.boundingBox().center().y() < 0 and not self._facts().get("transform"):
            geometry.transform(QTransform.fromScale(1, -1))
        return geometry

    def _band(self, item: Any) -> str:
        """A picked position goes by name, since rspca refuses numbers that could mean two bands."""
        if isinstance(item, str):
            return item
        names, position = [band["name"] for band in self._facts().get("bands", ())], int(item)
        name = names[position - 1] if 1 <= position <= len(names) else ""
        is_clear = names.count(name) == 1 and "," not in name and not name.isdecimal()
        return name if is_clear else str(position)

    def _facts(self) -> dict[str, Any]:
        """What `rspca info` says of the scene, if there is one."""
        scene = [] if self._described else self._values(self.form.scene)
        if scene:
            naming = ("SENSOR", "WAVELENGTHS", "VARIABLE")
            options = self._options([field for field in self.form.fields if field.name in naming])
            self._described = json.loads(self.rspca(["info", "--json", *options, "--", *scene]))
        return self._described


def _is_empty(item: Any) -> bool:
    """Widgets leave None, empty text, a null QVariant or a null rectangle."""
    if isinstance(item, str):
        return not item.strip()
    return item is None or bool(getattr(item, "isNull", bool)())


def _text(item: Any) -> str:
    return str(int(item) if isinstance(item, float) and item.is_integer() else item).strip()
