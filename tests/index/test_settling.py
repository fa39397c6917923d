"""What stands in a collection as runs come and go. tests/detect/test_standing.py has the cases of the rule itself."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import shapely

from geodet.detect.standing import settle
from geodet.index import settling
from geodet.index.buildings import layer
from geodet.index.selection import Query
from geodet.lonlat import Plane
from geodet.publish.folder import find_runs
from tests.detect.scenes import FIJI, random_scenes
from tests.index.made import ids, run, standing
from tests.publish.made import JOPLIN, houses, shapes, surveyed

STREET = np.array([(x, 10, x + 10, 20) for x in (10, 60, 110, 160, 210, 260)], float)
WEST, EAST = (0, 0, 150, 300), (150, 0, 300, 300)
INTACT = ["undamaged"]


def described(index):
    with index.reading() as connection:
        return layer(connection, "storm")


def removed(index):
    with index.reading() as connection:
        live = layer(connection, "storm")
        rows, _ = live.select_removed(connection, Query()).page(connection, 100, None)
        return [each["properties"] for each in live.removals(rows)]


def test_the_later_capture_stands_even_if_it_was_run_first_and_its_removals_are_listed(index, tmp_path):
    new = run(tmp_path, "new", STREET[4:5], INTACT, ground=(150, 0, 240, 300), day=9)
    assert ids(index) == ["new-0"]
    run(tmp_path, "old", STREET)
    assert ids(index) == ["new-0", "old-0", "old-1", "old-2", "old-5"]
    (removal,) = removed(index)
    assert (removal["id"], removal["why"], removal["superseded_by_id"]) == ("old-4", "later_picture", "new-0")
    assert described(index).counts == {"undamaged": 2, "damaged": 1, "destroyed": 2}
    assert described(index).damage_removed == 1
    shutil.rmtree(new.path)
    assert (len(ids(index)), removed(index), described(index).damage_removed) == (6, [], 0)
    assert described(index).counts == {"undamaged": 2, "damaged": 2, "destroyed": 2}


def test_a_street_that_is_shown_intact_is_cleared_and_comes_back(index, tmp_path):
    run(tmp_path, "ruin", [(100, 10, 110, 20)], ["destroyed"], ground=(0, 0, 112, 300))
    mended = run(tmp_path, "mended", [(140, 10, 150, 20)], ["destroyed"], ground=(138, 0, 300, 300))
    run(tmp_path, "new", [(140, 10, 150, 20)], INTACT, day=200)
    assert {each["id"]: each["why"] for each in removed(index)} == {
        "ruin-0": "street_intact",
        "mended-0": "later_picture",
    }
    shutil.rmtree(mended.path)
    assert ids(index) == ["new-0", "ruin-0"]


def test_a_scene_that_is_run_again_replaces_its_result_wherever_that_lay(index, tmp_path):
    footprints = shapes([STREET[0], (400, 10, 410, 20)], number=range(2))
    run(tmp_path, "misplaced", STREET, scene_id="x", footprints=footprints, plane=JOPLIN)
    before = len(standing(index))
    again = run(tmp_path, "corrected", STREET[:1], scene_id="x", plane=Plane(10, 60))
    assert [each["run_id"] for each in standing(index)] == ["corrected"]
    shutil.rmtree(again.path)
    assert len(standing(index)) == before == 7


def test_runs_that_overlap_and_share_no_building_both_stand(index, tmp_path):
    run(tmp_path, "a", STREET[:1], ground=(0, 0, 200, 300), day=None)
    second = run(tmp_path, "b", [(140, 200, 150, 210)], ground=(100, 0, 300, 300), day=None)
    run(tmp_path, "nothing", [], day=None)
    assert (ids(index), index.problems) == (["a-0", "b-0"], {})
    shutil.rmtree(second.path)
    assert ids(index) == ["a-0"]


def test_ground_that_failed_or_was_empty_hides_nothing(index, tmp_path):
    run(tmp_path, "old", STREET, INTACT)
    thirds = [(0, 0, 100, 300), (100, 0, 200, 300), (200, 0, 300, 300)]
    coverage = shapes(thirds, scene=["a.tif"] * 3, status=["failed", "empty", "assessed"])
    run(tmp_path, "new", STREET[5:], day=2, coverage=coverage)
    assert ids(index) == ["new-0", "old-0", "old-1", "old-2", "old-3"]


def test_pieces_in_two_runs_are_joined_and_part_again(index, tmp_path):
    def areas():
        with index.reading() as connection:
            tables = list(layer(connection, "storm").pieces(connection, Query()))[1:]
        return [(row.area_m2, round(JOPLIN.project([row.geometry])[0].area)) for row in tables[0].itertuples()]

    runs = [
        run(tmp_path, "west", [(140, 10, 150, 20)], ground=WEST),
        run(tmp_path, "east", [(150, 10, 160, 20)], ground=EAST),
    ]
    assert areas() == [(pytest.approx(200, abs=0.2), 200)]
    (winner,) = standing(index)
    shutil.rmtree(next(each.path for each in runs if each.path.name != winner["run_id"]))
    assert areas() == [(100, 100)]


def test_footprints_that_are_blank_or_on_one_spot_appear_once(index, tmp_path):
    footprints = shapes([STREET[0]] * 2 + [STREET[5]] * 4, number=range(6))
    footprints.loc[4:, "geometry"] = None
    run(tmp_path, "a", [], ground=WEST, footprints=footprints)
    second = run(tmp_path, "b", [], ground=(100, 100, 200, 200), day=2, footprints=footprints)
    assert sorted(each["number"] for each in standing(index)) == list(range(6))
    shutil.rmtree(second.path)
    assert sorted(each["number"] for each in standing(index)) == list(range(6))


@pytest.mark.parametrize("days", [(1, 2, 3), (3, 2, 1)])
def test_runs_that_share_a_footprint_file_give_each_footprint_once_with_its_grade(index, tmp_path, days):
    footprints = shapes(STREET, number=range(6))
    for part, (day, grade) in enumerate(zip(days, ["damaged", "destroyed", "undamaged"], strict=True)):
        ground = (50 * part, 0, 50 * part + 50, 300)
        run(tmp_path, grade, STREET[part : part + 1], [grade], ground, day, footprints=footprints)
    grades = sorted((each["number"], each["class"]) for each in standing(index))
    assert grades == list(enumerate(["damaged", "destroyed", "undamaged", *["not_assessed"] * 3]))


def test_a_detection_on_no_footprint_is_in_the_layer_but_not_in_its_counts(index, tmp_path):
    run(tmp_path, "a", STREET[1:3], ["destroyed"], footprints=shapes(STREET[:2], name=["Ayuntamiento", "École"]))
    assert {(each["name"], each["class"], each["found_in"]) for each in standing(index)} == {
        ("Ayuntamiento", "not_detected", "footprints"),
        ("École", "destroyed", "footprints"),
        (None, "destroyed", "unmatched"),
    }
    assert described(index).counts == {"undamaged": 0, "damaged": 0, "destroyed": 1, "not_detected": 1}
    assert described(index).unmatched == {"destroyed": 1}


def test_surveys_and_other_collections_hide_nothing(index, tmp_path):
    run(tmp_path, "a", STREET)
    run(tmp_path, "b", STREET, day=2, collection="other")
    surveyed(tmp_path, "photos", [(15, 15), None])
    assert ids(index) == [f"a-{n}" for n in range(6)]
    assert not index.problems


def test_across_180_degrees(index, tmp_path):
    town = houses(36, spacing=20, size=12)
    run(tmp_path, "old", town, plane=FIJI)
    run(tmp_path, "new", town[town[:, 1] < 60], ground=(0, 0, 300, 60), plane=FIJI, day=2)
    assert Counter(each["run_id"] for each in standing(index)) == {"old": 18, "new": 18}
    assert len(ids(index, bbox="179.9,-17,-179.9,-16")) == len(ids(index, bbox="179.9,-17,180.1,-16")) == 36
    assert len(ids(index, bbox="-180,-17,-179.9,-16")) == 24
    assert ids(index, bbox="-179,-17,179,-16") == []


def test_deleting_a_run_reads_only_the_sightings_around_it(index, tmp_path, monkeypatch):
    runs = []
    for left in range(0, 2000, 250):
        runs.append(run(tmp_path, f"at-{left}", np.add(STREET, (left, 0, left, 0)), ground=(left, 0, left + 300, 300)))
    assert len(ids(index)) == 41
    read = set()

    def watched(visits, tables):
        read.update(name.rpartition("-")[0] for table in tables() for name in table["building_id"])
        return settle(visits, tables)

    monkeypatch.setattr(settling, "settle", watched)
    shutil.rmtree(runs[3].path)
    assert len(ids(index)) == 37
    assert {"at-500", "at-1000"} <= read <= {"at-250", "at-500", "at-1000", "at-1250"}


def test_a_fault_in_settling_hides_no_building_is_named_and_passes(index, tmp_path, monkeypatch):
    runs = [run(tmp_path, name, STREET[:1], day=day) for day, name in enumerate("abcd", 1)]
    assert ids(index) == ["d-0"]
    with monkeypatch.context() as patch:
        patch.setattr(settling, "settle", lambda visits, read: 1 / 0)
        shutil.rmtree(runs[3].path)
        assert ids(index) == ["a-0", "b-0", "c-0"]
        assert "could not be settled" in index.problems["storm/*"]
    run(tmp_path, "far", STREET[:1], plane=FIJI)
    assert (ids(index), index.problems) == (["c-0", "far-0"], {})


def settled_at_once(out):
    visits = []
    tables = []
    for folder in find_runs(out):
        tables += [each.read().assign(visit=len(visits)) for each in folder.sightings()]
        visits += folder.visits()
    rows = pd.concat(settled for _, settled in settle(visits, lambda: tables).applied(tables)).query("stands")
    return sorted(zip(rows["building_id"], rows["class"], shapely.to_wkb(rows.geometry), strict=True))


def live(index):
    with index.reading() as connection:
        rows = pd.concat(list(layer(connection, "storm").pieces(connection, Query())))
    return sorted(zip(rows["building_id"], rows["class"], shapely.to_wkb(rows.geometry), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_block_by_block_and_run_by_run_the_index_agrees_with_the_rule(index, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(settling, "BLOCK_ROWS", 500)
    monkeypatch.setattr(settling, "MARGIN_M", 110)  # so that it must often be widened
    random = np.random.default_rng(seed)
    plane = [JOPLIN, FIJI][seed % 2]
    folders = []
    for scene in random_scenes(random, 6, side=400):
        boxes = shapely.bounds([place for place, *_ in scene.seen])
        grades = [grade for _, grade, _ in scene.seen]
        day = scene.hours and 1 + scene.hours / 24
        folders.append(run(tmp_path, scene.name, boxes, grades, scene.ground.bounds, day, plane, sure=scene.sure).path)
        if random.random() < 0.5:
            assert live(index) == settled_at_once(tmp_path)
    everything = settled_at_once(tmp_path)
    assert live(index) == everything
    away = [folders[number] for number in random.permutation(6)[:3]]
    for folder in away:
        folder.rename(tmp_path / f".{folder.name}")
        assert live(index) == settled_at_once(tmp_path)
    for folder in away:
        (tmp_path / f".{folder.name}").rename(folder)
    assert live(index) == everything
