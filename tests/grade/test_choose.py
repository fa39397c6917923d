import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from geodet.grade.buildings import BEFORE, FOOTPRINTS, NONE, from_boxes, from_outlines, on_after, on_before
from geodet.grade.choose import choose
from geodet.grade.footprints import Footprints
from geodet.grade.known import Before, Known, Pictured, Register
from geodet.lonlat import Plane, conform
from geodet.vectors.footprints import identified
from tests.publish.made import JOPLIN, detections, houses, shapes, sighted

HOUSE = np.array([100, 100, 110, 110])
GROUND = (-50, -50, 1600, 400)


def ground(box=GROUND, plane=JOPLIN):
    return conform(shapes(box, plane).geometry.to_numpy())[0]


def earlier(boxes, pictured=GROUND):
    found = sighted(detections(boxes, "undamaged"), ground()).detections
    buildings = from_boxes(found, BEFORE)
    buildings["before_scene"] = buildings["before_label"] = 0
    buildings["before_score"] = found["score"]
    return Before(Register(buildings), Pictured([ground(pictured)]), np.full(3, 0.3))


def chosen(found, footprints=None, before=None, plane=JOPLIN):
    known = Known(None if footprints is None else Footprints(identified(shapes(footprints, plane))), before)
    return choose(sighted(found, ground(plane=plane)), known)


def unmatched(choice):
    return choice.unmatched(np.ones(len(choice.buildings), bool)).tolist()


def dense_town(random):
    """Houses 5 to 8 m wide at a pitch of 9 m, so that a few metres' error reaches the neighbour."""
    centres = np.mgrid[:20, :20].reshape(2, -1).T * 9 + random.uniform(-1, 1, (400, 2))
    half = random.uniform(2.5, 4, (400, 2))
    return np.hstack([centres - half, centres + half])


@settings(max_examples=15)
@given(st.floats(-7, 7), st.floats(-7, 7), st.sampled_from([JOPLIN, Plane(179.9995, -17), Plane(20, 70)]))
def test_shifted_footprints_find_their_own_buildings_in_a_dense_town(east, north, plane):
    random = np.random.default_rng(0)
    boxes = dense_town(random)
    found = detections(boxes + random.normal(0, 0.5, boxes.shape), "damaged", plane)
    choice = chosen(found, boxes + np.array([east, north] * 2), plane=plane)
    assert choice.buildings["box"].tolist() == list(range(400))
    assert not any(unmatched(choice))
    assert np.median(choice.moved_m) == pytest.approx(np.hypot(east, north), abs=0.3)


def test_each_neighbourhood_has_its_own_offset():
    west = dense_town(np.random.default_rng(1))
    east = west + np.array([1000, 0, 1000, 0])
    choice = chosen(detections(np.vstack([west, east]), "damaged"), np.vstack([west + 6, east - 6]))
    assert choice.buildings["box"].tolist() == list(range(800))


@pytest.mark.parametrize("seed", range(3))
def test_before_buildings_are_placed_where_every_house_is_rubble(seed):
    """A third of the houses get no box, and the others up to three, of any size and metres from their middle."""
    random = np.random.default_rng(seed)
    truth = houses(196, spacing=22, size=13)
    heaps = np.repeat(truth[:, :2] + 6.5, random.choice([0, 1, 1, 2, 3, 0], len(truth)), axis=0)
    heaps += random.normal(0, 3, heaps.shape)
    half = random.uniform(3, 10, heaps.shape)
    found = detections(np.hstack([heaps - half, heaps + half]), "destroyed")
    choice = chosen(found, before=earlier(truth + np.array([6, -4, 6, -4])))
    assert len(choice.buildings) == len(truth)
    assert np.abs(JOPLIN.boxes(on_after(choice.buildings)) - truth).mean() < 1


def test_a_lone_footprint_is_matched_within_the_tolerance_and_no_further():
    found = detections([HOUSE], "destroyed")
    assert chosen(found, HOUSE + 9).buildings["box"].tolist() == [0]
    far = chosen(found, HOUSE + 20)
    assert (far.buildings["box"].tolist(), unmatched(far)) == ([NONE], [True])


def test_a_missed_house_does_not_take_its_neighbours_box():
    choice = chosen(detections([HOUSE], "undamaged"), [HOUSE, HOUSE + np.array([11, 0, 11, 0])])
    assert choice.buildings["box"].tolist() == [0, NONE]


def test_one_box_speaks_for_a_whole_terrace():
    terrace = [[x, 0, x + 5, 10] for x in range(0, 30, 5)]
    assert chosen(detections([[0, 0, 30, 10]], "damaged"), terrace).buildings["box"].tolist() == [0] * 6


def test_the_destroyed_wing_of_a_standing_school_is_kept():
    wings = detections([[0, 0, 50, 20], [50, 0, 65, 20], [65, 0, 80, 20]], ["undamaged", "undamaged", "destroyed"])
    choice = chosen(wings, [0, 0, 80, 20])
    assert (choice.buildings["box"].tolist(), unmatched(choice)) == ([0], [False, False, True])


