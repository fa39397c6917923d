"""The API over HTTP: STAC searches among 100,000 Items, and pages and downloads of 1,000,000 buildings."""

import json
import os
import shutil
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import psutil
import shapely

from benchmarks.timing import GEODET, process, seconds
from geodet.index.live import Index
from tests.index.made import MAY, run
from tests.publish.made import JOPLIN, houses, surveyed
from tests.service.servers import serving

REGION = np.array([(-92, 28), (-78, 37)])  # about the ground that a large hurricane crosses
DAYS = 730
BUILDINGS = "/features/collections/storm"


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    """GEODET_DATABASE, if set, names an empty PostgreSQL database to use in place of SQLite."""
    items, buildings, samples = (1000, 20_000, 20) if quick else (100_000, 1_000_000, 200)
    out = work / f"service-{items}"
    database = os.environ.get("GEODET_DATABASE")
    side = 25 * buildings**0.5
    if not (out / "storm").exists():
        copy_items(out, items)
        run(out, "county", houses(buildings), ground=(0, 0, side + 25, side + 25))
    for leftover in (".geodet", "jobs"):
        shutil.rmtree(out / leftover, ignore_errors=True)
    figures = {f"index {items:,} Items and {buildings:,} buildings, s": seconds(Index(out, database).refresh)}
    random = np.random.default_rng(0)

    def search():
        corner = random.uniform(*REGION)
        start = MAY + timedelta(days=random.uniform(0, DAYS))
        period = f"{start.isoformat()}/{(start + timedelta(days=90)).isoformat()}"
        return "/stac/search", {"bbox": commas([*corner, *corner + 1]), "datetime": period, "limit": 100}

    def page():
        size = 10 ** random.uniform(3, np.log10(side))  # from 1,600 buildings to all
        corner = random.uniform(0, side - size, 2)
        return f"{BUILDINGS}/items", {
            "bbox": commas(JOPLIN.degrees(np.array([corner, corner + size])).flat),
            "limit": 1000,
        }

    with serving(out, "--root", data, database=database) as server:

        def milliseconds(request):
            path, params = request
            return 1000 * seconds(lambda: server.http.get(path, params=params).raise_for_status())

        def percentile(rank, request):
            return float(np.percentile([milliseconds(request()) for _ in range(samples)], rank))

        figures["STAC bbox and time search of up to 100 Items, p95 ms"] = percentile(95, search)
        figures["bbox page of 1,000 buildings, p95 ms"] = percentile(95, page)
        for name, token in (("first", {}), ("last", last_page(server.http, buildings))):
            request = f"{BUILDINGS}/items", {"limit": 1000, **token}
            figures[f"{name} page of the layer, median ms"] = percentile(50, lambda request=request: request)
        figures["GeoPackage download of the layer, s"] = milliseconds((f"{BUILDINGS}/download", {})) / 1000
        figures["server memory after it, GB"] = psutil.Process(server.process.pid).memory_info().rss / 1e9

        inputs = {"scene": str(data / "scenes/joplin_after.tif"), "collection": "jobs"}
        job = server.http.post(
            "/processes/detect/execution", json={"inputs": inputs}, headers={"prefer": "respond-async"}
        )
        during = []
        while (status := server.http.get(job.headers["location"]).json())["status"] in ("accepted", "running"):
            during.append(milliseconds(page()))
        assert status["status"] == "successful", status
        figures["bbox page while a job runs, p95 ms"] = float(np.percentile(during, 95))
    Index(out).refresh()
    figures["geodet search, whole process, s"] = process([*GEODET, "search", out, "--bbox", "-85,30,-84.9,30.1"])[0]
    return figures | deletions(work / "overlapping", 9 if quick else 80)


def deletions(out, count):
    """Undated runs of 400 buildings each: a flight whose tiles share a fifth of their width, and a pile on one spot."""
    town = houses(400)
    figures = {}
    for name, step in (("flight", 400), ("pile", 0)):
        shutil.rmtree(out / name, ignore_errors=True)
        for number in range(count):
            shift = np.tile(divmod(number, round(count**0.5)), 2) * step
            run(out / name, f"run-{number}", town + shift, ground=np.add((0, 0, 500, 500), shift), day=None)
        index = Index(out / name)
        figures[f"index a {name} of {count} overlapping runs, s"] = seconds(index.refresh)
        shutil.rmtree(out / name / f"storm/run-{count // 2}")
        figures[f"delete one run of that {name}, s"] = seconds(index.refresh)
    return figures


def commas(numbers):
    return ",".join(map(str, numbers))


def last_page(http, buildings):
    """The token of the last 1,000 buildings, from following every `next` link before them."""
    token = {}
    for limit in [10_000] * (buildings // 10_000 - 1) + [9000]:
        links = http.get(f"{BUILDINGS}/items", params={"limit": limit, **token}).json()["links"]
        token = {"token": httpx.URL(links[-1]["href"]).params["token"]}
    return token


def copy_items(out, count):
    """Scatter copies of one Item over a region and two years. It is a survey's, so it needs no layers beside it."""
    surveyed(out, "model", [(0, 0)], collection="surveys")
    item = json.loads((out / "surveys/model/item.json").read_text())
    random = np.random.default_rng(0)
    for number, (corner, day) in enumerate(
        zip(random.uniform(*REGION, (count, 2)), random.uniform(0, DAYS, count), strict=True)
    ):
        outline = shapely.box(*corner, *corner + 0.02)
        item |= {"geometry": outline.__geo_interface__, "bbox": outline.bounds}
        item["properties"]["datetime"] = (MAY + timedelta(days=day)).isoformat()
        (folder := out / f"event-{number % 20}/run-{number}").mkdir(parents=True)
        (folder / "item.json").write_text(json.dumps(item))
