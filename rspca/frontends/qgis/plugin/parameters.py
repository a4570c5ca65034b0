"""The Processing parameters that stand for a form's fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterPoint,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
)

from .description import Field, Form

Source = QgsProcessing.SourceType
# No one picker covers these kinds. The other ways to give them: name suffix, kind and label.
ALTERNATIVES = {
    "scene": (
        ("_FILES", "rasters", "Or several rasters"),
        ("_DELIVERY", "file", "Or a delivery: MTL, .tar, .zip"),
        ("_FOLDER", "folder", "Or a folder"),
    ),
    "area": (("_EXTENT", "extent", "{}, as an extent"), ("_RASTER", "raster", "{}, as a raster")),
    "bands": (("_TEXT", "text", "{}, by name or wavelength"),),
}


class RasterOutput(QgsProcessingParameterRasterDestination):
    """Offers its own formats, where QGIS would offer all that the provider writes."""

    def __init__(self, *arguments: Any, suffixes: Sequence[str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.suffixes = suffixes

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return [extension for _, extension in raster_formats(self.suffixes)]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks in place of the method above."""
        return raster_formats(self.suffixes)


def raster_formats(suffixes: Sequence[str]) -> list[tuple[str, str]]:
    """GDAL's driver and the extension for each suffix."""
    return [("PNG" if suffix == ".png" else "GTiff", suffix[1:]) for suffix in suffixes]


def pickers(field: Field) -> list[Field]:
    """The ways to give a field, of which the user takes one."""
    others = [
        replace(
            field,
            name=field.name + suffix,
            kind=kind,
            label=label.format(field.label),
            required=False,
            advanced=field.advanced or kind in ("raster", "text"),
        )
        for suffix, kind, label in ALTERNATIVES.get(field.kind, ())
    ]
    return [replace(field, required=False), *others] if others else [field]


def definitions(form: Form) -> list[QgsProcessingParameterDefinition]:
    return [_definition(picker, form) for field in form.fields for picker in pickers(field)]


def _definition(field: Field, form: Form) -> QgsProcessingParameterDefinition:
    kind, extra = _class_of(field, form)
    is_switch = field.kind == "switch"
    default = bool(field.default) if is_switch else field.default
    optional = not (field.required or is_switch)
    definition = kind(field.name, field.label, defaultValue=default, optional=optional, **extra)
    definition.setHelp(escape(field.help, quote=False))
    if field.advanced:
        definition.setFlags(definition.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    if field.is_output:
        definition.setCreateByDefault(field.required or bool(field.beside))
        # OVERWRITE alone decides, so the file dialog must not ask a question that changes nothing.
        definition.setMetadata({"widget_wrapper": {"dontconfirmoverwrite": True}})
    return definition


def _class_of(field: Field, form: Form) -> tuple[Any, dict[str, Any]]:
    if field.kind == "bands":
        parent = {"parentLayerParameterName": form.scene.name}
        return QgsProcessingParameterBand, {**parent, "allowMultiple": True}
    table = {"parentLayerParameterName": "INPUT"}
    filters = ";;".join(f"{suffix[1:].upper()} files (*{suffix})" for suffix in field.suffixes)
    classes: dict[str, tuple[Any, dict[str, Any]]] = {
        "switch": (QgsProcessingParameterBoolean, {}),
        "text": (QgsProcessingParameterString, {}),
        "integer": (QgsProcessingParameterNumber, {}),
        "choice": (
            QgsProcessingParameterEnum,
            {"options": field.choices, "usesStaticStrings": True},
        ),
        "scene": (QgsProcessingParameterRasterLayer, {}),
        "raster": (QgsProcessingParameterRasterLayer, {}),
        "rasters": (QgsProcessingParameterMultipleLayers, {"layerType": Source.TypeRaster}),
        "area": (QgsProcessingParameterFeatureSource, {"types": [Source.TypeVectorPolygon]}),
        "vector": (QgsProcessingParameterFeatureSource, {"types": [Source.TypeVector]}),
        "table": (QgsProcessingParameterFeatureSource, {"types": [Source.TypeVector]}),
        "column": (QgsProcessingParameterField, table),
        "columns": (QgsProcessingParameterField, {**table, "allowMultiple": True}),
        "extent": (QgsProcessingParameterExtent, {}),
        "point": (QgsProcessingParameterPoint, {}),
        "file": (QgsProcessingParameterFile, {}),
        "folder": (
            QgsProcessingParameterFile,
            {"behavior": QgsProcessingParameterFile.Behavior.Folder},
        ),
        "raster_output": (RasterOutput, {"suffixes": field.suffixes}),
        "vector_output": (QgsProcessingParameterVectorDestination, {}),
        "folder_output": (QgsProcessingParameterFolderDestination, {}),
        "output": (QgsProcessingParameterFileDestination, {"fileFilter": filters}),
    }
    return classes[field.kind]
