"""Setting rspca up: as an algorithm, and as a question followed by a bar of progress."""

from __future__ import annotations

from html import escape
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsTask,
)
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QMessageBox, QProgressDialog

from . import private, process

TITLE = "Set up rspca"


def explanation() -> str:
    return (
        "This downloads the libraries that rspca needs from the Python Package Index (about "
        f"300 MB) and installs them with rspca in {private.home()} (about 1 GB). QGIS's own "
        "Python is not changed. To remove it all, delete that folder."
    )


class SetUp(QgsProcessingAlgorithm):
    def createInstance(self) -> SetUp:
        return SetUp()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return TITLE

    def shortHelpString(self) -> str:
        return escape(explanation())

    def flags(self) -> Any:
        return super().flags() | QgsProcessingAlgorithm.Flag.FlagHideFromModeler

    def initAlgorithm(self, configuration: Any = None) -> None:
        self.addOutput(QgsProcessingOutputString("PYTHON", "The Python that has rspca"))

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, Any]:
        with process.for_processing():
            return {"PYTHON": private.set_up(feedback or QgsProcessingFeedback())}


class _Feedback(QgsProcessingFeedback):
    said = pyqtSignal(str)

    def setProgressText(self, text: str) -> None:
        self.said.emit(text)


class SetUpTask(QgsTask):
    """Sets rspca up in the background, while QGIS stays in use."""

    def __init__(self, iface: Any) -> None:
        super().__init__(TITLE)
        self.iface, self.feedback, self.problem = iface, _Feedback(), ""
        self.dialog = QProgressDialog(TITLE, "Cancel", 0, 100, iface.mainWindow())
        self.dialog.setWindowTitle(TITLE)
        self.dialog.setMinimumWidth(360)
        self.dialog.canceled.connect(self.cancel)
        self.feedback.said.connect(self.dialog.setLabelText)
        self.feedback.progressChanged.connect(self._show_progress)

    def _show_progress(self, percentage: float) -> None:
        if not self.isCanceled():
            self.dialog.setValue(int(percentage))

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()

    def run(self) -> bool:
        try:
            with process.for_processing():
                private.set_up(self.feedback)
        except QgsProcessingException as error:
            self.problem = str(error)
        return not self.problem

    def finished(self, succeeded: bool) -> None:
        self.dialog.deleteLater()
        if succeeded:
            ready = "It is ready. Its algorithms are in the Processing toolbox."
            self.iface.messageBar().pushSuccess("rspca", ready)
        elif not self.isCanceled():
            QMessageBox.warning(self.iface.mainWindow(), TITLE, self.problem)


def ask_and_set_up(iface: Any) -> SetUpTask | None:
    """The caller keeps the task, since QGIS does not keep its Python half."""
    answer = QMessageBox.question(iface.mainWindow(), TITLE, f"{explanation()}\n\nGo ahead?")
    if answer != QMessageBox.StandardButton.Yes:
        return None
    task = SetUpTask(iface)
    task.dialog.show()
    QgsApplication.taskManager().addTask(task)
    return task
