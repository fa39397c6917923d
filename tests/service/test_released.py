"""A results folder as commit 81636ab left it, with its index and its jobs."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq

from tests.service.servers import serving

CATALOG = Path(__file__).parents[1] / "released/catalog.zip"


def test_its_layers_map_and_jobs_are_all_served(tmp_path):
    shutil.unpack_archive(CATALOG, tmp_path)
    with serving(tmp_path) as server:

        def get(path):
            return server.http.get(path).raise_for_status().json()

        assert get("/features/collections")["geodet:unreadable_runs"] == {}
        for name, stored in (("plain", ["detections"]), ("mapped", ["buildings", "unmatched"])):
            (folder,) = (tmp_path / name).glob("*/")
            rows = [pq.read_metadata(folder / f"{each}.parquet").num_rows for each in stored]
            assert len(get(f"/features/collections/{name}/items")["features"]) == sum(rows)
            assert sum(get(f"/features/collections/{name}")["geodet:counts"].values()) == rows[0]
            assert sum(sum(each["scores"]) for each in get(f"/map/collections/{name}")["classes"]) == rows[0]

        failed, done = get("/jobs?building=school")["jobs"]
        assert (failed["status"], done["status"], done["title"]) == ("failed", "successful", "wall.jpg")
        assert get(get(f"/jobs/{done['jobID']}/results")["survey"]["href"])["buildings"][0]["name"] == "school"
