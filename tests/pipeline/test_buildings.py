"""Which buildings a run reports, from footprints, before imagery and after imagery, with and without a grader."""

import datetime as dt
import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from affine import Affine

import geodet
from geodet.errors import InputError, ModelError
from geodet.imagery.scene import to_map
from geodet.publish.folder import RunFolder
from tests.pipeline import painted_grader
from tests.pipeline.painted import CLASSES, CRS, GRID, WEAK, in_pixels, paint, save, save_part

SIDE = 448
CORNERS = np.mgrid[:5, :5].reshape(2, -1).T * 80 + 40
TOWN = np.hstack([CORNERS, CORNERS + 30])
"""Five columns of five houses."""


def painted(*groups):
    """Each group is boxes, their band, and perhaps their brightness."""
    return np.max([paint(boxes, SIDE, *style) for boxes, *style in groups], axis=0)


def outlines(boxes, **columns):
    shapes = [to_map(shapely.box(*box), GRID) for box in np.reshape(boxes, (-1, 4))]
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def in_town_order(buildings):
    left, top = (in_pixels(buildings)[:, :2] / 20).round().T
    return buildings.iloc[np.lexsort((top, left))]


def folder(buildings):
    return RunFolder(Path(buildings.attrs["folder"]))


@pytest.fixture
def after(tmp_path):
    """The first house has gone, the next is a faint heap, and three more are damaged."""
    return save(tmp_path / "after.tif", painted((TOWN[1:2], 2, WEAK), (TOWN[2:5], 1), (TOWN[5:], 0)))


def test_without_a_grader_each_box_is_a_building_and_every_count_is_of_them(run, after):
    buildings = run(after)
    assert buildings.attrs["counts"] == {"undamaged": 20, "damaged": 3, "destroyed": 0}
    assert set(buildings["found_in"]) == {"after"}
    assert buildings["id"].equals(buildings["building_id"])
    chances = buildings[[f"p_{name}" for name in CLASSES]]
    assert chances.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-3)
    assert chances.idxmax(axis=1).tolist() == ("p_" + buildings["class"]).tolist()
    assert buildings["detection_id"].tolist() == geodet.read(buildings.attrs["folder"], "detections")["id"].tolist()

    path = folder(buildings).path
    assert pyogrio.list_layers(path / "detections.gpkg")[:, 0].tolist() == ["buildings", "detections", "layer_styles"]
    assert len(json.loads((path / "buildings.geojson").read_bytes())["features"]) == 23
    assert folder(buildings).properties["geodet:damaged"] == 3
    assert {file.name for file in path.iterdir()} == {"item.json", *folder(buildings).item["assets"]}
    assert not list(path.glob("*.draft"))


def test_footprints_keep_their_order_place_and_columns_and_the_other_boxes_are_unmatched(run, tmp_path):
    pixels = painted((TOWN[2:5], 1), (TOWN[5:], 0))
    halves = [save_part(tmp_path / f"{left}.tif", pixels, (left, 0, left + 260, SIDE)) for left in (0, SIDE - 260)]
    beside = [[SIDE + 10, 40, SIDE + 40, 70]]
    mapped = np.vstack([TOWN[:20] + 6, beside])[::-1]
    footprints = outlines(mapped, number=range(21), model="hut", built=dt.date(1999, 1, 1))
    buildings = run(halves, footprints=footprints)

    assert buildings["number"].tolist() == list(range(21))
    assert in_pixels(buildings) == pytest.approx(mapped, abs=0.01)
    assert buildings["class"].tolist()[::-1] == [
        *["not_detected"] * 2,
        *["damaged"] * 3,
        *["undamaged"] * 15,
        "not_assessed",
    ]
    assert (set(buildings["source_model"]), set(buildings["built"])) == ({"hut"}, {dt.date(1999, 1, 1)})
    assert buildings.attrs["counts"] == {"undamaged": 15, "damaged": 3, "destroyed": 0}
    assert buildings.attrs["footprints"] == buildings.attrs["counts"] | buildings.attrs["ungraded"]
    assert buildings.attrs["unmatched"] == 5
    unmatched = geodet.read(buildings.attrs["folder"], "unmatched")
    assert in_pixels(in_town_order(unmatched)) == pytest.approx(TOWN[20:], abs=0.01)
    assert set(unmatched["id"]) < set(geodet.read(buildings.attrs["folder"], "detections")["id"])


