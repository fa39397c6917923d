"""The map of 1,000,000 buildings in 500 runs: its tiles at every zoom, and the page until it is drawn."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import seconds
from geodet.index.dots import mercator
from geodet.index.live import Index
from tests.event.made import catalog
from tests.service.servers import serving
from tests.webmap.browser import CHROMIUM, launched, new_page, settled

MAP = "/map/collections/storm"
ZOOMS = range(18)
OPENING_SECONDS = 3  # Chromium goes on building its own window after it has given a page.


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    """GEODET_DATABASE, if set, names an empty PostgreSQL database to use in place of SQLite."""
    buildings, runs, samples = (100_000, 50, 5) if quick else (1_000_000, 500, 40)
    out = work / f"map-{buildings}"
    database = os.environ.get("GEODET_DATABASE")
    if not out.exists():
        catalog(out, buildings, runs, zones=20)
    Index(out, database).refresh()
    with serving(out, database=database) as server:
        figures = tiles(server, samples)
    if CHROMIUM:
        figures |= drawing(out, database)
    return figures


def tiles(server, samples):
    """The server keeps no tile, so each is made anew. They lie at random on the town, from a new server's first on."""
    west, south, east, north = server.http.get("/features/collections/storm").json()["extent"]["spatial"]["bbox"][0]
    random = np.random.default_rng(0)
    milliseconds = {z: [] for z in ZOOMS}
    sizes = []
    for place in mercator(random.uniform((west, south), (east, north), (samples, 2))):
        for z in ZOOMS:
            x, y = (place * 2**z).astype(int)
            answer = server.http.get(f"{MAP}/buildings/{z}/{x}/{y}").raise_for_status()
            milliseconds[z].append(1000 * answer.elapsed.total_seconds())
            sizes.append(len(answer.content))
    figures = {f"tile at zoom {z}, p95 ms": np.percentile(milliseconds[z], 95) for z in ZOOMS}
    return figures | {"largest tile, kB": max(sizes) / 1000}


def drawing(out, database):
    """Each load is the first of a new server and of a new browser, which has software WebGL."""
    figures = {}
    for browser_is, pause in (("still opening its window", 0), ("open", OPENING_SECONDS)):
        with serving(out, database=database) as server, launched() as browser:
            page = new_page(browser)
            time.sleep(pause)
            figures[f"page load until drawn, in a browser that is {browser_is}, s"] = until_drawn(
                page, partial(page.goto, server.url)
            )
            figures["redraw for a new score filter, s"] = until_drawn(page, partial(page.fill, "#score", "60"))
    return figures


def until_drawn(page, act):
    return seconds(act) + seconds(partial(settled, page))
