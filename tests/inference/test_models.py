import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from geodet.errors import GeodetError
from geodet.inference.card import ModelCard
from geodet.inference.cpu import import_openvino
from geodet.inference.models import DEFAULT, SHIPPED, find_model, open_model, shipped_names
from geodet.inference.weights import load_network
from geodet.publish.model_catalog import write_catalog
from tests.inference.drawn import town_pixels
from tests.publish.schemas import validate  # noqa: F401

CATALOG = Path(__file__).parents[2] / "catalogs"


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(SHIPPED / "swift", tmp_path / "mine")


def documents(folder):
    return {path.relative_to(folder): json.loads(path.read_bytes()) for path in folder.rglob("*.json")}


def test_models_lists_every_card(cli):
    assert f"{DEFAULT['overhead']} (default)" in cli("models").stdout
    assert [card["name"] for card in json.loads(cli("models", "--json").stdout)] == shipped_names(None)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"thresholds": {}}, "`thresholds` is for"),
        ({"classes": ["intact"]}, "but `classes` are"),
        ({"classes": ["undamaged"] * 2}, "every class once"),
        ({"thresholds": {"undamaged": 30}}, "`thresholds.undamaged`"),
        ({"calibration": {"undamaged": [0, 0]}}, "`calibration.undamaged.0`"),
        ({"meanings": {"undamaged": {"severity": 0, "damage": False}}}, "`meanings` is for"),
        ({"meanings": {"undamaged": {"severity": 3, "damage": False}}}, "between 0 and 1"),
        ({"kind": "oracle"}, "no card that this geodet knows"),
        ({"resolution_m": None}, "does not suit `view`"),
        ({"network": {"kind": "ssd"}, "input_size": 512}, "Set it to 300"),
    ],
)
def test_a_badly_edited_card_is_refused(tmp_path, model, edit, message):
    card = model / "card.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | edit), "utf-8-sig")
    with pytest.raises(GeodetError, match=message):
        find_model(card.parent)


def test_the_committed_catalog_is_up_to_date(tmp_path):
    models = shutil.copytree(SHIPPED, tmp_path / "models")
    write_catalog([open_model(models / name, ModelCard) for name in shipped_names(None)], tmp_path / "catalogs")
    assert documents(tmp_path / "catalogs") == documents(CATALOG), "Run `geodet models --stac catalogs`"


def test_catalogs_validate_and_lead_to_the_weights(tmp_path, cli, model, validate):  # noqa: F811
    cli("models", model, "--stac", tmp_path)
    for path in [*CATALOG.rglob("*.json"), *(tmp_path / "swift").glob("*.json"), tmp_path / "catalog.json"]:
        validate(path)
    item = json.loads((tmp_path / "swift/swift.json").read_bytes())
    assert (tmp_path / "swift" / item["assets"]["weights"]["href"]).samefile(model / "weights.safetensors")


def test_an_export_is_one_file_that_computes_in_floats_as_torch_does(tmp_path, cli, model):
    cli("export", model, tmp_path / "swift.onnx")
    network = load_network(find_model(model))
    shutil.rmtree(model)
    pixels = np.stack([town_pixels(96, 64), town_pixels(96, 64)[::-1]])

    onnx.checker.check_model(tmp_path / "swift.onnx", full_check=True)
    graph = import_openvino().Core().compile_model(tmp_path / "swift.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    for name, expected in zip(("boxes", "scores"), network(torch.from_numpy(pixels)), strict=True):
        np.testing.assert_allclose(graph(pixels)[name], expected, rtol=1e-3, atol=1e-3)
    assert json.loads(onnx.load(tmp_path / "swift.onnx").metadata_props[0].value)["name"] == "swift"


def test_export_overwrites_only_onnx_files(cli, model):
    assert ".onnx" in cli("export", model, model / "card.json", status=2).stderr
