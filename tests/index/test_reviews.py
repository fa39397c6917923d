"""Reviews, lessons and zones, in the files and in the index alike."""

import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import shapely
import sqlalchemy as sa

from geodet.event.event import Event
from geodet.event.lessons import Lesson, change_lessons
from geodet.event.log import LOG, append, read_log, undo
from geodet.event.reviews import added_building, reviews_of
from geodet.index import dots
from geodet.index.buildings import layer, layers
from geodet.index.live import Index
from geodet.index.selection import Query
from geodet.index.tables import BUILDINGS
from geodet.lonlat import Plane
from geodet.query import cql
from tests.event.made import GRADER, quick_run, review
from tests.publish.made import CLASSES, JOPLIN, houses, shapes

HOUSE = np.array([100, 100, 110, 110])
ANSWERS = [*CLASSES, "not_a_building", "cannot_tell"]


def moved(east, north=0, box=HOUSE):
    return box + np.tile([east, north], 2)


def outline(box, plane=JOPLIN):
    return shapes(box, plane).geometry[0]


def plain(tables, columns):
    rows = pd.concat(list(tables)).to_wkb(hex=True)[columns].astype(object)
    rows = rows.where(rows.notna(), None).sort_values(["building_id", "geometry", "found_in"])
    return rows.to_dict("records")


def agreed(index, event=None):
    """The buildings by id, once the files and the index are seen to give the same."""
    event = event or Event.open(index.folder, "storm")
    columns = event.buildings.schema.names
    from_files = plain([event.buildings.read(), event.unmatched.read()], columns)
    with index.reading() as connection:
        live = layer(connection, "storm")
        assert plain(live.pieces(connection, Query()), columns) == from_files
        assert list(live.counts.items()) == list(event.counts.items())
        assert live.reviewed == event.buildings.table["reviewer"].count()
        assert live.conflicts == sum(row["conflict"] for row in from_files)
        drawn = dots.every_dot(connection, "storm")
        assert sorted(drawn.kinds[kind].name for kind in drawn.points["kind"]) == sorted(r["class"] for r in from_files)
        zones = live.zone_table(connection)
        assert (zones is None) == (event.zones is None)
        if zones is not None:
            pd.testing.assert_frame_equal(zones, event.zone_table()[zones.columns], check_dtype=False)
    assert not index.problems and not event.problems
    return {row["building_id"]: row for row in from_files}


def classes(index):
    return {name: row["class"] for name, row in agreed(index).items()}


def teach(out, bias):
    """A lesson that leans on the embedding's first number, and on `bias`."""
    weights = {"of_grader": np.eye(3), "of_embedding": [[0, 0, 3], [0, 0, 0]], "of_looks": np.zeros((2, 3))}
    figures = {"learnt_at": datetime.now(UTC), "reviews": 0, "before": 0, "after": 1, "latitude": 37}
    weights = {name: np.array(matrix, float).tolist() for name, matrix in weights.items()}
    lesson = bias and Lesson(classes=CLASSES, bias=bias, grids=[], favour=[1, 1, 1], **weights, **figures)
    change_lessons(out / "storm", {GRADER["geodet:grader_sha256"]: lesson})


def test_a_review_sets_the_class_until_it_is_undone(index, tmp_path):
    quick_run(tmp_path, "a", houses(4), "undamaged", zones=shapes([(0, 0, 20, 300)], name=["West"]))
    assert agreed(index)["a-0"]["zone"] == "West"
    first = review(tmp_path, "a-0", "damaged")
    second = review(tmp_path, "a-0", "destroyed", "Ben")
    review(tmp_path, "a-1", "not_a_building")
    review(tmp_path, "a-2", "cannot_tell")
    rows = agreed(index)
    assert [row["class"] for row in rows.values()] == ["destroyed", "not_a_building", "undamaged", "undamaged"]
    expected = {"model_class": "undamaged", "reviewer": "Ben", "reviewed_at": second.at, "score": 1}
    assert expected.items() <= rows["a-0"].items() and rows["a-2"]["answer"] == "cannot_tell"
    assert (first.scene_id, first.captured, first.grader) == ("a", rows["a-0"]["datetime"], "0" * 64)
    undo(tmp_path / "storm", second.id, "Ben")
    review(tmp_path, "a-0", "cannot_tell", "Ben")
    assert classes(index)["a-0"] == "damaged"
    review(tmp_path, "a-0", "cannot_tell", "Ann")
    assert classes(index)["a-0"] == "undamaged"
    (tmp_path / "storm" / LOG).unlink()
    assert set(classes(index).values()) == {"undamaged"}


