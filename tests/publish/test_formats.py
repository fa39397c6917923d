import csv
import json
import sqlite3
import zipfile
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from geodet.lonlat import Plane
from geodet.publish import layer, shapefile
from geodet.publish.formats import export, write_features
from geodet.publish.layer import write_layer
from tests.publish.made import CLASSES, detections, shapes, town

pytestmark = pytest.mark.filterwarnings("ignore:More than one layer")
SUFFIXES = [".geojson", ".gpkg", ".kml", ".csv", ".zip", ".parquet"]
RED = "#d7301f"
PALETTE = dict.fromkeys(CLASSES, RED)
AWKWARD = 'São <b>"José"</b> & ]]>\u2028, Jr'


def read(path):
    return geopandas.read_parquet(path) if path.suffix == ".parquet" else geopandas.read_file(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("count", [0, 25])
def test_every_piece_arrives_once_and_in_order(tmp_path, monkeypatch, suffix, count):
    monkeypatch.setattr(layer, "PIECE_ROWS", 7)
    whole = town(25).iloc[:count]
    write_features(tmp_path / f"town{suffix}", [whole[:3], whole[3:3], whole[3:]], PALETTE)
    if suffix == ".kml":
        assert len(ElementTree.parse(tmp_path / "town.kml").findall(".//{*}Placemark")) == count
    else:
        assert list(read(tmp_path / f"town{suffix}").get("id", [])) == list(whole["id"])
    assert [path.name for path in tmp_path.iterdir()] == [f"town{suffix}"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_stays_text(tmp_path, suffix):
    path = tmp_path / f"one{suffix}"
    write_features(path, [shapes([0, 0, 9, 9], owner=[AWKWARD], **{"class": [AWKWARD]})], {AWKWARD: RED})
    assert read(path)["owner"][0] == AWKWARD


def test_a_spreadsheet_runs_no_cell(tmp_path):
    features = town(3)[["geometry"]].assign(**{"=head": ["=1+1", "@SUM(A1)", None], "depth": [-2, 0, 1]})
    write_features(tmp_path / "a.csv", [features])
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [row[:2] for row in rows] == [["'=head", "depth"], ["'=1+1", "-2"], ["'@SUM(A1)", "0"], ["", "1"]]


def test_a_csv_has_one_column_of_each_name(tmp_path):
    write_features(tmp_path / "a.csv", [shapes([0, 0, 9, 9], Longitude=[1], run_id="r")])
    heading = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[0]
    assert heading == "source_Longitude,run_id,longitude,latitude"


def test_a_csvs_times_and_booleans_read_as_such(tmp_path):
    taken = pd.to_datetime(["2011-05-24 09:30:00", None])
    reviewed = pd.to_datetime(["2011-05-25 10:00:00.25"] * 2, utc=True)
    columns = {"taken": taken, "datetime": taken.tz_localize("UTC"), "reviewed_at": reviewed, "conflict": [True, False]}
    path = tmp_path / "a.csv"
    write_features(path, [shapes([[0, 0, 9, 9]] * 2, **columns)])
    assert path.read_text("utf-8-sig").splitlines()[1].startswith("2011-05-24 09:30:00,2011-05-24 09:30:00Z,")
    by_pandas = pd.read_csv(path, parse_dates=["taken", "datetime", "reviewed_at"])
    for table in by_pandas, pyogrio.read_dataframe(path, AUTODETECT_TYPE="YES"):
        assert table.loc[0, list(columns)].tolist() == [values[0] for values in columns.values()]


def test_kml_names_and_colours_its_shapes_whatever_the_columns_are_called(tmp_path):
    columns = {"building_id": ["b1"], "class": "destroyed", "OGR_STYLE": "PEN(c:#00FF00)", "R&D": "a\x01", "floors": 2}
    courtyard = shapes([0, 0, 9, 9], **columns)
    courtyard.geometry = courtyard.difference(shapes([3, 3, 6, 6]))
    write_features(tmp_path / "a.kml", [courtyard], PALETTE)
    document = ElementTree.parse(tmp_path / "a.kml")
    mark = document.find(".//{*}Placemark")
    fields = {field.get("name"): field.text for field in mark.iterfind(".//{*}SimpleData")}
    assert fields == columns | {"building_id": "b1", "R&D": "a\ufffd", "floors": "2"}
    assert mark.findtext("{*}name") == "b1"
    style = document.find(f".//{{*}}Style[@id='{mark.findtext('{*}styleUrl')[1:]}']")
    assert style.findtext("{*}LineStyle/{*}color") == "ff1f30d7"
    assert len(geopandas.read_file(tmp_path / "a.kml").geometry[0].interiors) == 1


def test_geojson_follows_rfc_7946_at_180_degrees(tmp_path):
    features = detections([[-5, 0, 5, 10], [20, 0, 30, 10]], "damaged", Plane(180, -17))
    write_features(tmp_path / "a.geojson", [features])
    document = json.loads((tmp_path / "a.geojson").read_bytes())
    cut, whole = (shapely.geometry.shape(feature["geometry"]) for feature in document["features"])
    assert "crs" not in document
    assert document["features"][0]["properties"]["datetime"] == "2011-05-24T17:30:00Z"
    assert len(cut.geoms) == 2 and whole.bounds[2] < -179
    assert all(part.exterior.is_ccw for part in [*cut.geoms, whole])

    write_features(tmp_path / "a.gpkg", [features])
    assert pyogrio.read_info(tmp_path / "a.gpkg", "a")["geometry_type"] == "MultiPolygon"


def test_geoparquet_can_be_searched_by_its_bbox_column(tmp_path):
    features = town(100)
    write_layer(tmp_path / "a.parquet", [features])
    found = geopandas.read_parquet(tmp_path / "a.parquet", bbox=features.geometry[42].bounds)
    assert list(found["id"]) == ["d42"] and found.crs == "EPSG:4326"


def test_each_layer_of_a_geopackage_has_a_registered_default_style(tmp_path):
    for name in ("first", "second"):
        export(write_layer(tmp_path / f"{name}.parquet", [town(3)]), tmp_path / "a.gpkg", {"<own>": RED, "b": RED})
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        kinds = dict(database.execute("select table_name, data_type from gpkg_contents"))
        query = "select f_table_name, styleQML from layer_styles where useAsDefault order by owner, ui, update_time"
        styles = dict(database.execute(query))
    assert kinds == {"first": "features", "second": "features", "layer_styles": "attributes"}
    categories = ElementTree.fromstring(styles["second"]).iter("category")
    assert [category.get("value") for category in categories] == ["<own>", "b"]


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_points_may_lack_a_position_and_numbers_a_value(tmp_path, suffix):
    columns = {"class": ["crack", "debris"], "frame": pd.array([2**60 + 1, None], "Int64")}
    points = geopandas.GeoDataFrame(columns, geometry=[shapely.Point(11, 43), None], crs=4326)
    export(write_layer(tmp_path / "a.parquet", [points], "Point"), tmp_path / f"a{suffix}", {"crack": RED})
    assert list(geopandas.read_file(tmp_path / f"a{suffix}", layer="a").geometry) == [shapely.Point(11, 43), None]
    assert pyogrio.read_arrow(tmp_path / f"a{suffix}", "a")[1]["frame"].to_pylist() == [2**60 + 1, None]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_shapefile_keeps_every_field_apart_and_says_what_it_cut(tmp_path):
    columns = {
        "address_street": ["Rue de l'Église"],
        "address_state": ["é" * 200],
        "Address_St": ["own"],
        "=2nd floor": [True],
        "улица_и_дом": ["Ленина"],
        "osm_id": [2**62 + 1],
        "floors": [2],
    }
    write_features(tmp_path / "a.b.zip", [town(1).assign(**columns)], PALETTE)
    with zipfile.ZipFile(tmp_path / "a.b.zip") as archive:
        assert {"a.b.cpg", "a.b.prj", "a.b.qml"} < set(archive.namelist())
        key = pd.read_csv(archive.open("fields.csv")).set_index("full_name")
    row = geopandas.read_file(tmp_path / "a.b.zip").iloc[0]
    found = {name: row[field] for name, field in key["field"].items()}
    assert key["field"]["Address_St"] == "Address_St" and key["field"].str.lower().is_unique
    assert found["address_street"] == "Rue de l'Église" and found["улица_и_дом"] == "Ленина"
    assert found["address_state"] == "é" * 127 and list(key["note"].dropna().index) == ["address_state"]
    assert found["osm_id"] == str(2**62 + 1) and found["floors"] == 2 and found["'=2nd floor"] == 1
    assert pd.Timestamp(found["datetime"]) == town(1)["datetime"][0]


def test_a_shapefile_that_would_be_too_large_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(shapefile, "PART_BYTES", 5000)
    monkeypatch.setattr(layer, "PIECE_ROWS", 40)
    write_features(tmp_path / "a.zip", [town(100)], PALETTE)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(tmp_path)
    parts = sorted(tmp_path.glob("*.shp"))
    assert len(parts) > 2 and max(path.stat().st_size for path in tmp_path.glob("*.[sd][hb][pf]")) < 5500
    assert [name for path in parts for name in geopandas.read_file(path)["id"]] == list(town(100)["id"])
