import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from geodet.boxes import iou
from geodet.errors import GeodetError
from geodet.inference.calibration import calibrated
from geodet.inference.cpu import import_openvino
from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, SHIPPED, find_model, shipped_names
from geodet.tuning.model_catalog import write_catalog
from tests.tuning import town

CATALOG = Path(__file__).parents[2] / "catalogs"


def documents(folder):
    return {path.relative_to(folder): json.loads(path.read_bytes()) for path in folder.rglob("*.json")}


def test_models_lists_every_card(cli):
    assert f"{DEFAULT['overhead']} (default)" in cli("models").stdout
    assert [card["name"] for card in json.loads(cli("models", "--json").stdout)] == shipped_names()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"thresholds": {}}, "`thresholds` is for"),
        ({"classes": ["intact"]}, "but `classes` are"),
        ({"classes": ["undamaged"] * 2}, "every class once"),
        ({"thresholds": {"undamaged": 30}}, "`thresholds.undamaged`"),
        ({"calibration": {"undamaged": [0, 0]}}, "`calibration.undamaged.0`"),
        ({"resolution_m": None}, "does not suit `view`"),
        ({"network": {"kind": "ssd"}, "input_size": 512}, "Set it to 300"),
    ],
)
def test_a_badly_edited_card_is_refused(tmp_path, model, edit, message):
    card = shutil.copytree(model, tmp_path / "model") / "card.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | edit), "utf-8-sig")
    with pytest.raises(GeodetError, match=message):
        find_model(card.parent)


def test_the_committed_catalog_is_up_to_date(tmp_path):
    models = shutil.copytree(SHIPPED, tmp_path / "models")
    write_catalog([find_model(models / name) for name in shipped_names()], tmp_path / "catalogs")
    assert documents(tmp_path / "catalogs") == documents(CATALOG), "Run `geodet models --stac catalogs`"


def test_catalogs_validate_and_lead_to_the_weights(tmp_path, cli, model, validate):
    cli("models", model, "--stac", tmp_path)
    for path in [*CATALOG.rglob("*.json"), *tmp_path.rglob("*.json")]:
        validate(path)
    item = json.loads((tmp_path / "roofs/roofs.json").read_bytes())
    assert (tmp_path / "roofs" / item["assets"]["weights"]["href"]).samefile(model / "weights.safetensors")


def test_the_exported_graph_gives_the_detectors_best_box(tmp_path, cli, model):
    cli("export", model, tmp_path / "roofs.onnx")
    pixels = np.array(Image.open(town.coco_folder(tmp_path / "town") / "town.png").crop((0, 0, 96, 64)))
    card = json.loads(onnx.load(tmp_path / "roofs.onnx").metadata_props[0].value)

    graph = import_openvino().Core().compile_model(tmp_path / "roofs.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    boxes, scores = (graph(pixels[None])[name][0] for name in ("boxes", "scores"))

    (expected,) = Detector(find_model(model)).detect([pixels])
    twins = np.flatnonzero(iou(boxes, expected.xyxy[0]) > 0.8)  # The detector averages them.
    best = twins[scores[twins].argmax()]
    score = calibrated(scores[best], np.array(card["calibration"]["undamaged"]))
    assert score == pytest.approx(expected.score[0], abs=0.02)


def test_export_overwrites_only_onnx_files(cli, model):
    assert ".onnx" in cli("export", model, model / "card.json", status=2).stderr
