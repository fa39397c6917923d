import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geodet.boxes import Boxes
from geodet.detect.tiles import merge_sighted, merge_tiles, sight
from tests.detect.planted import assert_once_and_whole, look, plant, windows

seeds, overlaps = st.integers(0, 9999), st.sampled_from([16, 32, 64])
LEFT, RIGHT = (0, 0, 256, 256), (192, 0, 448, 256)


def tile(window, *rows):
    """A tile that saw rows of (left, top, right, bottom, score, label), in the image's pixels."""
    rows = np.array(rows, float)
    return Boxes(rows[:, :4] - np.tile(window[:2], 2), rows[:, 4], rows[:, 5].astype(int)), window


@given(seeds, overlaps, st.sampled_from([50, 150, 600]), st.sampled_from([0, 1]))
def test_buildings_on_every_seam_and_corner_come_out_once_and_whole(seed, overlap, largest, jitter):
    random = np.random.default_rng(seed)
    planted = plant(random, overlap, largest)
    merged = merge_tiles((look(planted, window, random, jitter), window) for window in windows(overlap))
    assert_once_and_whole(merged.xyxy, planted, tolerance=3 + jitter)


@given(seeds, overlaps, st.floats(-1, 2))
def test_close_neighbours_all_survive(seed, overlap, gap):
    random = np.random.default_rng(seed)
    pitch = random.uniform(20, 40, 2)
    corner = np.mgrid[:18, :18].reshape(2, -1).T * pitch + random.uniform(10, 40, 2)
    planted = np.hstack([corner, corner + pitch - gap])
    merged = merge_tiles((look(planted, window, random), window) for window in windows(overlap))
    assert_once_and_whole(merged.xyxy, planted, tolerance=3)


@given(seeds)
def test_the_order_of_boxes_does_not_matter_even_with_equal_scores(seed):
    random = np.random.default_rng(seed)
    planted = plant(random, 64, 300)
    seen = np.concatenate([sight(look(planted, at, random, 2), at, view) for view, at in enumerate(windows(64))])
    seen["score"] = 0.5
    assert np.array_equal(merge_sighted([seen]).xyxy, merge_sighted([random.permutation(seen)]).xyxy)


def test_a_cut_box_loses_to_a_whole_one_of_another_class():
    merged = merge_tiles([tile(LEFT, (240, 50, 256, 90, 0.9, 2)), tile(RIGHT, (241, 51, 290, 89, 0.5, 0))])
    assert (merged.xyxy.tolist(), merged.label.tolist()) == ([[241, 51, 290, 89]], [0])


def test_a_weak_whole_box_neither_deletes_nor_stretches_a_confident_cut_one():
    merged = merge_tiles([tile(LEFT, (220, 50, 256, 90, 0.875, 2)), tile(RIGHT, (200, 20, 350, 200, 0.02, 0))])
    assert (merged.xyxy.tolist(), merged.score.tolist()) == ([[220, 50, 256, 90]], [0.875])


def test_a_shed_survives_inside_the_box_of_a_cut_warehouse():
    left, right = (
        tile(LEFT, (100, 50, 256, 200, 0.9, 0)),
        tile(RIGHT, (192, 50, 400, 200, 0.8, 0), (200, 55, 215, 70, 0.5, 0)),
    )
    assert merge_tiles([left, right]).xyxy.tolist() == [[200, 55, 215, 70], [100, 50, 400, 200]]
