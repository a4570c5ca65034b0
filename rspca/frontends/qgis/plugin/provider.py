"""The Processing provider, its one setting, and the plugin that registers it."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton

from . import private
from .algorithms import Algorithm, Info, Run
from .description import load_description
from .parameters import raster_formats
from .process import NOT_FOUND
from .setup import TITLE, SetUp, SetUpTask, ask_and_set_up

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
        self.addAlgorithm(SetUp())
        for form in self.recorded.forms:
            self.addAlgorithm(
                {"info": Info, "run": Run}.get(form.name, Algorithm)(form, self.program)
            )

    def program(self) -> str | None:
        chosen = ProcessingConfig.getSetting(SETTING)
        if chosen:  # it is never passed over for another rspca
            return shutil.which(str(Path(chosen).expanduser()))
        # On another machine, or in a sandbox, the same Python may exist without rspca.
        recorded = Path(self.recorded.package).is_dir() and shutil.which(self.recorded.program)
        return private.program() or recorded or shutil.which("rspca")

    def warningMessage(self) -> str:
        return "" if self.program() else NOT_FOUND

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return self._extensions("raster_output")

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks in place of the method above."""
        return raster_formats([f".{one}" for one in self._extensions("raster_output")])

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return self._extensions("vector_output")

    def _extensions(self, kind: str) -> list[str]:
        fields = (field for form in self.recorded.forms for field in form.fields)
        return [suffix[1:] for suffix in next(one for one in fields if one.kind == kind).suffixes]


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.action: Any = None
        self.offer: Any = None  # in the message bar
        self.tasks: list[SetUpTask | None] = []

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.action = QAction(f"{TITLE}…", self.iface.mainWindow())
        self.action.triggered.connect(self._set_up)
        self.iface.addPluginToMenu("rspca", self.action)
        if self.provider and not self.provider.program():
            bar, button = self.iface.messageBar(), QPushButton(self.action.text())
            button.clicked.connect(self.action.trigger)
            self.offer = bar.createMessage("rspca", "It must be set up before its first use.")
            self.offer.layout().addWidget(button)
            bar.pushWidget(self.offer)

    def _set_up(self) -> None:
        self.tasks.append(ask_and_set_up(self.iface))
        if self.tasks[-1]:
            self._withdraw_offer()

    def _withdraw_offer(self) -> None:
        if self.offer in self.iface.messageBar().items():
            self.iface.messageBar().popWidget(self.offer)

    def unload(self) -> None:
        if self.action is not None:
            self._withdraw_offer()
            self.iface.removePluginMenu("rspca", self.action)
            self.action.deleteLater()
            self.action = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider("rspca")
            self.provider = None
