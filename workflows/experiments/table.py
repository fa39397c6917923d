"""Prints a Markdown row of size, latency and accuracy for each model: table.py LABELLED_FOLDER MODEL..."""

import json
import subprocess
import sys
import time

import numpy as np

from geodet.inference.detector import Detector
from geodet.inference.models import find_model
from geodet.inference.weights import load_network

folder, *names = sys.argv[1:]
print("| Model | Parameters (M) | MB | ms | Precision | Recall | mF1 | mAP | 11-point mAP | Building AP |")
for model in map(find_model, names):
    command = [sys.executable, "-m", "geodet", "evaluate", folder, "--model", model.folder, "--json"]
    figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    detector, tile, times = Detector(model), np.zeros((model.card.input_size,) * 2 + (3,), np.uint8), []
    for _ in range(10):
        start = time.process_time()
        detector.detect([tile])
        times.append(time.process_time() - start)
    parameters = sum(parameter.numel() for parameter in load_network(model).parameters())
    means = [np.mean([row[key] for row in figures["classes"].values()]) for key in ("precision", "recall")]
    accuracy = [f"{x:.3f}" for x in (*means, *(figures[key] for key in ("mF1", "mAP", "mAP_11_point", "object_AP")))]
    cost = f"{parameters / 1e6:.2f}", f"{model.weights.stat().st_size / 1e6:.1f}", f"{min(times) * 1000:.0f}"
    print("|", " | ".join([model.card.name, *cost, *accuracy]), "|", flush=True)
