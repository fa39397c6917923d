import csv
import io
import shutil
from datetime import UTC
from xml.etree import ElementTree

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from geodet.lonlat import Plane
from geodet.publish.formats import FORMATS
from geodet.service.ogc import CRS84
from tests.event.made import quick_run, review
from tests.index.made import run
from tests.publish.made import JOPLIN, houses, shapes
from tests.service.conftest import NAMES
from tests.service.servers import serving, wait_for

STORM = "/features/collections/storm"


def every(server, url, **params):
    """The features of all pages."""
    page = server.http.get(url, params=params or None).raise_for_status().json()
    following = [link["href"] for link in page["links"] if link["rel"] == "next"]
    return page["features"] + (every(server, following[0]) if following else [])


def read_download(path):
    return geopandas.read_parquet(path) if path.suffix == ".parquet" else pyogrio.read_dataframe(path, layer=0)


def bbox(*metres):
    return shapely.transform(shapely.box(*metres), JOPLIN.degrees).bounds


def test_gdal_reads_every_building_once(server):
    source = f"OAPIF:{server.url}/features"
    assert list(pyogrio.list_layers(source)[:, 0]) == ["café", "fiji", "storm"]
    town = geopandas.read_file(source, layer="storm")
    assert town["run_id"].value_counts().to_dict() == {"first": 2000, "again": 500}
    assert town["id"].is_unique
    assert town.geometry.to_wkb().is_unique
    assert len(geopandas.read_file(source, layer="storm", where="class = 'damaged'")) == 666
    assert len(geopandas.read_file(source, layer="storm", bbox=bbox(200, 0, 300, 100))) == 16
    parcels = geopandas.read_file(source, layer="café")
    assert (len(parcels), set(parcels["name"].dropna())) == (5, set(NAMES))


@pytest.mark.parametrize(
    ("question", "count"),
    [
        ({}, 2500),
        ({"bbox": ",".join(map(str, bbox(100, 100, 1100, 600)))}, 800),
        ({"bbox": "-540,-100,540,100"}, 2500),
        ({"datetime": "2011-05-09"}, 500),
        ({"datetime": "../2011-05-08T00:00:00Z"}, 2000),
        ({"class": "destroyed", "run_id": "first"}, 667),
        ({"class": "damaged,destroyed"}, 1833),
        ({"class": "not_assessed", "crs": CRS84, "bbox-crs": CRS84}, 0),
        ({"score": "0.8"}, 625),
        ({"filter": "score > 0.6 AND run_id = 'again'"}, 250),
        ({"filter": '{"op": "=", "args": [{"property": "id"}, "again-7"]}', "filter-lang": "cql2-json"}, 1),
    ],
    ids=str,
)
def test_pages_hold_each_match_once(server, question, count):
    names = [each["id"] for each in every(server, f"{STORM}/items", limit=300, **question)]
    assert len(names) == len(set(names)) == count
    assert server.http.get(f"{STORM}/items", params=question).json().get("numberMatched", count) == count
    assert server.http.get(f"{STORM}/count", params=question).json() == {"rows": count}


def test_one_feature_by_id_unless_it_was_replaced(server):
    assert server.http.get(f"{STORM}/items/again-7").json()["properties"]["class"] == "destroyed"
    assert server.http.get(f"{STORM}/items/first-7").status_code == 404
    assert server.http.get(STORM).json()["geodet:counts"] == {"undamaged": 667, "damaged": 666, "destroyed": 1167}


def test_footprints_are_found_by_their_own_attributes(server):
    url = "/features/collections/café"
    assert [each["properties"]["floors"] for each in every(server, f"{url}/items", name=NAMES[2])] == [3]
    (last,) = every(server, f"{url}/items", public="true", floors=4)
    assert last["properties"]["class"] == "not_assessed"
    assert server.http.get(f"{url}/items/{last['id']}").json()["geometry"] == last["geometry"]
    assert server.http.get(f"{url}/queryables").json()["properties"]["floors"]["type"] == "integer"


@pytest.mark.parametrize(
    "question",
    [
        *("clas=damaged", "class=damaged,Destroyed", "filter=class<>'undamged'", "class=%00"),
        *("score=high", "limit=0", "datetime=noon", "f=xml", "crs=EPSG:3857"),
    ],
)
def test_a_mistaken_parameter_is_not_ignored(server, question):
    assert server.http.get(f"{STORM}/items?{question}").status_code == 400


