from datetime import UTC, datetime

import geopandas
import pytest

from geodet.event.changes import changes_since, parse_time
from geodet.event.event import Event
from geodet.event.learning import learn
from geodet.event.log import undo
from geodet.report import report
from tests.event.made import catalog, quick_run, review
from tests.publish.made import houses
from tests.report.made import buildings, review_sample, words, zones

FIRST = ["undamaged", "damaged", "destroyed", "damaged"]
SECOND = ["destroyed", "damaged", "undamaged", "damaged"]


def listed(out, since, where=None):
    table = changes_since(Event.open(out, "storm"), since, where).read().fillna({"previous_class": "", "class": ""})
    return {row[0]: tuple(row[1:]) for row in table[["building_id", "change", "previous_class", "changed_by"]].values}


def test_since_the_last_report_lists_what_came_after_it_however_old_the_imagery(tmp_path):
    quick_run(tmp_path, "a", houses(4), FIRST, day=3)
    earlier = review(tmp_path, "a-1", "destroyed")
    last = report("storm", tmp_path / "r", out=tmp_path, formats="csv")
    assert last["changes"] is None

    quick_run(tmp_path, "b", houses(4) + 1, SECOND, day=5)
    quick_run(tmp_path, "old", houses(2) + 1000, ["destroyed", "undamaged"], (1000, 1000, 1300, 1300), day=1)
    review(tmp_path, "b-3", "not_a_building")
    summary = report("storm", tmp_path / "r", out=tmp_path, since=last["made"])
    expected = {
        "b-0": ("worsened", "undamaged", "run"),
        "b-2": ("downgraded", "destroyed", "run"),
        "b-3": ("downgraded", "damaged", "review"),
        "old-0": ("newly_assessed", "", "run"),
        "old-1": ("newly_assessed", "", "run"),
    }
    assert listed(tmp_path, parse_time(last["made"])) == expected
    counts = {"newly_assessed": 2, "worsened": 1, "downgraded": 2}
    assert summary["changes"].items() > counts.items() and zones(tmp_path / "r")[list(counts)].sum().to_dict() == counts
    assert "2 newly assessed, 1 worsened, 2 downgraded" in words(tmp_path / "r")
    assert (
        geopandas.read_file(tmp_path / "r" / "changes.gpkg", layer="changes")["change"].value_counts().to_dict()
        == counts
    )

    assert listed(tmp_path, parse_time(summary["made"])) == {}
    undo(tmp_path / "storm", earlier.id, "Ann")
    assert listed(tmp_path, parse_time(summary["made"])) == {"b-1": ("downgraded", "destroyed", "review")}


def test_damage_that_a_rerun_no_longer_finds_is_downgraded(tmp_path):
    quick_run(tmp_path, "a", houses(4), FIRST)
    since = datetime.now(UTC)
    quick_run(tmp_path, "b", houses(4)[[1, 3]], "damaged", scene_id="a")
    report("storm", tmp_path / "r", out=tmp_path, since=since, scheme="fema", formats="csv")
    (gone,) = buildings(tmp_path / "r", "changes").itertuples()
    assert (gone.Index, gone.change, gone.previous_class) == ("a-2", "downgraded", "destroyed") and gone.geometry.area
    assert "destroyed → gone" in words(tmp_path / "r")


def test_a_filter_keeps_what_matched_then_or_matches_now(tmp_path):
    quick_run(tmp_path, "a", houses(4), FIRST, day=3)
    since = datetime.now(UTC)
    quick_run(tmp_path, "b", houses(4), ["destroyed", "undamaged", "undamaged", "damaged"], day=5)
    assert set(listed(tmp_path, since, "class = 'destroyed'")) == {"b-0", "b-2"}


@pytest.mark.parametrize(
    ("time", "basis", "kinds"),
    [
        ("2011-05-05 12:00:00 UTC", "capture", ["worsened", "downgraded"]),
        ("2011-01-01", "arrival", ["newly_assessed"] * 4),
        ("2012-01-01T00:00+02:00", "arrival", ["newly_assessed"] * 4),
    ],
)
def test_before_the_first_run_a_time_that_parts_the_imagery_means_its_dates(tmp_path, time, basis, kinds):
    quick_run(tmp_path, "b", houses(4), SECOND, day=9)
    quick_run(tmp_path, "a", houses(4), FIRST, day=1)
    changes = changes_since(Event.open(tmp_path, "storm"), parse_time(time))
    assert (changes.basis, changes.table["change"].tolist()) == (basis, kinds)


def test_what_learning_regraded_is_a_change(tmp_path):
    review_sample(tmp_path, catalog(tmp_path, error=0.4), 120)
    since = datetime.now(UTC)
    learnt = learn(Event.open(tmp_path, "storm"))
    causes = [cause for _, _, cause in listed(tmp_path, since).values()]
    assert learnt.changed and causes == ["learning"] * learnt.changed


def test_a_local_time_that_has_not_come_in_utc_gets_a_note(tmp_path, cli):
    quick_run(tmp_path, "a", houses(4), FIRST)
    options = ["--out", tmp_path, "--to", tmp_path / "r", "--format", "csv"]
    assert "--since is in the future" in cli("report", "storm", *options, "--since", "2999-01-01T09:00").stderr
