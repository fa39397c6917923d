"""The map in a real browser, reached as a team reaches it: through a proxy with TLS and a prefix, and with a token."""

import contextlib
import io
import re
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from geodet.classes import Classes
from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.reviews import reviews_of
from geodet.event.samples import draw
from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions
from geodet.imagery.scene import Source as Raster
from geodet.lonlat import Plane
from geodet.publish.record import Omission, Source
from geodet.publish.whereabouts import write_whereabouts
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings
from geodet.vectors.footprints import identified
from tests.event.made import catalog, quick_run
from tests.publish.made import CLASSES, JOPLIN, card, detections, houses, published, record, shapes
from tests.service.servers import serving, wait_for
from tests.survey.test_ties import photo
from tests.webmap.basemaps import picture, write_pmtiles
from tests.webmap.browser import click_at, drawn, on_map, opened, settled
from tests.webmap.proxy import proxying
from tests.webmap.scenes import Host, hosting, write_scene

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


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, terrain):
    folder = tmp_path_factory.mktemp("site")
    fill(folder / "out")
    options = ["--token", TOKEN, "--terrain", terrain, "--basemap", write_pmtiles(folder / "water.pmtiles")]
    with serving(folder / "out", *options) as server, proxying(server.url, folder) as proxy:
        proxy.out = server.folder
        yield proxy


@pytest.fixture(scope="module")
def site(proxy):
    return proxy.url


@pytest.fixture
def page(browser, site):
    with opened(browser, site, ignore_https_errors=True, http_credentials=LOGIN) as page:
        yield page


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


def test_a_collection_counts_each_building_once_and_its_worst_zone_is_one_click_away(page, site):
    visit(page, f"{site}?collection=event")
    expect(page.locator("#total")).to_have_text("10 buildings")
    expect(page.locator("#validation")).to_have_text("Unvalidated")
    expect(page.locator("#zone-list b")).to_have_text([f"1. {MARKUP}", "Calm", "Cloudy"])
    expect(page.locator("#zone-list li").last).to_contain_text("Not assessed")
    zones = "map.getSource('zones').serialize().data.features.filter((_, n) => n % 2).map(f => f.properties.shade)"
    worst, intact, unseen = on_map(page, zones)
    assert unseen == "transparent" != intact != worst
    page.get_by_text("Download, or open in a GIS").click()
    page.locator("#since").fill("2011-01-01T06:00")
    assert "Since 2011-01-01 06:00:00 UTC" in page.request.get(page.locator("#report").get_attribute("href")).text()
    assert "newly_assessed" in page.request.get(page.locator("#zone-table").get_attribute("href")).text()

    page.locator("#zone-list button").first.click()
    assert camera(page)[:2] == pytest.approx(JOPLIN.degrees((1500, 500)), abs=0.001)
    page.locator("#overhead li button[value=east]").click()
    expect(page.locator("#run-title")).to_have_text("east.tif")
    settled(page)
    assert set(downloaded(page)["run_id"]) == {"east"}
    assert page.locator("#total").text_content().split()[0] == str(len(downloaded(page)))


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


def test_counts_downloads_and_the_address_follow_the_filters(page, site):
    visit(page, f"{site}?collection=storm")
    click_metres(page, 35, 35)
    expect(page.locator("#card dt:text-is('score') + dd")).to_have_text("0.59")  # Not 0.6, since 0.60 hides it.
    page.get_by_label("undamaged").uncheck()
    page.locator("#score").fill("60")
    for _ in ("as chosen", "from the address"):
        settled(page)
        assert {(each["class"], each["score"]) for each in drawn(page, "fill")} == {("damaged", 60), ("destroyed", 60)}
        assert [legend(page)[name] for name in CLASSES] == ["0 of 3", "1 of 3", "1 of 3"]
        expect(page.locator("#total")).to_have_text("2 of 9 buildings")
        expect(page.locator("#download-rows")).to_have_text("With these filters, each file holds 2 rows.")
        assert sorted(downloaded(page)["building_id"]) == ["d7", "d8"]
        expect(page.locator("#card dl").first).to_contain_text("d4")
        page.reload()


def test_unmatched_detections_are_counted_apart_and_footprints_with_no_grade_show_and_pass_the_score(page, site):
    visit(page, f"{site}?collection=mapped#18/{JOPLIN.lat + 0.0004}/{JOPLIN.lon + 0.0008}")
    assert [legend(page)[name] for name in ("undamaged", "not detected", "not assessed")] == ["2", "1", "1"]
    assert max(map(min, across_wall(page, 120, 45))) > 180, "a light outline on the dark hatching"
    assert [each["class"] for each in drawn(page, "unmatched-outline")] == ["undamaged"]
    assert len(downloaded(page)) == 10
    page.locator("#export summary").click()
    page.get_by_label("Add 1 unmatched detection").check()
    expect(page.locator("#download-rows")).to_contain_text("11 rows: 10 buildings, 1 unmatched detection")
    assert len(downloaded(page)) == 11
    click_metres(page, 10, 10)
    expect(page.locator("#card h2")).to_have_text("undamaged (unmatched)")

    page.get_by_label("Close").click()
    page.locator("#classes").get_by_label("undamaged").uncheck()
    expect(page.locator("#unmatched-count")).to_have_text("0 of 1")
    page.locator("#classes").get_by_label("undamaged").check()
    page.locator("#with-unmatched").uncheck()
    page.locator("#score").fill("100")
    settled(page)
    assert (
        {each["class"] for each in drawn(page, "fill")}
        == set(downloaded(page)["class"])
        == {"not_detected", "not_assessed"}
    )
    click_metres(page, 85, 85)
    expect(page.locator("#card dl").first).to_contain_text(MARKUP)