def test_distant_footprints_count_in_their_zone_but_are_not_held(run, after):
    footprints = outlines(np.vstack([TOWN, TOWN[:4] + 2000, TOWN[:3] + 9000]))
    zones = outlines([[0, 0, 3000, 3000]], name=["ward"])
    buildings = run(after, footprints=footprints, zones=zones, aoi=outlines([0, 0, SIDE, SIDE]))
    assert len(buildings) == 25
    (ward,) = geodet.read(buildings.attrs["folder"], "zones").to_dict("records")
    assert (ward["undamaged"], ward["not_assessed"], ward["footprints_not_assessed"]) == (20, 4, 4)


def test_a_grader_looks_at_weak_boxes_too_and_leaves_the_detections_alone(run, after, grader):
    buildings = run(after, grader=grader)
    assert buildings.attrs["counts"] == {"undamaged": 20, "damaged": 3, "destroyed": 1}
    assert set(buildings["evidence"]) == {"grader"}
    assert buildings["detection_id"].isna().sum() == 1
    assert (buildings["area_m2"] < 225).all()
    assert folder(buildings).layer("detections").read().equals(folder(run(after)).layer("detections").read())
    assert folder(buildings).properties["geodet:grader_license"] == "MIT"
    assert "<td>painted</td><td>0.87</td>" in (folder(buildings).path / "report.html").read_text("utf-8")

    stored = pd.read_parquet(folder(buildings).path / "embeddings.parquet").set_index("building_id")["embedding"]
    embeddings = np.stack(stored[buildings["building_id"]].to_numpy())
    assert embeddings.dtype == np.float16
    assert np.array(CLASSES)[embeddings.argmax(axis=1)].tolist() == buildings["class"].tolist()
    assert run(after, grader=grader, min_score=0.85).empty


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_buildings_are_found_before_and_graded_after(run, after, grader, tmp_path, crs):
    """The before imagery is two files that lie 4 m off. It has a pool, lacks one house, and ends short of the east."""
    pool = [[80, 80, 100, 100]]
    pixels = painted((np.delete(TOWN, 12, axis=0) + np.array([8, -4] * 2), 0), (pool, 2))
    windows = [(0, 0, 340, 230), (0, 190, 340, SIDE)]
    before = [save_part(tmp_path / f"before-{n}.tif", pixels, window, crs) for n, window in enumerate(windows)]
    buildings = in_town_order(run(after, before=before, grader=grader, datetime="2024-09-28"))

    assert in_pixels(buildings) == pytest.approx(np.delete(TOWN, 12, axis=0), abs=2.5)
    assert buildings["found_in"].tolist() == ["before"] * 19 + ["after"] * 5
    assert buildings["class"].tolist() == ["destroyed"] * 2 + ["damaged"] * 3 + ["undamaged"] * 19
    assert in_pixels(folder(buildings).layer("unmatched").read()) == pytest.approx(TOWN[12:13], abs=0.1)
    assert sorted(folder(buildings).imagery("before").values()) == list(map(str, before))


def test_without_a_grader_a_building_that_has_no_box_is_not_called_destroyed(run, after, tmp_path):
    buildings = run(after, before=save(tmp_path / "before.tif", painted((TOWN, 0))))
    assert buildings.attrs["ungraded"] == {"not_detected": 2, "not_assessed": 0}


def test_the_before_imagery_fills_gaps_in_the_footprints(run, after, grader, tmp_path):
    before = save(tmp_path / "before.tif", painted((TOWN, 0)), GRID @ Affine.translation(-7, 5))
    footprints = outlines(TOWN[:20] + 6, number=range(20))
    buildings = run(after, before=before, footprints=footprints, grader=grader)
    assert buildings["found_in"].value_counts().to_dict() == {"footprints": 20, "before": 5}
    assert buildings.set_index("number")["class"][0] == "destroyed"
    assert pd.api.types.is_integer_dtype(buildings["number"])
    assert (sum(buildings.attrs["counts"].values()), sum(buildings.attrs["footprints"].values())) == (25, 20)


