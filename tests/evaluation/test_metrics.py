from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from geodet.boxes import Boxes
from geodet.evaluation.confusion import confusion
from geodet.evaluation.metrics import FALSE, HIT, IGNORED, VOC_RECALL_STEPS, Curve, accuracy, match
from geodet.labels.labelled import LabelledImage, LabelledSet

CLASSES = ["undamaged", "damaged", "destroyed"]
NOTHING = np.empty((0, 4))


def row_of_boxes(places):
    return np.array([[20 * place, 0, 20 * place + 10, 10] for place in places], float).reshape(-1, 4)


@pytest.mark.parametrize(
    ("table", "precision", "recall", "mean_f1"),
    [
        ([[60, 25, 54], [31, 42, 15], [5, 4, 0]], [62.500, 59.155], [43.165, 47.727], 51.95),
        ([[74, 28, 37], [28, 43, 17], [10, 3, 0]], [66.071, 58.108], [53.237, 48.863], 56.03),
        ([[85, 23, 31], [21, 56, 11], [1, 1, 0]], [79.439, 70.000], [61.151, 63.636], 67.89),
    ],
)
def test_the_ssd_papers_tables_are_reproduced_from_boxes(table, precision, recall, mean_f1):
    label, called = np.array([cell for cell in np.ndindex(3, 3) for _ in range(table[cell[0]][cell[1]])]).T
    labelled, detected = np.flatnonzero(label < 2), np.flatnonzero(called < 2)
    image = LabelledImage(Path(), row_of_boxes(labelled), label[labelled], NOTHING, "")
    found = Boxes(row_of_boxes(detected), np.ones(len(detected)), called[detected])

    result = confusion([found], LabelledSet(["debris", "mild"], [image]))

    assert result.table.tolist() == table
    assert 100 * result.precision == pytest.approx(precision, abs=0.001)
    assert 100 * result.recall == pytest.approx(recall, abs=0.001)
    assert 100 * result.mean_f1 == pytest.approx(mean_f1, abs=0.01)


def test_eleven_point_ap_takes_the_best_precision_at_or_beyond_each_recall():
    curve = Curve(np.array([0.9, 0.8, 0.7, 0.6]), np.array([True, False, True, True]), labels=4)
    assert curve.average_precision(VOC_RECALL_STEPS) == pytest.approx((3 * 1 + 5 * 0.75 + 3 * 0) / 11)


def test_a_duplicate_is_false_and_a_box_in_an_ignored_region_does_not_count():
    image = LabelledImage(Path(), row_of_boxes([0]), np.array([0]), np.array([[15.0, -50, 36, 50]]), "")
    found = Boxes(row_of_boxes([0, 0, 1, 2]), np.array([0.5, 0.9, 0.5, 0.5]), np.zeros(4, int))
    assert match(found, image).tolist() == [FALSE, HIT, IGNORED, FALSE]
    assert confusion([found], LabelledSet(["a"], [image])).table.tolist() == [[1, 0], [2, 0]]


def random_case(seed):
    """Crowded images, where detections compete for labels. No label is `destroyed`."""
    rng = np.random.default_rng(seed)

    def boxes(count, side):
        corner = rng.uniform(0, 120, (count, 2))
        return np.hstack([corner, corner + rng.uniform(side, 2 * side, (count, 2))])

    images, found = [], []
    for labels in (40, 25, 0, 3):
        image = LabelledImage(Path(), boxes(labels, 20), rng.integers(0, 2, labels), boxes(2, 30), "")
        xyxy = np.vstack([np.repeat(image.xyxy, 3, axis=0) + rng.normal(0, 3, (3 * labels, 4)), boxes(10, 20)])
        images.append(image)
        found.append(Boxes(xyxy, rng.random(len(xyxy)), rng.integers(0, 3, len(xyxy))))
    return found, LabelledSet(CLASSES, images)


def pycocotools_aps(found, truth, by_class):
    def record(image, box, label, **more):
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])], **more}

    labels, results = [], []
    for n, (boxes, image) in enumerate(zip(found, truth.images, strict=True)):
        labels += [record(n, *both, iscrowd=0) for both in zip(image.xyxy, image.label, strict=True)]
        labels += [record(n, box, label, iscrowd=1) for box in image.ignored for label in range(3)]
        results += [record(n, boxes.xyxy[k], boxes.label[k], score=boxes.score[k]) for k in range(len(boxes))]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n} for n in range(len(found))],
        "categories": [{"id": n} for n in range(3)],
        "annotations": [label | {"id": n, "area": 1} for n, label in enumerate(labels, 1)],
    }
    coco.createIndex()
    run = COCOeval(coco, coco.loadRes(results), "bbox")
    run.params.iouThrs, run.params.maxDets, run.params.useCats = np.array([0.5]), [10**6], int(by_class)
    run.evaluate()
    run.accumulate()
    return run.eval["precision"][0, :, :, 0, 0].mean(axis=0)


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_equals_pycocotools(seed):
    found, truth = random_case(seed)
    ours, theirs = accuracy(found, truth), pycocotools_aps(found, truth, by_class=True)
    assert ours.per_class == pytest.approx({"undamaged": theirs[0], "damaged": theirs[1]})
    assert ours.mAP == pytest.approx(theirs[:2].mean())
    assert ours.object_AP == pytest.approx(pycocotools_aps(found, truth, by_class=False)[0])


def test_each_event_is_scored_on_its_own_images():
    flood = LabelledImage(Path(), row_of_boxes([0]), np.array([1]), NOTHING, "flood")
    found = [Boxes(flood.xyxy, np.ones(1), flood.label), Boxes.join([])]
    result = accuracy(found, LabelledSet(CLASSES, [flood, replace(flood, event="fire")]))
    assert result.per_event == {"flood": 1, "fire": 0}
