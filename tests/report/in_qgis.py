"""Runs in the Python that has QGIS: in_qgis.py PICTURE PROVIDER SOURCE... Draws the layers, and describes the first."""

import json
import os
import sys

from qgis.core import QgsApplication, QgsMapRendererSequentialJob, QgsMapSettings, QgsVectorLayer
from qgis.PyQt.QtCore import QSize

picture, provider, *sources = sys.argv[1:]
application = QgsApplication([], False)
application.initQgis()
layers = [QgsVectorLayer(source, "layer", provider) for source in sources]
assert all(layer.isValid() for layer in layers)
count = len(list(layers[0].getFeatures()))

settings = QgsMapSettings()
settings.setLayers(layers)
settings.setDestinationCrs(layers[0].crs())
settings.setExtent(layers[0].extent())
settings.setOutputSize(QSize(1200, 900))
job = QgsMapRendererSequentialJob(settings)
job.start()
job.waitForFinished()
job.renderedImage().save(picture)

types = {field.name(): int(field.type()) for field in layers[0].fields()}
print(json.dumps({"count": count, "types": types}), flush=True)
os._exit(0)  # QGIS may crash while Python takes its objects apart.
