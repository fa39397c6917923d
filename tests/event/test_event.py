"""What stands in a collection, read from its files."""

import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from geodet.errors import InputError, NotFoundError
from geodet.event.event import Event
from geodet.event.stamps import REPORT_MARK
from geodet.event.zones import OUTSIDE
from geodet.lonlat import Plane
from geodet.publish.folder import find_runs
from geodet.publish.formats import export
from tests.event.made import catalog, quick_run, review
from tests.index.made import MAY
from tests.publish.made import CLASSES, houses, shapes, surveyed

SIDES = ["west", "south", "east", "north"]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    out = tmp_path_factory.mktemp("town")
    truth = catalog(out, 400, runs=4, footprints=True)
    return Event.open(out, "storm"), truth


def test_buildings_that_two_runs_show_count_once(town):
    event, truth = town
    assert sum(sum(run.counts.values()) for run in event.runs.values()) == len(event.sightings) > 400
    assert sorted(event.buildings.table["building_id"]) == list(truth["building_id"])
    assert event.counts == event.buildings.table["class"].value_counts().to_dict()
    assert set(event.sightings.loc[~event.sightings["stands"], "why"]) == {"duplicate"}
    assert event.grades == CLASSES and not len(event.unmatched) and not event.problems


def test_the_table_the_files_and_the_zones_agree(town, tmp_path):
    event, _ = town
    export(event.buildings, tmp_path / "buildings.gpkg", event.classes.colours)
    written = geopandas.read_file(tmp_path / "buildings.gpkg", layer="buildings")
    for name in "building_id", "class", "model_class", "zone", "run_id", "score":
        assert list(written[name]) == list(event.buildings.table[name])
    assert written.bounds.to_numpy() == pytest.approx(event.buildings.table[SIDES].to_numpy(), abs=1e-9)
    zones = event.zone_table().set_index("zone")
    assert zones[CLASSES].equals(pd.crosstab(written["zone"], written["class"])[CLASSES].set_axis(zones.index))
    assert list(zones["footprints"]) == [100] * 4 and set(zones["assessed_share"]) == {1}
    assert event.ground["assessed"].contains(shapely.union_all(written.geometry))


def test_each_building_has_its_own_embedding(town):
    event, truth = town
    some = event.buildings.take(np.arange(0, 400, 3))
    embeddings, has_one = some.embeddings()
    true = truth.set_index("building_id")["class"][some.table["building_id"]].to_numpy()
    means = np.stack([embeddings[true == name].mean(axis=0, dtype=float) for name in CLASSES])
    nearest = np.linalg.norm(embeddings[:, None] - means, axis=2).argmin(axis=1)
    assert has_one.all() and (np.array(CLASSES)[nearest] == true).mean() > 0.9


def test_a_filter_means_what_it_does_in_the_live_layer(town):
    event, _ = town
    table = event.buildings.read()
    wanted = (table["building"] == "shop") & (table["score"] > 0.6) & (table["zone"] != "Ward 1")
    where = "CASEI(building) = CASEI('SHOP') AND score > 0.6 AND zone <> 'Ward 1' AND datetime < DATE('2012-01-01')"
    assert list(event.buildings.matches(where)) == list(wanted) and wanted.any()
    box = ",".join(map(str, table.geometry[7].bounds))
    assert list(event.buildings.where(f"S_INTERSECTS(geometry, BBOX({box}))").outlines()) == [table.geometry[7]]
    assert event.buildings.where("reviewer IS NOT NULL").read().empty
    with pytest.raises(InputError, match="Perhaps you mean `building`"):
        event.buildings.where("buildng = 'shop'")


def test_many_buildings_are_followed_by_id_or_by_their_bounds(town):
    event, _ = town
    table = event.buildings.table
    ids = [table["building_id"][5], "other", "gone"]
    bounds = table[SIDES].to_numpy()[[5, 9, 9]] + np.array([[0], [2e-5], [1]])
    assert list(event.buildings.follow(ids, bounds)) == [5, 9, -1]


