from dataclasses import replace

import numpy as np
import pytest
import shapely
from shapely.affinity import rotate, translate

from tests.detect.planted import assert_once_and_whole, look, plant, windows
from tests.detect.scenes import CLASSES, FIJI, OSLO, Scene, random_scenes, settled, standing

WEST, EAST, ALL = (0, 0, 150, 100), (100, 0, 250, 100), (0, 0, 250, 100)
HOUSE, NEXT_DOOR = (110, 10, 122, 20), (110, 60, 122, 70)
FOOTPRINT = {"building_id": "f", "found_in": "footprints"}


def fate(scenes, building_id):
    return settled(scenes).set_index("building_id").loc[building_id]


def test_no_scene_one_scene_and_scenes_with_nothing_in_them():
    assert standing(Scene("a", WEST, [(HOUSE, "damaged"), (HOUSE, "destroyed")])) == ["a0", "a1"]
    assert standing(Scene("a", WEST), Scene("b", EAST, hours=3)) == []
    assert standing(Scene("a", WEST, [((5, 5, 15, 15), "damaged")]), Scene("b", EAST, [(HOUSE, "damaged")])) == [
        "a0",
        "b0",
    ]


def test_a_surely_later_picture_of_the_building_removes_its_damage_and_says_so():
    scenes = [Scene("old", WEST, [(HOUSE, "destroyed")], 10), Scene("new", EAST, [(HOUSE, "undamaged")], 11)]
    assert standing(*scenes) == ["new0"]
    removal = fate(scenes, "old0")[["why", "superseded_by", "superseded_by_id", "damage_removed"]]
    assert removal.tolist() == ["later_picture", "new", "new0", True]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"hours": 10}, {"hours": 10.9}),
        ({"hours": 10}, {"hours": 500, "sure": False}),
        ({"hours": 10, "sure": False}, {"hours": 20}),
        ({"hours": 10}, {}),
        ({}, {"hours": 10}),
        ({}, {}),
    ],
)
def test_damage_stands_against_any_picture_that_is_not_surely_later(old, new):
    scenes = [Scene("old", WEST, [(HOUSE, "destroyed")], **old), Scene("new", EAST, [(HOUSE, "undamaged")], **new)]
    assert standing(*scenes) == ["old0"]
    assert not settled(scenes)["damage_removed"].any()


def test_a_sure_date_overrules_a_tag_that_is_older_in_any_time_zone():
    old = Scene("old", WEST, [(HOUSE, "destroyed")], 10, sure=False)
    assert standing(old, Scene("new", EAST, [(HOUSE, "undamaged")], 34)) == ["new0"]


@pytest.mark.parametrize("sure", [True, False])
def test_a_later_picture_that_shows_nothing_removes_an_intact_house_but_no_damage(sure):
    scenes = [
        Scene("old", WEST, [(HOUSE, "destroyed"), (NEXT_DOOR, "undamaged"), ((5, 5, 15, 15), "undamaged")], 10),
        Scene("new", EAST, [], 100, sure),
    ]
    assert standing(*scenes) == ["old0", "old2"]
    assert fate(scenes, "old1")[["why", "superseded_by", "damage_removed"]].tolist() == ["not_seen_later", "new", False]


@pytest.mark.parametrize("plane", [OSLO, FIJI])
def test_stray_ruins_go_only_where_a_street_is_surely_shown_mended_and_free_of_damage(plane):
    ruin, stray, far = (20, 10, 32, 20), (60, 30, 68, 38), (200, 30, 208, 38)
    old = Scene("old", ALL, [(ruin, "destroyed"), (stray, "destroyed"), (far, "destroyed")], 1)
    rebuilt = Scene("new", ALL, [(ruin, "undamaged")], 900)
    assert standing(old, rebuilt, plane=plane) == ["new0", "old2"]
    assert fate([old, rebuilt], "old1")[["why", "damage_removed"]].tolist() == ["street_intact", True]

    still_damaged = replace(rebuilt, seen=[*rebuilt.seen, ((90, 60, 100, 70), "damaged")])
    always_intact = replace(rebuilt, seen=[((40, 50, 50, 60), "undamaged")])
    for later in (still_damaged, always_intact, replace(rebuilt, sure=False)):
        assert "old1" in standing(old, later, plane=plane)


@pytest.mark.parametrize("found_in", ["footprints", "before"])
def test_a_known_buildings_cleared_lot_stays_destroyed_when_its_neighbour_is_mended(found_in):
    mended = (20, 10, 32, 20)
    lot = (60, 30, 68, 38)
    known = {"found_in": found_in}
    old = Scene("old", ALL, [(mended, "destroyed", known), (lot, "destroyed", known)], 1)
    new = Scene("new", ALL, [(mended, "undamaged", known), (lot, "not_detected", known)], 900)
    assert standing(old, new) == ["new0", "old1"]


