"""What commit 81636ab stored opens whole. make.py says how the samples were made."""

import json
import shutil
from pathlib import Path

import geopandas
import pandas as pd
import pystac
import pytest

import geodet
from geodet.publish.folder import find_runs
from geodet.survey.results import read_survey
from tests.publish.made import published, record, town
from tests.service.servers import serving

GRADES = ["undamaged", "damaged", "destroyed"]


@pytest.fixture
def out(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("catalog.zip"), tmp_path)
    return tmp_path


def stored(run, name):
    return geopandas.read_parquet(run.path / f"{name}.parquet").drop(columns="bbox", errors="ignore")


def assert_holds(table, original):
    assert len(original)
    assert table[list(original)].to_wkb().astype(object).equals(original.to_wkb().astype(object))


def test_detections_are_presented_as_buildings(out):
    _, run, _ = find_runs(out)
    buildings = geodet.read(run.path)
    assert_holds(buildings, stored(run, "detections"))
    assert buildings["building_id"].equals(buildings["id"])
    assert set(buildings["found_in"]) == {"after"}
    assert buildings["class"].value_counts().reindex(GRADES, fill_value=0).to_dict() == run.counts
    assert run.classes.worst_first == ["destroyed", "damaged"]
    assert run.imagery() == {"west.tif": "/tmp/storm/west.tif"}
    (visit,) = run.visits()
    assert visit.captured and not visit.sure and visit.ground.area


def test_footprints_unmatched_detections_and_zones_keep_every_row_and_column(out):
    run, _, _ = find_runs(out)
    for name in "buildings", "unmatched", "detections", "zones", "coverage":
        assert_holds(run.layer(name).read(), stored(run, name))
    buildings, unmatched = (layer.read() for layer in run.standing())
    assert (set(buildings["found_in"]), set(unmatched["found_in"])) == ({"footprints"}, {"unmatched"})
    assert sum(run.counts.values()) == buildings["class"].isin(GRADES).sum()


def test_a_survey_opens(out):
    *_, run = find_runs(out)
    assert [building.name for building in read_survey(run.path).buildings] == ["school"]
    assert not run.has("buildings")
    assert_holds(run.layer("levels").read(), stored(run, "levels"))


def test_the_service_shows_old_runs_and_jobs_beside_a_new_run(out):
    mapped, plain, survey = find_runs(out)
    published(out, [town(9)], record(collection="plain"))
    assert len(list(pystac.Catalog.from_file(out / "catalog.json").get_items(recursive=True))) == 4

    with serving(out) as server:

        def get(path):
            return server.http.get(path).raise_for_status().json()

        def layer(collection):
            features = get(f"/features/collections/{collection}/items?limit=1000")["features"]
            return pd.DataFrame([feature["properties"] for feature in features])

        assert len(get("/stac/search")["features"]) == 4
        assert set(layer("plain")["building_id"]) == {*stored(plain, "detections")["id"], *town(9)["id"]}
        footprints = stored(mapped, "buildings")
        assert set(layer("mapped")["building_id"]) == {*footprints["building_id"], *stored(mapped, "unmatched")["id"]}
        assert layer("mapped")["use"].count() == len(footprints)
        for run in plain, mapped:
            mapped_classes = get(f"/map/collections/{run.path.parent.name}?run={run.path.name}")["classes"]
            assert [each["name"] for each in mapped_classes[:3]] == GRADES

        jobs = {job["status"]: job["jobID"] for job in get("/jobs")["jobs"]}
        assert set(jobs) == {"successful", "failed"}
        assert survey.path.name in json.dumps(get(f"/jobs/{jobs['successful']}/results"))
        assert "Traceback" not in server.log.read_text()
