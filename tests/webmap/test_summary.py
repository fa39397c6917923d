"""What the map is told of a collection: counts, zones and places. They must agree with the GIS layer."""

import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

from geodet.lonlat import Plane
from geodet.report import report
from geodet.service.app import create_app
from geodet.service.settings import ServiceSettings
from geodet.vectors.footprints import identified
from tests.event.made import catalog, quick_run, review
from tests.publish.made import JOPLIN, houses, published, shapes, town
from tests.service.servers import PATIENCE_SECONDS

MAP = "/map/collections/storm"


@pytest.fixture
def http(tmp_path):
    return TestClient(create_app(ServiceSettings(folder=tmp_path)), "http://localhost")


@pytest.fixture(autouse=True)
def patient_queries(monkeypatch):
    """On a busy machine a query would stop waiting for a new run, and answer without it."""
    monkeypatch.setattr("geodet.index.live.WAIT_SECONDS", PATIENCE_SECONDS)


def counts(http, **params):
    classes = http.get(MAP, params=params).raise_for_status().json()["classes"]
    return {each["name"]: sum(each["scores"]) for each in classes}


def test_the_counts_follow_the_layer_through_overlaps_reviews_and_removals(tmp_path, new_database):
    http = TestClient(create_app(ServiceSettings(folder=tmp_path, database=new_database())), "http://localhost")

    def layer():
        return http.get("/features/collections/storm").json()["geodet:counts"]

    truth = catalog(tmp_path, 9000, runs=2)  # Each run is more than one block.
    assert counts(http) == layer()
    assert sum(layer().values()) == 9000
    assert sum(sum(counts(http, run=run).values()) for run in ("run-000", "run-001")) == 9000
    review(tmp_path, truth["building_id"].iloc[-1], "not_a_building")
    assert counts(http) == layer()
    assert layer()["not_a_building"] == 1
    shutil.rmtree(tmp_path / "storm/run-000")
    assert counts(http) == layer()
    assert http.get(MAP, params={"run": "run-000"}).status_code == 404
    assert http.get(f"{MAP}/zones").json()["features"][0]["properties"]["name"] == "Ward 4"
    assert http.get(f"{MAP}/buildings/0/0/0").content


def test_a_footprint_with_no_outline_is_counted_but_has_no_place(http, tmp_path):
    footprints = shapes(houses(4))
    footprints.loc[3, "geometry"] = None
    published(tmp_path, [town(4)], footprints=identified(footprints))
    assert sum(counts(http).values()) == 4
    (square,) = http.get(f"{MAP}/zones").json()["features"]
    assert square["properties"]["middle"] == pytest.approx((JOPLIN.lon, JOPLIN.lat), abs=0.01)


def test_zones_rank_by_damage_and_only_one_that_was_mostly_seen_is_shaded_as_intact(http, tmp_path):
    names = ["intact", "cracked", "razed", "unseen", "glimpsed"]
    zones = shapes(
        [(0, 0, 100, 100), (100, 0, 200, 100), (200, 0, 5000, 100), (0, 500, 100, 600), (0, 290, 100, 400)], name=names
    )
    boxes = np.add([[0, 10, 10, 20]], np.outer([10, 110, 130, 210], [1, 0, 1, 0]))
    quick_run(tmp_path, "a", boxes, ["undamaged", "damaged", "damaged", "destroyed"], zones=zones)
    ranked = [zone["properties"] for zone in http.get(f"{MAP}/zones").json()["features"]]
    assert [(zone["name"], zone["damage"], bool(zone["shade"])) for zone in ranked] == [
        ("cracked", 2, True),
        ("razed", 1, True),
        ("intact", 0, True),
        ("glimpsed", 0, False),
        ("unseen", None, False),
    ]
    assessed_part = JOPLIN.metres(np.reshape(ranked[1]["focus"], (2, 2))).ravel()
    assert assessed_part == pytest.approx((200, 0, 300, 100), abs=1)


@pytest.mark.parametrize("lon", [-94.5, 179.9])
def test_only_a_scattered_event_has_places_and_the_worst_is_first(http, tmp_path, lon):
    quick_run(tmp_path, "a", houses(9), "undamaged", plane=Plane(lon, 37))
    quick_run(tmp_path, "b", houses(9), "undamaged", plane=Plane(lon + 0.02, 37))
    assert http.get(MAP).json()["places"] == []
    far = Plane((lon + 5 + 180) % 360 - 180, 35)
    quick_run(tmp_path, "c", houses(4), "destroyed", plane=far)
    worst, other = http.get(MAP).json()["places"]
    assert (worst["damage"], worst["buildings"], other["damage"], other["buildings"]) == (4, 4, 0, 18)
    assert worst["bbox"] == pytest.approx([far.lon, far.lat] * 2, abs=0.01)


def test_a_run_that_found_nothing_has_a_map(http, tmp_path):
    published(tmp_path)
    assert set(counts(http).values()) == {0}
    assert http.get(f"{MAP}/zones").json()["features"] == []
    assert http.get(f"{MAP}/ground").json()["assessed_km2"] == pytest.approx(0.09, rel=0.01)
    assert [http.get(f"{MAP}/buildings/{z}/0/0").content for z in (0, 17)] == [b"", b""]


def test_the_table_by_zone_is_the_reports(http, tmp_path, tmp_path_factory):
    quick_run(tmp_path, "a", houses(9), ["destroyed", "undamaged"])
    folder = tmp_path_factory.mktemp("report")
    report("storm", folder, out=tmp_path, where="class = 'destroyed'", formats="csv")
    answer = http.get(f"{MAP}/zones.csv", params={"where": "class = 'destroyed'"})
    assert answer.content == (folder / "zones.csv").read_bytes()


def test_the_report_is_of_a_served_collection_and_reads_no_file_as_a_scheme(http, tmp_path):
    quick_run(tmp_path, "a", houses(9), "destroyed")
    answer = http.get(f"{MAP}/report", params={"title": "<Storm>", "scheme": "fema"})
    assert (answer.status_code, "&lt;Storm&gt;" in answer.text) == (200, True)
    (tmp_path / "terms.csv").write_text("class,term\nundamaged,a\ndamaged,b\ndestroyed,c\n")
    assert http.get(f"{MAP}/report", params={"scheme": str(tmp_path / "terms.csv")}).status_code == 400
    assert http.get("/map/collections/%2e%2e/report").status_code == 404
