"""The rspca plugin for QGIS.

This folder is copied into a QGIS profile. It imports only the standard library and QGIS, keeps to
Python 3.7, and names enumerations with their scope, which both Qt 5 and Qt 6 builds accept.
"""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .provider import Plugin

    return Plugin(iface)
