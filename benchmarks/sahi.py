"""geodet against SAHI with YOLO11n, whole process against whole process.

The peer comes with the test data, and runs in an environment of its own because Ultralytics is AGPL.
GEODET_PEER_PYTHON names one that exists already.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene, network_alone, run
from benchmarks.timing import process

PACKAGES = "sahi==0.12.8 ultralytics==8.4.190 rasterio geopandas onnx onnxslim onnxruntime openvino pydantic"
STOCK, TUNED = (640, 0.2), (1024, 0.0625)  # Slice size and overlap.


def _peer(work, data):
    """The peer's interpreter, and its weights for torch and as ONNX."""
    python = os.environ.get("GEODET_PEER_PYTHON") or work / "peer/bin/python"
    if not Path(python).exists():
        subprocess.run([sys.executable, "-m", "venv", work / "peer"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES.split()], check=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_CONFIG_DIR=str(work), ORT_DISABLE_TELEMETRY="1")
    weights = Path(shutil.copyfile(data.parent / "peer/yolo11n-xbd.pt", work / "peer.pt"))
    if not weights.with_suffix(".onnx").exists():
        process(
            [python, "-c", f"import ultralytics; ultralytics.YOLO({str(weights)!r}).export(format='onnx', imgsz=1024)"]
        )
    return python, weights, weights.with_suffix(".onnx")


def measure(work, data, quick):
    size, (python, weights, graph) = QUICK_SIZE if quick else SIZE, _peer(work, data)
    scene, noaa, found = big_scene(work, data, size), big_scene(work, data, size, "noaa"), work / "peer.geojson"

    def sahi(scene, weights, slices):
        return process([python, data.parent / "peer/peer_sahi.py", scene, weights, *slices, found])

    ours, ours_noaa, network = run(scene), run(noaa), network_alone(scene)
    figures = {"geodet (s)": ours[0], "geodet (GB)": ours[1], "network alone (s)": network}
    figures |= {"geodet / network alone": ours[0] / network, "geodet, NOAA-like (s)": ours_noaa[0]}
    for name, own, (wall, peak) in (
        ("stock SAHI", ours, sahi(scene, weights, STOCK)),
        ("tuned SAHI", ours, sahi(scene, graph, TUNED)),
        ("SAHI on geodet's detector", ours, process([python, "-m", "benchmarks.sahi_on_geodet", scene, *TUNED, found])),
        ("stock SAHI, NOAA-like", ours_noaa, sahi(noaa, weights, STOCK)),
    ):
        figures |= {f"{name} (s)": wall, f"{name} (GB)": peak, f"{name} / geodet": wall / own[0]}
    return figures
