import hashlib
import json
import shutil

import pytest
import shapely
from pystac_client import Client

from tests.index.made import run
from tests.publish.made import JOPLIN, houses

ALL = ["again", "first", "nowhere", "parcels", "photos", "taveuni"]
# It lies in the east of the town, and its bounds reach over the west as well.
HOOK = shapely.transform(shapely.LineString([(-50, -50), (600, -50), (600, 600)]), JOPLIN.degrees).__geo_interface__


@pytest.fixture(scope="module")
def client(server):
    return Client.open(f"{server.url}/stac")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({}, ALL),
        ({"collections": ["storm", "fiji"]}, ["again", "first", "photos", "taveuni"]),
        ({"ids": ["first", "nowhere", "none"]}, ["first", "nowhere"]),
        ({"bbox": [-95, 37, -94, 38]}, ["again", "first", "parcels", "photos"]),
        ({"bbox": [179, -17, -179, -16]}, ["taveuni"]),
        ({"bbox": [-170, -17, 170, -16]}, []),
        ({"intersects": HOOK}, ["first"]),
        ({"intersects": shapely.box(180.0001, -17, 181, -16).__geo_interface__}, ["taveuni"]),
        ({"datetime": "2011-05-02/2011-05-05"}, ["parcels", "taveuni"]),
        ({"datetime": "../2011-05-01T12:00:00Z", "bbox": [-95, 37, -94, 38]}, ["first"]),
        ({"filter": "geodet:destroyed >= 500 AND collection = 'storm'"}, ["again", "first"]),
        ({"filter": {"op": "=", "args": [{"property": "geodet:view"}, "ground"]}}, ["nowhere", "photos"]),
        ({"filter": "eo:cloud_cover IS NULL"}, ALL),
    ],
    ids=lambda value: str(value)[:40],
)
def test_pystac_client_searches(client, method, question, expected):
    search = client.search(method=method, limit=2, **question)
    assert sorted(item.id for item in search.items()) == expected
    assert search.matched() == len(expected)


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("sortby", "expected"),
    [
        (["-geodet:destroyed", "id"], ["first", "again", "taveuni", "parcels", "nowhere", "photos"]),
        (["properties.geodet:damaged", "-id"], ["again", "parcels", "taveuni", "first", "photos", "nowhere"]),
        (["-collection", "datetime"], ["nowhere", "first", "again", "photos", "taveuni", "parcels"]),
    ],
)
def test_sorted_pages_of_one_miss_nothing(client, method, sortby, expected):
    assert [item.id for item in client.search(method=method, sortby=sortby, limit=1).items()] == expected


def test_fields(client):
    def first(*fields):
        return next(client.search(ids=["first"], fields=list(fields)).items_as_dicts())

    assert set(first("properties.geodet:destroyed")["properties"]) == {"geodet:destroyed"}
    assert {"geometry", "assets"} & set(first("-geometry")) == {"assets"}
    assert first("-properties", "properties.title")["properties"] == {"title": "a.tif"}


def test_collections_and_queryables(client):
    assert [each.id for each in client.get_collections()] == ["café", "fiji", "storm", "surveys"]
    assert [item.id for item in client.get_collection("café").get_items()] == ["parcels"]
    west, _, east, _ = client.get_collection("fiji").extent.spatial.bboxes[0]
    assert west > 179.9 > -179.9 > east
    assert client.get_queryables()["properties"]["geodet:destroyed"]["type"] == "integer"


def test_assets_download_whole_and_in_ranges(client, server):
    item = client.get_collection("café").get_item("parcels")
    for asset in item.assets.values():
        digest = hashlib.sha256(server.http.get(asset.href).content).hexdigest()
        assert asset.extra_fields["file:checksum"] == f"1220{digest}"
    part = server.http.get(item.assets["detections.gpkg"].href, headers={"range": "bytes=0-5"})
    assert (part.status_code, part.content) == (206, b"SQLite")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("search?filter=geodet:destoyed>0", 400, "geodet:destroyed"),
        ("search?bbox=360000,4100000,361000,4101000", 400, "degrees"),
        ("search?bbox=37,-94.6,37.1,-94.4", 400, "longitude first"),
        ('search?intersects={"type":"Point","coordinates":[37,-94.5]}', 400, "in that order"),
        ("search?bbx=0,0,1,1", 400, "not a parameter"),
        ("search?filter=id=='a'", 400, "at character 4"),
        ("search?intersects=square", 400, "GeoJSON"),
        ("search?sortby=geometry", 400, "cannot be sorted"),
        ("search?query={}", 400, "`filter`"),
        ("search?token=page2", 400, "`next` link"),
        ("collections/none/items", 404, "not a collection"),
        ("collections/fiji/items/first", 404, "not a run"),
    ],
)
def test_mistakes_are_named(server, path, status, words):
    answer = server.http.get(f"/stac/{path}")
    assert answer.status_code == status
    assert words in answer.json()["description"]


@pytest.mark.parametrize(
    "body", ["[]", '{"bbx": [0, 0, 1, 1]}', '{"filter":' + '{"a":' * 400 + "1" + "}" * 401], ids=len
)
def test_a_body_that_is_no_search_is_refused(server, body):
    answer = server.http.post("/stac/search", content=body, headers={"content-type": "application/json"})
    assert answer.status_code == 400


def test_a_body_that_is_not_marked_as_json_is_told_so(server):
    assert "Content-Type" in server.http.post("/stac/search", data={"limit": 1}).json()["description"]


def test_a_new_run_appears_without_a_restart_and_serves_only_its_own_files(server, tmp_path):
    made = run(server.folder, "late", houses(1), collection="late")
    try:
        (tmp_path / "secret").write_text("secret")
        (made.path / "detections.geojson").unlink()
        (made.path / "detections.geojson").symlink_to(tmp_path / "secret")
        listed = made.item["assets"] | {"../../catalog.json": {"href": "../../catalog.json"}}
        (made.path / "item.json").write_text(json.dumps(made.item | {"assets": listed}))
        assert server.http.get("/features/collections/late/items").json()["numberMatched"] == 1
        names = ["detections.gpkg", "detections.geojson", "..%2F..%2Fcatalog.json", "%2Fetc%2Fpasswd"]
        statuses = [server.http.get(f"/stac/collections/late/items/late/assets/{name}").status_code for name in names]
        assert statuses == [200, 404, 404, 404]
    finally:
        shutil.rmtree(made.path.parent)
    assert server.http.get("/stac/collections/late").status_code == 404


def test_search_needs_no_server(cli, results, tmp_path):
    area = tmp_path / "area.geojson"
    area.write_text(json.dumps(HOOK))
    (item,) = json.loads(cli("search", results, "--intersects", area, "--json").stdout)["features"]
    assert item["assets"]["detections.gpkg"]["href"] == str(results / "storm/first/detections.gpkg")
    table = cli("search", results, "--filter", "geodet:destroyed > 100", "--datetime", "2011-05-09").stdout
    assert table.splitlines()[1:] == [
        "storm       again  2011-05-09T12:00:00Z  complete  0 undamaged, 0 damaged, 500 destroyed"
    ]
    assert "is not a folder" in cli("search", tmp_path / "none", status=2).stderr
