"""Real imagery of two hurricanes, as two deliveries: every view of the event gives the count of one run of it all."""

import json
from collections import Counter

import geopandas
import pandas as pd
import pyogrio
import rasterio
import shapely

from geodet.publish.folder import find_runs
from geodet.publish.formats import FORMATS
from tests.service.servers import serving


def save_zones(path, scenes):
    grounds = []
    for scene in scenes:
        with rasterio.open(scene) as raster:
            grounds.append(geopandas.GeoSeries([shapely.box(*raster.bounds)], crs=raster.crs).to_crs(4326)[0])
    wards = shapely.get_parts(shapely.union_all(shapely.buffer(grounds, 0.001)))
    names = [f"Ward {number}" for number in range(len(wards))]
    geopandas.GeoDataFrame({"name": names}, geometry=wards, crs=4326).to_file(path)


def counted(table):
    return dict(Counter(table.loc[table["found_in"] != "unmatched", "class"]))


def read(path):
    return pd.read_parquet(path) if path.suffix == ".parquet" else pyogrio.read_dataframe(path, layer=0)


def without_zeros(counts):
    return {name: count for name, count in counts.items() if count}


def test_two_deliveries_give_the_count_of_one_run_everywhere(data, cli, tmp_path):
    michael, harvey = (sorted(data.glob(f"xbd/test/hurricane-{name}_*.tif")) for name in ("michael", "harvey"))
    geopandas.read_file(data / "xbd/test/buildings.geojson")[["geometry"]].to_file(tmp_path / "footprints.gpkg")
    save_zones(tmp_path / "zones.gpkg", michael + harvey)
    out = tmp_path / "out"
    options = ["--footprints", tmp_path / "footprints.gpkg", "--zones", tmp_path / "zones.gpkg", "--out", out]
    # One scene comes in both deliveries.
    for collection, scenes in (("one", michael + harvey), ("storms", michael), ("storms", [*harvey, michael[0]])):
        cli("run", *scenes, *options, "--collection", collection)
    single, *deliveries = find_runs(out)
    expected = counted(single.layer("buildings").read())
    assert sum(run.layer("buildings").rows for run in deliveries) > sum(expected.values()) > 500

    report = json.loads(cli("report", "storms", "--to", tmp_path / "report", "--out", out, "--json").stdout)
    found = {"report": without_zeros(report["counts"])}
    for suffix in FORMATS.values():
        found[f"report{suffix}"] = counted(read(tmp_path / f"report/buildings{suffix}"))
    by_zone = single.layer("zones").read().set_index("zone")[list(single.counts)]
    assert (
        pd.read_csv(tmp_path / "report/zones.csv")
        .set_index("zone")[list(single.counts)]
        .sort_index()
        .equals(by_zone.sort_index())
    )

    with serving(out) as server:
        layer = "/features/collections/storms"
        found["layer"] = without_zeros(server.http.get(layer).json()["geodet:counts"])
        found["GDAL"] = counted(geopandas.read_file(f"OAPIF:{server.url}/features", layer="storms"))
        for name, suffix in FORMATS.items():
            path = tmp_path / f"download{suffix}"
            path.write_bytes(server.http.get(f"{layer}/download?f={name}").raise_for_status().content)
            found[path.name] = counted(read(path))
        classes = server.http.get("/map/collections/storms").json()["classes"]
        found["map"] = without_zeros({each["name"]: each["count"] for each in classes})
        found["map's dots"] = without_zeros({each["name"]: sum(each["scores"]) for each in classes})
    assert found == dict.fromkeys(found, expected)