def across_wall(page, x, y):
    """The colours on the screen from 2 px west of a place to 2 px east."""
    picture = Image.open(io.BytesIO(page.locator("#map canvas").screenshot())).convert("RGB")
    column, row = on_map(
        page, f"(({{x, y}}) => [x, y].map(Math.round))(map.project({JOPLIN.degrees((x, y)).tolist()}))"
    )
    return [picture.getpixel((column + step, row)) for step in range(-2, 3)]


def test_a_model_with_xbds_names_is_ranked_and_coloured_by_their_meaning_at_every_zoom(page, site):
    visit(page, f"{site}?collection=xbd#19/{JOPLIN.lat + 0.0002}/{JOPLIN.lon + 0.0003}")
    assert list(legend(page)) == XBD[::-1]
    colours = Classes.of(XBD).colours
    for (left, bottom, _, top), name in list(zip(houses(4, size=20), XBD, strict=True))[::3]:
        seen = across_wall(page, left, (bottom + top) / 2)
        assert np.abs(np.subtract(seen, ImageColor.getrgb(colours[name]))).max(axis=1).min() < 45

    page.get_by_label("Shading").uncheck()
    on_map(page, "void map.setZoom(6)")
    settled(page)
    assert [each["class"] for each in drawn(page, "dots")] == XBD  # The topmost comes first.
    click_metres(page, 25, 25)
    wait_for(lambda: camera(page)[2] > 15, "the zoom")


def test_tilting_keeps_the_view_and_a_block_gives_its_own_position(page, site):
    page.set_viewport_size({"width": 780, "height": 360})  # Terrain is slow to draw in software.
    visit(page, f"{site}?collection=storm#15.5/{JOPLIN.lat}/{JOPLIN.lon}")
    flat = camera(page)
    page.get_by_label("Tilt to 3D").check()
    wait_for(lambda: drawn(page, "blocks"), "the blocks")
    settled(page)
    assert camera(page) == pytest.approx(flat, abs=1e-4)
    assert on_map(page, "map.queryTerrainElevation(map.getCenter())") == pytest.approx(350, abs=1)

    on_map(page, f"void map.jumpTo({{zoom: 18.5, center: {JOPLIN.degrees((60, 60)).tolist()}}})")
    settled(page)
    click_metres(page, 60, 72)  # The ground behind the block, where its roof is seen.
    lon, lat = JOPLIN.degrees((60, 60))
    expect(page.locator("#card dd").first).to_have_text(f"{lat:.5f}, {lon:.5f}")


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


def test_a_scattered_event_opens_on_its_worst_place_and_offers_the_others(page, site):
    visit(page, f"{site}?collection=scattered")
    assert {each["class"] for each in drawn(page, "fill")} == {"destroyed"}
    page.locator("#places").select_option(index=2)
    settled(page)
    assert {each["class"] for each in drawn(page, "fill")} == {"undamaged"}
    page.get_by_text("Whole event").click()
    settled(page)
    assert {each["class"] for each in drawn(page, "dots")} == {"destroyed", "undamaged"}


def test_a_building_is_regraded_undone_and_added_and_the_tiles_and_counts_follow(page, site):
    visit(page, f"{site}?collection=reviewed")
    click_metres(page, 10, 10)
    page.locator("#card").get_by_role("button", name="destroyed").click()
    page.get_by_label("Your name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#card .opinions > div")).to_contain_text(["Modelundamaged", f"{MARKUP}destroyed"])
    assert [legend(page)[name] for name in CLASSES] == ["2", "3", "4"]
    settled(page)
    assert [(each["id"], each["class"]) for each in drawn(page, "reviewed")] == [("a-0", "destroyed")]

    page.reload()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#card h2")).to_have_text("undamaged")
    page.get_by_role("button", name="not a building").click()
    expect(page.locator("#total")).to_have_text("8 buildings")

    page.get_by_role("button", name="Add a building").click()
    expect(page.locator("#card h2")).to_have_text("Add a building")
    for corner in (5, 80), (25, 80), (25, 92), (5, 92):
        click_metres(page, *corner)
    page.locator("#card").get_by_role("button", name="damaged", exact=True).click()
    expect(page.locator("#card .opinions")).to_contain_text("missed it")
    expect(page.locator("#total")).to_have_text("9 buildings")
    wait_for(lambda: len({each["id"] for each in drawn(page, "fill")}) == 10, "the added building")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#total")).to_have_text("8 buildings")
    expect(page.locator("#card")).to_be_hidden()


