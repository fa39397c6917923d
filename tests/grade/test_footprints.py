import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from geodet.grade.footprints import grade
from geodet.lonlat import Plane, conform
from geodet.vectors.overlays import identified
from tests.publish.made import CAPTURED, CLASSES, JOPLIN, detections, published, record, shapes, town

HOUSE = np.array([100, 100, 110, 110])


def graded(footprints, found, weak=(), plane=JOPLIN, ground=(-50, -50, 1600, 400)):
    assessed = shapes(ground, plane, scene=["a.tif"], datetime=[CAPTURED])
    assessed["geometry"] = conform(assessed.geometry.to_numpy())
    return grade(identified(shapes(footprints, plane)), found, weak, assessed)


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
    grading = graded(boxes + np.array([east, north] * 2), [found], plane=plane)
    assert list(grading.buildings["detection_id"]) == list(found["id"]) and not grading.unmatched.any()
    assert grading.offset_m == pytest.approx(np.hypot(east, north), abs=0.3)


def test_each_neighbourhood_has_its_own_offset():
    west = dense_town(np.random.default_rng(1))
    east = west + np.array([1000, 0, 1000, 0])
    found = detections(np.vstack([west, east]), "damaged")
    buildings = graded(np.vstack([west + 6, east - 6]), [found]).buildings
    assert list(buildings["detection_id"]) == list(found["id"])


def test_a_lone_footprint_is_matched_within_the_tolerance_and_no_further():
    found = [detections([HOUSE], "destroyed")]
    assert graded(HOUSE + 9, found).buildings["class"][0] == "destroyed"
    far = graded(HOUSE + 20, found)
    assert far.buildings["class"][0] == "not_detected" and far.unmatched.all()


def test_a_missed_house_does_not_take_its_neighbours_class():
    buildings = graded([HOUSE, HOUSE + np.array([11, 0, 11, 0])], [detections([HOUSE], "undamaged")]).buildings
    assert list(buildings["class"]) == ["undamaged", "not_detected"]


def test_one_box_grades_a_whole_terrace():
    terrace = [[x, 0, x + 5, 10] for x in range(0, 30, 5)]
    assert set(graded(terrace, [detections([[0, 0, 30, 10]], "damaged")]).buildings["class"]) == {"damaged"}


def test_the_destroyed_wing_of_a_standing_school_is_kept():
    wings = detections([[0, 0, 50, 20], [50, 0, 65, 20], [65, 0, 80, 20]], ["undamaged", "undamaged", "destroyed"])
    grading = graded([0, 0, 80, 20], [wings])
    assert grading.buildings["class"][0] == "undamaged" and list(grading.unmatched) == [False, False, True]


def test_weak_evidence_grades_only_what_has_no_detection():
    weak = detections([HOUSE, HOUSE + 53, HOUSE + 150], "destroyed", score=0.1)
    grading = graded([HOUSE, HOUSE + 50, HOUSE + 100, HOUSE + 900], [detections([HOUSE], "damaged")], [weak])
    assert list(grading.buildings["class"]) == ["damaged", "destroyed", "not_detected", "not_assessed"]
    assert list(grading.buildings["evidence"]) == ["detection", "weak", "none", "none"]
    assert list(grading.buildings["score"][:2]) == [0.8, 0.1]


def test_the_faintest_evidence_gives_no_all_clear():
    weak = detections([HOUSE, HOUSE + 50], ["undamaged", "destroyed"], score=0.04)
    assert list(graded([HOUSE, HOUSE + 50], [], [weak]).buildings["class"]) == ["not_detected", "destroyed"]


def test_failed_ground_and_blank_geometry_are_not_assessed(tmp_path):
    coverage = shapes([[0, 0, 50, 50], [50, 0, 200, 200]], scene=["a.tif"] * 2, status=["assessed", "failed"])
    footprints = shapes([[5, 5, 15, 15], HOUSE, HOUSE, HOUSE])
    footprints.loc[3, "geometry"] = None
    folder = published(tmp_path, run=record(coverage=coverage), footprints=identified(footprints))
    buildings = geopandas.read_file(folder.path / "detections.gpkg", layer="buildings")
    assert list(buildings["class"]) == ["not_detected", *["not_assessed"] * 3] and buildings["building_id"].is_unique


def test_a_run_keeps_every_footprint_where_it_was_drawn_and_every_unmatched_detection(tmp_path):
    found = town(100)
    footprints = identified(found[["geometry"]][:90].set_geometry(found.translate(2e-5, 0)[:90]))
    folder = published(tmp_path, [found], footprints=footprints)
    buildings, unmatched = (
        geopandas.read_file(folder.path / "detections.gpkg", layer=n) for n in ("buildings", "unmatched")
    )
    assert (shapely.hausdorff_distance(buildings.geometry, footprints.geometry) < 1e-7).all()
    assert list(pd.concat([buildings["detection_id"], unmatched["id"]])) == list(found["id"])
    assert [folder.item["properties"][f"geodet:footprints_{name}"] for name in CLASSES] == [30, 30, 30]


def test_footprints_of_another_place_are_pointed_out(tmp_path):
    folder = published(tmp_path, [town(4)], footprints=identified(shapes(HOUSE, Plane(85, 27))))
    assert "No footprint lies on the assessed imagery" in (folder.path / "report.html").read_text("utf-8")