def test_capture_times_do_not_chain():
    first = Scene("a", ALL, [(HOUSE, "destroyed")], 10)
    last = Scene("c", ALL, [(HOUSE, "undamaged")], 11 + 2 / 3)
    assert standing(first, Scene("b", ALL, [], 10 + 5 / 6), last) == standing(first, last) == ["c0"]
    assert standing(first, Scene("b", ALL, [(HOUSE, "damaged")], 10 + 5 / 6), last) == ["b0"]


def test_two_later_files_that_abut_show_the_ground_between_them():
    halves = [Scene("w", (0, 0, 116, 100), [], 30), Scene("e", (116, 0, 250, 100), [], 30)]
    assert standing(Scene("old", ALL, [(HOUSE, "undamaged")], 1), *halves) == []
    assert standing(Scene("old", ALL, [(HOUSE, "undamaged")], 1), halves[0]) == ["old0"]


def test_ruins_that_a_later_picture_boxes_otherwise_are_not_counted_twice():
    old = Scene("old", ALL, [((110, 10, 118, 20), "destroyed"), ((118, 10, 126, 20), "destroyed")], 1)
    assert standing(old, Scene("new", ALL, [((114, 12, 124, 22), "destroyed")], 30)) == ["new0"]


def test_a_later_shed_does_not_clear_a_warehouse():
    old = Scene("old", ALL, [((100, 10, 160, 60), "destroyed")], 1)
    assert standing(old, Scene("new", ALL, [((110, 20, 115, 25), "undamaged")], 30)) == ["new0", "old0"]


def test_houses_that_one_scene_tells_apart_stay_apart():
    terrace = Scene("a", WEST, [((110, 10, 130, 20), "damaged")])
    houses = Scene("b", EAST, [((110, 10, 121, 20), "undamaged"), ((121, 10, 130, 20), "undamaged")])
    assert standing(terrace, houses) == ["a0", "b1"]


def test_neighbours_in_a_slanted_terrace_are_not_one_building():
    row = [rotate(shapely.box(110, y, 134, y + 5), 45, (120, 50)) for y in (45, 50)]
    assert standing(Scene("a", ALL, [(row[0], "damaged")]), Scene("b", ALL, [(row[1], "damaged")])) == ["a0", "b0"]


@pytest.mark.parametrize("angle", [10, 45, 90, 180])
def test_scenes_on_slanted_grids_agree(angle):
    house = shapely.box(115, 40, 135, 58)
    slanted = Scene("b", rotate(shapely.box(*EAST), angle, house.centroid), [(rotate(house, angle), "damaged")])
    assert len(standing(Scene("a", WEST, [(house, "damaged")]), slanted)) == 1


def test_a_sliver_loses_to_a_whole_view_unless_it_is_the_later():
    whole = Scene("whole", EAST, [((146, 10, 160, 20), "undamaged")], 5)
    sliver = Scene("sliver", WEST, [((146, 10, 150, 20), "destroyed", {"score": 0.99})], 5)
    assert standing(whole, sliver) == ["whole0"]
    assert fate([whole, sliver], "sliver0")[["why", "damage_removed"]].tolist() == ["cut", True]

    later = fate([whole, replace(sliver, hours=30)], "sliver0")
    assert later["stands"] and later["joined"]
    assert later["geometry"].bounds == pytest.approx((146, 10, 160, 20), abs=0.01)


@pytest.mark.parametrize("plane", [OSLO, FIJI])
def test_the_pieces_of_an_outline_are_joined_into_its_shape(plane):
    house = translate(shapely.Polygon([(0, 0), (30, 0), (30, 8), (10, 8), (10, 20), (0, 20)]), 45, 10)
    grounds = shapely.box(0, 0, 50, 100), shapely.box(50, 0, 100, 100)
    scenes = [Scene(name, ground, [(house & ground, "damaged")]) for name, ground in zip("ab", grounds, strict=True)]
    (outline,) = settled(scenes, plane).query("stands")["geometry"]
    assert (outline.buffer(0.001) ^ house).area < 0.5


