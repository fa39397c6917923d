import numpy as np
import pytest

from geodet.boxes import iou
from geodet.survey.looks import detect_photo, detect_whole
from tests.survey.made import CLASSES, wall


def names(boxes):
    return sorted(CLASSES[label] for label in boxes.label)


@pytest.mark.parametrize("size", [(224, 224), (800, 450), (300, 1200)])
def test_a_small_photo_gets_boxes_in_its_own_pixels(detector, size):
    boxes = detect_photo(detector, wall(*size, [("spalling", 40, 60, 140, 200)]))
    assert boxes.xyxy.tolist() == [pytest.approx([40, 60, 140, 200], abs=3)]


def test_a_hairline_and_a_collapse_are_each_found_once_in_a_12_mp_photo(detector):
    """The hairline crosses several tiles and vanishes from the whole look; the spalling shows in both."""
    damage = [("collapse", 1500, 200, 3800, 2000), ("crack", 700, 400, 704, 2700), ("spalling", 850, 2200, 3000, 2800)]
    photo = wall(4000, 3000, damage)
    assert names(detect_whole(detector, photo)) == ["collapse", "spalling"]
    boxes = detect_photo(detector, photo)
    assert names(boxes) == ["collapse", "crack", "spalling"]
    for name, *box in damage:
        assert iou(boxes.xyxy[boxes.label == CLASSES.index(name)], np.array(box)) > 0.6


def test_tiles_need_more_evidence_than_the_whole_look(detector):
    detector._runtime.score = 0.55
    photo = wall(4000, 3000, [("crack", 700, 400, 704, 700), ("spalling", 2000, 2000, 2600, 2600)])
    assert names(detect_photo(detector, photo)) == ["spalling"]
    assert names(detect_photo(detector, photo, 0.05)) == ["crack", "spalling"]


@pytest.mark.parametrize("size", [(1, 1), (9000, 2), (3, 2000)])
def test_any_shape_of_photo_is_examined(detector, size):
    assert len(detect_photo(detector, wall(*size))) == 0
