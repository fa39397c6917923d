"""A model folder that commit 81636ab fine-tuned: a version 1 card, and no graph. See tests/released/make_model.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from geodet.errors import ModelError
from geodet.inference import graphs
from geodet.inference.detector import Detector
from geodet.inference.models import find_model


def test_it_needs_the_training_extra_once_and_then_finds_what_it_found(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/model.zip", tmp_path)
    stored = {path: path.read_bytes() for path in (tmp_path / "mine").iterdir()}
    model = find_model(tmp_path / "mine")
    assert model.card.legend.worst_first == ["major-damage"]

    with monkeypatch.context() as plain_install:
        plain_install.setattr(graphs, "has_extra", lambda extra: False)
        with pytest.raises(ModelError, match=r"geodet\[train\].* once"):
            Detector(model)
    graphs.prepare(model)
    monkeypatch.setattr(graphs, "has_extra", lambda extra: False)
    (found,) = Detector(model).detect([np.asarray(Image.open(tmp_path / "picture.png"))])

    expected = json.loads((tmp_path / "found.json").read_bytes())
    assert len(found) == len(expected["xyxy"]) > 10
    distance = np.abs(found.xyxy[:, None] - expected["xyxy"]).max(axis=2)
    assert distance.min(axis=0).max() < 0.05
    np.testing.assert_allclose(found.score[distance.argmin(axis=0)], expected["score"], atol=1e-3)
    assert found.label[distance.argmin(axis=0)].tolist() == expected["label"]
    assert {path: path.read_bytes() for path in stored} == stored
