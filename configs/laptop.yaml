# Leave room for QGIS and a browser.
workers: 2
memory: 1GB