RERUNS = {
    "another model's looser box": ([HOUSE + np.array([-2, -3, 3, 2]), moved(13)], ["destroyed", "undamaged"]),
    "footprints 4 m off": ([moved(-4, 3), moved(9, 3)], ["destroyed", "undamaged"]),
    "split in two": ([(100, 100, 106, 110), (106, 100, 110, 110)], ["destroyed", "undamaged"]),
    "merged with its neighbour": ([(100, 100, 123, 110)], ["destroyed"]),
    "a small part of it": ([(101, 101, 104, 104), moved(13)], ["destroyed", "undamaged"]),
    "in a much larger box": ([(80, 85, 111, 115), moved(13)], ["destroyed", "undamaged"]),
    "gone, inside a box around the whole street": ([(80, 60, 160, 140)], None),
    "gone, with a neighbour that grazes it": ([moved(9)], None),
    "gone, with a neighbour 3 m away": ([moved(13)], None),
}


@pytest.mark.parametrize("case", RERUNS)
def test_a_review_follows_its_building_when_the_ids_change(tmp_path, case):
    boxes, expected = RERUNS[case]
    index = Index(tmp_path)
    quick_run(tmp_path, "a", [HOUSE, moved(13)], "undamaged")
    review(tmp_path, "a-0", "destroyed")
    index.refresh()
    rerun = quick_run(tmp_path, "b", boxes, "undamaged", scene_id="a", found_in="footprints")
    rows = agreed(index)
    if expected:
        assert [row["class"] for row in rows.values()] == expected and min(rows) == "b-0"
    else:
        assert {name: row["class"] for name, row in rows.items()} == {"a-0": "destroyed", "b-0": "undamaged"}
        assert (rows["a-0"]["found_in"], rows["a-0"]["run_id"]) == ("review", "b")
    assert not any(row["conflict"] for row in rows.values())
    shutil.rmtree(tmp_path / ".geodet")
    assert agreed(index) == rows
    shutil.rmtree(rerun.path)
    assert classes(index) == {"a-0": "destroyed", "a-1": "undamaged"}


def test_footprints_that_lie_nearer_the_neighbour_are_followed_by_their_detection(tmp_path):
    quick_run(tmp_path, "a", [HOUSE, moved(13)], "undamaged", detection_id=["x", "y"])
    review(tmp_path, "a-0", "destroyed")
    quick_run(tmp_path, "b", [moved(-8), moved(5)], "undamaged", scene_id="a", detection_id=["x", "y"])
    assert classes(Index(tmp_path)) == {"b-0": "destroyed", "b-1": "undamaged"}


@pytest.mark.parametrize("detection", ["a-0", "b-1"])
def test_a_house_counts_once_when_its_detection_has_become_unmatched(index, tmp_path, detection):
    quick_run(tmp_path, "a", [HOUSE], "damaged")
    review(tmp_path, "a-0", "destroyed")
    index.refresh()
    found_in = ["footprints", "unmatched"]
    quick_run(tmp_path, "b", [moved(6), HOUSE], "damaged", scene_id="a", ids=["b-0", detection], found_in=found_in)
    assert Event.open(tmp_path, "storm").counts == {"undamaged": 0, "damaged": 0, "destroyed": 1}
    assert classes(index) == {"b-0": "destroyed", detection: "damaged"}


