"""Users' vector files."""

import json

import geopandas
import pandas
import pytest
import shapely

from geodet.errors import InputError
from geodet.vectors import read
from geodet.vectors.source import VectorSource

AREA = shapely.box(-81, 27, -80.99, 27.01)


def read_area(path):
    return read.read_area(VectorSource.of(path))


def read_vector(path):
    return read.read_vector(VectorSource.of(path))


def frame(*shapes, crs=4326, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.shp.zip", "a.fgb", "a.parquet"])
def test_an_area_is_the_same_in_any_format(tmp_path, name):
    table = frame(shapely.force_3d(AREA)).to_crs(32617)
    (table.to_parquet if name.endswith("parquet") else table.to_file)(tmp_path / name)
    assert read_area(tmp_path / name).symmetric_difference(AREA).area < AREA.area / 1000


def test_ids_stay_whole_and_shapes_are_repaired(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])
    table = frame(bow_tie, None, id=[7, 9], osm=pandas.array([2**60 + 1, None], "Int64"))
    table.to_file(tmp_path / "a.gpkg", fid="id")
    (row,) = read_vector(tmp_path / "a.gpkg").itertuples()
    assert (row.id, row.osm, row.geometry.area) == (7, 2**60 + 1, 0.5)
    assert len(read.read_zones(VectorSource.of(tmp_path / "a.gpkg"))) == 2


def test_an_area_across_the_antimeridian_stays_small(tmp_path):
    frame(shapely.box(830_000, 0, 840_000, 10_000), crs=32660).to_file(tmp_path / "a.gpkg")
    frame(shapely.Polygon([(179.9, 0), (-179.9, 0), (-179.9, 0.1), (179.9, 0.1)])).to_file(tmp_path / "a.geojson")
    assert read_area(tmp_path / "a.gpkg").area == pytest.approx(0.0081, abs=0.0005)
    assert read_area(tmp_path / "a.geojson").area == pytest.approx(0.02)


def test_an_area_may_be_the_whole_world(tmp_path):
    frame(shapely.box(-180, -90, 180, 90)).to_file(tmp_path / "a.geojson")
    assert read_area(tmp_path / "a.geojson").contains(AREA)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"type": "FeatureCollection", "features": [{"type": "feature", "geometry": null}]}',
            'whose type is "feature"',
        ),
        (
            '{"type": "FeatureCollection", "features": [{"type": "Objet", "properties": {}, "geometry": null}]}',
            'whose type is "Objet"',
        ),
        ("not a map", "cannot be read as a vector file"),
        ('{"type": "FeatureCollection", "features": []}', "holds no shapes"),
        ('{"type": "Point", "coordinates": [1, 2]}', "holds no polygons"),
        (json.dumps(shapely.box(5e5, 3e6, 6e5, 4e6).__geo_interface__), "out of range"),
    ],
)
def test_an_unusable_area_is_explained(tmp_path, text, cause):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_area(tmp_path / "a.geojson")


def test_a_shapefile_without_its_prj_is_refused(tmp_path):
    frame(AREA).to_file(tmp_path / "a.shp")
    (tmp_path / "a.prj").unlink()
    with pytest.raises(InputError, match="has no CRS"):
        read_vector(tmp_path / "a.shp")


def test_one_feature_with_text_for_coordinates_is_not_dropped(tmp_path):
    document = json.loads(frame(AREA, AREA, None).to_json())
    (tmp_path / "a.geojson").write_text(json.dumps(document, sort_keys=True))
    assert len(read_vector(tmp_path / "a.geojson")) == 2
    document["features"][1]["geometry"]["coordinates"][0][2][1] = "27.01"
    (tmp_path / "a.geojson").write_text(json.dumps(document, indent=1))
    with pytest.raises(InputError, match=r'coordinates written as text \("27.01"\)'):
        read_vector(tmp_path / "a.geojson")


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("a.gpkg", frame(AREA, crs='LOCAL_CS["site",UNIT["metre",1]]'), "has a local CRS"),
        ("a.gpkg", frame(shapely.box(1e9, 1e9, 2e9, 2e9), crs=32617), "do not fit its CRS"),
    ],
)
def test_a_file_that_cannot_be_placed_or_opened_is_explained(tmp_path, name, table, cause):
    table.to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match=cause):
        read_area((tmp_path / "a.gpkg").rename(tmp_path / name))


def test_text_in_an_undeclared_encoding_is_explained(tmp_path):
    frame(AREA, name=["Léogâne"]).to_file(tmp_path / "a.shp", encoding="latin1")
    assert read_vector(tmp_path / "a.shp")["name"].tolist() == ["Léogâne"]
    (tmp_path / "a.cpg").unlink()
    with pytest.raises(InputError, match="not UTF-8"):
        read_vector(tmp_path / "a.shp")


@pytest.mark.parametrize("name", ["a.kml", "a.kmz"])
def test_an_area_from_google_earth(tmp_path, name):
    frame(shapely.force_3d(AREA)).to_file(tmp_path / name, driver="LIBKML")
    assert (tmp_path / name).is_file()
    assert read_area(tmp_path / name).equals(AREA)


def test_a_path_that_the_system_refuses_is_explained(tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        read_area(tmp_path / ("x" * 300))


def test_a_blank_name_of_a_file_to_search_by_gets_a_message(cli, tmp_path):
    assert "--intersects: is blank" in cli("search", tmp_path, "--intersects", " ", status=2).stderr
