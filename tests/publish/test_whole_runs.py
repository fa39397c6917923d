"""The demo and the assessment, through the command line and the shipped model."""

import json

import geopandas
import pandas as pd
import shapely

from geodet.imagery.inputs import find_sources
from geodet.publish.folder import find_runs


def test_the_demo_says_it_is_drawn_and_finds_buildings(tmp_path, cli):
    assert "drawn town, not real imagery" in cli("demo", cwd=tmp_path).stdout
    (run,) = find_runs(tmp_path / "geodet-out")
    assert run.complete and sum(run.counts.values()) > 50
    assert "drawn-town" in (run.path / "report.html").read_text("utf-8")
    assert "holds no imagery" in str(find_sources([str(tmp_path)])[0])

    log = (tmp_path / "geodet-out/demo/reviews.jsonl").read_bytes()
    assert json.loads(cli("demo", "--json", cwd=tmp_path).stdout)["counts"] == run.counts
    assert (tmp_path / "geodet-out/demo/reviews.jsonl").read_bytes() == log
    destroyed = json.loads(cli("review", "status", "demo", "--json", cwd=tmp_path).stdout)["estimates"]["destroyed"]
    assert 0 < destroyed["low"] <= destroyed["value"] <= destroyed["high"]
    assert "not a real place" in (tmp_path / "geodet-out/.demo/report/report.html").read_text("utf-8")


def test_a_dense_real_town_is_graded_alike_when_its_footprints_are_3_m_off(tmp_path, cli, data, validate):
    footprints = geopandas.read_file(data / "scenes/banepa_footprints.geojson").to_crs(32645)
    west, south, east, north = footprints.total_bounds
    halves = shapely.box([west, (west + east) / 2], south, [(west + east) / 2, east], north)
    geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=32645).to_file(tmp_path / "zones.gpkg")
    for shift in (0, 3):
        footprints.set_geometry(footprints.translate(shift)).to_file(tmp_path / f"{shift}.gpkg")
        options = ["--footprints", f"{shift}.gpkg", "--zones", "zones.gpkg", "--collection", f"shift-{shift}"]
        cli("run", data / "scenes/banepa.tif", *options, cwd=tmp_path)

    run, shifted = find_runs(tmp_path / "geodet-out")
    buildings = run.layer("buildings").read()
    assert list(buildings["osm_id"]) == list(footprints["osm_id"])
    assert (buildings["class"] == "undamaged").mean() >= 0.6
    assert (buildings["class"] == shifted.layer("buildings").read()["class"]).mean() >= 0.9
    zones = pd.read_csv(run.path / "zones.csv")
    assert zones[list(run.counts)].sum().to_dict() == run.counts
    assert zones.filter(like="footprints_").sum().sum() == len(footprints)
    validate(run.path / "item.json")
