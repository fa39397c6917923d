"""Each shipped model: compiling, latency on one core, a whole run, and training steps."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.scenes import run
from benchmarks.timing import GEODET, process, seconds
from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, find_model, shipped_names


def latency_ms(model, pixels):
    detector, side = Detector(model), model.card.input_size
    return 1000 * min(seconds(lambda: detector.detect([pixels[:side, :side]])) for _ in range(6))


def measure(work, data, quick):
    scene, figures = data / "scenes/joplin_after.tif", {}
    for model in map(find_model, shipped_names()):
        name = model.card.name
        figures[f"{name}, compiling (s)"] = min(seconds(lambda model=model: Detector(model)) for _ in range(3))
        figures[f"{name}, {model.card.input_size} px on one core (ms)"] = latency_ms(
            model, np.asarray(Image.open(scene))
        )
        if model.card.view == "overhead":
            figures[f"{name}, run on Joplin (s)"] = run(scene, model=name, times=1)[0]
    steps = 5 if quick else 100
    with tempfile.TemporaryDirectory() as out:
        command = [*GEODET, "train", data / "xbd/unseen", "--steps", steps, "--out", Path(out, "tuned")]
        figures[f"{DEFAULT['overhead']}, fine-tuning for {steps} steps (s)"] = process(command)[0]
    return figures