def test_a_confirmed_detection_stays_apart_from_the_footprint_beside_it(index, tmp_path):
    both = {"ids": ["house", "annex"], "found_in": ["footprints", "unmatched"]}
    quick_run(tmp_path, "a", [moved(6), HOUSE], "damaged", **both)
    for answer in "undamaged", "destroyed":
        review(tmp_path, "annex", answer)
        quick_run(tmp_path, answer, [moved(6), HOUSE], "damaged", scene_id="a", **both)
        assert classes(index) == {"house": "damaged", "annex": answer}


def test_of_two_reviewed_buildings_that_become_one_the_worst_holds_until_it_is_seen(tmp_path):
    index = Index(tmp_path)
    quick_run(tmp_path, "a", [HOUSE, moved(13)], "damaged")
    review(tmp_path, "a-0", "destroyed")
    review(tmp_path, "a-1", "undamaged")
    quick_run(tmp_path, "b", [(100, 100, 123, 110)], "damaged", scene_id="a")
    assert {"class": "destroyed", "conflict": True}.items() <= agreed(index)["b-0"].items()
    review(tmp_path, "b-0", "undamaged")
    assert {"class": "undamaged", "conflict": False}.items() <= agreed(index)["b-0"].items()


@pytest.mark.parametrize(
    ("last", "expected"),
    [("undamaged", "undamaged"), ("not_a_building", "not_a_building"), ("cannot_tell", "destroyed")],
)
def test_a_superseded_answer_stays_with_its_building_as_the_outline_drifts(index, tmp_path, last, expected):
    quick_run(tmp_path, "a", [HOUSE], "damaged")
    review(tmp_path, "a-0", "destroyed")
    quick_run(tmp_path, "b", [moved(6)], "damaged", scene_id="a")
    correction = review(tmp_path, "b-0", last, "Ben")
    latest = quick_run(tmp_path, "c", [moved(9)], "damaged", scene_id="a")
    assert classes(index) == {"c-0": expected}
    quick_run(tmp_path, "d", [], [], scene_id="a")
    assert classes(index) == {"b-0": expected}
    shutil.rmtree(latest.path.with_name("d"))
    index.refresh()
    undo(tmp_path / "storm", correction.id, "Ben")
    assert classes(index) == {"a-0": "destroyed", "c-0": "damaged"}


def test_a_class_that_was_denied_does_not_come_back_on_a_loose_fit(index, tmp_path):
    quick_run(tmp_path, "a", [HOUSE], "damaged")
    review(tmp_path, "a-0", "destroyed")
    review(tmp_path, "a-0", "not_a_building")
    quick_run(tmp_path, "b", [moved(6)], "damaged", scene_id="a")
    assert classes(index) == {"a-0": "not_a_building", "b-0": "damaged"}


def test_the_parts_of_a_split_building_stay_apart_when_no_run_finds_them(tmp_path):
    quick_run(tmp_path, "a", [(100, 100, 123, 110)], "damaged")
    review(tmp_path, "a-0", "destroyed")
    quick_run(tmp_path, "b", [HOUSE, moved(13)], "damaged", scene_id="a")
    review(tmp_path, "b-0", "undamaged")
    review(tmp_path, "b-1", "damaged")
    quick_run(tmp_path, "c", [], [], scene_id="a")
    assert classes(Index(tmp_path)) == {"b-0": "undamaged", "b-1": "damaged"}


def test_a_bad_box_takes_no_real_house_with_it(tmp_path):
    quick_run(tmp_path, "a", [(100, 100, 123, 110), moved(0, 50)], "damaged")
    review(tmp_path, "a-0", "not_a_building")
    review(tmp_path, "a-1", "not_a_building")
    quick_run(tmp_path, "b", [HOUSE, moved(13), moved(1, 51)], "damaged", scene_id="a")
    assert classes(Index(tmp_path)) == {"b-0": "damaged", "b-1": "damaged", "b-2": "not_a_building"}


