"""The page in Chromium: on a phone, and on paper."""

import re
import shutil
import subprocess

import pytest

from geodet.report import report
from tests.event.made import catalog
from tests.publish.made import published, shapes, town
from tests.report.made import review_sample
from tests.webmap.browser import opened

PHONE = {"width": 390, "height": 800}
WARDS = 60
NAMES = ["Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch", *(f"Ward {n}" for n in range(1, WARDS))]
BOXES = [[x * 110, y * 65, x * 110 + 110, y * 65 + 65] for x in range(6) for y in range(10)]


@pytest.fixture(scope="module", params=["event", "run"])
def address(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    wards = shapes(BOXES, name=NAMES)
    if request.param == "run":
        return (published(out, [town(100)], zones=wards).path / "report.html").as_uri()
    review_sample(out, catalog(out), 150)
    report("storm", out / "r", out=out, zones=wards, since="2011-01-01", scheme="copernicus", formats="csv")
    return (out / "r" / "report.html").as_uri()


def test_a_phone_shows_the_destroyed_column_and_no_name_on_another(browser, address):
    with opened(browser, address, viewport=PHONE) as page:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        heading = page.locator("table.zones th", has_text="destroyed").bounding_box()
        assert heading["x"] + heading["width"] < PHONE["width"]
        names = page.locator(".map").first.locator("text:visible")
        boxes = names.evaluate_all("names => names.map(name => name.getBoundingClientRect().toJSON())")
    assert len(boxes) > 10 and min(box["height"] for box in boxes) >= 12
    for number, box in enumerate(boxes):
        for other in boxes[:number]:
            across = min(box["right"], other["right"]) - max(box["left"], other["left"])
            down = min(box["bottom"], other["bottom"]) - max(box["top"], other["top"])
            assert min(across, down) < 4


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_paper_has_whole_maps_no_blank_page_and_a_heading_over_every_row(browser, address, tmp_path, paper):
    with opened(browser, address) as page:
        page.goto(address)
        page.pdf(path=tmp_path / "a.pdf", format=paper)
    text = subprocess.run(["pdftotext", "-layout", tmp_path / "a.pdf", "-"], capture_output=True, text=True).stdout
    sheets = text.split("\f")[:-1]
    assert "Damage report" in sheets[0] and "North is up" in sheets[0]
    assert all(len(sheet.split()) > 30 for sheet in sheets)
    with_rows = [sheet for sheet in sheets if re.search(r"Ward \d+ .*\d%", sheet)]
    assert len(with_rows) > 1 and all(re.search(r"Zone +destroyed +damaged", sheet) for sheet in with_rows)
    assert any("The buildings" in sheet and "Plain grey ground" in sheet for sheet in sheets)
