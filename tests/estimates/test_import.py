"""`geodet review sample` and `import`, with files as people save them."""

import json
import shutil

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from geodet.errors import InputError, OutputError
from geodet.event.log import read_log
from geodet.publish.formats import export
from tests.estimates.reviewer import classes_of, estimate, opened, review, write_answers
from tests.event import made
from tests.publish.made import JOPLIN, houses


def imported(out, path, *words):
    return json.loads(review("import", out, path, "--json", *words))


def classes(out):
    return opened(out).buildings.table.set_index("building_id")["class"].to_dict()


@pytest.fixture
def street(tmp_path):
    """Two ids that a spreadsheet takes for numbers, and an attribute that it would run."""
    ids = ["a0", "a1", "a2", "a3", "0123456789012345", "12345678901234e5"]
    made.quick_run(tmp_path / "out", "one", houses(6, 25), "undamaged", ids=ids, found_in="footprints", owner="=1+1")
    return tmp_path / "out"


@pytest.fixture
def geopackage(street, tmp_path):
    path = tmp_path / "detections.gpkg"
    for name in "buildings", "detections":
        export(opened(street).runs["one"].layer(name), path)
    return path


def edit(path, change):
    change(geopandas.read_file(path, layer="buildings")).to_file(path, layer="buildings")


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "parquet", "zip"])
def test_a_sample_is_filled_in_and_read_back(out, truth, tmp_path, suffix):
    path = tmp_path / f"sample.{suffix}"
    review("sample", out, "--size", 40, "--seed", 1, "--to", path)
    sheet = geopandas.read_parquet(path) if suffix == "parquet" else geopandas.read_file(path, layer=0)
    assert [name[:10] for name in sheet] == ["building_i", "class", "building", "geometry"]
    assert sheet["class"].isna().all()

    sheet["class"] = [*classes_of(truth, sheet.iloc[:25, 0]), *[None] * 15]
    filled = tmp_path / f"filled.{'shp' if suffix == 'zip' else suffix}"
    (sheet[::-1].to_parquet if suffix == "parquet" else sheet[::-1].to_file)(filled)
    result = imported(out, filled, "--reviewer", "Bo")
    assert (result["reviews"], result["passed_over"], result["sampled"], result["unanswered"]) == (25, 15, 25, 15)
    assert result["estimates"] == estimate(out).to_json()
    assert "counts only up to the first: " + sheet.iloc[25, 0] in review("status", out)


def test_a_geopackage_offers_the_answers_and_a_csv_runs_nothing(street, tmp_path):
    review("sample", street, "--size", 9, "--to", tmp_path / "s.gpkg")
    offered = pyogrio.read_dataframe(tmp_path / "s.gpkg", sql="SELECT value FROM gpkg_data_column_constraints")
    assert set(offered["value"]) == {"undamaged", "damaged", "destroyed", "not_a_building", "cannot_tell"}
    review("sample", street, "--size", 9, "--to", tmp_path / "s.csv")
    sheet = pd.read_csv(tmp_path / "s.csv", encoding="utf-8-sig")
    assert list(sheet) == ["building_id", "class", "owner", "longitude", "latitude"]
    assert set(sheet["owner"]) == {"'=1+1"}


def test_answers_that_were_not_imported_are_never_overwritten(street, tmp_path, geopackage):
    path = write_answers(tmp_path / "s.csv", {"a0": "Destroyed"})
    for precious in path, geopackage:
        with pytest.raises(OutputError):
            review("sample", street, "--size", 2, "--to", precious)
    review("import", street, path)
    assert "Wrote 5 buildings" in review("sample", street, "--size", 9, "--to", path)


@pytest.mark.parametrize("queue", ["doubtful", "conflicts"])
def test_the_other_queues_are_written_too(street, tmp_path, queue):
    made.review(street, "a0", "undamaged")
    made.quick_run(street, "two", houses(6, 25)[:1], "destroyed", ground=(0, 0, 20, 20), ids=["a0"], day=3)
    review("sample", street, "--size", 3, "--queue", queue, "--to", tmp_path / "s.csv")
    sheet = pd.read_csv(tmp_path / "s.csv", dtype=str).assign(**{"class": "undamaged"})
    sheet.to_csv(tmp_path / "s.csv", index=False)
    result = imported(street, tmp_path / "s.csv")
    assert (result["reviews"], result["estimates"]) == (3 if queue == "doubtful" else 1, None)
    assert opened(street).buildings.table["conflict"].any() == (queue == "doubtful")


