import json

import geopandas
import pandas as pd
import pytest

from geodet.errors import InputError
from geodet.vectors.overlays import read_overlays
from tests.publish.made import houses, published, shapes, town


def buildings(tmp_path, path):
    folder = published(tmp_path / "out", [town(4)], footprints=read_overlays(path, None).footprints)
    return geopandas.read_file(folder.path / "detections.gpkg", layer="buildings")


@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".gpkg", ".fgb", ".parquet"])
def test_any_format_and_crs_gives_the_same_grades(tmp_path, suffix):
    path = tmp_path / f"cadastre{suffix}"
    footprints = shapes(houses(4), owner=["Núñez", None, "c", "d"], lot=range(4)).to_crs(2263)
    footprints.to_parquet(path) if suffix == ".parquet" else footprints.to_file(path)
    result = buildings(tmp_path, path).sort_values("lot")
    assert list(result["class"]) == list(town(4)["class"]) and result["owner"].iloc[0] == "Núñez"


def test_own_columns_survive_whatever_they_are_called(tmp_path):
    names = ["Class", "class", "id", "FID", "fid", "geom", "SCORE", "bbox", "Geometry"]
    shapes(houses(4)).assign(**{name: name for name in names}).to_parquet(tmp_path / "a.parquet")
    result = buildings(tmp_path, tmp_path / "a.parquet")
    assert list(result.iloc[0, 7:-1]) == names and list(result["class"]) == list(town(4)["class"])
    assert (result["id"][0], result["FID"][0], result["source_Class"][0]) == ("id", "FID", "Class")


def test_overtures_nested_columns_become_json(tmp_path):
    nested = {"names": [{"primary": "Café"}, None] * 2, "sources": [[{"dataset": "OSM"}]] * 4, "height": [None] * 4}
    shapes(houses(4), **nested).to_parquet(tmp_path / "a.parquet", write_covering_bbox=True)
    result = buildings(tmp_path, tmp_path / "a.parquet")
    assert json.loads(result["names"][0]) == {"primary": "Café"} and pd.isna(result["names"][1])
    assert json.loads(result["sources"][0]) == [{"dataset": "OSM"}]


def test_a_file_saved_on_windows_with_gaps_loses_no_row(tmp_path):
    document = json.loads(shapes(houses(4), osm_id=pd.array([1, None, 3, 4], "Int64")).to_json(drop_id=True))
    document["features"][2]["geometry"] = None
    (tmp_path / "A.GEOJSON").write_text(json.dumps(document, indent=1), "utf-8-sig", newline="\r\n")
    assert list(buildings(tmp_path, tmp_path / "A.GEOJSON")["class"]) == [
        "undamaged",
        "damaged",
        "not_assessed",
        "undamaged",
    ]


def test_ids_follow_the_outline_and_not_the_row(tmp_path):
    footprints = shapes(houses(4))
    footprints.to_parquet(tmp_path / "all.parquet")
    footprints[2:].to_parquet(tmp_path / "some.parquet")
    every, some = (read_overlays(tmp_path / f"{name}.parquet", None).footprints for name in ("all", "some"))
    assert list(every["building_id"][2:]) == list(some["building_id"])


def test_a_layer_of_points_is_refused(tmp_path):
    shapes(houses(4)).representative_point().to_file(tmp_path / "addresses.geojson")
    with pytest.raises(InputError, match=r"addresses\.geojson: holds no polygons"):
        read_overlays(None, tmp_path / "addresses.geojson")
