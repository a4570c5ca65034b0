"""The QGIS plugin, and what installs it. Only `plugin/` runs inside QGIS."""
