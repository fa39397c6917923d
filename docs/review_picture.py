"""Takes the README's picture of the review screen, on the town of `geodet demo`.

The classes that the town was drawn with play the reviewer. It needs Chromium and the test dependencies.

usage: python -m docs.review_picture PICTURE.png
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from playwright.sync_api import expect
from pyproj import Transformer

from geodet.cli.demo import COLLECTION, SCENE
from geodet.demo import RESOLUTION_M, write_town
from tests.service.servers import serving
from tests.webmap.browser import launched, new_page

SAMPLE_SIZE = 80
LEAST_ANSWERS = 45
NEAR_M = 10


def true_classes(scene):
    """Draws the town, and gives a function from a longitude and latitude to the right answer there."""
    middles, classes = zip(*write_town(scene), strict=True)
    with rasterio.open(scene) as file:
        to_scene = Transformer.from_crs("EPSG:4326", file.crs, always_xy=True)
        to_pixels = ~file.transform

    def answer(lon, lat):
        metres = np.multiply(to_pixels @ to_scene.transform(lon, lat), RESOLUTION_M)
        distances = np.hypot(*(middles - metres).T)
        return classes[distances.argmin()] if distances.min() < NEAR_M else "not_a_building"

    return answer


def photograph(server, page, answer_at, picture):
    routes = f"/review/{COLLECTION}"
    server.http.post(f"{routes}/sample", json={"size": SAMPLE_SIZE, "seed": 0}).raise_for_status()
    page.add_init_script("localStorage['geodet.reviewer'] = 'Demo'")
    page.goto(f"{server.url}/review?collection={COLLECTION}")
    for done in range(SAMPLE_SIZE):
        page.locator("#answers [value=damaged][aria-disabled=false]").wait_for()
        building = server.http.get(f"{routes}/buildings/{page.get_attribute('#stage', 'data-building')}").json()
        answer = answer_at(building["lon"], building["lat"])
        if done >= LEAST_ANSWERS and answer == "damaged":
            break
        page.click(f"#answers [value={answer}]")
    expect(page.locator("#progress-text")).to_have_text(f"{done} of {SAMPLE_SIZE}")
    page.mouse.move(0, 0)
    page.screenshot(path=picture, animations="disabled")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        (out / SCENE).parent.mkdir(parents=True)
        answer_at = true_classes(out / SCENE)
        subprocess.run([sys.executable, "-m", "geodet", "demo", "--out", out], check=True)
        with serving(out) as server, launched() as browser:
            photograph(server, new_page(browser, viewport={"width": 1360, "height": 720}), answer_at, sys.argv[1])
