import json
import shutil
import sqlite3
from contextlib import closing

import geopandas
import pandas as pd
import pyogrio
import pytest

from geodet.errors import InputError, NotFoundError, OutputError
from geodet.index.live import Index
from geodet.lonlat import Plane
from geodet.publish.layer import write_layer
from geodet.report import handover, report
from geodet.report.event import event_zones
from tests.event.made import catalog, quick_run, review
from tests.index.test_reviews import agreed
from tests.publish.made import CLASSES, houses, shapes
from tests.report.made import buildings, page, review_sample, words, zones

pytestmark = pytest.mark.filterwarnings("ignore:More than one layer")
SUFFIXES = [".gpkg", ".geojson", ".parquet", ".csv", ".kml", ".zip"]
WARDS = shapes([[0, 0, 50, 300], [50, 0, 600, 300], [900, 0, 1200, 300]], name=["West", "East", "Far"])


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """A town of four overlapping runs with a reviewed sample, and its truth."""
    out = tmp_path_factory.mktemp("sampled")
    truth = catalog(out, footprints=True)
    review_sample(out, truth, 120)
    return out, truth


@pytest.fixture
def small(tmp_path):
    quick_run(tmp_path / "out", "a", houses(9), CLASSES, zones=WARDS)
    return tmp_path / "out"


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_the_command_gives_one_count_everywhere_and_writes_nothing_in_the_catalog(sampled, tmp_path, cli):
    out, truth = sampled
    untouched = snapshot(out)
    summary = json.loads(cli("report", "storm", "--out", out, "--to", tmp_path, "--scheme", "FEMA", "--json").stdout)
    assert snapshot(out) == untouched
    counts = summary["counts"]
    assert sum(counts.values()) == len(truth)
    assert zones(tmp_path)[CLASSES].sum().to_dict() == counts
    for suffix in SUFFIXES:
        read = geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file
        assert read(tmp_path / f"buildings{suffix}")["class"].value_counts().to_dict() == counts

    table = buildings(tmp_path)
    assert table["reviewer"].count() == table["reviewed_at"].count() == summary["reviewed"] == 120
    assert (table["class"] != table["model_class"]).any()
    assert table["zone"].value_counts().to_dict() == zones(tmp_path)[CLASSES].sum(axis=1).to_dict()
    terms = {"undamaged": "None seen", "damaged": "Minor or Major", "destroyed": "Destroyed"}
    assert (table["fema_indicative"] == table["class"].map(terms)).all()
    assert pyogrio.list_layers(tmp_path / "buildings.gpkg")[:, 0].tolist() == ["buildings", "zones", "layer_styles"]

    text = words(tmp_path)
    for name, interval in summary["estimates"].items():
        assert "{value} {0}, {low} to {high}".format(name, **interval) in text
    assert "known buildings on assessed ground" in text and "indicative" in text and "no close-ups" in text
    assert "These counts are unvalidated" not in text


def test_a_filter_gets_an_interval_of_its_own_or_none(sampled, tmp_path):
    out, _ = sampled
    whole = report("storm", tmp_path, out=out, formats="csv")
    homes = report("storm", tmp_path, out=out, where="building = 'house'", formats="csv")
    assert set(buildings(tmp_path)["building"]) == {"house"} and sum(homes["counts"].values()) == 480
    assert sum(each["value"] for each in homes["estimates"].values()) == pytest.approx(480, abs=2)
    assert homes["estimates"] != whole["estimates"] and "Only 480 of the 600" in words(tmp_path)
    table = zones(tmp_path)
    assert (table["assessed_share"] == 1).all() and table["destroyed_high"].notna().any()
    assert not (table["undamaged_high"] > table[CLASSES].sum(axis=1)).any()

    for where, why in ("class = 'destroyed'", "no interval holds"), ("building_id = '0000000000000003'", "Too few"):
        assert report("storm", tmp_path, out=out, where=where, formats="csv")["estimates"] is None
        assert why in words(tmp_path) and "destroyed_low" not in zones(tmp_path)


