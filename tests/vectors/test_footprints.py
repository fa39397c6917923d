"""Which footprints a run holds, and what it says of the rest."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from geodet.errors import InputError
from geodet.vectors.labels import read_labels
from geodet.vectors.source import VectorSource
from tests.vectors.made import IMAGERY, ON_THE_IMAGERY, SOUTH, WEST, footprints, lots, street, wards, write


def others(found, zones):
    return pd.concat([pd.DataFrame({"lon": [], "lat": []}), *found.centres_of_others(zones)])


@pytest.mark.parametrize("crs", [4326, 32645])
@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".gpkg", ".fgb", ".parquet", ".gdb"])
def test_any_format_and_crs_gives_those_on_the_imagery_and_the_centres_of_the_rest(tmp_path, suffix, crs):
    table = street(12).assign(owner=["Núñez", None, *"cdefghijkl"]).to_crs(crs).astype({"lot": "int32"})
    options = {"write_covering_bbox": True, "row_group_size": 2} if suffix == ".parquet" else {}
    found = footprints(write(table, tmp_path / f"cadastre{suffix}", **options))
    held = found.table.sort_values("lot")
    assert (held["lot"].tolist(), held["owner"].iloc[0], found.notes) == (ON_THE_IMAGERY, "Núñez", ())
    assert sorted(others(found, wards("a"))["lon"]) == pytest.approx(WEST + np.arange(3, 9) / 1000 + 0.00005, abs=1e-6)


@settings(max_examples=15)
@given(st.floats(-0.002, 0.008), st.floats(0.0001, 0.005))
def test_each_footprint_is_held_or_counted_once_and_keeps_its_id(left, width):
    table = pd.concat([street(), street()[::2]], ignore_index=True).assign(lot=range(12))
    every = footprints(table, None).table.set_index("lot")["building_id"]
    found = footprints(table, shapely.box(WEST + left, SOUTH, WEST + left + width, SOUTH + 0.001))
    assert every.is_unique and found.table["building_id"].tolist() == every[found.table["lot"]].tolist()
    assert len(found.table) + len(others(found, wards("a"))) == 12


def test_ids_are_those_that_earlier_runs_hold(tmp_path):
    twice = pd.concat([street(2), street(1)])
    ids = footprints(write(twice, tmp_path / "a.gpkg")).table["building_id"].tolist()
    assert ids == ["9a89e28716b49d67", "919bcbdb8969c2ea", "9a89e28716b49d68"]


def test_a_footprint_just_off_the_imagery_is_held():
    assert lots(street(), shapely.box(WEST + 0.0004, SOUTH, WEST + 0.0007, SOUTH + 0.001)) == [10, 11]


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
@pytest.mark.parametrize("runs_past_180", [False, True])
def test_imagery_across_180_degrees(tmp_path, suffix, runs_past_180):
    table = pd.concat([street(3, 179.9975), street(3, -179.9995 + 360 * runs_past_180)]).assign(lot=range(6))
    imagery = shapely.box(179.999, SOUTH, 180.0008, SOUTH + 0.001)
    found = footprints(write(table, tmp_path / f"a{suffix}"), imagery)
    assert found.table["lot"].tolist() == [1, 2, 3]
    zones = geopandas.GeoDataFrame(geometry=[shapely.box(179.99, 27, 180.01, 28)], crs=4326)
    assert sorted(others(found, zones)["lon"]) == pytest.approx([-179.99845, -179.99745, 179.99755], abs=1e-6)


def test_with_none_on_the_imagery_the_columns_stay_and_a_note_says_so(tmp_path):
    for suffix in ".gpkg", ".parquet", ".csv", ".geojson":
        found = footprints(write(street(west=0), tmp_path / f"far{suffix}"))
        assert (list(found.table), len(found.table)) == (["building_id", "lot", "geometry"], 0)
        assert found.notes == (f"No footprint of far{suffix} lies on the imagery: check its place and its CRS.",)


def test_what_is_no_building_is_left_out_and_named(tmp_path):
    shapes = [shapely.Point(WEST, SOUTH), IMAGERY.exterior, None]
    extras = geopandas.GeoDataFrame(geometry=shapes, crs=4326)
    found = footprints(write(pd.concat([street(), wards("Ward 4"), extras]), tmp_path / "a.geojson"))
    assert found.table["lot"].tolist() == ON_THE_IMAGERY
    assert found.notes[0] == "Left out of a.geojson, as not buildings: 1 with no shape, 2 points or lines."
    assert 'too large for a building: 1 polygon ("Ward 4", 120.3 ha at latitude 27.6045' in found.notes[1]
    assert len(others(found, wards("a"))) == 5


def test_a_small_area_around_many_buildings_is_no_building():
    left = WEST + np.arange(12) * 0.00008
    shapes = [*shapely.box(left, SOUTH, left + 0.00007, SOUTH + 0.0001), shapely.box(WEST, SOUTH, 85.501, 27.6003)]
    table = geopandas.GeoDataFrame({"class": ["damaged"] * 12 + ["Background"]}, geometry=shapes, crs=4326)
    labels = read_labels(VectorSource.of(table))
    assert len(footprints(table).table) == len(labels.table) == 12
    assert '"Background", 0.3 ha' in labels.notes[0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (wards("a", "b"), "far larger than buildings"),
        (street().set_geometry(street().representative_point()), "holds no polygons"),
        (street()[:0], "holds no shapes"),
    ],
)
def test_a_file_of_something_else_is_refused(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        footprints(write(table, tmp_path / "a.gpkg"))


@pytest.mark.filterwarnings("ignore:Geometry is in a geographic CRS")
def test_an_openstreetmap_extract_gives_its_buildings_in_any_format(data, tmp_path):
    extract = data / "vectors/kotka.osm.pbf"
    polygons = geopandas.read_file(extract, layer="multipolygons", on_invalid="fix")
    buildings = polygons[polygons.make_valid().area > 0]["building"].count()
    assert 0 < buildings < len(polygons)
    assert len(footprints(extract, None).table) == buildings
    assert len(footprints(write(polygons, tmp_path / "kotka.gpkg"), None).table) == buildings


def test_a_callers_table_is_left_as_it_was():
    table = street().set_index("lot").rename_geometry("outline").to_crs(32645)
    table["door"] = table.centroid
    before = table.copy()
    held = footprints(table).table
    assert held["lot"].tolist() == ON_THE_IMAGERY and held["door"][0].startswith("POINT")
    assert table.equals(before)


def test_own_columns_survive_whatever_they_are_called(tmp_path):
    names = ["Building_id", "building_id", "id", "FID", "fid", "geom", "bbox", "Geometry"]
    held = footprints(write(street().assign(**{name: name for name in names}), tmp_path / "a.parquet")).table
    assert list(held.iloc[0, 2:-1]) == names
    assert len({name.lower() for name in held}) == len(held.columns)


def test_overtures_nested_columns_become_json(tmp_path):
    nested = {"names": [{"primary": "Café"}, None] * 4, "sources": [[{"dataset": "OSM"}]] * 8, "height": [None] * 8}
    held = footprints(write(street().assign(**nested), tmp_path / "a.parquet", write_covering_bbox=True)).table
    assert json.loads(held["names"][0]) == {"primary": "Café"} and pd.isna(held["names"][1])
    assert json.loads(held["sources"][0]) == [{"dataset": "OSM"}]
    assert "bbox" not in " ".join(held)


@pytest.mark.parametrize(("shape", "cause"), [(None, "feature 2 has no readable"), (IMAGERY.centroid, "is a point")])
def test_a_label_that_would_be_lost_is_refused(tmp_path, shape, cause):
    table = street()
    table.loc[1, "geometry"] = shape
    with pytest.raises(InputError, match=cause):
        read_labels(VectorSource.of(write(table, tmp_path / "a.geojson")))