def test_a_collection_whose_only_run_is_damaged_is_still_reported(server, tmp_path):
    (run(tmp_path, "cut", houses(1), collection="broken").path / "buildings.parquet").write_bytes(b"PAR1")
    home = (tmp_path / "broken").rename(server.folder / "broken")
    try:
        assert list(server.http.get("/features/collections").json()["geodet:unreadable_runs"]) == ["broken/cut"]
        assert list(server.http.get("/map/collections").json()["unreadable"]) == ["broken/cut"]
    finally:
        shutil.rmtree(home)


def test_it_declares_what_qgis_needs_to_send_filters(server):
    links = {link["rel"]: link["href"] for link in server.http.get("/features").json()["links"]}
    assert "/features/collections/{collection_id}/items" in server.http.get(links["service-desc"]).json()["paths"]
    classes = {name.rpartition("/")[2] for name in server.http.get(links["conformance"]).json()["conformsTo"]}
    assert classes >= {"core", "filter", "features-filter", "cql2-text", "basic-cql2"}


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet", "csv", "kml", "shp"])
def test_downloads_hold_what_the_layer_does(server, tmp_path, suffix):
    def download(name, **question):
        path = tmp_path / f"{name}{FORMATS[suffix]}"
        path.write_bytes(
            server.http.get(f"{STORM}/download", params={"f": suffix, **question}).raise_for_status().content
        )
        return path

    assert len(read_download(download("all"))) == 2500
    assert len(read_download(download("some", run_id="again"))) == 500
    assert download("none", filter="score > 1").stat().st_size
    wait_for(lambda: not list(server.folder.glob(".geodet/download-*")))


def test_a_spreadsheet_gets_no_formula(server):
    answer = server.http.get("/features/collections/café/download?f=csv")
    assert "caf%C3%A9.csv" in answer.headers["content-disposition"]
    rows = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert {row["floors"]: row["name"] for row in rows} == {
        "1": f"'{NAMES[0]}",
        "2": NAMES[1],
        "3": NAMES[2],
        "4": "",
        "": "",
    }