def test_a_zone_that_was_not_assessed_has_no_count(small, tmp_path):
    summary = report("storm", tmp_path / "r", out=small, where="class <> 'damaged'")
    assert summary["estimates"] is None and "3 destroyed, unvalidated" in words(tmp_path / "r")
    assert "Far – – – 0%" in words(tmp_path / "r") and "West 2 0 2 100%" in words(tmp_path / "r")  # noqa: RUF001
    assert zones(tmp_path / "r")["damaged"].isna().to_dict() == {"West": False, "East": False, "Far": True}
    assert event_zones(small, "storm").set_index("zone")["destroyed"].tolist() == [2, 1, pd.NA]


def test_footprints_make_the_share_one_of_buildings(small, tmp_path):
    footprints = shapes([*houses(9), [500, 9, 510, 19], [950, 9, 960, 19]])
    report("storm", tmp_path / "r", out=small, footprints=footprints)
    table = zones(tmp_path / "r")
    assert table["assessed_share"].tolist() == [1, 0.75, 0] and table["footprints"].tolist() == [6, 4, 1]
    assert "2 more buildings lie in the zones" in words(tmp_path / "r")


def test_other_zones_replace_the_runs_and_the_same_ones_keep_their_totals(sampled, tmp_path):
    out, _ = sampled
    own = event_zones(out, "storm")[["name", "geometry"]]
    report("storm", tmp_path, out=out, zones=own[:2], formats="csv")
    table = zones(tmp_path)
    assert table.index.tolist() == ["Ward 1", "Ward 2", "(outside every zone)"] and table[CLASSES].sum().sum() == 600
    assert table["assessed_of"][:2].tolist() == ["buildings"] * 2

    report("storm", tmp_path, out=out, zones=f"{tmp_path}/buildings.gpkg::zones", where="score > 0", formats="csv")
    assert "source_destroyed_low" in zones(tmp_path) and "est." not in words(tmp_path)


@pytest.mark.parametrize("plane", [Plane(-94.5, 37), Plane(179.9995, -17)])
def test_with_no_zones_a_grid_stands_in(tmp_path, plane):
    quick_run(tmp_path, "a", houses(100), CLASSES, plane=plane)
    report("storm", tmp_path / "r", out=tmp_path, formats="csv")
    by_cell = zones(tmp_path / "r")[CLASSES].sum(axis=1)
    assert buildings(tmp_path / "r")["zone"].value_counts().to_dict() == by_cell[by_cell > 0].to_dict()
    assert by_cell.sum() == 100 and "By grid cell" in words(tmp_path / "r") and event_zones(tmp_path, "storm") is None


@pytest.mark.parametrize("where", [None, "score > 2"])
def test_an_event_with_no_buildings_has_every_file(tmp_path, where):
    quick_run(tmp_path, "a", houses(4) if where else [], CLASSES)
    summary = report("storm", tmp_path / "r", out=tmp_path, where=where, since="2011-01-01", scheme="unosat")
    assert summary["counts"] == dict.fromkeys(CLASSES, 0) and buildings(tmp_path / "r").empty
    assert all((tmp_path / "r" / name).is_file() for name in summary["files"])


def test_users_text_stays_text(tmp_path):
    text = '=<script>&"é'
    quick_run(tmp_path, "a", houses(4), CLASSES, zones=shapes([0, 0, 99, 99], name=[text]))
    review(tmp_path, "a-0", "destroyed", reviewer=text)
    (tmp_path / "own.csv").write_text(f"class;term\nundamaged;ok\nDamaged;hurt\ndestroyed;{text}\n", "utf-8-sig")
    options = {"title": text, "scheme": tmp_path / "own.csv", "where": f"zone = '{text}'", "since": "2011-01-01"}
    report("storm", tmp_path / "r", out=tmp_path, **options)
    assert "<script" not in page(tmp_path / "r") and words(tmp_path / "r").startswith(text)
    columns = ["zone", "reviewer", "own_indicative"]
    assert pd.read_csv(tmp_path / "r" / "buildings.csv").loc[0, columns].tolist() == ["'" + text] * 3
    assert geopandas.read_file(tmp_path / "r" / "buildings.kml").loc[0, columns].tolist() == [text] * 3
    assert zones(tmp_path / "r").index.tolist() == ["'" + text]


