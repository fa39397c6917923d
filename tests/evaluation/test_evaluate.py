import json
import shutil
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import rasterio
from PIL import Image

from geodet.boxes import Boxes
from geodet.evaluation.figures import summarise
from geodet.evaluation.measure import measure, read_truth
from geodet.evaluation.settings import EvaluationSettings
from geodet.inference.models import find_model, write_card
from geodet.labels.coco import write_coco
from geodet.labels.labelled import LabelledImage, LabelledSet
from tests.labels import town


def evaluate(model, folder):
    return measure(read_truth(model, folder), model, EvaluationSettings(inputs=folder))


def test_evaluate_sees_exactly_what_a_run_reports(tmp_path, cli, model):
    """The labels are a run's own detections, on a mirrored scene of nine resampled tiles."""
    scene = town.draw(tmp_path / "town.tif", 0.3, south_up=True)
    summary = json.loads(cli("run", scene, "--model", model, "--workers", 1, "--json", cwd=tmp_path).stdout)
    found = geopandas.read_file(tmp_path / summary["folder"] / "detections.geojson").to_crs(town.CRS)
    with rasterio.open(scene) as raster:
        boxes = found.affine_transform((~raster.transform).to_shapely()).bounds.to_numpy()
    image = LabelledImage(scene, boxes, np.zeros(len(boxes), int), boxes[:0], "")
    write_coco(tmp_path, LabelledSet(["undamaged"], [image]))

    result = evaluate(find_model(model), tmp_path)

    assert len(found) > town.SIDE**2 / 2
    assert result.confusion == {
        "undamaged": {"undamaged": len(found), "(missed)": 0},
        "(false)": {"undamaged": 0, "(missed)": 0},
    }


def test_evaluate_prints_plots_and_records(tmp_path, cli, model):
    folder, model = town.coco_folder(tmp_path / "town", 0.25), shutil.copytree(model, tmp_path / "model")
    options = ["--resolution", 0.25, "--json", "--plots", tmp_path / "plots", "--record", "test"]
    done = cli("evaluate", folder, "--model", model, *options)
    result = json.loads(done.stdout)

    assert result["object_AP"] > 0.8
    assert result["per_class"]["toit arraché"] == 0 and "toit arraché" in done.stderr
    assert result["confusion"]["toit arraché"]["undamaged"] > 0
    assert result["mAP"] == result["per_event"]["storm"] == pytest.approx(result["per_class"]["undamaged"] / 2)
    assert find_model(model).card.accuracy["test"].mAP == result["mAP"]
    assert f"{result['mAP']:.3f}" in cli("models", model).stdout
    for name in "precision-recall.png", "reliability.png":
        assert len(np.unique(Image.open(tmp_path / "plots" / name))) > 10


def test_calibrating_apart_fits_the_card_to_the_labels(tmp_path, cli, model):
    folder = town.coco_folder(tmp_path / "town", classes=["undamaged"])
    fitted = find_model(model).card
    model = shutil.copytree(model, tmp_path / "model")
    write_card(model, fitted.model_copy(update={"calibration": {"undamaged": (1, 0)}, "thresholds": {"undamaged": 1}}))
    cli("evaluate", folder, "--model", model, "--calibrate", "--record", "val")
    assert find_model(model).card == fitted
    assert "shipped" in cli("evaluate", folder, "--calibrate", status=2).stderr


def test_a_ground_model_looks_at_whole_photos(tmp_path, model):
    """The town at 2.5 times the size, which only the scaling of photos brings back to what the model knows."""
    overhead = find_model(model)
    card = overhead.card.model_copy(update={"view": "ground", "resolution_m": None, "input_size": 608})
    folder = town.coco_folder(tmp_path / "town", 0.2, ["undamaged"])
    assert evaluate(replace(overhead, card=card), folder).mAP > 0.8


def test_false_alarms_and_reliability(tmp_path):
    box, nothing = np.array([[0.0, 0, 10, 10]]), np.empty((0, 4))
    cracked = LabelledImage(tmp_path, box, np.array([0]), nothing, "")
    intact = LabelledImage(tmp_path, nothing, np.empty(0, int), nothing, "")
    found = [Boxes(box, np.array([score]), np.array([0])) for score in (0.88, 0.82, 0.15, 0.15, 0.12)]
    reported = [boxes[boxes.score > 0.5] for boxes in found]

    result = summarise(found, reported, LabelledSet(["crack"], [cracked, *[intact] * 4]))

    assert (result.images_without_labels, result.false_alarm_share) == (4, 0.25)
    bands = [(band.low, band.detections, round(band.mean_score, 2), band.precision) for band in result.reliability]
    assert bands == [(0.1, 3, 0.14, 0), (0.8, 2, 0.85, 0.5)]
    assert (result.mAP, result.classes["crack"].precision, result.classes["crack"].recall) == (1, 0.5, 1)
