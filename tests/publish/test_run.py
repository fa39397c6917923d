import hashlib
import json
import re
from xml.etree import ElementTree

import cv2
import geopandas
import numpy as np
import pyogrio
import pytest
import shapely

from geodet.classes import Classes
from geodet.lonlat import Plane
from geodet.publish.record import Omission, Source
from geodet.report.canvas import Canvas, Patch, rgb
from tests.publish.made import CLASSES, JOPLIN, OnePicture, card, detections, houses, published, record, shapes, town

FILES = {
    "buildings.geojson",
    "buildings.parquet",
    "detections.geojson",
    "detections.gpkg",
    "detections.parquet",
    "coverage.geojson",
    "preview.png",
    "report.html",
}
SQUARE = [[0, 300], [300, 300], [0, 0]]
GREEN = (0, 200, 0)


def patch(corners, plane=JOPLIN):
    return Patch(np.full((20, 20, 3), GREEN, np.uint8), plane.degrees(np.array(corners, float)))


def report(folder):
    return (folder.path / "report.html").read_text("utf-8")


def preview(folder):
    return cv2.imread(str(folder.path / "preview.png"))[..., ::-1]


@pytest.fixture(scope="module")
def partial(tmp_path_factory):
    """A run over 300 m square, whose eastern third failed."""
    coverage = shapes([[0, 0, 200, 300], [200, 0, 300, 300]], scene=["a.tif"] * 2, status=["assessed", "failed"])
    run = record(coverage=coverage, skipped=[Omission("dem.tif", "is elevation")], corrections={"bands": "3,2,1"})
    imagery = OnePicture(patch([[0, 300], [200, 300], [0, 0]]))
    pieces = [detections([[30, 240, 60, 270]], "destroyed"), town(9).query("`class` != 'destroyed'")]
    return published(tmp_path_factory.mktemp("out"), pieces, run, imagery)


def test_the_item_describes_the_run(partial, validate):
    expected = {
        "datetime": "2011-05-24T17:30:00Z",
        "license": "CC-BY-4.0",
        "geodet:status": "partial",
        "geodet:undamaged": 3,
        "geodet:destroyed": 1,
        "geodet:corrections": {"bands": "3,2,1"},
        "geodet:assessed_km2": pytest.approx(0.06, rel=1e-3),
    }
    assert {key: partial.item["properties"][key] for key in expected} == expected
    assert set(partial.item["assets"]) >= FILES
    for asset in partial.item["assets"].values():
        assert (
            asset["file:checksum"] == "1220" + hashlib.sha256((partial.path / asset["href"]).read_bytes()).hexdigest()
        )
    validate(partial.path / "item.json")


def test_the_preview_puts_imagery_detections_and_failures_in_their_places(partial):
    pixels = preview(partial)
    rows, columns = np.nonzero((pixels[:1400] == rgb(Classes.of(CLASSES).colours["destroyed"])).all(axis=2))
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([140, 140, 280, 280], abs=3)
    assert (pixels[400:600, 10:900] == GREEN).all()
    assert 0.05 < (pixels[400:600, 1000:1300] < 60).mean() < 0.2


def test_the_report_is_frank_and_self_contained(partial):
    text = report(partial)
    for words in ("preliminary", "is partial", "dem.tif", "0.51", "CC-BY-4.0", "CC-BY-NC-SA-4.0", "3,2,1", "0.030 km²"):
        assert words in text
    assert text.count('"tag">unvalidated') == len(CLASSES)
    assert re.findall(r"classed as (\w+)", text) == ["destroyed", "damaged", "damaged", "damaged"]
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="([^"]*)', text))


def test_a_scene_without_buildings_gives_empty_layers(tmp_path, validate):
    folder = published(tmp_path, run=record(sources=[Source("a.tif", "a.tif")]))
    assert folder.complete and folder.counts == dict.fromkeys(CLASSES, 0)
    assert json.loads((folder.path / "detections.geojson").read_bytes())["features"] == []
    for table in (folder.layer().read(), geopandas.read_file(folder.path / "detections.gpkg", layer="detections")):
        assert table.empty and {"id", "class", "score", "area_m2", "scene", "datetime", "model"} < set(table)
    assert not folder.item["properties"]["geodet:dated"] and "date is not known" in report(folder)
    validate(folder.path / "item.json")


