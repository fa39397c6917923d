import hashlib
import logging

import numpy as np
import pytest
import rasterio
from distributed import Client, LocalCluster

import geodet
from geodet.demo import write_town
from geodet.inference.card import Card
from geodet.inference.models import write_card
from tests.imagery.servers import s3, web  # noqa: F401
from tests.pipeline import painted_grader
from tests.pipeline.painted import CLASSES, PaintDetector, save


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The demo's town, repeated until it makes several tasks."""
    folder = tmp_path_factory.mktemp("town")
    write_town(folder / "one.tif")
    with rasterio.open(folder / "one.tif") as file:
        pixels = np.tile(file.read(), (1, 2, 6))[:, :1800, :5600]
    return save(folder / "town.tif", pixels, blockxsize=512, blockysize=512, compress="jpeg")


@pytest.fixture(scope="session")
def expected(town, tmp_path_factory):
    """An undisturbed run of the shipped model on the town."""
    found = geodet.run(town, out=tmp_path_factory.mktemp("clean"), workers=2, device="cpu")
    assert len(found) > 20
    return found


@pytest.fixture(scope="module")
def client():
    """A cluster in this process, whose workers a test can give another detector."""
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.FATAL,
    }
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster, Client(cluster) as it:
        yield it


@pytest.fixture
def paint_model(tmp_path, monkeypatch):
    monkeypatch.setattr("geodet.pipeline.task.load_detector", lambda folder, device: PaintDetector())
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "detector.onnx").write_bytes(b"")
    card = Card(
        name="paint",
        view="overhead",
        classes=CLASSES,
        network={"kind": "imported"},
        resolution_m=0.5,
        input_size=256,
        mean=(0, 0, 0),
        std=(1, 1, 1),
        calibration=dict.fromkeys(CLASSES, (1, 0)),
        thresholds=dict.fromkeys(CLASSES, 0.5),
        weights_sha256=hashlib.sha256(b"").hexdigest(),
        recipe="",
        training_data="",
        licence="other",
    )
    return write_card(folder, card)


@pytest.fixture
def run(client, paint_model, tmp_path):
    """`geodet.run` with the detector of painted buildings."""
    defaults = {"client": client, "model": paint_model.folder, "out": tmp_path / "out", "device": "cpu"}
    return lambda inputs, **options: geodet.run(inputs, **defaults | options)


@pytest.fixture
def grader(tmp_path, monkeypatch):
    """The folder of the grader of painted buildings."""
    monkeypatch.setattr("geodet.pipeline.task.load_grader", lambda folder, device: None)
    monkeypatch.setattr("geodet.pipeline.remote.model_files", lambda model, with_graphs: {})
    monkeypatch.setattr("geodet.grade.looks.look", painted_grader.look)
    monkeypatch.setattr("geodet.grade.evidence.weigh", painted_grader.weigh)
    return painted_grader.save_grader(tmp_path / "grader").folder
