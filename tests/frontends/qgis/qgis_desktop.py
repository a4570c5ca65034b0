"""Runs inside QGIS Desktop for test_qgis_desktop.py: acts as a user, and records the result."""

import json
import os
import time
import traceback
from pathlib import Path

import processing
from processing.core.ProcessingResults import resultsList
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis import core
from qgis.PyQt.QtCore import QCoreApplication, QTimer
from qgis.utils import iface

WORK = Path(os.environ["RSPCA_TEST_FOLDER"])
NOISY = str(WORK / "noisy.tif")
PROJECT = core.QgsProject.instance()
REGISTRY = core.QgsApplication.processingRegistry()
TEMPORARY = core.QgsProcessing.TEMPORARY_OUTPUT
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


class Log(core.QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.commands, self.percentages = [], []
        self.progressChanged.connect(self.percentages.append)

    def pushCommandInfo(self, text):
        self.commands.append(text)


def added(layer):
    assert layer.isValid(), layer.source()
    return PROJECT.addMapLayer(layer)


def layers():
    """How each loaded layer is drawn, by its file's name, the topmost first."""
    found = {}
    for layer in (node.layer() for node in PROJECT.layerTreeRoot().findLayers()):
        renderer, name = layer.renderer(), Path(layer.source().split("|")[0]).name
        found[name] = {"source": layer.source(), "renderer": renderer and renderer.type()}
        if isinstance(renderer, core.QgsSingleSymbolRenderer):
            found[name] |= {"fill": renderer.symbol().color().alpha(), "count": len(layer)}
        elif isinstance(
            renderer, (core.QgsMultiBandColorRenderer, core.QgsSingleBandPseudoColorRenderer)
        ):
            block = renderer.block(1, layer.extent(), layer.width(), layer.height())
            found[name]["row"] = [block.color(30, x) for x in range(layer.width())]
    return found


def press_run(name, parameters):
    """Fill in the real dialog, press Run, and return its log."""
    dialog = processing.createAlgorithmDialog(name, parameters)
    dialog.runButton().click()
    return log_when_done(dialog)


def log_when_done(dialog):
    deadline = time.monotonic() + 90
    while not dialog.runButton().isEnabled() and time.monotonic() < deadline:
        QCoreApplication.processEvents()
        time.sleep(0.02)
    dialog.saveLogToFile(str(WORK / "log.txt"))
    dialog.close()
    return (WORK / "log.txt").read_text()


@scenario
def untouched_forms():
    """The command that each dialog makes when only its inputs are filled in."""
    from rspca_qgis.arguments import Arguments

    scene = added(core.QgsRasterLayer(NOISY, "noisy"))
    boxes = added(core.QgsVectorLayer(str(WORK / "boxes.gpkg"), "boxes"))
    inputs = {"rank": boxes, "run": str(WORK / "pipeline.yaml")}
    commands = {}
    for algorithm in REGISTRY.providerById("rspca").algorithms():
        if algorithm.name() == "setup":
            continue
        given = {"INPUT": inputs.get(algorithm.name(), scene), "AFTER": scene}
        dialog = processing.createAlgorithmDialog(algorithm.id(), given)
        context = processing.createContext()
        arguments = Arguments(algorithm, dialog.createProcessingParameters(), context, WORK, None)
        commands[algorithm.name()] = arguments.command()
        dialog.close()
    return commands


@scenario
def dialog():
    # A user's default that would stretch the picture a second time.
    settings = core.QgsSettings()
    key = "Raster/defaultContrastEnhancementAlgorithm/multiBandSingleByte"
    settings.setValue(key, "StretchToMinimumMaximum")
    settings.setValue("Raster/cumulativeCutLower", 0.2)
    settings.setValue(
        "Raster/defaultContrastEnhancementLimits/multiBandSingleByte", "CumulativeCut"
    )
    scene = added(core.QgsRasterLayer(NOISY, "noisy"))
    outputs = {
        name: core.QgsProcessingOutputLayerDefinition(TEMPORARY, PROJECT)
        for name in ("OUTPUT", "IMPULSES")
    }
    given = {"INPUT": scene, "COLORS": "groups", "REPORT": str(WORK / "report.html")}
    log = press_run("rspca:composite", given | outputs)
    reports = [result.filename for result in resultsList.getResults()]
    return {"log": log, "layers": layers(), "reports": reports}


@scenario
def change():
    dates = [
        added(core.QgsRasterLayer(str(file), file.stem)) for file in WORK.glob("taizhou/*.tif")
    ]
    output = core.QgsProcessingOutputLayerDefinition(str(WORK / "change.tif"), PROJECT)
    press_run("rspca:change", {"INPUT": dates[0], "AFTER": dates[1], "OUTPUT": output})
    return layers()


@scenario
def pickers():
    scene = added(core.QgsRasterLayer(str(WORK / "sentinel2.tif"), "sentinel2"))
    log = Log()
    given = {"INPUT": scene.id(), "BANDS": [1, 2, 8], "OUTPUT": TEMPORARY}
    output = processing.run("rspca:pca", given, feedback=log)["OUTPUT"]
    return {"output": output, "progress": log.percentages}


@scenario
def areas():
    """A second layer of a GeoPackage, a selection in a memory layer, and an extent in degrees."""
    second = added(core.QgsVectorLayer(f"{WORK / 'boxes.gpkg'}|layername=second", "second"))
    boxes = core.QgsVectorLayer(f"{WORK / 'boxes.gpkg'}|layername=first")
    memory = added(boxes.materialize(core.QgsFeatureRequest()))
    memory.selectByIds([next(memory.getFeatures()).id()])
    given = {
        "INPUT": NOISY,
        "MASK": second.source(),
        "FIT_ON": core.QgsProcessingFeatureSourceDefinition(memory.id(), True),
        "AOI_EXTENT": "-34.913,-34.9,-7.965,-7.953 [EPSG:4326]",
        "OUTPUT": str(WORK / "areas.tif"),
        "OVERWRITE": True,
    }
    return processing.run("rspca:pca", given)["OUTPUT"]


@scenario
def unplaced():
    """An extent as drawn on a scene without georeferencing."""
    PROJECT.setCrs(core.QgsCoordinateReferenceSystem())
    scene = core.QgsRasterLayer(str(WORK / "aviris.tif"))
    top = scene.extent().yMaximum()
    given = {"INPUT": scene, "AOI_EXTENT": f"10,30,{top - 40},{top - 5}", "COMPONENTS": 1}
    return processing.run("rspca:pca", given | {"OUTPUT": TEMPORARY})["OUTPUT"]


@scenario
def delivery():
    """A raster in a GeoPackage, and an archive that QGIS cannot open."""
    table = {"INPUT": f"{WORK / 'rasters.gpkg'}|layername=second"}
    archive = {"INPUT_DELIVERY": str(WORK / "landsat8.tar")}
    return [press_run("rspca:info", given) for given in (table, archive)]


@scenario
def point():
    given = {"INPUT": NOISY, "AT": "-34.91,-7.96 [EPSG:4326]", "NO_CLEAN": True}
    processing.runAndLoadResults("rspca:spectrum", given | {"OUTPUT": TEMPORARY})
    return layers()


@scenario
def table():
    layer = added(
        core.QgsVectorLayer("None?field=name:string&field=a:int&field=b:double", "t", "memory")
    )
    for row in (["low", 1, 1.5], ["high", 9, 7.5], ["middle", 4, 5.0]):
        feature = core.QgsFeature(layer.fields())
        feature.setAttributes(row)
        layer.dataProvider().addFeature(feature)
    given = {"INPUT": layer, "COLUMNS": ["a", "b"], "OUTPUT": str(WORK / "ranks.csv")}
    return processing.run("rspca:rank", given)["OUTPUT"]


@scenario
def model():
    source = core.QgsProcessingModelChildParameterSource
    built = core.QgsProcessingModelAlgorithm("two steps")
    built.addModelParameter(
        core.QgsProcessingParameterRasterLayer("scene"), core.QgsProcessingModelParameter("scene")
    )
    first = core.QgsProcessingModelChildAlgorithm("rspca:pca")
    first.setChildId("first")
    first.addParameterSources("INPUT", [source.fromModelParameter("scene")])
    first.addParameterSources("COMPONENTS", [source.fromStaticValue("2")])
    second = core.QgsProcessingModelChildAlgorithm("rspca:invert")
    second.setChildId("second")
    second.addParameterSources("INPUT", [source.fromChildOutput("first", "OUTPUT")])
    result = core.QgsProcessingModelOutput("rebuilt")
    result.setChildId("second")
    result.setChildOutputName("OUTPUT")
    second.setModelOutputs({"rebuilt": result})
    built.addChildAlgorithm(first)
    built.addChildAlgorithm(second)
    built.updateDestinationParameters()
    output = built.destinationParameterDefinitions()[0].name()
    processing.runAndLoadResults(built, {"scene": NOISY, output: str(WORK / "model.tif")})
    return layers()


@scenario
def batch():
    dialog = BatchAlgorithmDialog(REGISTRY.createAlgorithmById("rspca:clean"), iface.mainWindow())
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    for row, method in enumerate(("guided", "plain")):
        if row == panel.batchRowCount():
            panel.addRow()
        for name, value in {"INPUT": NOISY, "METHOD": method}.items():
            wrapper = panel.wrappers[row][panel.parameter_to_column[name]]
            wrapper.setParameterValue(value, processing.createContext())
        cell = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"])
        cell.setValue(str(WORK / f"{method}.tif"))
    dialog.runAlgorithm()
    return {"log": log_when_done(dialog), "layers": layers()}


@scenario
def pipeline():
    given = {"INPUT": str(WORK / "pipeline.yaml"), "OUTPUT": TEMPORARY}
    return {"log": press_run("rspca:run", given), "layers": layers()}


def cancelled(name):
    """Cancel a long run once it reports progress, and see what is left of it."""
    from rspca_qgis import process

    folder, log, started, start = WORK / name, Log(), [], process.start
    folder.mkdir()
    staged = []

    def watched(*arguments):
        started.append(start(*arguments))
        return started[-1]

    def cancel(percentage):
        staged.extend(file.name for file in folder.iterdir())
        log.cancel()

    log.progressChanged.connect(cancel)
    process.start = watched
    given = {"INPUT": str(WORK / "large.tif"), "BLOCK_SIZE": 16, "OUTPUT": str(folder / "out.tif")}
    try:
        processing.run("rspca:pca", given, feedback=log)
    except core.QgsProcessingException:
        pass
    finally:
        process.start = start
    return {
        "status": started[0].poll(),
        "staged": staged,
        "left": [f.name for f in folder.iterdir()],
    }


@scenario
def raster_filters():
    outputs = {name: REGISTRY.createAlgorithmById(f"rspca:{name}") for name in ("composite", "pca")}
    # Through the base class's code, which is what the file dialog calls.
    return {
        name: one.parameterDefinition("OUTPUT").createFileFilter() for name, one in outputs.items()
    }


@scenario
def cancel_by_signal():
    return cancelled("signal")


@scenario
def cancel_as_on_windows():
    from rspca_qgis import process

    process.HAS_SIGNALS = False
    return cancelled("file")


def main():
    # As QGIS's launchers do on Windows and macOS; rspca could not start with it.
    os.environ["PYTHONHOME"] = str(WORK)
    found = {}
    for function in SCENARIOS:
        try:
            found[function.__name__] = {"result": function()}
        except Exception:
            found[function.__name__] = {"error": traceback.format_exc()}
        PROJECT.removeAllMapLayers()
    (WORK / "found.json").write_text(json.dumps(found))
    os._exit(0)  # a proper exit would delete the temporary outputs


QTimer.singleShot(0, main)
