"""Takes the README's picture of the review screen, on the town of `geodet demo`.

The classes that the town was drawn with play the reviewer. It needs Chromium and the test dependencies.

usage: python -m docs.review_picture PICTURE.png
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import geodet
from geodet.cli.demo import COLLECTION, SCENE
from geodet.demo import write_town
from geodet.demo_review import true_answers
from tests.service.servers import serving
from tests.webmap.browser import launched, new_page

SAMPLE_SIZE = 80
LEAST_ANSWERS = 45


def photograph(server, page, picture):
    routes = f"/review/{COLLECTION}"
    server.http.post(f"{routes}/sample", json={"size": SAMPLE_SIZE, "seed": 0}).raise_for_status()
    page.add_init_script("localStorage['geodet.reviewer'] = 'Demo'")
    page.goto(f"{server.url}/review?collection={COLLECTION}")
    for done in range(SAMPLE_SIZE):
        page.locator("#answers [value=damaged][aria-disabled=false]").wait_for()
        building = server.http.get(f"{routes}/buildings/{page.get_attribute('#stage', 'data-building')}").json()
        (answer,) = true_answers(np.array([[building["lon"], building["lat"]]]))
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
        write_town(out / SCENE)
        geodet.run(out / SCENE, out=out, collection=COLLECTION)
        with serving(out) as server, launched() as browser:
            photograph(server, new_page(browser, viewport={"width": 1360, "height": 720}), sys.argv[1])
