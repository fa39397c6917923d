"""The catalog that the map's browser tests visit, and what they read off the page."""

import io

import numpy as np
import pandas as pd
from PIL import Image

from geodet.lonlat import Plane
from geodet.publish.record import Omission, Source
from geodet.vectors.footprints import identified
from tests.event.made import quick_run
from tests.publish.made import CLASSES, JOPLIN, card, detections, houses, published, record, shapes
from tests.webmap.browser import click_at, on_map, settled

TOKEN = "a-token-of-some-length"
LOGIN = {"username": "anyone", "password": TOKEN}
MARKUP = "<img src=x onerror=alert(1)>"
XBD = ["destroyed", "major-damage", "minor-damage", "no-damage"]  # as training sorts them
SCORES = [0.4] * 3 + [0.597] * 3 + [0.6] * 3
FAR = Plane(-85.6, 30.1)


def fill(out):
    found = detections(houses(9), CLASSES * 3, score=SCORES)
    coverage = shapes([[0, 0, 100, 100], [100, 0, 150, 100]], scene=[MARKUP] * 2, status=["assessed", "failed"])
    run = record(coverage=coverage, sources=[Source(MARKUP, "/moved/a.tif")], failed=[Omission(MARKUP, "is cut short")])
    published(out, [found.assign(scene=MARKUP)], run)
    footprints = identified(shapes([*houses(9)[1:], [80, 80, 90, 90], [120, 40, 130, 50]], owner=[MARKUP] * 10))
    published(out, [found], record(coverage=coverage.assign(scene="a.tif"), collection="mapped"), footprints=footprints)
    published(out, [detections(houses(4, size=20), XBD)], record(card=card(XBD), collection="xbd"))
    quick_run(out, "near", houses(9), "undamaged", collection="scattered")
    quick_run(out, "far", houses(4), "destroyed", collection="scattered", plane=FAR)
    quick_run(out, "a", houses(9), CLASSES, (0, 0, 120, 100), collection="reviewed")

    zones = shapes([(0, 0, 1000, 1000), (1000, 0, 2000, 1000), (0, 1000, 2000, 2000)], name=["Calm", MARKUP, "Cloudy"])
    event = {"collection": "event", "zones": zones}
    calm = houses(4) + 500
    quick_run(out, "west", calm, "undamaged", (0, 0, 1000, 1000), **event)
    both = [*calm, *np.add(houses(6), (1500, 500, 1500, 500))]
    quick_run(out, "east", both, ["undamaged"] * 4 + ["destroyed"] * 6, (400, 0, 2000, 1000), **event)


def visit(page, address):
    page.goto(address)
    settled(page)


def click_metres(page, x, y):
    click_at(page, *JOPLIN.degrees((x, y)))


def legend(page):
    rows = page.locator("#classes label")
    names = rows.locator(".grow").all_text_contents()
    return dict(zip(names, rows.locator(".count").all_text_contents(), strict=True))


def camera(page):
    return on_map(page, "[...map.getCenter().toArray(), map.getZoom()]")


def downloaded(page):
    link = page.locator("#downloads a", has_text="CSV").get_attribute("href")
    return pd.read_csv(io.BytesIO(page.request.get(link).body()))


def across_wall(page, x, y):
    """The colours on the screen from 2 px west of a place to 2 px east."""
    picture = Image.open(io.BytesIO(page.locator("#map canvas").screenshot())).convert("RGB")
    column, row = on_map(
        page, f"(({{x, y}}) => [x, y].map(Math.round))(map.project({JOPLIN.degrees((x, y)).tolist()}))"
    )
    return [picture.getpixel((column + step, row)) for step in range(-2, 3)]
