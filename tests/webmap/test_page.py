"""The map in a real browser, reached as a team reaches it: through a proxy's prefix, and with a token."""

import base64
import contextlib
import io
import json
import os
import re
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import shapely
from PIL import Image, ImageColor
from playwright.sync_api import expect

from geodet.classes import Classes
from geodet.demo import write_town
from geodet.publish.record import Omission, Source
from geodet.vectors.footprints import identified
from tests.publish.made import CLASSES, JOPLIN, card, detections, houses, published, record, shapes
from tests.service.servers import PATIENCE_SECONDS, serving, wait_for
from tests.webmap.browser import CHROMIUM, click_at, drawn, launched, new_page, on_map, settled
from tests.webmap.scenes import hosting

TOKEN = "a-token-of-some-length"
PREFIX = "/team/geodet"
MARKUP = "<img src=x onerror=alert(1)>"
XBD = ["destroyed", "major-damage", "minor-damage", "no-damage"]  # as training sorts them
expect.set_options(timeout=PATIENCE_SECONDS * 1000)


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = dict(self.headers) | {"X-Forwarded-Prefix": PREFIX, "Accept-Encoding": "identity"}
        answer = self.server.upstream.request(
            self.command, self.path.removeprefix(PREFIX), content=body, headers=headers
        )
        with contextlib.suppress(ConnectionError):
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content)

    do_POST = do_DELETE = do_GET


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory, terrain):
    out = tmp_path_factory.mktemp("out")
    found = detections(houses(9), CLASSES * 3, score=[0.4] * 3 + [0.9] * 6)
    coverage = shapes([[0, 0, 100, 100], [100, 0, 150, 100]], scene=[MARKUP] * 2, status=["assessed", "failed"])
    run = record(coverage=coverage, sources=[Source(MARKUP, "/moved/a.tif")], failed=[Omission(MARKUP, "is cut short")])
    published(out, [found], run)
    footprints = shapes([*houses(9)[1:], [80, 80, 90, 90], [120, 40, 130, 50]], owner=[MARKUP] * 10)
    published(
        out, [found], record(id="run-2", coverage=coverage.assign(scene="a.tif")), footprints=identified(footprints)
    )
    pile = detections(houses(4, size=20), XBD)
    published(out, [pile], record(id="xbd", card=card(XBD), collection="xbd"))
    with (
        serving(out, "--token", TOKEN, "--terrain", terrain, "--workers", 1) as server,
        hosting(handler=Proxy) as proxy,
    ):
        proxy.upstream = server.http
        yield proxy.url + PREFIX
    assert all(path.startswith(PREFIX) for path in proxy.asked)


@pytest.fixture
def page(browser, site, tmp_path):
    page = new_page(browser, reduced_motion="reduce", http_credentials={"username": "anyone", "password": TOKEN})
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((site, "data:", "blob:")) or faults.append(request.url))
    yield page
    page.screenshot(path=tmp_path / "page.png")
    assert (faults, page.locator("#problem").text_content()) == ([], "")
    page.close()


def visit(page, site, run):
    page.goto(f"{site}?run=storm/{run}")
    settled(page)


def click_metres(page, x, y):
    click_at(page, *JOPLIN.degrees((x, y)))


def legend(page):
    return [row.split("\n") for row in page.locator("#classes label").all_inner_texts()]


def drop(page, name, content):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        document.querySelector("#map").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(content).decode()])


def test_a_dropped_scene_is_run_shown_and_its_buildings_can_be_clicked(page, site, tmp_path):
    write_town(tmp_path / "town.tif")
    visit(page, site, "run-1")
    drop(page, "Zürich #1 [a].tif", (tmp_path / "town.tif").read_bytes())
    expect(page.locator("#jobs progress")).to_have_count(1)
    with page.expect_response(
        lambda response: "/uploads/" in response.url and "/imagery/" in response.url and response.status == 200
    ):
        expect(page.locator("#run-title")).to_have_text("Zürich #1 [a].tif")
    settled(page)
    expect(page.locator("#overhead [aria-current=true]")).to_contain_text("Zürich")

    features = page.request.get(
        page.locator("#run-files a", has_text=re.compile("^GeoJSON")).get_attribute("href")
    ).json()["features"]
    assert sum(int(count) for _, count in legend(page)) == len(features) > 0
    outlines = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    alone = next(n for n, outline in enumerate(outlines) if shapely.intersects(outlines, outline).sum() == 1)
    click_at(page, outlines[alone].centroid.x, outlines[alone].centroid.y)
    expect(page.locator("#card h2")).to_have_text(features[alone]["properties"]["class"])
    expect(page.locator("#card dl")).to_contain_text(features[alone]["properties"]["building_id"])


def test_filters_gaps_downloads_and_refusals(page, site):
    visit(page, site, "run-1")
    expect(page.locator("#run-title")).to_have_text(MARKUP)
    expect(page.locator("#run-warnings")).to_contain_text(f"{MARKUP}: is cut short")
    expect(page.locator("#imagery-note")).to_contain_text("does not exist")
    hatched = "map.queryRenderedFeatures(map.project({}), {{layers: ['not-assessed']}}).length > 0"
    assert [on_map(page, hatched.format(JOPLIN.degrees((x, 50)).tolist())) for x in (50, 125)] == [False, True]

    page.get_by_label("undamaged").uncheck()
    page.locator("#score").fill("50")
    settled(page)
    assert {(each["class"], each["score"]) for each in drawn(page, "fill")} == {("damaged", 90), ("destroyed", 90)}
    assert legend(page) == [[name, "2 of 3"] for name in CLASSES]

    links = page.locator("#export a").evaluate_all("links => links.map(link => link.href)")
    assert [page.request.get(link).status for link in links] == [200] * 8
    assert page.request.get(page.locator("#gis-url").input_value() + "/collections/storm").ok

    drop(page, "notes.tif", b"not a picture")
    expect(page.locator("#jobs .warning")).to_contain_text("notes.tif: is not")


