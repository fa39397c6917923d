"""Each shipped model: latency on one core, a whole run, and training steps."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.scenes import run
from benchmarks.timing import GEODET, process, seconds
from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, find_model, shipped_names


def measure(work, data, quick):
    scene = data / "scenes/joplin_after.tif"
    pixels = np.asarray(Image.open(scene))
    figures = {}
    for model in map(find_model, shipped_names()):
        name = model.card.name
        figures[f"{name}, {model.card.input_size} px on one core (ms)"] = _latency_ms(model, pixels)
        if model.card.view == "overhead":
            figures[f"{name}, run on Joplin (s)"] = run(scene, "--model", name, times=1).seconds
    steps = 5 if quick else 100
    with tempfile.TemporaryDirectory() as out:
        command = [*GEODET, "train", data / "xbd/unseen", "--steps", steps, "--out", Path(out, "tuned")]
        figures[f"{DEFAULT['overhead']}, fine-tuning for {steps} steps (s)"] = process(command).seconds
    return figures


def _latency_ms(model, pixels):
    detector = Detector(model)
    side = model.card.input_size
    return 1000 * min(seconds(lambda: detector.detect([pixels[:side, :side]])) for _ in range(6))
