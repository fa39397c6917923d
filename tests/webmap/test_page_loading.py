"""The map's links, its token, and slow or lost connections, in a real browser."""

import contextlib
import sqlite3

import pytest
from playwright.sync_api import expect

from tests.event.made import quick_run
from tests.publish.made import CLASSES, JOPLIN, houses
from tests.service.servers import serving, wait_for
from tests.webmap.basemaps import picture
from tests.webmap.browser import drawn, on_map, opened, settled
from tests.webmap.crowd import crowd_model, crowd_scene
from tests.webmap.scenes import Host, hosting
from tests.webmap.site import MARKUP, TOKEN, camera, click_metres, visit


def test_a_released_link_opens_its_run_and_view_with_what_the_run_left_out(page, site):
    visit(page, f"{site}?run=storm/run-1#17/{JOPLIN.lat}/{JOPLIN.lon}")
    assert camera(page) == pytest.approx([JOPLIN.lon, JOPLIN.lat, 17])
    expect(page.locator("#run-title")).to_have_text(MARKUP)
    expect(page.locator("#run-warnings")).to_contain_text(f"{MARKUP}: is cut short")
    expect(page.locator("#imagery-note")).to_contain_text("Imagery is missing")
    hatched = "map.queryRenderedFeatures(map.project({}), {{layers: ['not-assessed']}}).length > 0"
    assert [on_map(page, hatched.format(JOPLIN.degrees((x, 50)).tolist())) for x in (50, 110)] == [False, True]
    links = page.locator("#run-files a, #downloads a").evaluate_all("links => links.map(link => link.href)")
    assert [page.request.get(link).status for link in links] == [200] * 10

    assert drawn(page, "basemap-water-water")
    expect(page.locator("#credit")).to_have_text("© The mappers")
    page.get_by_text("Show all runs").click()
    expect(page.locator("#gaps")).to_have_text("1 run could not read some imagery")


def test_of_two_clicks_on_a_slow_link_the_card_describes_the_second(page, site):
    visit(page, f"{site}?collection=storm")
    held = []
    page.route("**/items/d0", lambda route: held.append(route))
    click_metres(page, 10, 10)
    click_metres(page, 10, 60)
    expect(page.locator("#card h2")).to_have_text("destroyed")
    with page.expect_request_finished(lambda request: request.url.endswith("/d0")):
        held[0].continue_()
    settled(page)
    expect(page.locator("#card h2")).to_have_text("destroyed")
    assert "building=d2" in page.url


def test_after_an_outage_the_error_goes_and_what_was_missed_is_loaded(page, site, proxy):
    visit(page, f"{site}?collection=storm")
    proxy.is_down = True
    try:
        click_metres(page, 10, 60)
        on_map(page, "void map.setZoom(12)")
        expect(page.locator("#problem")).to_contain_text("Part of the map is missing")
    finally:
        proxy.is_down = False
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#card h2")).to_have_text("destroyed")
    wait_for(lambda: drawn(page, "dots"), "the dots")


@pytest.mark.parametrize("form", ["{site}?access_token={token}&", "https://me:{token}@{rest}?"])
def test_a_link_that_carries_the_token_opens_its_building_and_keeps_working(browser, site, form):
    link = form.format(site=site, token=TOKEN, rest=site.removeprefix("https://"))
    with opened(browser, site, f"https://me:{TOKEN}@127.0.0.1", ignore_https_errors=True) as page:
        page.goto(f"{link}collection=storm&building=d2", wait_until="commit")
        expect(page.locator("#card h2")).to_have_text("destroyed")
        assert camera(page)[:2] == pytest.approx(JOPLIN.degrees((10, 60)), abs=1e-4)
        assert TOKEN not in page.evaluate("document.URL")
        assert all(
            each["secure"] and each["httpOnly"] and TOKEN not in each["value"] for each in page.context.cookies()
        )
        page.reload()
        settled(page)
        assert len(drawn(page, "fill")) > 0


class TileServer(Host):
    def do_GET(self):
        self.server.heard.append(str(self.headers))
        super().do_GET()

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()


def test_an_empty_folder_welcomes_and_the_basemap_learns_no_secret(browser, tmp_path):
    with contextlib.ExitStack() as stack:
        tiles = stack.enter_context(hosting(picture(), TileServer))
        tiles.heard = []
        server = stack.enter_context(serving(tmp_path, "--token", TOKEN, "--basemap", tiles.url + "/{z}/{x}/{y}.png"))
        page = stack.enter_context(opened(browser, server.url, tiles.url))
        page.goto(f"{server.url}/?access_token={TOKEN}")
        expect(page.locator("#welcome")).to_be_visible()
        expect(page.locator("#problem")).to_be_hidden()

        quick_run(tmp_path, "first", houses(9), CLASSES)
        settled(page)
        expect(page.locator("#welcome")).to_be_hidden()
        (cookie,) = page.context.cookies()
        told = " ".join(tiles.heard + tiles.asked)
        assert tiles.asked
        assert not any(secret in told for secret in (TOKEN, cookie["value"], "Authorization", "storm"))


def test_an_uploaded_scene_of_140000_buildings_is_waited_for_and_opens(browser, tmp_path):
    scene = crowd_scene(tmp_path / "crowd.tif", 140_000)
    out = tmp_path / "out"
    with serving(out, "--model", crowd_model(tmp_path)) as server, opened(browser, server.url) as page:
        page.goto(server.url)
        expect(page.locator("#welcome")).to_be_visible()
        # However fast the machine is, the run is not indexed before the page asks for it.
        with contextlib.closing(sqlite3.connect(out / ".geodet/index.sqlite", timeout=60)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            page.locator("#scenes").set_input_files(scene)
            expect(page.locator("#notice")).to_contain_text("being added")
        expect(page.locator("#total")).to_have_text("140,000 buildings")
        expect(page.locator("#notice")).to_be_hidden()
        settled(page)
        assert drawn(page, "dots") or drawn(page, "fill")


def test_every_module_is_asked_for_at_once(page, site):
    visit(page, site)
    links = page.locator("link[rel=modulepreload]").evaluate_all("links => links.map(link => link.href)")
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {name for name in loaded if name.endswith((".js", ".mjs"))} == set(links)
    assert f"{site}/static/layers/basemap.js" in links