def test_later_imagery_that_disagrees_is_a_conflict_and_overrules_nothing(index, tmp_path):
    town = houses(4)
    quick_run(tmp_path, "a", town, "undamaged")
    for number, answer in enumerate(["undamaged", "destroyed", "undamaged", "undamaged"]):
        review(tmp_path, f"a-{number}", answer)
    quick_run(tmp_path, "b", town[:3] + 1, ["destroyed", "destroyed", "undamaged"], day=5)
    rows = agreed(index)
    found = {name: (row["class"], row["conflict"]) for name, row in rows.items()}
    expected = {"b-0": ("undamaged", True), "b-1": ("destroyed", False), "b-2": ("undamaged", False)}
    assert found == expected | {"a-3": ("undamaged", True)}
    review(tmp_path, "b-0", "cannot_tell")
    review(tmp_path, "a-3", "destroyed")
    rows = agreed(index)
    assert not any(row["conflict"] for row in rows.values())
    assert (rows["b-0"]["class"], rows["a-3"]["class"]) == ("undamaged", "destroyed")


def test_a_missed_building_is_added_once_and_an_unmatched_one_is_confirmed(index, tmp_path):
    quick_run(tmp_path, "a", [HOUSE, moved(0, 50)], "damaged", found_in=["footprints", "unmatched"])
    (added,) = append(tmp_path / "storm", [added_building(outline(moved(7)), "destroyed", "Ann")])
    review(tmp_path, "a-1", "undamaged")
    assert classes(index) == {"a-0": "damaged", "a-1": "undamaged", added.building_id: "destroyed"}
    assert list(Event.open(tmp_path, "storm").counts.values()) == [1, 1, 1]
    with index.reading() as connection:
        building = layer(connection, "storm").building(connection, added.building_id)
    append(tmp_path / "storm", reviews_of(tmp_path / "storm", building, "damaged", "Ben"))
    assert classes(index)[added.building_id] == "damaged"
    quick_run(tmp_path, "b", [HOUSE, (110, 90, 140, 120)], "undamaged", scene_id="a")
    assert classes(index) == {"b-0": "undamaged", "b-1": "damaged", "a-1": "undamaged"}


def test_only_a_later_picture_that_lacks_an_added_house_is_a_conflict(tmp_path):
    index = Index(tmp_path)
    quick_run(tmp_path, "a", [], [])
    added = added_building(outline(HOUSE), "undamaged", "Ann", pictures=Event.open(tmp_path, "storm").pictures)
    append(tmp_path / "storm", [added])
    quick_run(tmp_path, "again", [], [], scene_id="a")
    assert added.scene == "a.tif" and not agreed(index)[added.building_id]["conflict"]
    quick_run(tmp_path, "later", [], [], day=2)
    assert agreed(index)[added.building_id]["conflict"]


def test_a_lesson_regrades_what_is_not_reviewed_and_carries_over(index, tmp_path):
    embeddings = [[1, 0], [1, 0], [0, 1]]
    quick_run(tmp_path, "a", houses(4)[:3], "undamaged", embeddings=embeddings)
    review(tmp_path, "a-0", "damaged")
    index.refresh()
    teach(tmp_path, [0, 0, 0])
    assert list(classes(index).values()) == ["damaged", "destroyed", "undamaged"]
    quick_run(tmp_path, "b", [HOUSE], "undamaged", embeddings=embeddings[:1], day=None)
    quick_run(tmp_path, "c", [moved(50)], "undamaged", day=None)
    rows = agreed(index)
    assert [row["graded_by"] for row in rows.values()] == ["review", "lesson", "lesson", "lesson", "model"]
    assert rows["b-0"]["score"] == rows["b-0"]["p_destroyed"] > 0.5 and rows["b-0"]["model_class"] == "undamaged"
    with index.reading() as connection:
        query = Query(filters=[cql.parse("p_destroyed > 0.5 AND reviewer IS NULL")])
        assert layer(connection, "storm").select(connection, query).total(connection) == 2
    teach(tmp_path, None)
    assert list(classes(index).values()) == ["damaged", *["undamaged"] * 4]


