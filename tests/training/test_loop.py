import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from geodet.errors import InputError, ModelError
from geodet.evaluation.metrics import Curve
from geodet.evaluation.thresholds import best_threshold, fit_line
from geodet.inference.calibration import calibrated
from geodet.inference.graphs import has_graphs
from geodet.inference.models import find_model
from geodet.inference.weights import load_network
from geodet.labels.coco import write_coco
from geodet.labels.labelled import LabelledImage, LabelledSet, stack
from geodet.training import loop
from geodet.training.from_recipe import train
from geodet.training.grader.recipe import GraderRecipe
from geodet.training.optimisers import learning_rate
from geodet.training.recipe import Recipe
from geodet.training.schedule import read_recipe
from geodet.training.start import with_classes
from geodet.training.train import train_draft

WORKFLOWS = Path(__file__).parents[2] / "workflows"
NETWORK = {"kind": "yolo", "backbone": "residual", "cbam": False, "neck_width": 16, "head": "points"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)).save(folder / "a.png")
    image = LabelledImage(folder / "a.png", stack([[10, 10, 40, 40], [50, 50, 80, 90]]), np.arange(2), stack([]), "")
    write_coco(folder, LabelledSet(["shed", "barn"], [image]))
    return folder


def recipe(folder, **changes):
    values = {"name": "x", "network": NETWORK, "data": {folder: 1}, "steps": 4, "batch": 2, "crop": 64}
    return Recipe.parse(values | {"optimiser": "muon", "outline_weight": 1} | changes, "test")


@pytest.fixture(autouse=True)
def no_graphs(monkeypatch):
    """A graph takes longer to make than these models take to train."""
    monkeypatch.setattr("geodet.training.drafts.write_graphs", lambda model: model.graph("detector").touch())


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    return train(recipe(folder), tmp_path_factory.mktemp("model"))


def test_an_interrupted_training_resumes_to_the_same_weights(folder, model, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)

    def interrupt(done, _):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe(folder), tmp_path, progress=interrupt)
    with pytest.raises(InputError, match="other settings"):
        train(recipe(folder, seed=1), tmp_path)
    shares = []
    resumed = train(recipe(folder), tmp_path, progress=lambda done, _: shares.append(done))
    assert shares == [0.75, 1]
    assert resumed.card.weights_sha256 == model.card.weights_sha256


