"""A small scene through HTTP against the command, and the map with 200,000 buildings."""

import shutil
from pathlib import Path

import numpy as np
from rio_tiler.constants import WEB_MERCATOR_TMS

from benchmarks.timing import GEODET, process, seconds
from tests.publish.made import JOPLIN, detections, houses, published, record
from tests.service.servers import serving
from tests.webmap.browser import CHROMIUM, launched, new_page, settled
from tests.webmap.scenes import upload


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    return small_scene(work, min((data / "xbd/test").rglob("*.tif"))) | large_map(work, 20_000 if quick else 200_000)


def small_scene(work: Path, scene: Path) -> dict[str, float]:
    out = work / "jobs"
    shutil.rmtree(out, ignore_errors=True)
    process([*GEODET, "run", scene, "--out", out, "--collection", "warm-up"])
    figures = {"1024 px scene by the command, s": process([*GEODET, "run", scene, "--out", out])[0]}
    with serving(out) as server:

        def job(collection):
            inputs = {"scene": upload(server, scene), "collection": collection}
            server.http.post("/processes/detect/execution", json={"inputs": inputs}).raise_for_status()

        figures["1024 px scene by upload, a server's first job, s"] = seconds(lambda: job("first"))
        figures["1024 px scene by upload, a later job, s"] = seconds(lambda: job("later"))
    return figures


def large_map(work: Path, count: int) -> dict[str, float]:
    out, side = work / f"map-{count}", 25 * count**0.5 + 25
    if not out.exists():
        random = np.random.default_rng(0)
        classes = random.choice(["undamaged", "damaged", "destroyed"], count, p=[0.8, 0.15, 0.05])
        found = detections(houses(count), classes, score=random.uniform(0.3, 1, count))
        published(out, [found], record(ground=(0, 0, side, side), sources=[]))
    name, run = f"map of {count:,} buildings", "/map/runs/storm/run-1"
    with serving(out) as server:
        figures = {f"{name}, reading the run, s": seconds(lambda: server.http.get(run).raise_for_status())}
        tiles = [WEB_MERCATOR_TMS.tile(*JOPLIN.degrees((side / 2, side / 2)), z) for z in range(18)]
        answers = [server.http.get(f"{run}/buildings/{z}/{x}/{y}").raise_for_status() for x, y, z in tiles]
        figures[f"{name}, slowest tile, ms"] = 1000 * max(answer.elapsed.total_seconds() for answer in answers)
        figures[f"{name}, largest tile, kB"] = max(len(answer.content) for answer in answers) / 1000
        if CHROMIUM:
            with launched() as browser:
                page = new_page(browser)
                drawing = {
                    "page load until drawn": lambda: page.goto(server.url),
                    "redraw for a new score filter": lambda: page.locator("#score").fill("60"),
                }
                for label, act in drawing.items():
                    figures[f"{name}, {label} (software WebGL), s"] = seconds(lambda act=act: (act(), settled(page)))
    return figures