def test_a_second_report_leaves_nothing_stale_and_loses_nothing_of_the_users(small, tmp_path, monkeypatch):
    to = tmp_path / "r"
    report("storm", to, out=small, since="2011-01-01")
    (to / "notes.txt").write_text("mine")
    with closing(sqlite3.connect(to / "buildings.gpkg")) as edited, edited:
        edited.execute("create table mine (x)")
    monkeypatch.setattr(handover, "UNASKED_ROWS", 5)
    summary = report("storm", to, out=small)
    (kept,) = to.glob("edited-*")
    assert kept.name.endswith("buildings.gpkg") and b"mine" in kept.read_bytes()
    assert {path.name for path in to.glob("[!.]*")} == {*summary["files"], "notes.txt", kept.name}
    assert len(summary["files"]) == 5

    (to / "buildings.kml").write_text("mine")
    earlier = page(to)
    with pytest.raises(OutputError, match=r"buildings\.kml: was not written by"):
        report("storm", to, out=small, formats=["kml,shp"], title="Next")
    assert (to / "buildings.kml").read_text() == "mine" and page(to) == earlier


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "clas = 'destroyed'"}, "Perhaps you mean `class`"),
        ({"where": "class = "}, "not valid CQL2"),
        ({"since": "yesterday"}, "--since `yesterday`: is not a time"),
        ({"scheme": "femaa"}, "neither a file nor one of fema"),
        ({"formats": "dxf"}, "--format `dxf`"),
        ({"zones": " "}, "--zones: is blank"),
        ({"out": "nowhere"}, "is not a collection"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(small, tmp_path, options, message):
    with pytest.raises((InputError, NotFoundError), match=message):
        report("storm", tmp_path / "r", **{"out": small} | options)
    assert not (tmp_path / "r").exists()


def test_a_damaged_run_is_named_on_the_page(small, tmp_path, cli):
    shutil.copytree(small / "storm" / "a", small / "storm" / "b")
    (small / "storm" / "b" / "buildings.parquet").write_bytes(b"cut")
    assert "unvalidated" in cli("report", "storm", "--out", small, "--to", tmp_path / "r", status=3).stdout
    assert "may be incomplete" in words(tmp_path / "r") and str(tmp_path) not in page(tmp_path / "r")


def test_a_report_inside_its_collection_is_not_taken_for_a_run(small):
    for _ in range(2):
        assert report("storm", small / "storm" / "report", out=small, formats="csv")["problems"] == {}


def test_buildings_that_the_footprints_lack_do_not_hide_the_footprints_that_nobody_saw(tmp_path):
    ward = shapes([0, 0, 999, 999], name=["Ward"])
    found_in = ["footprints"] * 4 + ["before"] * 4 + ["unmatched"]
    run = quick_run(tmp_path, "a", houses(9), "damaged", found_in=found_in, zones=ward)
    layer = run.layer("zones")
    write_layer(layer.path, [layer.read().assign(footprints_damaged=4, footprints_not_assessed=4)])
    review(tmp_path, "a-0", "not_a_building")
    review(tmp_path, "a-8", "not_a_building")

    summary = report("storm", tmp_path / "r", out=tmp_path, where="score > 0 OR score IS NULL", formats="csv")
    assert summary["reviewed"] == 1
    assert zones(tmp_path / "r").loc["Ward", ["footprints", "all_buildings", "assessed_share"]].tolist() == [
        8,
        11,
        0.6364,
    ]
    text = words(tmp_path / "r")
    assert "63% of 11" in text and "4 more buildings lie" in text
    assert "Only 7 of the 7 buildings" in text and "With no grade" not in text

    index = Index(tmp_path)
    index.refresh()
    agreed(index)