def test_a_training_that_ends_while_calibrating_leaves_no_model_and_loses_no_step(folder, model, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("geodet.evaluation.thresholds.calibrate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(recipe(folder, val=folder), tmp_path)
    with pytest.raises(ModelError, match="no such model"):
        find_model(tmp_path)
    monkeypatch.undo()
    resumed = train(recipe(folder, val=folder), tmp_path, progress=interrupt)
    assert resumed.card.weights_sha256 == model.card.weights_sha256
    assert "val" in find_model(tmp_path).card.accuracy
    assert has_graphs(resumed)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["card.json", "detector.onnx", "weights.safetensors"]


def test_a_machine_without_geospatial_libraries_trains_and_says_how_to_calibrate(folder, tmp_path):
    (tmp_path / "x.yaml").write_text(recipe(folder, val=folder, miss_cost=2).model_dump_json())
    code = """
import sys
sys.modules.update(dict.fromkeys(["rasterio", "geopandas", "pyogrio", "shapely", "pyproj", "dask", "openvino"]))
import geodet.training.drafts
geodet.training.drafts.write_graphs = lambda model: model.graph("detector").touch()
from geodet.cli.app import main
main()
"""
    command = [sys.executable, "-c", code, "train", "x.yaml", "--severity", "shed,barn"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"geodet evaluate {folder} --model trained/x --calibrate --miss-cost 2" in done.stderr
    assert find_model(tmp_path / "trained/x").card.legend.worst_first == ["barn"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": {"gone": 1}}, "gone: is not a folder"),
        ({"val": "gone"}, "gone: is not a folder"),
        ({"teacher": "gone"}, "gone: no such model"),
        ({"pretrained": "gone.safetensors"}, "gone.safetensors: cannot be read"),
        ({"favour": {"sheds": 2}}, "shed, barn"),
        ({"view": "ground"}, "`resolution_m` must be null"),
    ],
)
def test_a_wrong_recipe_is_refused_before_training(folder, tmp_path, changes, message):
    with pytest.raises((InputError, ModelError), match=message):
        train(recipe(folder, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_resized_image_is_refused_before_training(folder, tmp_path):
    coco = json.loads((folder / "annotations.json").read_bytes())
    coco["images"][0] |= {"file_name": str(folder / "a.png"), "width": 192, "height": 192}
    (tmp_path / "annotations.json").write_text(json.dumps(coco))
    with pytest.raises(InputError, match="192 x 192"):
        train(recipe(folder, val=tmp_path), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_divergence_in_the_last_steps_gives_no_model(folder, tmp_path):
    with pytest.raises(InputError, match="diverged"):
        train(recipe(folder, learning_rate=1e30), tmp_path)


def test_minutes_bound_the_training(folder, tmp_path):
    assert train(recipe(folder, steps=10**6, minutes=1e-9), tmp_path).card.recipe.startswith("x: 2 steps")


def test_a_learnt_share_leaves_the_weights_part_of_the_way(folder, model, tmp_path):
    tuning = recipe(folder, network=None, start_from=str(model.folder), freeze_batch_norm=True)
    whole, part = (train_draft(tuning, tmp_path / str(share), learnt_share=share).model for share in (1, 0.25))
    start, whole, part = (load_file(each.weights)["head.outputs.0.bias"] for each in (model, whole, part))
    assert not torch.allclose(start, whole)
    torch.testing.assert_close(part, start.lerp(whole, 0.25))


def test_a_teacher_changes_what_is_learnt(folder, model, tmp_path):
    taught = train(recipe(folder, teacher=str(model.folder)), tmp_path)
    assert taught.card.weights_sha256 != model.card.weights_sha256
    assert load_file(taught.weights).keys() == load_file(model.weights).keys()


def test_known_classes_keep_their_outputs_under_new_numbers(model):
    pixels = torch.rand(1, 64, 64, 3) * 255
    before = load_network(model).layers(pixels)[2][0]
    after = with_classes(model, ["barn", "silo", "shed"]).eval().layers(pixels)[2][0]
    torch.testing.assert_close(after[:, [0, 1, 2, 3, 4, 7, 5]], before)


def test_every_shipped_recipe_is_valid():
    paths = [path for path in WORKFLOWS.rglob("*.yaml") if "\nname:" in "\n" + path.read_text()]
    recipes = [
        (GraderRecipe if "kind" in read_recipe(path) else Recipe).parse(read_recipe(path), path) for path in paths
    ]
    assert len({recipe.name for recipe in recipes}) == len(recipes) > 15


def test_the_papers_schedule_steps_down_at_80k_and_100k():
    paper = Recipe.read(WORKFLOWS / "ssd-cae-paper.yaml")
    rates = [learning_rate(paper, step / paper.steps) for step in (79_999, 80_001, 100_001)]
    assert rates == pytest.approx([1e-3, 1e-4, 1e-5])


@pytest.mark.parametrize("miss_cost", [1, 2])
def test_calibration_finds_the_true_chance_and_the_threshold_the_best_f_score(miss_cost):
    random = np.random.default_rng(0)
    raw = np.sort(random.uniform(0.02, 0.9, 20_000))[::-1]
    chance = calibrated(raw, np.array([1.6, 0.8]))
    curve = Curve(raw, random.random(len(raw)) < chance, 12_000)
    assert fit_line(curve) == pytest.approx((1.6, 0.8), abs=0.08)
    f_score = curve.precision * curve.recall / (miss_cost * curve.precision + curve.recall + 1e-9)
    assert f_score[chance >= best_threshold(curve, miss_cost)][-1] == pytest.approx(f_score.max(), rel=0.005)