def test_a_released_catalog_is_read_and_left_untouched(tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "released/catalog.zip").extractall(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    out = next(tmp_path.rglob("catalog.json")).parent
    for name in {run.path.parent.name for run in find_runs(out) if run.is_overhead}:
        event = Event.open(out, name)
        assert len(event.buildings.read()) == sum(event.counts.values()) > 0
        assert not event.problems and not event.buildings.embeddings()[1].any() and len(event.coverage)
        assert event.zones is None or event.zone_table()[list(event.counts)].sum().to_dict() == event.counts
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_what_is_not_an_event_is_refused_by_name(tmp_path):
    quick_run(tmp_path, "a", [], [])
    surveyed(tmp_path, "photos", [(0, 0)], collection="surveys")
    empty = Event.open(tmp_path, "storm")
    assert empty.counts == dict.fromkeys(CLASSES, 0) and empty.buildings.read().empty and empty.reviews.empty
    with pytest.raises(NotFoundError, match="Its collections are: storm, surveys"):
        Event.open(tmp_path, "../storm")
    with pytest.raises(NotFoundError, match="no run of overhead imagery"):
        Event.open(tmp_path, "surveys")


def test_a_damaged_run_is_named_but_a_report_is_no_run(tmp_path):
    quick_run(tmp_path, "good", houses(4), CLASSES)
    (tmp_path / "storm/report" / REPORT_MARK).mkdir(parents=True)
    (tmp_path / "storm/report/buildings.parquet").touch()
    (quick_run(tmp_path, "bad", houses(4), CLASSES).path / "buildings.parquet").write_bytes(b"PAR1")
    event = Event.open(tmp_path, "storm")
    assert list(event.problems) == ["bad"] and len(event.buildings) == 4


def test_own_columns_of_several_runs_are_joined_and_never_hide_ours(tmp_path):
    quick_run(tmp_path, "a", houses(1), "damaged", found_in="footprints", code=[7], Zone=["R1"], Name=["x"])
    far = {"ground": (400, 400, 500, 500), "found_in": "footprints"}
    quick_run(tmp_path, "b", houses(1) + 400, "damaged", **far, code=["B2"], name=["y"], reviewer=["clerk"])
    table = Event.open(tmp_path, "storm").buildings.read()
    assert list(table["code"]) == ["7", "B2"] and table["zone"].isna().all() and table["reviewer"].isna().all()
    assert (table["source_Zone"][0], table["source_reviewer"][1], table["source_name"][1]) == ("R1", "clerk", "y")


@pytest.mark.parametrize("plane", [Plane(-94.5, 37.06), Plane(179.9999, -17)])
def test_new_zones_replace_the_old_and_those_elsewhere_stay(tmp_path, plane):
    east = {"ground": (1000, 0, 1300, 300), "plane": plane}
    quick_run(tmp_path, "a", houses(9), CLASSES, plane=plane, zones=shapes([(0, 0, 300, 300)], plane, name=["Old"]))
    quick_run(tmp_path, "b", houses(4) + np.tile([1000, 0], 2), CLASSES, **east, zones=shapes([east["ground"]], plane))
    halves = shapes([(0, 0, 300, 25), (0, 25, 300, 50)], plane, name=["North", "North"])
    quick_run(tmp_path, "c", houses(9), CLASSES, plane=plane, scene_id="a", zones=halves)
    event = Event.open(tmp_path, "storm")
    totals = event.zone_table().set_index("zone")[CLASSES].sum(axis=1).to_dict()
    assert totals == {"1": 4, "North": 3, "North (2)": 3, OUTSIDE: 3}
    assert list(event.with_zones(halves[:1]).zone_table()[CLASSES].sum(axis=1)) == [3, 10]


def test_a_snapshot_follows_changes_and_the_past_can_be_read(tmp_path):
    quick_run(tmp_path, "first", houses(4), "undamaged")
    event = Event.open(tmp_path, "storm")
    assert event.refreshed() is event
    then = datetime.now(UTC)
    second = quick_run(tmp_path, "second", houses(4), "destroyed", day=3)
    event = event.refreshed()
    review(tmp_path, "second-0", "damaged")
    assert list(event.counts.values()) == [0, 0, 4] and list(event.refreshed().counts.values()) == [0, 1, 3]
    assert list(Event.open(tmp_path, "storm", until=then).counts.values()) == [4, 0, 0]
    assert list(Event.open(tmp_path, "storm", captured_by=MAY + timedelta(days=1)).counts.values()) == [4, 0, 0]
    shutil.rmtree(second.path)
    assert list(event.refreshed().counts.values()) == [3, 1, 0]
