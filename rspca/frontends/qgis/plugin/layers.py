"""Layers, selections and extents as files that rspca can open."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsWkbTypes,
)


def is_path(value: Any) -> bool:
    # Unlike Path.exists, this never raises for a layer's long source text.
    return isinstance(value, str) and os.path.exists(value)  # noqa: PTH110


def raster_location(value: Any, context: QgsProcessingContext) -> str:
    """A path, a URL or a GDAL name, from any of those or from a layer, its id or its name."""
    layer = value
    if isinstance(value, str):
        hint = QgsProcessingUtils.LayerHint.Raster
        layer = QgsProcessingUtils.mapLayerFromString(value, context, False, hint)
        if layer is None or is_path(value):
            return _for_gdal(value)
    if not isinstance(layer, QgsRasterLayer) or layer.providerType() != "gdal":
        raise QgsProcessingException(
            f"{layer.name()} is not a raster file. Export it as a GeoTIFF first."
        )
    return _for_gdal(layer.source())


def _for_gdal(source: str) -> str:
    """Without the parts after a bar, which only QGIS understands."""
    if is_path(source):
        return source
    path, table = source.split("|")[0], re.search(r"\|layername=([^|]+)", source)
    return f'GPKG:"{path}":{table[1]}' if table else path


def export_source(source: Any, folder: Path) -> str:
    """The features as QGIS shows them: with its selection, filter, CRS and unsaved edits."""
    stem = Path(
        tempfile.mkdtemp(dir=folder), re.sub(r"\W+", "_", source.sourceName())[:80] or "layer"
    )
    return _write(stem, source.getFeatures(), source.fields(), source.wkbType(), source.sourceCrs())


def export_geometry(geometry: QgsGeometry, crs: QgsCoordinateReferenceSystem, stem: Path) -> str:
    feature = QgsFeature()
    feature.setGeometry(geometry)
    return _write(stem, [feature], QgsFields(), geometry.wkbType(), crs)


def _write(
    stem: Path,
    features: Iterable[QgsFeature],
    fields: QgsFields,
    shape: Any,
    crs: QgsCoordinateReferenceSystem,
) -> str:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.fileEncoding = "UTF-8"
    if shape == QgsWkbTypes.Type.NoGeometry:
        options.driverName, path = "CSV", f"{stem}.csv"
    elif crs.isValid():
        options.driverName, path = "GPKG", f"{stem}.gpkg"
        options.layerOptions = ["FID=rspca_row"]  # a field named fid may repeat its values
    else:  # a GeoPackage would claim some CRS
        options.driverName, path = "FlatGeobuf", f"{stem}.fgb"
        options.layerOptions = ["SPATIAL_INDEX=NO"]  # the index reorders features
    writer = QgsVectorFileWriter.create(
        path, fields, shape, crs, QgsCoordinateTransformContext(), options
    )
    written = writer.hasError() == QgsVectorFileWriter.WriterError.NoError and all(
        map(writer.addFeature, features)
    )
    problem = writer.errorMessage()
    del writer  # the only way to close it
    if not written:
        raise QgsProcessingException(f"Cannot pass {stem.name} to rspca: {problem}")
    return path
