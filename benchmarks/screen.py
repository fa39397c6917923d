"""The review screen: from a key to the next building on a large scene, and its routes among 1,000,000 buildings."""

import shutil
import time
from pathlib import Path

import numpy as np
import rasterio.shutil
from playwright.sync_api import sync_playwright

from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene
from benchmarks.timing import seconds
from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.lonlat import Plane
from tests.event.made import catalog, quick_run
from tests.publish.made import CLASSES, houses
from tests.review_screen.made import show
from tests.service.servers import serving
from tests.webmap.browser import CHROMIUM, OFFLINE, new_page

LOOK_SECONDS = 0.5  # at each building, which is faster than anyone keeps up
SPACING_M = 25
# From the key's own time stamp until the frame with the next building has been painted.
STOPWATCH = """() => {
    window.waits = [];
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const stage = document.getElementById("stage");
    new MutationObserver(() => {
        if (!stage.dataset.building || !pressed) return;
        const since = pressed;
        pressed = null;
        setTimeout(() => waits.push(performance.now() - since));
    }).observe(stage, { attributes: true });
}"""
READY = "#answers [value=cannot_tell][aria-disabled=false]"


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    figures = _routes(work, *((20_000, 10) if quick else (1_000_000, 500)))
    if CHROMIUM:
        figures |= _keys(work, big_scene(work, data, QUICK_SIZE if quick else SIZE), 10 if quick else 60)
    return figures


def _keys(work, tiled, keys):
    """The buildings are made up, one every 25 m: only the imagery bears on the time."""
    scene = describe(Source(str(tiled)), SceneOptions())
    side_m = 0.98 * scene.width * scene.metres[0]
    boxes = houses(int(side_m // SPACING_M) ** 2, SPACING_M) - side_m / 2
    place = {"ground": np.array([-1, -1, 1, 1]) * side_m / 2, "plane": Plane.around(scene.footprint.bounds)}
    files = {"tiled": tiled, "striped": work / f"{tiled.stem}-striped.tif"}
    if not files["striped"].exists():
        rasterio.shutil.copy(tiled, files["striped"], driver="GTiff", compress="jpeg", photometric="ycbcr")
    out = work / "screen"
    shutil.rmtree(out, ignore_errors=True)
    for layout, path in files.items():
        show(quick_run(out, layout, boxes, CLASSES, collection=layout, **place), path)

    figures = {}
    with serving(out) as server, sync_playwright() as playwright:
        # As on a computer with no GPU. The map's tests emulate one, which this page does not need.
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-gpu"])
        for layout in files:
            server.http.post(f"/review/{layout}/sample", json={"size": 150, "seed": 0}).raise_for_status()
            page = new_page(browser, viewport={"width": 1440, "height": 900})
            page.add_init_script("localStorage['geodet.reviewer'] = 'Benchmark'")
            start = time.perf_counter()
            page.goto(f"{server.url}/review?collection={layout}")
            page.locator(READY).wait_for()
            label = f"{scene.width:,} px {layout} JPEG, {len(boxes):,} buildings"
            figures[f"{label}: the first building, s"] = time.perf_counter() - start
            page.evaluate(STOPWATCH)
            for _ in range(keys):
                page.wait_for_timeout(LOOK_SECONDS * 1000)
                page.keyboard.press("c")  # the one answer that a made-up building on a black gap takes
                page.locator(READY).wait_for()
            waits = page.evaluate("waits")
            for rank in 50, 95, 100:
                figures[f"{label}: key to the next building, p{rank} ms"] = float(np.percentile(waits, rank))
            figures[f"{label}: which of the {keys} keys was the slowest"] = 1 + int(np.argmax(waits))
            page.close()
    return figures


def _routes(work, buildings, runs):
    out = work / f"screen-{buildings}"
    if not out.exists():
        catalog(out, buildings, runs)
    (out / "storm/reviews.jsonl").unlink(missing_ok=True)
    shutil.rmtree(out / "storm/samples", ignore_errors=True)
    times = {"the next buildings": [], "an answer": [], "the estimates after it": []}
    with serving(out) as server:

        def ask(label, method, path, body=None):
            start = time.perf_counter()
            answer = server.http.request(method, f"/review/storm{path}", json=body).raise_for_status().json()
            times[label].append(1000 * (time.perf_counter() - start))
            return answer

        drawing = seconds(lambda: server.http.post("/review/storm/sample", json={"size": 150}).raise_for_status())
        for _ in range(15):
            first = ask("the next buildings", "POST", "/queues/sample/next", {"count": 7})["buildings"][0]
            review = {"building_id": first["building_id"], "class": "damaged", "reviewer": "Ann", "queue": "sample"}
            ask("an answer", "POST", "/reviews", review)
            ask("the estimates after it", "GET", "")
    figures = {f"{label}, median ms": float(np.median(each)) for label, each in times.items()}
    figures = {"open the collection and draw a sample, s": drawing} | figures
    return {f"{buildings:,} buildings: {label}": figure for label, figure in figures.items()}
