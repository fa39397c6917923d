"""SAHI with YOLO11n, which comes with the test data.

It runs in an environment of its own, because Ultralytics is AGPL. GEODET_PEER_PYTHON names one that exists already.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import process

PACKAGES = "sahi==0.12.8 ultralytics==8.4.190 rasterio geopandas onnx onnxslim onnxruntime openvino pydantic"
# The side of a slice, and the share of it that neighbours overlap.
STOCK = (640, 0.2)
TUNED = (1024, 0.0625)


class Peer:
    def __init__(self, work, data):
        self._script = data.parent / "peer/peer_sahi.py"
        self._found = work / "peer.geojson"
        self._variables = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(work), "ORT_DISABLE_TELEMETRY": "1"}
        self._python = os.environ.get("GEODET_PEER_PYTHON") or work / "peer/bin/python"
        if not Path(self._python).exists():
            subprocess.run([sys.executable, "-m", "venv", work / "peer"], check=True)
            subprocess.run([self._python, "-m", "pip", "install", "--quiet", *PACKAGES.split()], check=True)
        self._weights = Path(shutil.copyfile(data.parent / "peer/yolo11n-xbd.pt", work / "peer.pt"))

    def stock(self, scene, variables=None):
        return self._run([self._script, scene, self._weights, *STOCK, self._found], variables)

    def tuned(self, scene):
        graph = self._weights.with_suffix(".onnx")
        if not graph.exists():
            export = f"ultralytics.YOLO({str(self._weights)!r}).export(format='onnx', imgsz={TUNED[0]})"
            self._run(["-c", f"import ultralytics; {export}"])
        return self._run([self._script, scene, graph, *TUNED, self._found])

    def on_geodet(self, scene):
        """SAHI's pipeline around geodet's detector."""
        return self._run(["-m", "benchmarks.sahi_on_geodet", scene, *TUNED, self._found])

    def _run(self, arguments, variables=None):
        return process([self._python, *arguments], self._variables | (variables or {}))
