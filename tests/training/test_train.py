import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from typer.testing import CliRunner

from geodet.cli.app import app
from geodet.errors import DeviceError, OutputError
from geodet.inference.models import find_model
from geodet.training import finetune
from geodet.training.tuning import learnt_share
from tests.labels import town


@pytest.fixture
def train(tmp_path, monkeypatch, model):
    """`geodet train` in this process, with crops small enough to be quick."""
    monkeypatch.setattr(finetune, "CROP", 64)
    torch.set_num_threads(1)  # More only wait for each other on so little.
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(
        app, ["train", *map(str, [*words, "--model", model])], catch_exceptions=False
    )


def test_fine_tuning_learns_the_users_own_class_and_way_of_drawing(tmp_path, train):
    """The user draws each roof with its eaves, too large to match what the model finds."""
    drawn = town.buildings().assign(Class="toit arraché")
    drawn.set_geometry(drawn.buffer(3)).to_crs(4326).to_file("drawn.shp")
    inputs = town.draw(tmp_path / "town.tif", 0.3), "--labels", "drawn.shp"

    printed = train(*inputs, "--steps", 100, "--severity", "Toit arraché")

    tuned = find_model("trained/drawn")
    before, after = next(line for line in printed.stdout.splitlines() if "classes ignored" in line).split()[-2:]
    assert tuned.card.classes == tuned.card.legend.worst_first == ["toit arraché"]
    assert float(before) < 0.3 and float(after) > 0.8
    assert f"{tuned.card.accuracy['val'].per_class['toit arraché']:.3f}" == after
    assert "Une ville dessinée." in tuned.card.training_data and "WARNING" not in printed.stderr
    assert sorted(path.name for path in tuned.folder.iterdir()) == ["card.json", "detector.onnx", "weights.safetensors"]
    with pytest.raises(OutputError, match="already holds a model"):
        train(*inputs)


def test_a_worse_model_says_so_even_if_it_was_interrupted_while_measured(tmp_path, train, monkeypatch, caplog):
    monkeypatch.setattr(finetune, "LEARNING_RATE", 0.1)
    words = town.coco_folder(tmp_path / "town", classes=["undamaged"]), "--steps", 2, "--out", "worse"
    with mock.patch.object(finetune, "detect_images", side_effect=KeyboardInterrupt):
        assert train(*words).exit_code
    printed = train(*words)
    failure = find_model("worse").card.known_failures[0]
    assert failure.startswith("Worse than roofs") and failure in printed.stderr
    assert "ground-level photos, give --model" in caplog.text


def test_another_name_for_a_known_class_is_no_gain_and_nor_is_training_that_the_clock_stops(tmp_path, train):
    folder = town.coco_folder(tmp_path / "town", classes=["no-damage"])
    printed = train(folder, "--minutes", 1e-9, "--out", "renamed")
    before, after = next(line for line in printed.stdout.splitlines() if "no-damage" in line).split()[-2:]
    assert float(before) > 0.8 and float(after) > 0.8
    assert "WARNING: Hardly trained: --minutes stopped it after 2 of 300 steps" in printed.stderr
    assert find_model("renamed").card.meanings["no-damage"].damage is False


@pytest.mark.parametrize(
    ("counts", "share"),
    [
        ({"undamaged": 300, "destroyed": 30}, 1),
        ({"undamaged": 300, "destroyed": 15}, 0.5),
        ({"undamaged": 300, "destroyed": 0}, 0.25),
        ({"no-damage": 300, "minor-damage": 20, "major-damage": 20}, 1),
        ({"undamaged": 300, "tarpaulin": 3}, 1),
        ({"tarpaulin": 300, "destroyed": 3}, 1),
    ],
)
def test_a_known_class_with_too_few_labels_holds_the_model_near_its_start(counts, share, caplog):
    assert learnt_share(find_model("swift").card, SimpleNamespace(counts=counts)) == share
    assert ("Too few labels" in caplog.text) == (share < 1)


@pytest.mark.parametrize("command", ["train", "pretrain"])
def test_without_torch_training_names_the_extra(monkeypatch, command):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(DeviceError, match=r"geodet\[train\]"):
        CliRunner().invoke(app, [command, "labels"], catch_exceptions=False)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("name: a\nstart_from: b\ndata: {c: 1}\nSteps: 5", [], "unknown key `Steps`"),
        ("name: a\nstart_from: b\ndata: {c: 1}\nsteps:", [], "`steps`"),
        ("name: a\nstart_from: b\ndata: {c: 1}", ["--model", "d"], "names its own data and model"),
        ("name: a\nstart_from: b\ndata: {c: 1}", ["--device", "cpuu"], "is not a device"),
        ("", [], "holds no settings"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, cli, text, options, message):
    (tmp_path / "recipe.yaml").write_text(text)
    assert message in cli("train", "recipe.yaml", *options, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "trained").exists()
