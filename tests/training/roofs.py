import os

import pytest

from tests.labels import town

RECIPE = """\
name: roofs
training_data: Une ville dessinée.
network: {kind: yolo, backbone: residual, head: points, neck_width: 32}
input_size: 256
data: {town: 1}
val: town
augment: {rotate: quarters, colour: 0, sensor: 0}
learning_rate: 0.004
batch: 2
crop: 64
"""


@pytest.fixture(scope="session")
def model(tmp_path_factory, cli):
    """A model that finds the drawn town's roofs and calls them all undamaged, from a recipe as Notepad saves it."""
    folder = tmp_path_factory.getbasetemp() / "roofs-recipe"
    if folder.exists():  # Another folder of tests has trained it.
        return folder / "trained/roofs"
    folder.mkdir()
    town.coco_folder(folder / "town", classes=["undamaged"])
    (folder / "roofs.YAML").write_text(RECIPE, encoding="utf-8-sig", newline="\r\n")
    cli("train", "roofs.YAML", "--steps", 200, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return folder / "trained/roofs"
