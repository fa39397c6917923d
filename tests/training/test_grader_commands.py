"""`geodet train`, `evaluate` and `models` with a grader that has learnt the drawn town's two colours of roof."""

import json
import shutil

import pytest
import torch
from typer.testing import CliRunner

from geodet.cli.app import app
from geodet.errors import InputError
from geodet.inference.grader_card import Weighing
from geodet.inference.models import find_grader
from tests.labels import town
from tests.publish.schemas import validate  # noqa: F401

RECIPE = """\
kind: grader
name: colours
data:
  - {{path: {town}, resolution_m: 0.5}}
  - {{path: {town}, resolution_m: 0.5, held_out: 1}}
glance: &network
  name: glance
  network: {{backbone: residual, side: 32, margin_m: 2}}
  augment: {{colour: 0, sensor: 0}}
  batch: 16
close: *network
"""


def geodet(*words):
    torch.set_num_threads(1)  # More only wait for each other on so little.
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return town.coco_folder(tmp_path_factory.mktemp("labelled") / "town", classes=["undamaged", "destroyed"])


@pytest.fixture(scope="module")
def grader(labelled):
    recipe = labelled.with_name("colours.yaml")
    recipe.write_text(RECIPE.format(town=labelled))
    geodet("train", recipe, "--steps", 40, "--out", labelled.with_name("colours"))
    return labelled.with_name("colours")


def test_a_recipe_gives_a_finished_grader_whose_evidence_is_weighed(grader):
    card = find_grader(grader).card
    assert card.recipe.count("40 steps") == 2
    assert card.accuracy["val"].mean_F1 > 0.9
    assert card.weighing != Weighing()
    assert {path.name for path in grader.iterdir()} == {"card.json", "weights.safetensors", "glance.onnx", "close.onnx"}


def test_evaluate_scores_other_names_as_the_graders_own_and_records(grader, tmp_path):
    folder = town.coco_folder(tmp_path / "town", classes=["no-damage", "Collapsed"])
    grader = shutil.copytree(grader, tmp_path / "grader")
    result = json.loads(
        geodet("evaluate", folder, "--model", grader, "--calibrate", "--record", "test", "--json").stdout
    )
    assert result["buildings"] == town.SIDE**2
    assert sum(result["confusion"]["destroyed"].values()) == 29
    assert result["confusion"]["destroyed"]["destroyed"] > 25
    assert find_grader(grader).card.accuracy["test"].mean_F1 == result["mean_F1"] > 0.9
    assert f"{result['mean_F1']:.3f}" in geodet("models", grader).stdout


def test_evaluate_refuses_a_class_that_it_cannot_score_and_a_before_folder_without_twins(grader, labelled, tmp_path):
    with pytest.raises(InputError, match="has the class `toit arraché`"):
        geodet("evaluate", town.coco_folder(tmp_path / "town"), "--model", grader)
    with pytest.raises(InputError, match=r"X_before\.tif"):
        geodet("evaluate", labelled, "--model", grader, "--before", tmp_path)


def test_a_graders_stac_item_is_valid(grader, tmp_path, validate):  # noqa: F811
    geodet("models", grader, "--stac", tmp_path)
    validate(tmp_path / "colours/colours.json")


def test_fine_tuning_teaches_a_grader_the_users_classes_at_the_imagerys_resolution(grader, tmp_path, monkeypatch):
    """The user has a class of their own for the roofs that the grader calls destroyed."""
    monkeypatch.setattr("geodet.training.finetune_grader.LEARNING_RATE", 3e-3)
    drawn = town.buildings().replace({"toit arraché": "tarpaulin"})
    drawn.to_file(tmp_path / "drawn.gpkg")
    options = ["--model", grader, "--severity", "undamaged,tarpaulin", "--steps", 20, "--out", tmp_path / "mine"]

    printed = geodet("train", town.draw(tmp_path / "town.tif", 0.3), "--labels", tmp_path / "drawn.gpkg", *options)

    rows = {line.split()[0]: line.split()[-2:] for line in printed.stdout.splitlines()}
    assert float(rows["undamaged"][0]) > 0.9 and float(rows["undamaged"][1]) > 0.9
    assert rows["tarpaulin"][0] == "-" and float(rows["tarpaulin"][1]) > 0.8
    assert "--grader" in printed.stdout
    card = find_grader(tmp_path / "mine").card
    assert card.legend.worst_first == ["tarpaulin"]
    assert card.weighing.after == find_grader(grader).card.weighing.after