def test_before_imagery_that_cannot_help_is_named(run, after, tmp_path):
    elsewhere = save(tmp_path / "elsewhere.tif", painted((TOWN, 0)), GRID @ Affine.translation(9000, 0))
    buildings = run(after, before=elsewhere)
    assert len(buildings) == 23
    assert "shows none of this ground" in buildings.attrs["notes"][0]
    with pytest.raises(InputError, match=r"absent\.tif"):
        run(after, before=tmp_path / "absent.tif")
    with pytest.warns(UserWarning, match=r"absent\.tif"):
        run(after, before=[elsewhere, tmp_path / "absent.tif"])


def test_before_imagery_inside_the_folder_of_inputs_is_not_assessed_as_after(run, after, tmp_path):
    before = save(tmp_path / "before.tif", painted((TOWN, 0)))
    assert set(run(tmp_path / "*.tif", before=before)["scene"]) == {"after.tif"}


def test_a_failed_look_is_not_assessed_and_the_next_attempt_repeats_only_that(
    run, after, grader, tmp_path, monkeypatch
):
    other = save(tmp_path / "other.tif", painted((TOWN, 1)), GRID @ Affine.translation(9000, 0))
    looked_at = []

    def look(grader, scene, *rest, unreadable="other.tif"):
        if scene.name == unreadable:
            raise InputError(scene.location, "cannot be read", "Check it")
        looked_at.append(scene.name)
        return painted_grader.look(grader, scene, *rest)

    monkeypatch.setattr("geodet.grade.looks.look", look)
    with pytest.warns(UserWarning, match="for 25 buildings"):
        partial = run([after, other], grader=grader)
    assert set(partial.query("scene == 'other.tif'")["class"]) == {"not_assessed"}

    monkeypatch.setattr("geodet.grade.looks.look", lambda *arguments: look(*arguments, unreadable=None))
    mended = run([after, other], grader=grader)
    assert looked_at == ["after.tif", "other.tif"]
    assert mended.equals(run([after, other], grader=grader, out=tmp_path / "clean"))


def test_a_grader_brings_its_own_classes(run, after, grader, tmp_path):
    names = ["no-damage", "minor-damage", "destroyed"]
    buildings = run(after, grader=painted_grader.save_grader(tmp_path / "other", names).folder)
    assert buildings.attrs["counts"] == dict(zip(names, (20, 3, 1), strict=True))
    assert set(folder(buildings).layer("detections").read()["class"]) == {"undamaged", "damaged"}
    with pytest.raises(ModelError, match="no such"):
        run(after, grader="absent")


def test_a_scene_gives_the_same_sightings_whatever_else_is_in_the_run(run, grader, tmp_path):
    """The scenes overlap, lie differently off the footprints, and disagree."""
    west = save_part(tmp_path / "west.tif", painted((TOWN + 6, 1)), (0, 0, 300, SIDE))
    east = save_part(tmp_path / "east.tif", painted((TOWN - 6, 0)), (135, 0, SIDE, SIDE))

    def sightings(*inputs, **options):
        layers = folder(run(inputs, grader=grader, **options)).sightings()
        rows = pd.concat([layer.read() for layer in layers]).dropna(subset="scene")
        return rows.sort_values(["scene", "building_id"]).to_wkb(hex=True).to_csv(header=False, index=False)

    for options in {}, {"footprints": outlines(TOWN[2:])}:
        assert sightings(west, east, **options) == sightings(east, **options) + sightings(west, **options)


