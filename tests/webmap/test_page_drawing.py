"""What the map draws and where it looks, in a real browser."""

import io

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from geodet.classes import Classes
from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions
from geodet.imagery.scene import Source as Raster
from geodet.lonlat import Plane
from geodet.publish.whereabouts import write_whereabouts
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings
from tests.event.made import quick_run
from tests.publish.made import JOPLIN, houses
from tests.service.servers import wait_for
from tests.survey.test_ties import photo
from tests.webmap.browser import drawn, on_map, settled
from tests.webmap.scenes import write_scene
from tests.webmap.site import XBD, across_wall, camera, click_metres, legend, visit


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


def test_a_scattered_event_opens_on_its_worst_place_and_offers_the_others(page, site):
    visit(page, f"{site}?collection=scattered")
    assert {each["class"] for each in drawn(page, "fill")} == {"destroyed"}
    page.locator("#places").select_option(index=2)
    settled(page)
    assert {each["class"] for each in drawn(page, "fill")} == {"undamaged"}
    page.get_by_text("Whole event").click()
    settled(page)
    assert {each["class"] for each in drawn(page, "dots")} == {"destroyed", "undamaged"}


def test_a_building_gets_its_mark_when_a_survey_of_it_arrives(page, site, proxy, tmp_path):
    visit(page, f"{site}?collection=storm")
    assert drawn(page, "photos") == []
    execute(SurveySettings(inputs=[photo(tmp_path / "12 Mill Lane/wall.jpg", at=(35, 2))], out=proxy.out))
    marks = "map.queryRenderedFeatures({layers: ['photos']}).map(f => f.geometry.coordinates)"
    (mark,) = wait_for(lambda: on_map(page, marks), "the mark")
    assert JOPLIN.metres(np.array(mark)) == pytest.approx((35, 10), abs=1)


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
