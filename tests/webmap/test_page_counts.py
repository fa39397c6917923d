"""The map's totals, filters and downloads, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.reviews import reviews_of
from geodet.event.samples import draw
from tests.event.made import catalog
from tests.publish.made import CLASSES, JOPLIN
from tests.service.servers import wait_for
from tests.webmap.browser import drawn, on_map, settled
from tests.webmap.site import MARKUP, across_wall, camera, click_metres, downloaded, legend, visit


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