def test_zoomed_out_each_class_keeps_a_dot_that_leads_to_its_buildings(page, site):
    page.goto(f"{site}?run=storm/run-1#6/{JOPLIN.lat}/{JOPLIN.lon}")
    settled(page)
    assert ({each["class"] for each in drawn(page, "dots")}, drawn(page, "fill")) == (set(CLASSES), [])
    assert drawn(page, "dots")[0]["class"] == "destroyed"  # The topmost comes first.
    click_metres(page, 35, 35)
    wait_for(lambda: on_map(page, "map.getZoom()") > 15, "the zoom")


def test_footprints_stand_up_in_their_colours_on_the_terrain(page, site):
    visit(page, site, "run-2")
    counts = dict(legend(page))
    assert (counts["undamaged"], counts["not detected"], counts["not assessed"]) == ("2", "1", "1")
    expect(page.locator("#unmatched-count")).to_have_text("1")
    assert [each["class"] for each in drawn(page, "unmatched-outline")] == ["undamaged"]
    click_metres(page, 10, 10)
    expect(page.locator("#card h2")).to_have_text("undamaged (unmatched)")
    page.get_by_label("Close").click()
    page.get_by_label("Unmatched detections").uncheck()
    settled(page)
    assert drawn(page, "unmatched-outline") == []
    click_metres(page, 85, 85)
    expect(page.locator("#card h2")).to_have_text("not detected")
    expect(page.locator("#card dl")).to_contain_text(MARKUP)

    assert drawn(page, "blocks") == []
    page.get_by_label("Tilt to 3D").check()
    wait_for(lambda: drawn(page, "blocks"), "the blocks")
    settled(page)
    assert on_map(page, "map.queryTerrainElevation(map.getCenter())") == pytest.approx(350, abs=1)
    painted = on_map(page, "map.getPaintProperty('blocks', 'fill-extrusion-color')")[2:-1]
    assert (
        dict(zip(painted[::2], painted[1::2], strict=True))
        == Classes.of([*CLASSES, "not_detected", "not_assessed"]).colours
    )


def test_a_model_with_xbds_names_is_ranked_and_coloured_by_their_meaning(page, site):
    page.goto(f"{site}?run=xbd/xbd#19/{JOPLIN.lat + 0.0002}/{JOPLIN.lon + 0.0003}")
    settled(page)
    assert [name for name, _ in legend(page)] == ["no-damage", "minor-damage", "major-damage", "destroyed"]
    swatches = page.locator("#classes .swatch").evaluate_all("all => all.map(each => each.style.background)")
    intact, *damage = colours = [ImageColor.getrgb(each) for each in swatches]
    assert intact[2] > intact[0], "blue"
    assert all(red > blue for red, _, blue in damage), "yellow to red"
    assert [green for _, green, _ in damage] == sorted({green for _, green, _ in damage}, reverse=True)

    picture = Image.open(io.BytesIO(page.locator("#map canvas").screenshot())).convert("RGB")
    for (left, bottom, _, top), colour in zip(houses(4, size=20), colours[::-1], strict=True):
        wall = JOPLIN.degrees((left, (bottom + top) / 2)).tolist()
        x, y = on_map(page, f"(({{x, y}}) => [Math.round(x), Math.round(y)])(map.project({wall}))")
        misses = [np.abs(np.subtract(picture.getpixel((x + step, y)), colour)).max() for step in range(-2, 3)]
        assert min(misses) < 45

    on_map(page, "void map.setZoom(6)")
    settled(page)
    assert [each["class"] for each in drawn(page, "dots")] == XBD  # The topmost comes first.


def test_photos_of_a_building_show_their_boxes_and_its_level(page, site, data):
    coco = json.loads((data / "ground/val/annotations.json").read_bytes())
    collapse = next(each["id"] for each in coco["categories"] if each["name"] == "collapse")
    collapsed = {each["image_id"] for each in coco["annotations"] if each["category_id"] == collapse}
    photos = [data / "ground/val" / each["file_name"] for each in coco["images"] if each["id"] in collapsed][:4]
    visit(page, site, "run-1")
    click_metres(page, 10, 60)
    page.locator("#photos").set_input_files(photos)
    expect(page.locator("#card figure")).to_have_count(4)

    picture = page.locator("#card figure img").first
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    survey = page.request.get(picture.get_attribute("src").partition("annotated/")[0] + "survey.json").json()
    (building,) = survey["buildings"]
    assert (building["name"], sum(building["counts"].values()) > 0) == ("d2", True)
    for name in filter(building["counts"].get, building["counts"]):
        assert name in " ".join(page.locator("#card figcaption").all_inner_texts())

    visit(page, site, "run-1")  # The level is kept, and belongs to that building alone.
    click_metres(page, 10, 10)
    expect(page.locator("#card")).to_contain_text("No photos yet")
    click_metres(page, 10, 60)
    expect(page.locator("#card .level b")).to_have_text(building["level"])
    page.locator("#ground li button").click()
    expect(page.locator("#card dl")).to_have_count(0)
    expect(page.locator("#card figure")).to_have_count(4)