@pytest.mark.parametrize("seed", range(12))
def test_a_building_in_several_files_is_one_feature_even_where_they_only_abut(seed):
    random = np.random.default_rng(seed)
    overlap = [0, 16, 44][seed % 3]
    planted = plant(random, overlap, largest=[50, 400][seed % 2])
    scenes = []
    for number, window in enumerate(windows(overlap)):
        boxes = look(planted, window, random)
        places = (boxes.xyxy + np.tile(window[:2], 2)) / 2
        seen = [(place, CLASSES.names[label]) for place, label in zip(places, boxes.label, strict=True)]
        scenes.append(Scene(f"{number}-", window / 2, seen, random.choice([None, 1, 1.5])))
    found = shapely.bounds(settled(scenes, [OSLO, FIJI][seed // 6]).query("stands")["geometry"])
    assert_once_and_whole(found * 2, planted, tolerance=4.1)


@pytest.mark.parametrize(
    ("old", "new", "stands"),
    [
        ("damaged", "not_assessed", "old"),
        ("damaged", "not_detected", "old"),
        ("undamaged", "not_detected", "new"),
        ("not_detected", "not_assessed", "old"),
        ("not_assessed", "not_detected", "new"),
        ("destroyed", "damaged", "new"),
    ],
)
def test_a_footprint_stands_once(old, new, stands):
    scenes = [Scene("old", ALL, [(HOUSE, old, FOOTPRINT)], 1), Scene("new", ALL, [(HOUSE, new, FOOTPRINT)], 30)]
    assert settled(scenes).query("stands")["scene"].tolist() == [stands]


def test_one_id_is_one_building_when_shifted_or_blank_and_two_ids_on_one_spot_are_two():
    def seen(shift):
        places = {"shifted": (110 + shift, 60, 115 + shift, 65), "blank": None, "twin1": HOUSE, "twin2": HOUSE}
        return [(place, "damaged", FOOTPRINT | {"building_id": name}) for name, place in places.items()]

    assert standing(Scene("a", ALL, seen(0)), Scene("b", ALL, seen(9))) == ["blank", "shifted", "twin1", "twin2"]


def test_an_unmatched_box_never_displaces_a_building():
    unmatched = {"found_in": "unmatched"}
    building = Scene("a", ALL, [(HOUSE, "damaged", FOOTPRINT)], 1)
    assert standing(building, Scene("b", ALL, [(HOUSE, "destroyed", unmatched)], 30)) == ["b0", "f"]
    assert standing(building, Scene("b", ALL, [(HOUSE, "damaged", unmatched)], 1)) == ["f"]


def test_running_a_scene_again_replaces_its_result_and_its_date():
    other = Scene("other", ALL, [(NEXT_DOOR, "undamaged")], 5)
    first = Scene("first", ALL, [(HOUSE, "destroyed")], 900, options={"scene_id": "x", "made": 1})
    again = Scene("again", (500, 0, 600, 100), [], 1, options={"scene_id": "x", "made": 2})
    assert standing(other, first) == ["first0"]
    assert standing(other, first, again) == ["other0"]
    assert fate([first, again], "first0")["why"] == "rerun"


def test_running_part_of_a_scene_again_replaces_that_part():
    first = Scene("first", ALL, [(HOUSE, "destroyed"), ((5, 5, 15, 15), "destroyed")], options={"scene_id": "x"})
    assert standing(first, Scene("part", EAST, options={"scene_id": "x", "made": 2, "whole": False})) == ["first1"]


@pytest.mark.parametrize(
    ("ground", "hours", "name", "left"),
    [(ALL, 1, "b/a.tif", []), (ALL, None, "a.tif", []), (ALL, 2, "a.tif", ["a0"]), (ALL, 1, "b.tif", ["a0"])],
)
def test_a_scene_of_format_1_is_known_again_by_its_name_and_date(ground, hours, name, left):
    old = Scene("a", ALL, [(HOUSE, "destroyed")], 1, options={"scene_id": "", "name": "a.tif"})
    assert standing(old, Scene("b", ground, [], hours, options={"name": name, "made": 1})) == left


@pytest.mark.parametrize("seed", range(20))
def test_any_scenes_give_the_same_buildings_in_any_order_and_damage_is_never_lost_unlisted(seed):
    random = np.random.default_rng(seed)
    plane = [OSLO, FIJI][seed % 2]
    scenes = random_scenes(random, random.integers(2, 7))
    shuffled = []
    for position in random.permutation(len(scenes)):
        scene = scenes[position]
        named = [
            (place, name, more | {"building_id": f"{scene.name}{n}"})
            for n, (place, name, more) in enumerate(scene.seen)
        ]
        shuffled.append(replace(scene, seen=named[::-1]))
    one, other = (
        settled(order, plane).drop(columns="visit").set_index("building_id").sort_index()
        for order in (scenes, shuffled)
    )
    assert one.astype(str).equals(other.astype(str))

    damage = one[~one["stands"] & (one["class"] != "undamaged") & ~one["damage_removed"]]
    heirs = one.loc[damage["superseded_by_id"]]
    assert heirs["stands"].all()
    assert (heirs["class"].map(CLASSES.rank).to_numpy() >= damage["class"].map(CLASSES.rank).to_numpy()).all()
    assert set(one[one["damage_removed"]]["why"]) <= {"later_picture", "street_intact", "cut"}
    if not any(scene.sure and scene.hours for scene in scenes):
        assert set(one[one["damage_removed"]]["why"]) <= {"cut"}
