import hashlib

import pytest

from geodet.inference import cpu
from geodet.inference.card import Card
from geodet.inference.detector import Detector
from geodet.inference.models import CARD, WEIGHTS, find_model
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings
from tests.publish.conftest import validate  # noqa: F401
from tests.survey.made import CLASSES, PaintRuntime


@pytest.fixture
def paint_model(tmp_path, monkeypatch):
    """A model folder whose runtime finds painted damage."""
    monkeypatch.setattr(cpu, "CpuRuntime", PaintRuntime)
    folder = tmp_path / "paint"
    folder.mkdir()
    card = Card(
        name="paint",
        view="ground",
        classes=CLASSES,
        network={"kind": "yolo"},
        resolution_m=None,
        input_size=512,
        mean=(0, 0, 0),
        std=(1, 1, 1),
        calibration=dict.fromkeys(CLASSES, (1, 0)),
        thresholds=dict.fromkeys(CLASSES, 0.5),
        weights_sha256=hashlib.sha256().hexdigest(),
        recipe="",
        training_data="",
        licence="other",
    )
    (folder / CARD).write_text(card.model_dump_json())
    (folder / WEIGHTS).touch()
    return folder


@pytest.fixture
def detector(paint_model):
    return Detector(find_model(paint_model))


@pytest.fixture
def survey(paint_model, tmp_path):
    def run(*inputs, **settings):
        common = {"out": tmp_path / "out", "model": str(paint_model), "device": "cpu"}
        return execute(SurveySettings(inputs=inputs, **common | settings))

    return run
