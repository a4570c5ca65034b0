"""Runs inside QGIS Desktop for test_qgis_setup.py: installs the ZIP, and sets rspca up."""

import json
import os
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from qgis import core
from qgis.PyQt.QtCore import QCoreApplication, QTimer
from qgis.PyQt.QtWidgets import QMessageBox, QProgressDialog, QPushButton
from qgis.utils import iface, plugins

WORK = Path(os.environ["RSPCA_TEST_FOLDER"])
PLAN = json.loads((WORK / "plan.json").read_text())
PROFILE = Path(core.QgsApplication.qgisSettingsDirPath())
YES, NO = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No


def attempt(press, answer, cancel_at=None, **variables):
    """Start the action, answer its boxes as they appear, and return what was seen."""
    seen = {"boxes": [], "progress": []}

    def react():
        for window in iface.mainWindow().findChildren(QMessageBox):
            if window.isVisible():
                seen["boxes"].append(window.text())
                (window.button(answer) or window.buttons()[0]).click()
        for window in iface.mainWindow().findChildren(QProgressDialog):
            seen["progress"].append(window.value())
            if cancel_at and window.value() >= cancel_at:
                window.findChild(QPushButton).click()

    before = dict(os.environ)
    os.environ.update(variables)
    timer = QTimer()
    timer.timeout.connect(react)
    timer.start(10)
    press()
    while core.QgsApplication.taskManager().count():
        QCoreApplication.sendPostedEvents(None, 52)  # deferred deletions
        QCoreApplication.processEvents()
        time.sleep(0.02)
    timer.stop()
    os.environ.clear()
    os.environ.update(before)
    return seen | {"left": [file.name for file in PROFILE.glob("rspca*")]}


def run():
    try:
        return processing.run(*PLAN["algorithm"])
    except core.QgsProcessingException as error:
        return str(error)


def stand_in(private, with_ensurepip):
    """The test's own Python after one that is none, and the test's own pip to download."""
    private.PIP = PLAN["pip"]
    private._pythons = lambda: map(Path, [WORK / "plan.json", PLAN["python"]])
    private.original = succeeds = getattr(private, "original", private._succeeds)
    if with_ensurepip:
        private._succeeds = succeeds
    else:
        private._succeeds = lambda *words: "ensurepip" not in words and succeeds(*words)


def visit():
    pyplugin_installer.instance().installFromZipFile(str(WORK / "plugin.zip"))
    from rspca_qgis import private

    (offer,) = [item for item in iface.messageBar().items() if item.title() == "rspca"]
    button, menu = offer.findChild(QPushButton).click, plugins["rspca_qgis"].action.trigger
    stand_in(private, with_ensurepip=False)
    found = {"before": run(), "declined": attempt(button, NO)}
    found["offline"] = attempt(button, YES)
    found["cancelled"] = attempt(menu, YES, cancel_at=5, **PLAN["stalled"])
    stand_in(private, with_ensurepip=True)
    found["done"] = attempt(menu, YES, **PLAN["online"])
    return found | {"after": run(), "program": plugins["rspca_qgis"].provider.program()}


def main():
    try:
        found = visit()
    except Exception:
        found = {"error": traceback.format_exc()}
    (WORK / "found.json").write_text(json.dumps(found))
    os._exit(0)


QTimer.singleShot(0, main)