def test_damage_that_a_surely_later_picture_removes_is_listed(run, tmp_path):
    def item(name, pixels, time):
        save(tmp_path / f"{name}.tif", pixels)
        asset = {"href": f"{name}.tif", "type": "image/tiff; application=geotiff", "roles": ["visual"]}
        document = {"type": "Feature", "stac_version": "1.1.0", "id": name, "geometry": None, "links": []}
        document |= {"properties": {"datetime": time}, "assets": {"visual": asset}}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
        return tmp_path / f"{name}.json"

    first = item("first", painted((TOWN[[0, 4]], 1)), "2024-09-28T12:00:00Z")
    repaired = item("repaired", painted((TOWN[:1], 0)), "2024-09-29T10:00:00Z")
    buildings = run([first, repaired])
    assert buildings.attrs["counts"] == {"undamaged": 1, "damaged": 1, "destroyed": 0}
    (removed,) = geodet.read(buildings.attrs["folder"], "superseded").to_dict("records")
    assert (removed["class"], removed["superseded_by"], removed["damage_removed"]) == ("damaged", "repaired.tif", True)
    assert "damage gave way to a later or fuller picture (1)" in buildings.attrs["notes"][0]
    assert "Damage that no longer stands (1)" in (folder(buildings).path / "report.html").read_text("utf-8")


def test_a_files_own_tag_never_removes_damage(run, tmp_path):
    save(tmp_path / "after.tif", painted((TOWN, 2)), taken="2024:09:28 12:00:00")
    save(tmp_path / "exported-later.tif", painted((TOWN, 0)), taken="2024:12:01 12:00:00")
    assert run(tmp_path / "*.tif").attrs["counts"]["destroyed"] == 25


def test_a_note_on_the_imagery_reaches_the_summary_the_report_and_the_item(run, tmp_path):
    files = [save(tmp_path / f"{n}.tif", painted((TOWN[n:], 0)), photometric="minisblack") for n in range(2)]
    for inputs, subject in (files[0], "0.tif"), (files, "all 2 files"):
        buildings = run(inputs)
        (note,) = [note for note in buildings.attrs["notes"] if "--bands" in note]
        assert note.startswith(f"{subject}: ")
        assert note in folder(buildings).properties["geodet:notes"]
        assert note in (folder(buildings).path / "report.html").read_text("utf-8")


def test_known_buildings_that_are_not_those_of_the_imagery_are_pointed_out(run, after):
    sheds = np.hstack([CORNERS + 45, CORNERS + 55])[:21]
    astray, unmatched = sorted(run(after, footprints=outlines(sheds), min_score=0.1).attrs["notes"], reverse=True)
    assert astray.startswith("the footprints do not line up with the buildings in after.tif")
    assert "detections lie on no known building" in unmatched
    assert not run(after, footprints=outlines(TOWN)).attrs["notes"]


def test_blank_before_imagery_is_pointed_out(run, after, tmp_path):
    buildings = run(after, before=save(tmp_path / "blank.tif", np.zeros((3, SIDE, SIDE), np.uint8)))
    assert len(buildings) == 23
    assert "the before imagery gave no building" in buildings.attrs["notes"][0]


def test_intact_houses_that_a_later_picture_lacks_are_pointed_out(run, tmp_path):
    save(tmp_path / "first.tif", painted((TOWN, 0)), taken="2024:09:28 10:00:00")
    save(tmp_path / "second.tif", painted((TOWN[3:], 0)), taken="2024:09:28 16:00:00")
    buildings = run(tmp_path / "*.tif")
    assert len(buildings) == 22
    assert "are in no count (3)" in buildings.attrs["notes"][0]


def test_ground_that_the_grader_cannot_read_costs_only_the_buildings_near_it(run, after, grader, monkeypatch, tmp_path):
    whole = run(after, grader=grader, footprints=outlines(TOWN), out=tmp_path / "whole")

    def look(grader, scene, buildings, before):
        if whole["building_id"].iloc[-1] in buildings["id"]:
            raise InputError(scene.location, "cannot be read", "Check it")
        return painted_grader.look(grader, scene, buildings, before)

    monkeypatch.setattr("geodet.grade.looks.look", look)
    with pytest.warns(UserWarning, match="for 6 buildings"):
        partial = run(after, grader=grader, footprints=outlines(TOWN))
    assert partial["class"].compare(whole["class"])["self"].tolist() == ["not_assessed"] * 6