def test_a_csv_as_excel_saves_it(street, tmp_path):
    rows = [
        "sep=;",
        " Class ;Building ID;Straße",
        " Not a Building ;A1;",
        "DESTROYED;1,23457E+14",
        "damaged;1,23E+18;",
        ";;",
    ]
    (tmp_path / "s.csv").write_bytes("\r\n".join([*rows, "cannot-tell;'a2;é", ";a3;"]).encode("cp1252"))
    assert imported(street, tmp_path / "s.csv")["reviews"] == 4
    said = {each.building_id: each.answer for each in read_log(street / "storm").reviews}
    assert said == {
        "a1": "not_a_building",
        "0123456789012345": "destroyed",
        "12345678901234e5": "damaged",
        "a2": "cannot_tell",
    }


def test_a_workbook(street, tmp_path):
    pyogrio.write_dataframe(
        pd.DataFrame({"building_id": ["a0", "a1"], "class": ["damaged", None]}), tmp_path / "s.xlsx"
    )
    assert imported(street, tmp_path / "s.xlsx")["reviews"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "building_id,class\na0,damaged\na1,destoyed\nzz,damaged",
            r"row 3 \(a1\): `destoyed` is not.*row 4 \(zz\): is not a building",
        ),
        ("building_id,class\na0,damaged\na0,destroyed", "row 3 .* contradicts row 2"),
        ("building_id,class\na0,damaged\n,destroyed", "row 3: has a class but no"),
        ("building_id,class\na0,damaged\n999,destroyed", r"row 3 \(999\): is not a building"),
        ('building_id,class\na0,damaged\n"a1,damaged', "not valid CSV"),
        ("building_id,grade\na0,damaged", "no column `class`"),
        ("", "no column `building_id`"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(street, tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        review("import", street, tmp_path / "s.csv")
    assert not read_log(street / "storm").records


def test_importing_again_never_undoes_a_later_answer(street, tmp_path):
    path = write_answers(tmp_path / "s.csv", {"a0": "damaged", "a1": "damaged"})
    review("import", street, path)
    made.review(street, "a0", "destroyed", "Bo")
    review("import", street, write_answers(tmp_path / "second.csv", {"a1": "destroyed"}))
    log = (street / "storm/reviews.jsonl").read_bytes()
    assert imported(street, path)["repeated"] == 2
    assert imported(street, path, "--reviewer", "Cy")["reviews"] == 0
    assert (street / "storm/reviews.jsonl").read_bytes() == log

    assert imported(street, write_answers(path, {"a0": "damaged", "a2": "damaged"}))["reviews"] == 1
    assert classes(street)["a0"] == "destroyed"


def test_a_mind_may_be_changed_and_changed_back(street, tmp_path):
    for said in "damaged", "destroyed", "damaged":
        review("import", street, write_answers(tmp_path / "s.csv", {"a0": said}))
        assert classes(street)["a0"] == said


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_sample_is_read_back_after_a_rerun_gave_other_ids(street, tmp_path, is_deleted):
    review("sample", street, "--size", 6, "--to", tmp_path / "s.csv")
    made.quick_run(street, "two", houses(6, 25) + 1, "undamaged", scene_id="one")
    if is_deleted:
        shutil.rmtree(street / "storm/one")
    review("import", street, write_answers(tmp_path / "s.csv", {"a1": "destroyed"}))
    assert classes(street)["two-1"] == "destroyed"
    assert len(classes(street)) == 6


@pytest.mark.parametrize(("queue", "is_deleted"), [("sample", False), ("sample", True), ("doubtful", False)])
def test_an_answer_is_kept_when_a_rerun_has_lost_its_building(street, tmp_path, queue, is_deleted):
    review("sample", street, "--size", 6, "--to", tmp_path / "s.csv", "--queue", queue)
    made.quick_run(street, "two", houses(6, 25)[:2] + 1, "undamaged", scene_id="one")
    if is_deleted:
        shutil.rmtree(street / "storm/one")
    review("import", street, write_answers(tmp_path / "s.csv", {"a1": "damaged", "a3": "destroyed"}))
    assert classes(street) == {"two-0": "undamaged", "two-1": "damaged", "a3": "destroyed"}


def test_a_sample_is_about_the_picture_that_it_was_drawn_in(tmp_path):
    out = tmp_path / "out"
    footprints = {"ids": ["x", "y"], "found_in": "footprints"}
    made.quick_run(out, "monday", houses(2), "undamaged", **footprints)
    review("sample", out, "--size", 2, "--to", tmp_path / "s.csv")
    made.quick_run(out, "friday", houses(2), ["destroyed", "undamaged"], day=5, **footprints)
    review("import", out, write_answers(tmp_path / "s.csv", {"x": "undamaged", "y": "undamaged"}))
    assert list(opened(out).reviews["run_id"]) == ["monday", "monday"]
    assert list(opened(out).buildings.table["conflict"]) == [True, False]


@pytest.mark.parametrize("layer", ["a run's", "an event's"])
def test_edits_are_read_after_a_rerun_gave_other_ids(street, geopackage, tmp_path, layer):
    if layer == "an event's":
        geopackage = tmp_path / "event.gpkg"
        export(opened(street).buildings, geopackage, opened(street).classes.colours)
    edit(geopackage, lambda table: table.assign(**{"class": table["class"].where(table.index != 1, "destroyed")}))
    made.quick_run(street, "two", houses(6, 25) + 1, "undamaged", scene_id="one")
    assert imported(street, geopackage)["reviews"] == 1
    assert classes(street) == {f"two-{number}": "undamaged" for number in range(6)} | {"two-1": "destroyed"}


def test_only_the_edits_of_a_runs_geopackage_are_reviews(street, geopackage):
    assert imported(street, geopackage)["reviews"] == 0
    drawn = shapely.transform(shapely.box(200, 200, 210, 210), JOPLIN.degrees)

    def correct(table):
        table.loc[0, "class"] = "Destroyed"
        missed = geopandas.GeoDataFrame({"class": ["damaged"]}, geometry=[drawn], crs=4326)
        return pd.concat([table.drop(index=1), missed])

    edit(geopackage, correct)
    assert imported(street, geopackage)["reviews"] == 3
    assert opened(street).counts == {"undamaged": 4, "damaged": 1, "destroyed": 1, "not_a_building": 1} | {
        name: 0 for name in opened(street).counts if name in ("not_detected", "not_assessed")
    }
    edit(geopackage, lambda table: table)
    assert imported(street, geopackage)["reviews"] == 0

    edit(geopackage, lambda table: table.assign(**{"class": "undamaged"}))
    assert imported(street, geopackage)["reviews"] == 2
    assert opened(street).counts["undamaged"] == 6


def test_edits_to_the_boxes_are_not_passed_over_in_silence(street, geopackage):
    assert "detections" not in review("import", street, geopackage)
    boxes = geopandas.read_file(geopackage, layer="detections")
    boxes.assign(**{"class": "destroyed"}).to_file(geopackage, layer="detections")
    assert "`detections` was edited too" in review("import", street, geopackage)


def test_an_empty_queue_gives_an_empty_sheet(street, tmp_path):
    assert "Wrote 0" in review("sample", street, "--size", 5, "--queue", "conflicts", "--to", tmp_path / "s.gpkg")
    assert imported(street, tmp_path / "s.gpkg")["reviews"] == 0


def test_a_selection_deletes_nothing(street, geopackage, tmp_path):
    geopandas.read_file(geopackage, layer="buildings")[:2].to_file(tmp_path / "some.gpkg", layer="buildings")
    assert "lacks 4 of its run's" in review("import", street, tmp_path / "some.gpkg")
    edit(geopackage, lambda table: table[:2])
    with pytest.raises(InputError, match="lacks 4 of its run's 6"):
        review("import", street, geopackage)
    assert not read_log(street / "storm").records


def test_only_the_edits_of_an_events_layer_are_reviews(street, tmp_path):
    made.review(street, "a0", "damaged")
    export(opened(street).buildings, tmp_path / "buildings.gpkg")
    made.review(street, "a0", "destroyed")
    edit(
        tmp_path / "buildings.gpkg",
        lambda table: table.assign(**{"class": table["class"].where(table.index != 2, "damaged")}),
    )
    assert imported(street, tmp_path / "buildings.gpkg")["reviews"] == 1
    assert (classes(street)["a0"], classes(street)["a2"]) == ("destroyed", "damaged")