def test_the_after_imagery_stands_in_only_where_the_before_has_no_picture():
    found = detections([HOUSE, HOUSE + 50, HOUSE + 200], "destroyed")
    choice = chosen(found, before=earlier([HOUSE], pictured=(0, 0, 250, 250)))
    assert choice.buildings[["found_in", "box"]].tolist() == [("before", 0), ("after", 2)]
    assert unmatched(choice) == [False, True, False]


def test_the_box_on_a_building_that_the_grader_drops_becomes_unmatched():
    choice = chosen(detections([HOUSE], "destroyed"), before=earlier([HOUSE]))
    assert choice.unmatched(np.array([False])).tolist() == [True]


def test_footprints_come_first_and_have_a_place_on_each_picture():
    truth = houses(25)
    choice = chosen(detections(truth, "damaged"), truth[:20] + 3, earlier(truth - 4))
    assert choice.buildings["found_in"].tolist() == ["footprints"] * 20 + ["before"] * 5
    assert JOPLIN.boxes(on_after(choice.buildings)) == pytest.approx(truth, abs=0.1)
    assert JOPLIN.boxes(on_before(choice.buildings)) == pytest.approx(truth - 4, abs=0.1)
    assert choice.buildings["before_score"] == pytest.approx(0.8)
    assert not any(unmatched(choice))


def test_a_scene_with_no_boxes_and_no_ground_has_no_buildings():
    scene = sighted(detections([], "damaged"), ground())
    blank = type(scene)(scene.footprint, shapely.Polygon(), scene.detections, scene.weak)
    assert not len(choose(blank, Known(Footprints(identified(shapes(HOUSE))), earlier([HOUSE]))).buildings)


@pytest.mark.parametrize("step", [(17, -14), (-29, 3), (0, 13)])
def test_a_whole_scene_that_is_far_off_is_brought_back(step):
    random = np.random.default_rng(0)
    boxes = dense_town(random)
    found = detections(boxes + random.normal(0, 0.5, boxes.shape), "damaged")
    drawn = boxes + np.tile(step, 2)
    for choice in chosen(found, drawn), chosen(found, before=earlier(drawn)):
        assert sorted(choice.buildings["box"].tolist()) == list(range(400))
        assert np.median(choice.moved_m) == pytest.approx(np.hypot(*step), abs=0.3)
        assert not choice.astray


def test_the_part_of_a_map_that_is_right_stays_where_it_is():
    west = dense_town(np.random.default_rng(1))
    east = dense_town(np.random.default_rng(2))[:100] + np.array([1000, 0, 1000, 0])
    choice = chosen(detections(np.vstack([west, east]), "damaged"), np.vstack([west + 20, east]))
    assert choice.buildings["box"].tolist() == list(range(500))


def test_rows_of_equal_houses_are_not_moved_by_a_house():
    truth = houses(100, spacing=20, size=10)
    seen = truth[np.random.default_rng(0).random(len(truth)) < 0.5]
    assert chosen(detections(seen, "damaged"), truth).moved_m.max() < 0.1


def test_outlines_that_no_offset_brings_back_are_astray():
    corners = np.random.default_rng(0).uniform(0, 330, (60, 2))
    truth = np.hstack([corners, corners + 10])
    found = detections(truth, "damaged")
    assert chosen(found, truth + 45).astray == ["footprints"]
    assert chosen(found, truth, earlier(truth + 45)).astray == ["before"]
    assert chosen(found, truth[:10] + 45).astray == []


@pytest.mark.parametrize("plane", [JOPLIN, Plane(179.999, -17)])
def test_a_footprint_is_looked_at_whole_across_180_degrees_and_without_its_far_parts(plane):
    spike = shapely.Polygon([(300, 0), (310, 0), (310, 10), (305.1, 10), (305, 9000), (305, 10), (300, 10)])
    annexed = shapely.MultiPolygon(shapely.box([400, 422, 1400], 0, [420, 430, 1405], 10))
    drawn = conform(shapely.transform(np.array([shapely.box(*HOUSE), spike, annexed]), plane.degrees))
    seen = on_after(from_outlines(np.array(["house", "spike", "annexed"]), FOOTPRINTS, drawn))
    house, spiked, joined = plane.metres(shapely.bounds(seen).reshape(-1, 2)).reshape(-1, 4)
    assert (np.ptp(shapely.bounds(seen)[:, ::2], axis=1) < 0.01).all()
    assert house == pytest.approx(HOUSE, abs=0.01)
    assert spiked[3] - spiked[1] < 510
    assert joined == pytest.approx([400, 0, 430, 10], abs=0.01)


def test_a_before_building_beyond_180_degrees_is_looked_at_where_its_middle_is():
    buildings = from_outlines(np.array(["a"]), BEFORE, np.array([shapely.box(-179.9999, -17, -179.9998, -16.9999)]))
    buildings["inside"][:, 0] += 360
    assert shapely.bounds(on_after(buildings))[0] == pytest.approx([180.0001, -17, 180.0002, -16.9999], abs=1e-7)
