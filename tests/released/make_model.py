"""Makes model.zip: a detector that commit 81636ab fine-tuned on drawn imagery, and the boxes that it found then.

usage: PYTHONPATH=CHECKOUT_OF_81636ab python -P tests/released/make_model.py

It starts from a very narrow SSD, since a shipped model's weights are too large to keep a second time.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from tests.tuning import town

from geodet.inference.detector import Detector
from geodet.inference.models import find_model

RECIPE = """\
name: narrow
training_data: A drawn town.
network: {kind: ssd, width: 0.0625, batch_norm: true, min_scale: 0.08, max_scale: 0.5, easy_negatives: 1}
input_size: 300
crop: 300
data: {town: 1}
augment: {rotate: quarters, colour: 0, sensor: 0, zoom: [1, 1]}
learning_rate: 0.004
batch: 2
steps: 300
"""


def main():
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        town.coco_folder(home / "town", classes=["no-damage", "major-damage"])
        (home / "narrow.yaml").write_text(RECIPE)
        for words in ["narrow.yaml"], ["town", "--model", "trained/narrow", "--steps", "20", "--out", "kept/mine"]:
            subprocess.run([sys.executable, "-P", "-m", "geodet", "train", *words], cwd=home, check=True)
        picture = Image.open(home / "town/town.png").crop((0, 0, 300, 300))
        picture.save(home / "kept/picture.png")
        (found,) = Detector(find_model(home / "kept/mine")).detect([np.asarray(picture)])
        boxes = {"xyxy": found.xyxy.tolist(), "score": found.score.tolist(), "label": found.label.tolist()}
        (home / "kept/found.json").write_text(json.dumps(boxes))
        shutil.make_archive(Path(__file__).with_name("model"), "zip", home / "kept")


if __name__ == "__main__":
    main()
