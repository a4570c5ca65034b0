"""How results are loaded into the project, and how they look."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

RASTER_SUFFIXES = (".tif", ".tiff")
LAYER_SUFFIXES = (*RASTER_SUFFIXES, ".gpkg", ".geojson", ".parquet", ".csv")
# A ring leaves the pixel under it in view.
RING = {"color": "0,0,0,0", "outline_color": "255,235,0", "outline_width": "0.4", "size": "2.6"}


class Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, above: Sequence[str]) -> None:
        """`above` are the files whose layers belong above this one."""
        super().__init__()
        self.above = above

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        if isinstance(layer, QgsRasterLayer):
            _unstretch(layer)
            _color_change(layer)
        elif layer.geometryType() == QgsWkbTypes.GeometryType.PointGeometry:
            layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(RING)))
        if self.above and context.project() is not None:
            _uncover(self.above, context.project().layerTreeRoot().findLayer(layer.id()))
        layer.triggerRepaint()


def _uncover(paths: Sequence[str], cover: Any) -> None:
    """Move the layers of these files above the layer tree's node `cover`."""
    if cover is None:
        return
    group = cover.parent()
    for node in group.findLayers():
        if node.layer() is not None and node.layer().source().split("|")[0] in paths:
            group.insertChildNode(group.children().index(cover), node.clone())
            node.parent().removeChildNode(node)


def _unstretch(layer: QgsRasterLayer) -> None:
    """An 8-bit picture is stretched already, whatever the user's defaults for rasters say."""
    data = layer.dataProvider()
    colors = [data.colorInterpretationName(band) for band in range(1, layer.bandCount() + 1)]
    if colors[:3] == ["Red", "Green", "Blue"] and data.dataType(1) == Qgis.DataType.Byte:
        renderer = QgsMultiBandColorRenderer(data, 1, 2, 3)
        renderer.setAlphaBand(layer.renderer().alphaBand())
        layer.setRenderer(renderer)


def _color_change(layer: QgsRasterLayer) -> None:
    """Changed ground is yellow to red, and the rest lets the layers below show through."""
    tags = dict(re.findall(r"(RSPCA_\w+)=([\w.+-]+)", layer.dataProvider().htmlMetadata()))
    if tags.get("RSPCA_CONTENT") == "change":
        limit = float(tags["RSPCA_THRESHOLD"])
        stops = [(0.8 * limit, "#00ffe650"), (limit, "#ffffc800"), (2 * limit, "#ffd7191c")]
    elif tags.get("RSPCA_CONTENT") == "changed":
        stops = [(0, "#00d7191c"), (1, "#ffd7191c")]
    else:
        return
    low, high = stops[0][0], stops[-1][0]
    ramp, shader = QgsColorRampShader(low, high), QgsRasterShader()
    ramp.setColorRampItemList(
        [QgsColorRampShader.ColorRampItem(at, QColor(color), f"{at:.3g}") for at, color in stops]
    )
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)


# QGIS owns a styler but not its Python half, which must outlive the algorithm that made it.
_stylers: list[Styler] = []


def style_when_loaded(paths: Sequence[str], context: QgsProcessingContext) -> None:
    """Style one run's layers, with its points and polygons above its rasters."""
    vectors = [path for path in paths if not path.lower().endswith(RASTER_SUFFIXES)]
    for path in filter(context.willLoadLayerOnCompletion, paths):
        details = context.layerToLoadOnCompletionDetails(path)
        can_sort = hasattr(details, "layerSortKey")  # older QGIS stacks results by their paths
        if can_sort:
            details.layerSortKey = int(path in vectors)
        _stylers.append(Styler([] if can_sort or path in vectors else vectors))
        details.setPostProcessor(_stylers[-1])


def load(path: str, context: QgsProcessingContext) -> None:
    """Load a file that no layer parameter stands for, if it is a layer."""
    if context.project() is not None and path.lower().endswith(LAYER_SUFFIXES):
        details = QgsProcessingContext.LayerDetails(Path(path).stem, context.project())
        context.addLayerToLoadOnCompletion(path, details)
