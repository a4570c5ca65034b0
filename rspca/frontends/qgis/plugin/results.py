"""How results are loaded into the project, and how they look."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsWkbTypes,
)

LAYER_SUFFIXES = (".tif", ".tiff", ".gpkg", ".geojson", ".parquet", ".csv")
# A ring leaves the pixel under it in view.
RING = {"color": "0,0,0,0", "outline_color": "255,235,0", "outline_width": "0.4", "size": "2.6"}


class Styler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        if isinstance(layer, QgsRasterLayer):
            _unstretch(layer)
        elif layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
            layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(RING)))
        layer.triggerRepaint()


def _unstretch(layer: QgsRasterLayer) -> None:
    """An 8-bit picture is stretched already, whatever the user's defaults for rasters say."""
    data = layer.dataProvider()
    colors = [data.colorInterpretationName(band) for band in range(1, layer.bandCount() + 1)]
    if colors[:3] == ["Red", "Green", "Blue"] and data.dataType(1) == Qgis.DataType.Byte:
        renderer = QgsMultiBandColorRenderer(data, 1, 2, 3)
        renderer.setAlphaBand(layer.renderer().alphaBand())
        layer.setRenderer(renderer)


# QGIS owns a styler but not its Python half, which must outlive the algorithm that made it.
_stylers: list[Styler] = []


def style_when_loaded(path: str, context: QgsProcessingContext) -> None:
    if context.willLoadLayerOnCompletion(path):
        _stylers.append(Styler())
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(_stylers[-1])


def load(path: str, context: QgsProcessingContext) -> None:
    """Load a file that no layer parameter stands for, if it is a layer."""
    if context.project() is not None and path.lower().endswith(LAYER_SUFFIXES):
        details = QgsProcessingContext.LayerDetails(Path(path).stem, context.project())
        context.addLayerToLoadOnCompletion(path, details)