def test_a_run_across_180_degrees(tmp_path, validate):
    plane = Plane(179.9987, -17)
    folder = published(tmp_path, [town(100, plane)], record(plane=plane))
    west, _, east, _ = folder.item["bbox"]
    assert west > 179.99 and east < -179.99
    assert shapely.geometry.shape(folder.item["geometry"]).area < 1e-4
    assert preview(folder).shape[:2] == (1436, 1400) and "outside every zone" not in report(folder)
    validate(folder.path / "item.json")


def test_users_names_stay_text(tmp_path, validate):
    name = "<script>café</script>"
    run = record(
        card=card([name, "status"]), sources=[Source(name, "a.tif", licence=name)], failed=[Omission(name, name)]
    )
    folder = published(tmp_path, [detections([[9, 9, 20, 20]], name)], run, zones=shapes([0, 0, 99, 99], name=[name]))
    assert folder.counts == {name: 1, "status": 0} and folder.item["properties"]["geodet:status"] == "partial"
    assert "<script" not in report(folder) and "&lt;script&gt;café" in report(folder)
    validate(folder.path / "item.json")


def test_the_report_of_a_huge_run_stays_small(tmp_path):
    names = [f"scene-{number}.tif" for number in range(10_000)]
    run = record(sources=[Source(name, name) for name in names], skipped=[Omission(name, "odd") for name in names])
    folder = published(tmp_path, [town(5000)], run, zones=town(5000))
    assert len(report(folder)) < 1_000_000 and "zones.csv" in report(folder)


def test_a_rotated_patch_lands_rotated_and_its_gaps_stay_clear():
    canvas = Canvas(tuple(JOPLIN.degrees(np.array([[0, 0], [100, 100]])).ravel()), 100)
    pixels = np.full((10, 10, 4), 255, np.uint8)
    pixels[:5, :, 3] = 0
    canvas.paste(Patch(pixels, JOPLIN.degrees(np.array([[0, 0], [0, 100], [100, 0]]))))
    assert (canvas.pixels[2:-2, 52:-2] == 255).all() and (canvas.pixels[:, :48] < 255).all()


def test_xbds_own_names_are_ranked_and_coloured_by_severity(tmp_path):
    names = ["destroyed", "major-damage", "minor-damage", "no-damage"]  # As a labelling tool sorts them.
    zones = shapes([[0, 0, 25, 99], [25, 0, 99, 99]], name=["calm", "hit"])
    found = detections(houses(4), ["no-damage", "minor-damage", "major-damage", "destroyed"])
    folder = published(tmp_path, [found], record(card=card(names)), OnePicture(patch(SQUARE)), zones=zones)
    mildest_first = names[::-1]
    colours = folder.classes.colours
    assert (colours["no-damage"], colours["destroyed"], len(set(colours.values()))) == ("#56b4e9", "#d7301f", 4)

    text = report(folder)
    assert re.findall(r"classed as ([\w-]+)", text) == ["destroyed", "major-damage", "minor-damage"]
    headline = re.findall(r'border-color:(#\w+)">\s*<b>1</b> <span class="class">([\w-]+)', text)
    assert headline == [(colours[name], name) for name in names]
    assert text.index("<td>hit</td>") < text.index("<td>calm</td>")

    styles = pyogrio.read_dataframe(folder.path / "detections.gpkg", "layer_styles").set_index("f_table_name")
    style = ElementTree.fromstring(styles["styleQML"]["buildings"])
    assert [category.get("value") for category in style.iter("category")] == mildest_first
    outlines = [option.get("value") for option in style.iterfind(".//Option[@name='outline_color']")]
    assert outlines == [",".join(map(str, (*rgb(colours[name]), 255))) for name in mildest_first]


def test_classes_with_no_order_have_no_worst_damage(tmp_path):
    found = detections(houses(2), ["tiled", "thatched"])
    text = report(published(tmp_path, [found], record(card=card(["tiled", "thatched"])), OnePicture(patch(SQUARE))))
    assert "worst damage" not in text and "The surest findings" in text


def test_notes_reach_the_report_and_the_item(tmp_path):
    folder = published(tmp_path, run=record(notes=["a.tif: looks like <grey> imagery"]))
    assert folder.notes == ["a.tif: looks like <grey> imagery"]
    assert "a.tif: looks like &lt;grey&gt; imagery" in report(folder)