def test_a_building_gets_its_mark_when_a_survey_of_it_arrives(page, site, proxy, tmp_path):
    visit(page, f"{site}?collection=storm")
    assert drawn(page, "photos") == []
    execute(SurveySettings(inputs=[photo(tmp_path / "12 Mill Lane/wall.jpg", at=(35, 2))], out=proxy.out))
    marks = "map.queryRenderedFeatures({layers: ['photos']}).map(f => f.geometry.coordinates)"
    (mark,) = wait_for(lambda: on_map(page, marks), "the mark")
    assert JOPLIN.metres(np.array(mark)) == pytest.approx((35, 10), abs=1)


def test_a_reviewed_sample_gives_the_totals_their_intervals(page, site, proxy):
    truth = catalog(proxy.out, 60, runs=1, collection="sampled", zones=1).set_index("building_id")["class"]
    draw(Event.open(proxy.out, "sampled"), 60, seed=0)
    buildings = Event.open(proxy.out, "sampled").buildings.read()
    home = proxy.out / "sampled"
    append(home, reviews_of(home, buildings, truth[buildings["building_id"]].tolist(), "Ann", "sample"))
    visit(page, f"{site}?collection=sampled")
    expect(page.locator("#validation")).to_have_text("Validated")
    true = truth.value_counts()
    expect(page.locator("#classes .estimate")).to_have_text(
        [f"{true[name]} ({true[name]}\N{EN DASH}{true[name]})" for name in CLASSES]
    )
    page.locator("#score").fill("50")
    expect(page.locator("#classes .estimate").first).to_be_hidden()

    shutil.rmtree(home)
    expect(page.locator("#notice")).to_contain_text("sampled")
    expect(page).not_to_have_url(re.compile("sampled"))


def test_the_swipe_shows_before_on_the_left_and_after_on_the_right(page, site, proxy, tmp_path):
    colours = {"before": (30, 160, 30), "after": (160, 30, 160)}
    for role, colour in colours.items():
        write_scene(tmp_path / f"{role}.tif", np.tile(np.uint8(colour)[:, None, None], (1, 256, 256)))
    middle = describe(Raster(str(tmp_path / "after.tif")), SceneOptions()).footprint.centroid
    quick_run(proxy.out, "pair", [], "damaged", (-50, -50, 50, 50), collection="pair", plane=Plane(middle.x, middle.y))
    write_whereabouts(proxy.out, "pair", {role: {"pair.tif": str(tmp_path / f"{role}.tif")} for role in colours})
    visit(page, f"{site}?collection=pair")

    def shows(*roles):
        picture = Image.open(io.BytesIO(page.locator("main").screenshot())).convert("RGB")
        seen = [picture.getpixel((picture.width // 2 + step, picture.height // 2 - 50)) for step in (-60, 60)]
        return np.abs(np.subtract(seen, [colours[role] for role in roles])).max() < 30

    assert shows("after", "after")
    page.get_by_text("Before and after").click()
    wait_for(lambda: shows("before", "after"), "the before imagery")
    page.locator("#swiper").fill("90")
    assert shows("before", "before")


class TileServer(Host):
    def do_GET(self):
        self.server.heard.append(str(self.headers))
        super().do_GET()

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()


def test_an_empty_folder_welcomes_then_waits_for_a_large_run_and_the_basemap_learns_no_secret(browser, tmp_path):
    with contextlib.ExitStack() as stack:
        tiles = stack.enter_context(hosting(picture(), TileServer))
        tiles.heard = []
        server = stack.enter_context(serving(tmp_path, "--token", TOKEN, "--basemap", tiles.url + "/{z}/{x}/{y}.png"))
        page = stack.enter_context(opened(browser, server.url, tiles.url))
        page.goto(f"{server.url}/?access_token={TOKEN}")
        expect(page.locator("#welcome")).to_be_visible()
        expect(page.locator("#problem")).to_be_hidden()

        # However fast the machine is, the run is not indexed before the page asks for it.
        with contextlib.closing(sqlite3.connect(tmp_path / ".geodet/index.sqlite", timeout=60)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            quick_run(tmp_path, "large", houses(140_000), CLASSES, (0, 0, 9400, 9400))
            page.evaluate("import('./static/state.js').then(s => void s.openRun({collection: 'storm', id: 'large'}))")
            expect(page.locator("#notice")).to_contain_text("being added")
        expect(page.locator("#total")).to_have_text("140,000 buildings")
        expect(page.locator("#notice")).to_be_hidden()
        (cookie,) = page.context.cookies()
        told = " ".join(tiles.heard + tiles.asked)
        assert tiles.asked
        assert not any(secret in told for secret in (TOKEN, cookie["value"], "Authorization", "storm"))
