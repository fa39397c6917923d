import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.affinity import rotate

from geodet.boxes import corners
from geodet.detect.scenes import DETECTION, SceneMerger, captures
from tests.detect.planted import assert_once_and_whole, look, plant, windows

# Half-metre pixels at 60 degrees north, where a degree east is half a degree north.
ORIGIN, PIXEL = np.array([10, 60]), np.array([1, 0.5]) / 111_000
WEST, EAST = shapely.box(0, 0, 300, 200), shapely.box(200, 0, 500, 200)


def degrees(shape):
    return shapely.transform(shape, lambda xy: xy * PIXEL + ORIGIN)


def merge(scenes, captured=None, assessed=None):
    """`scenes` holds (footprint, corners of its boxes), in pixels. Returns the boxes' bounds and their scenes."""
    footprints = degrees([footprint for footprint, _ in scenes])
    merger = SceneMerger(footprints, np.array(captured or [np.nan] * len(scenes), float))
    random, pieces = np.random.default_rng(0), []
    for scene, (_, quads) in enumerate(scenes):
        found = np.zeros(len(quads), DETECTION)
        found["corners"], found["scene"] = quads * PIXEL + ORIGIN, scene
        found["score"] = random.uniform(0.4, 1, len(found))
        pieces += [
            merger.add(scene, found),
            merger.finish(scene, (footprints if assessed is None else degrees(assessed))[scene]),
        ]
    merged = np.concatenate(pieces)
    quads = (merged["corners"] - ORIGIN) / PIXEL
    return np.hstack([quads.min(axis=1), quads.max(axis=1)]).round(3), merged["scene"].tolist()


def boxes(*rows):
    return corners(np.array(rows, float).reshape(-1, 4))


@given(st.integers(0, 9999), st.sampled_from([0, 16, 44]), st.sampled_from([50, 400]), st.booleans())
def test_a_building_in_several_files_is_one_feature_even_where_they_only_abut(seed, overlap, largest, dated):
    random = np.random.default_rng(seed)
    planted = plant(random, overlap, largest)
    scenes = [
        (shapely.box(*window), corners(look(planted, window, random).xyxy) + window[:2])
        for window in random.permutation(windows(overlap))
    ]
    found, _ = merge(scenes, random.permutation(len(scenes)).tolist() if dated else None)
    assert_once_and_whole(found, planted, tolerance=4.1)


@pytest.mark.parametrize("angle", [10, 45, 90, 180])
def test_scenes_on_slanted_grids_agree(angle):
    house = shapely.box(230, 80, 270, 116)
    slanted = shapely.get_coordinates(rotate(house, angle))[None, :4]
    found, _ = merge([(WEST, boxes(house.bounds)), (rotate(EAST, angle, house.centroid), slanted)])
    assert len(found) == 1


@pytest.mark.parametrize("step", [1, -1])
def test_the_later_capture_wins_and_a_house_that_has_gone_does_not_stay(step):
    outside, stands, gone = (50, 50, 90, 90), (220, 20, 260, 60), (220, 120, 260, 160)
    scenes = [(WEST, boxes(outside, stands, gone)), (EAST, boxes((222, 20, 262, 60)))]
    found, _ = merge(scenes[::step], [0, 86400][::step])
    assert sorted(found.tolist()) == [list(outside), [222, 20, 262, 60]]


def test_the_earlier_capture_stands_where_the_later_has_no_pixels():
    house = (220, 120, 260, 160)
    found, scene = merge([(WEST, boxes(house)), (EAST, boxes())], [0, 86400], [WEST, shapely.box(200, 0, 500, 100)])
    assert (found.tolist(), scene) == ([list(house)], [0])


def test_a_house_that_one_of_two_simultaneous_scenes_missed_is_kept():
    assert merge([(WEST, boxes((220, 120, 260, 160))), (EAST, boxes())], [5, 5])[1] == [0]


def test_scenes_that_follow_each_other_closely_are_one_capture():
    times = np.array([86400, 3000, np.nan, 0, 6000, 86405])
    np.testing.assert_array_equal(captures(times), [86400, 0, np.nan, 0, 0, 86400])
    assert np.isnan(captures(np.array([np.nan]))).all()
