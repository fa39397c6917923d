import shutil
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest

from geodet.lonlat import Plane
from geodet.publish.record import Source
from tests.index.made import MAY, ids, run, standing, survey
from tests.publish.made import detections, houses, published, record, shapes

STREET = np.array([(x, 10, x + 10, 20) for x in (10, 60, 110, 160, 210, 260)], float)
WEST, EAST = (0, 0, 150, 300), (150, 0, 300, 300)


def test_the_later_capture_stands_even_if_it_was_run_first_and_found_nothing(index, tmp_path):
    run(tmp_path, "new", STREET[3:4], ground=EAST, day=9)
    assert ids(index) == ["new-0"]
    run(tmp_path, "old", STREET)
    assert ids(index) == ["new-0", "old-0", "old-1", "old-2"]


def test_of_two_runs_on_one_image_the_later_stands_up_to_its_very_edge(index, tmp_path):
    run(tmp_path, "b", [(0, 0, 8, 8), (292, 100, 300, 110), *STREET])
    run(tmp_path, "a", STREET[:1])
    assert ids(index) == ["a-0"]


def test_ground_that_failed_or_was_empty_hides_nothing(index, tmp_path):
    run(tmp_path, "old", STREET)
    thirds = [(0, 0, 100, 300), (100, 0, 200, 300), (200, 0, 300, 300)]
    coverage = shapes(thirds, scene=["a.tif"] * 3, status=["failed", "empty", "assessed"])
    run(tmp_path, "new", STREET[4:], day=2, coverage=coverage)
    assert ids(index) == ["new-0", "new-1", "old-0", "old-1", "old-2", "old-3"]


def test_a_house_on_the_edge_of_a_newer_run_is_neither_doubled_nor_lost(index, tmp_path):
    run(tmp_path, "old", [(143, 10, 155, 20), (145, 50, 157, 60), (133, 10, 143.5, 20)])
    run(tmp_path, "new", [(150, 10, 155, 20)], ground=EAST, day=2)
    assert ids(index) == ["new-0", "old-1", "old-2"]


def test_files_of_one_flight_run_one_by_one_lose_only_duplicates(index, tmp_path):
    run(tmp_path, "first", STREET[:3], day=1)
    run(tmp_path, "next", STREET[2:4], day=1 + 5 / 1440)
    assert ids(index) == ["first-0", "first-1", "next-0", "next-1"]


def test_a_run_of_several_dates_is_weighed_scene_by_scene(index, tmp_path):
    late = MAY + timedelta(days=8)
    sources = [Source("west.tif", "west.tif", MAY), Source("east.tif", "east.tif", late)]
    coverage = shapes([WEST, EAST], scene=["west.tif", "east.tif"], status=["assessed"] * 2)
    found = detections(STREET, "damaged").assign(datetime=[MAY] * 3 + [late] * 3)
    published(tmp_path, [found], record(coverage=coverage, sources=sources))
    run(tmp_path, "between", STREET, day=5)
    assert ids(index) == ["between-0", "between-1", "between-2", "d3", "d4", "d5"]


@pytest.mark.parametrize("order", [1, -1])
def test_dated_and_undated_runs_remove_only_duplicates_and_never_damage(index, tmp_path, order):
    runs = [
        ("dated", STREET[:4], ["destroyed", "destroyed", "undamaged", "damaged"], 1),
        ("undated", STREET[1:5], ["undamaged", "destroyed", "destroyed", "damaged"], None),
    ]
    for name, boxes, classes, day in runs[::order]:
        run(tmp_path, name, boxes, classes, day=day)
    assert ids(index) == ["dated-0", "dated-1", "dated-3", "undated-1", "undated-3"]
    assert ids(index, "datetime IS NULL") == ids(index, datetime="2011-05-09") == ["undated-1", "undated-3"]


def test_an_undated_run_gives_way_to_its_repeats_with_or_without_a_date(index, tmp_path):
    run(tmp_path, "first", STREET, day=None)
    run(tmp_path, "stricter", STREET[:2], day=None)
    assert ids(index) == ["stricter-0", "stricter-1"]
    run(tmp_path, "dated", STREET[:2])
    assert ids(index) == ["dated-0", "dated-1"]


def test_footprints_that_are_blank_or_on_one_spot_appear_once(index, tmp_path):
    footprints = shapes([STREET[0]] * 2 + [STREET[5]] * 4, number=range(6))
    footprints.loc[4:, "geometry"] = None
    run(tmp_path, "a", [], ground=WEST, footprints=footprints)
    second = run(tmp_path, "b", [], ground=(100, 100, 200, 200), day=2, footprints=footprints)
    assert sorted(each["number"] for each in standing(index)) == list(range(6))
    shutil.rmtree(second.path)
    assert sorted(each["number"] for each in standing(index)) == list(range(6))


def test_removing_a_run_brings_back_only_what_no_other_hides(index, tmp_path):
    run(tmp_path, "first", STREET)
    run(tmp_path, "second", STREET[3:], ground=EAST, day=2)
    third = run(tmp_path, "third", STREET[:1], day=3)
    assert ids(index) == ["third-0"]
    shutil.rmtree(third.path)
    assert ids(index) == ["first-0", "first-1", "first-2", "second-0", "second-1", "second-2"]


@pytest.mark.parametrize("days", [(1, 2, 3), (3, 2, 1)])
def test_runs_that_share_a_footprint_file_give_each_footprint_once_with_its_grade(index, tmp_path, days):
    footprints = shapes(STREET, number=range(6))
    for part, (day, grade) in enumerate(zip(days, ["damaged", "destroyed", "undamaged"], strict=True)):
        ground = (50 * part, 0, 50 * part + 50, 300)
        run(tmp_path, grade, STREET[part : part + 1], [grade], ground, day, footprints=footprints)
    grades = sorted((each["number"], each["class"]) for each in standing(index))
    assert grades == list(enumerate(["damaged", "destroyed", "undamaged", *["not_assessed"] * 3]))


def test_a_detection_on_no_footprint_is_served_beside_the_footprints(index, tmp_path):
    run(tmp_path, "a", STREET[1:3], ["destroyed"], footprints=shapes(STREET[:2], name=["Ayuntamiento", "École"]))
    assert Counter((each["name"], each["class"]) for each in standing(index)) == {
        ("Ayuntamiento", "not_detected"): 1,
        ("École", "destroyed"): 1,
        (None, "destroyed"): 1,
    }


def test_surveys_and_other_collections_hide_nothing(index, tmp_path):
    run(tmp_path, "a", STREET)
    run(tmp_path, "b", STREET, day=2, collection="other")
    survey(tmp_path, "photos", [(15, 15), None])
    assert ids(index) == [f"a-{n}" for n in range(6)]
    assert not index.problems


def test_across_180_degrees(index, tmp_path):
    fiji = Plane(179.9995, -16.8)  # the line runs 53 m east of the origin
    town = houses(36, spacing=20, size=12)
    run(tmp_path, "old", town, plane=fiji)
    run(tmp_path, "new", town[town[:, 1] < 60], ground=(0, 0, 300, 60), plane=fiji, day=2)
    assert Counter(each["run_id"] for each in standing(index)) == {"old": 18, "new": 18}
    assert len(ids(index, bbox="179.9,-17,-179.9,-16")) == len(ids(index, bbox="179.9,-17,180.1,-16")) == 36
    assert len(ids(index, bbox="-180,-17,-179.9,-16")) == 24
    assert ids(index, bbox="-179,-17,179,-16") == []