def test_a_run_that_was_wholly_done_again_is_not_even_read_until_the_later_one_goes(index, tmp_path):
    def sightings():
        with index.reading() as connection:
            stored = connection.scalar(sa.select(sa.func.count()).select_from(BUILDINGS))
        assert stored == len(Event.open(tmp_path, "storm").sightings)
        return stored

    quick_run(tmp_path, "z", houses(2), "damaged")
    quick_run(tmp_path, "y", houses(3), "damaged", scene_id="z")
    assert sightings() == 3
    latest = quick_run(tmp_path, "x", houses(4), "damaged", scene_id="z")
    assert sightings() == 4 and min(agreed(index)) == "x-0"
    shutil.rmtree(latest.path)
    assert sightings() == 3 and min(agreed(index)) == "y-0"


def test_reviews_outlast_the_last_run(index, tmp_path):
    only = quick_run(tmp_path, "a", [HOUSE], "damaged")
    review(tmp_path, "a-0", "destroyed")
    append(tmp_path / "storm", [added_building(outline(moved(50)), "damaged", "Ann")])
    before = classes(index)
    shutil.rmtree(only.path)
    with index.reading() as connection:
        assert not layers(connection)
    quick_run(tmp_path, "a", [HOUSE], "damaged")
    assert classes(index) == before


def test_a_log_that_cannot_be_read_is_reported(tmp_path):
    quick_run(tmp_path, "a", [HOUSE], "damaged")
    (tmp_path / "storm" / LOG).write_text("lost\n")
    index = Index(tmp_path)
    index.refresh()
    assert list(index.problems) == [f"storm/{LOG}, line 1"]


@pytest.mark.parametrize("seed", range(3))
def test_files_and_index_agree_whatever_happens_in_whatever_order(index, tmp_path, seed):
    random = np.random.default_rng(seed + 10 * bool(index.database))
    plane = Plane(179.9995, -17) if seed == 2 else JOPLIN
    folder = tmp_path / "storm"
    town = houses(49, spacing=16)

    def arrive(name):
        corner = random.integers(0, 40, 2)
        ground = np.hstack([corner, corner + random.integers(50, 90, 2)])
        boxes = town[random.random(len(town)) < 0.8]
        boxes = (boxes + np.tile(random.normal(0, 2, (len(boxes), 2)), 2)).clip(*np.tile(ground.reshape(2, 2), 2))
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1]
        border = random.integers(20, 90)
        zones = shapes([(0, 0, border, 200), (border, 0, 100, 200)], plane) if random.random() < 0.5 else None
        found_in = random.choice(["after", "after", "after", "unmatched"], len(boxes))
        scene = {"day": random.choice([None, 1, 1, 4]), "scene_id": f"scene-{random.integers(4)}", "plane": plane}
        looks = {"embeddings": random.random((len(boxes), 2)), "found_in": found_in, "zones": zones}
        quick_run(tmp_path, name, boxes, random.choice(CLASSES, len(boxes)), ground, **scene, **looks)

    arrive("first")
    event = Event.open(tmp_path, "storm")
    for step in range(8):
        some = event.find(random.permutation([*agreed(index, event)])[:6]).read()
        append(folder, reviews_of(folder, some, random.choice(ANSWERS, len(some)), random.choice(["Ann", "Ben"])))
        missed = outline(moved(*random.integers(-100, 0, 2)), plane)
        append(folder, [added_building(shapely.normalize(missed), random.choice(CLASSES), "Ann")])
        undo(folder, random.choice([each.id for each in read_log(folder).reviews]), "Ann")
        happening = random.choice(["run", "run", "run", "lesson", "deletion", "nothing"])
        if happening == "lesson":
            teach(tmp_path, random.normal(0, 1, 3).tolist())
        elif happening == "deletion" and len(event.runs) > 1:
            shutil.rmtree(folder / random.choice(list(event.runs)))
        elif happening == "run":
            arrive(f"run-{step}")
        event = event.refreshed()
    rows = agreed(index, event)
    assert agreed(index) == rows
    graded = event.reviews[event.reviews["answer"].isin(CLASSES)]
    assert set(graded["stands_as"]) <= set(rows)
