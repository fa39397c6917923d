"""Graphs against the weights and cards that they were made from. None of these needs real imagery."""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from typing import Literal

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from geodet.errors import ModelError
from geodet.inference import graphs, models
from geodet.inference.card import DETECTOR, ModelCard
from geodet.inference.devices import open_network
from geodet.inference.export import to_onnx
from geodet.inference.int8 import measure_ranges
from geodet.inference.models import WEIGHTS, find_model, open_model, shipped_names, write_card
from geodet.inference.signature import Input, Side, Signature
from geodet.inference.weights import load_network, weights_bytes
from geodet.nets.blocks import Conv
from geodet.nets.network import Normalise
from tests.inference.drawn import town_pixels

REMAKE = "Run `python -m geodet.inference.graphs NAME`"


@pytest.mark.parametrize("name", shipped_names(None))
def test_a_shipped_model_holds_its_graphs_and_its_weights_once(name):
    model = open_model(name, ModelCard)
    assert graphs.has_graphs(model), REMAKE
    assert sum(path.stat().st_size for path in model.folder.iterdir()) < 16e6
    for network in model.card.signatures():
        assert model.graph(network).stat().st_size < model.weights.stat().st_size / 10
        assert b".py" not in str(onnx.load(model.graph(network), load_external_data=False).graph.node).encode()


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_graph_gives_what_torch_gives(name):
    model = find_model(name)
    pixels = town_pixels(model.card.network.padded(320), model.card.network.padded(416))[None]
    boxes, scores = (output[0].numpy() for output in load_network(model)(torch.from_numpy(pixels)))
    found = open_network(model, DETECTOR, "cpu")({"pixels": pixels})
    best = np.argsort(-scores.max(1))[:30]
    pixel, share = (1.5, 0.12) if model.card.int8_ranges else (0.05, 0.002)
    assert np.abs(found["boxes"][0, best] - boxes[best]).mean() < pixel, REMAKE
    assert np.abs(found["scores"][0, best] - scores[best]).sum() < share * scores[best].sum(), REMAKE


def test_detecting_needs_no_torch_and_loads_no_telemetry():
    code = """
import sys
from geodet.inference.detector import Detector
from geodet.inference.models import find_model
Detector(find_model("swift"))
assert "openvino" in sys.modules
assert not [name for name in sys.modules if name.split(".")[0] in ("torch", "onnx", "openvino_telemetry")]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.normalise = Normalise()
        self.layers = nn.Sequential(Conv(3, 8, 3), Conv(8, 8, 3, 2))
        self.last = nn.Linear(8, 2)

    def forward(self, pixels, weight):
        features = self.layers(self.normalise(pixels))
        return features, self.last(features.mean((2, 3))) * weight


class PairCard(ModelCard):
    kind: Literal["pair"] = "pair"

    def signatures(self):
        inputs = {"pixels": Input("uint8", (Side("height", 2), 16, 3)), "weight": Input("float32", (1,))}
        return {name: Signature(inputs, ("features", "logits"), name) for name in ("exact", "rounded")}

    def build(self):
        return nn.ModuleDict({"exact": Pair(), "rounded": Pair()})


def test_another_kind_of_model_may_have_several_networks_inputs_and_outputs(tmp_path, monkeypatch):
    monkeypatch.setitem(models.KINDS, "pair", PairCard)
    torch.manual_seed(0)
    inputs = torch.randint(0, 255, (5, 10, 16, 3), dtype=torch.uint8), torch.rand(5, 1)
    card = PairCard(name="pair", classes=["a"], weights_sha256="", recipe="", training_data="", licence="other")
    network = card.build()
    for part in network.values():
        part(*inputs)  # So that the batch norms have something to fold.
    (tmp_path / WEIGHTS).write_bytes(weights_bytes(network))
    facts = {
        "weights_sha256": hashlib.sha256(weights_bytes(network)).hexdigest(),
        "int8_ranges": measure_ranges(network["rounded"].eval(), [inputs], "rounded"),
    }
    graphs.write_graphs(write_card(tmp_path, card.model_copy(update=facts)))

    model = open_model(tmp_path, PairCard)
    errors = {}
    for name, part in load_network(model).items():
        found = open_network(model, name, "cpu")({"pixels": inputs[0].numpy(), "weight": inputs[1].numpy()})
        features, logits = part(*inputs)
        np.testing.assert_allclose(found["logits"], logits, atol=0.01)
        errors[name] = np.abs(found["features"] - features.numpy()).max()
    assert errors["exact"] < 1e-5 < errors["rounded"] < 0.05
    with pytest.raises(ModelError, match="is a pair"):
        find_model(tmp_path)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Of the shipped model that is quickest to export."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return find_model(shutil.copytree(find_model("ssd-cae").folder, tmp_path / "model"))


@pytest.mark.parametrize(
    ("edit", "sound"),
    [
        ({"thresholds": {}, "name": "other", "classes": ["a", "b", "c"]}, True),
        ({"mean": (0, 0, 0)}, False),
        ({"weights_sha256": "0" * 64}, False),
        ({"int8_ranges": {"backbone": 1}}, False),
    ],
)
def test_a_graph_outlives_only_edits_that_do_not_bear_on_it(copy, edit, sound):
    assert graphs.has_graphs(replace(copy, card=copy.card.model_copy(update=edit))) == sound


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_linked_weights_run_and_export_without_torch(copy, tmp_path, monkeypatch, link):
    monkeypatch.setattr(graphs, "has_extra", lambda extra: False)
    link(copy.weights.rename(tmp_path / "blob"), copy.weights)
    found = open_network(copy, DETECTOR, "cpu")({"pixels": town_pixels(300, 300)[None]})
    assert found["scores"].max() > 0.1
    assert to_onnx(copy).ByteSize() > copy.weights.stat().st_size


def test_a_read_only_folders_graph_is_cached_and_made_again_when_damaged(copy, tmp_path, monkeypatch):
    model = copy
    model.graph(DETECTOR).unlink()
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # The tests may run as root, who can write anywhere.
    monkeypatch.setattr(graphs, "_write_in_child", lambda model, name: graphs.write_graphs(model))
    cached = graphs.prepare(model)[DETECTOR]
    sound = cached.read_bytes()
    cached.write_bytes(sound[:1000] + bytes(1000) + sound[2000:])
    assert graphs.prepare(model)[DETECTOR].read_bytes() == sound
    (cached.parent / WEIGHTS).write_bytes(b"")

    monkeypatch.setattr(graphs, "_write_in_child", lambda model, name: None)
    worker = tmp_path / "worker"
    worker.mkdir()
    for name, content in graphs.model_files(model).items():
        (worker / name).write_bytes(content)
    assert graphs.has_graphs(find_model(worker))
    assert (cached.parent / WEIGHTS).read_bytes() == model.weights.read_bytes()
    assert cached.is_relative_to(tmp_path / "cache")
    assert not model.graph(DETECTOR).exists()
