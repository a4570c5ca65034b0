"""The Processing provider, its one setting, and the plugin that registers it."""

from __future__ import annotations

from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms import Algorithm, Info, Run
from .description import load_description
from .process import NOT_FOUND, find_program

SETTING = "RSPCA_PROGRAM"


class Provider(QgsProcessingProvider):
    def __init__(self) -> None:
        super().__init__()
        self.recorded = load_description()

    def id(self) -> str:
        return "rspca"

    def name(self) -> str:
        return "rspca"

    def versionInfo(self) -> str:
        return self.recorded.version

    def svgIconPath(self) -> str:
        return str(Path(__file__).with_name("icon.svg"))

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def load(self) -> bool:
        # Empty by default: QGIS saves defaults too, and a saved path would outlive a reinstall.
        setting = Setting(
            self.name(),
            SETTING,
            "Path of rspca, or of the Python that has it",
            "",
            valuetype=Setting.FILE,
            placeholder=self.recorded.program,
        )
        setting.read()
        ProcessingConfig.setGroupIcon(self.name(), self.icon())
        ProcessingConfig.addSetting(setting)
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.settings.pop(SETTING, None)

    def loadAlgorithms(self) -> None:
        for form in self.recorded.forms:
            self.addAlgorithm(
                {"info": Info, "run": Run}.get(form.name, Algorithm)(form, self.program)
            )

    def program(self) -> str | None:
        return find_program(ProcessingConfig.getSetting(SETTING) or "", self.recorded.program)

    def warningMessage(self) -> str:
        return "" if self.program() else NOT_FOUND

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return self._extensions("raster_output")

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return self._extensions("vector_output")

    def _extensions(self, kind: str) -> list[str]:
        fields = (field for form in self.recorded.forms for field in form.fields)
        return [suffix[1:] for suffix in next(one for one in fields if one.kind == kind).suffixes]


class Plugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider("rspca")
            self.provider = None