def test_a_geopackage_keeps_the_footprints_own_columns(server, tmp_path):
    (tmp_path / "a.gpkg").write_bytes(server.http.get("/features/collections/café/download").content)
    table = geopandas.read_file(tmp_path / "a.gpkg", layer="buildings")
    own = table.query("found_in == 'footprints'").sort_values("floors")[["id", "Kind", "built"]]
    assert own.to_numpy().tolist() == [[number, "hut", "1999-12-31"] for number in (6, 7, 8, 9)]
    assert table["detection_id"].notna().sum() == 4


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Footprints whose values first appear on a later page, and whose columns clash with those of the downloads."""
    out = tmp_path_factory.mktemp("awkward")
    late = {"id": 2**40 + 1, "osm_id": 2**41, "building:levels": 3, "Roof height": 6.5, "listed": True}
    kinds = {int: "Int64", float: "Float64", bool: "boolean"}
    run(
        out, "first", [], footprints=shapes(houses(12), longitude=["west"] * 12, use="home", OGR_STYLE="PEN(c:#FF0000)")
    )
    own = {name: pd.array([value], kinds[type(value)]) for name, value in late.items()}
    run(out, "far", [], plane=Plane(10, 60), footprints=shapes(houses(1), Plane(10, 60), USE="shop", **own))
    run(out, "first", [], footprints=shapes(houses(12), id=range(12)), collection="numbered")
    run(out, "far", [], plane=Plane(10, 60), footprints=shapes(houses(1), Plane(10, 60), **own), collection="numbered")
    run(out, "old", houses(2), ["destroyed"], collection="flown")
    run(out, "new", houses(1), ["damaged"], collection="flown", day=2)
    with serving(out) as server:
        yield server, late


def test_gdal_gets_the_types_of_values_that_are_not_on_the_first_page(awkward):
    server, late = awkward
    assert server.http.get(f"{STORM}/items?limit=10").json()["features"][-1]["properties"]["osm_id"] is None
    pages = {"PAGE_SIZE": 10, "INITIAL_REQUEST_PAGE_SIZE": 10}
    for name, expected in (("storm", late | {"id": str(late["id"])}), ("numbered", late)):
        _, table = pyogrio.read_arrow(f"OAPIF:{server.url}/features", layer=name, **pages)
        assert len(set(table.column_names)) == table.num_columns
        last = table.to_pylist()[-1]
        assert {column: repr(last[column]) for column in late} == {column: repr(expected[column]) for column in late}


def test_downloads_have_the_documented_columns(awkward, tmp_path):
    server, _ = awkward
    files = {f: server.http.get(f"{STORM}/download?f={f}").content for f in ("csv", "kml", "gpkg", "geojson")}
    heading = next(csv.reader(io.StringIO(files["csv"].decode("utf-8-sig"))))
    assert len(set(heading)) == len(heading)
    assert {"run_id", "building_id", "found_in", "longitude", "latitude", "source_longitude"} <= set(heading)
    for suffix in ("gpkg", "geojson"):
        (tmp_path / f"a.{suffix}").write_bytes(files[suffix])
        assert set(geopandas.read_file(tmp_path / f"a.{suffix}", layer=0)["run_id"]) == {"first", "far"}
    names = [mark.findtext("{*}name") for mark in ElementTree.fromstring(files["kml"]).findall(".//{*}Placemark")]
    assert sorted(names) == sorted(each["id"] for each in every(server, f"{STORM}/items"))


def test_removed_damage_is_counted_and_listed_with_its_reason(awkward):
    server, _ = awkward
    assert server.http.get("/features/collections/flown").json()["geodet:damage_removed"] == 1
    (removal,) = every(server, "/features/collections/flown/removed")
    assert (removal["id"], removal["properties"]["class"]) == ("old-0", "destroyed")
    assert removal["properties"]["reason"] == "A later picture shows the building"


def test_a_review_made_elsewhere_reaches_a_gis_and_the_downloads(awkward):
    server, _ = awkward
    url = "/features/collections/checked"
    zones = shapes([(0, 0, 20, 300)], name=["West"])
    own = {"found_in": "footprints", "zone": "R1", "FEMA_indicative": "theirs"}
    quick_run(server.folder, "a", houses(4), "undamaged", zones=zones, collection="checked", **own)
    assert server.http.get(url).json()["geodet:reviewed"] == 0
    made = review(server.folder, "a-1", "destroyed", "=Ann", "checked")
    assert server.http.get(url).json()["geodet:counts"] == {"undamaged": 3, "damaged": 0, "destroyed": 1}
    where = "reviewed_at > TIMESTAMP('2020-01-01T00:00:00Z') AND class <> model_class"
    assert [each["id"] for each in every(server, f"{url}/items", filter=where, zone="West", conflict="false")] == [
        "a-1"
    ]

    _, table = pyogrio.read_arrow(f"OAPIF:{server.url}/features", layer="checked")
    (row,) = [row for row in table.to_pylist() if row["reviewer"]]
    assert row["reviewed_at"].replace(tzinfo=UTC) == made.at
    assert (row["conflict"], row["zone"], row["source_zone"]) == (False, "West", "R1")
    text = server.http.get(f"{url}/download?f=csv&scheme=fema&class=destroyed").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["reviewer"], row["fema_indicative"], row["source_FEMA_indicative"]) == ("'=Ann", "Destroyed", "theirs")
    assert server.http.get(f"{url}/download?scheme=terms.csv").status_code == 400


def test_the_servers_own_folder_is_never_served(awkward):
    server, _ = awkward
    record = next((server.folder / ".geodet/imagery").iterdir())
    folder = server.folder / "storm/first"
    (folder / "report.html").unlink()
    (folder / "report.html").symlink_to(record)
    paths = [
        f"/.geodet/imagery/{record.name}",
        f"/stac/collections/.geodet/items/imagery/assets/{record.name}",
        f"/stac/collections/storm/items/first/assets/%2e%2e/%2e%2e/.geodet/imagery/{record.name}",
        "/stac/collections/storm/items/first/assets/report.html",
        "/map/collections/.geodet?run=imagery",
    ]
    assert [server.http.get(path).status_code for path in paths] == [404] * len(paths)
