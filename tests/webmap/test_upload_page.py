"""Adding, cancelling and removing imagery and photos, in a real browser."""

import base64
import os
import shutil
import sys

import numpy as np
import pystac
import pytest
import rasterio
import shapely
from filelock import FileLock
from PIL import Image
from playwright.sync_api import expect
from rasterio.transform import from_origin

from geodet.publish.folder import find_runs
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings
from tests.index.made import run
from tests.jobs.test_sorting import PRJ, WORLD
from tests.publish.made import JOPLIN, houses, shapes
from tests.service.servers import serving, wait_for
from tests.survey.test_ties import photo
from tests.webmap.browser import click_at, on_map, opened, settled
from tests.webmap.scenes import write_scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
# A job that has reported "Writing" waits for as long as the file `held` exists.
HOLD = """
import os, time
from multiprocessing.connection import Connection

def send(self, report, send=Connection.send):
    send(self, report)
    while getattr(report, "message", "") == "Writing" and os.path.exists({held!r}):
        time.sleep(0.01)

Connection.send = send
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("uploads")
    run(home / "out", "town", houses(9))
    (home / "sitecustomize.py").write_text(HOLD.format(held=str(home / "held")))
    env = {"PYTHONPATH": os.pathsep.join([str(home), *sys.path])}
    with serving(home / "out", "--workers", 1, "--grader", "none", env=env) as server:
        yield server
        assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def pixels(scene):
    with rasterio.open(scene) as file:
        return file.read()


@pytest.fixture
def page(browser, server):
    with opened(browser, server.url, viewport={"width": 1100, "height": 640}) as page:
        page.uploads = []
        page.on("request", lambda request: "/uploads?" in request.url and page.uploads.append(request.url))
        page.goto(f"{server.url}/?collection=storm")
        settled(page)
        yield page
    for job in server.http.get("/jobs?status=failed").json()["jobs"]:
        server.http.delete(f"/jobs/{job['jobID']}")


@pytest.fixture
def shot(page, tmp_path):
    return lambda name: page.screenshot(path=tmp_path / f"shot-{name}.png")


def drop(page, *paths, on="#map"):
    script = """([files, target]) => {
        const dataTransfer = new DataTransfer();
        for (const [name, text] of files) {
            dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        }
        document.querySelector(target).dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [[[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths], on])


def drop_into(page, collection, *paths):
    page.locator("#collection").fill(collection)
    drop(page, *paths)


def text_file(path, text="Flown on Tuesday"):
    path.write_text(text)
    return path


def runs_of(server, collection):
    return [each for each in find_runs(server.folder) if each.path.parent.name == collection]


def open_house(page, number):
    left, bottom, right, top = houses(9)[number]
    lon, lat = JOPLIN.degrees(((left + right) / 2, (bottom + top) / 2))
    on_map(page, f"void map.jumpTo({{center: [{lon}, {lat}], zoom: 18}}).panBy([200, 100], {{duration: 0}})")
    settled(page)
    click_at(page, lon, lat)
    expect(page.locator("#card dl").first).to_contain_text(f"town-{number}")


def test_each_scene_that_needs_a_correction_gets_a_field_and_no_second_upload(page, server, pixels, tmp_path, shot):
    tasks = page.locator("#tasks")
    unplaced = write_scene(tmp_path / "unplaced.tif", pixels, crs=None)
    coarse = write_scene(tmp_path / "coarse.tif", pixels[:, :64, :64], transform=from_origin(367_000, 4_103_000, 2, 2))
    grey = write_scene(tmp_path / "grey.tif", pixels[:1], transform=from_origin(368_000, 4_103_000, 0.5, 0.5))
    drop_into(page, "corrected", unplaced, coarse, grey)
    expect(tasks.locator("form")).to_have_count(3)
    page.reload()
    expect(tasks.locator("form")).to_have_count(3)
    assert "--" not in tasks.inner_text()
    assert "geodet " not in tasks.inner_text()
    shot("fields")

    tasks.locator("[name=crs]").fill("EPSG:4326")
    tasks.locator("[name=crs]").press("Enter")
    expect(tasks).to_contain_text("is not placed on the Earth by `EPSG:4326`")
    tasks.locator("[name=crs]").fill("32615")
    tasks.locator("[name=crs]").press("Enter")
    tasks.locator("[name=bands]").fill("1,1,1")
    tasks.locator("[name=bands]").press("Enter")
    tasks.get_by_label("Allow imagery coarser").check()
    tasks.locator("form", has_text="coarser").get_by_text("Run again").click()
    expect(tasks.locator("li")).to_have_count(0)
    corrections = {
        each.properties["title"]: each.properties["geodet:corrections"] for each in runs_of(server, "corrected")
    }
    assert corrections == {"unplaced.tif": {"crs": "EPSG:32615"}, "grey.tif": {"bands": "1,1,1"}, "coarse.tif": {}}
    assert len(page.uploads) == 3
    assert server.http.get("/jobs?status=failed").json()["jobs"] == []


def test_on_a_phone_the_field_is_in_sight_below_a_long_name(page, pixels, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    drop(page, write_scene(tmp_path / f"{'flight_20240928_' * 4}.tif", pixels, crs=None))
    expect(page.locator("#tasks [name=crs]")).to_be_in_viewport(ratio=1)
    expect(page.locator("#tasks").get_by_text("Run again")).to_be_in_viewport(ratio=1)


def test_the_good_files_run_with_their_sidecars_and_the_rest_are_named(page, server, pixels, tmp_path, shot):
    Image.fromarray(pixels.transpose(1, 2, 0)).save(tmp_path / "Zürich #1 [a].tif")
    text_file(tmp_path / "Zürich #1 [a].tfw", WORLD)
    text_file(tmp_path / "Zürich #1 [a].prj", PRJ)
    write_scene(tmp_path / "aux.tif", pixels, transform=from_origin(366_128, 4_103_000, 0.5, 0.5), profile="baseline")
    write_scene(tmp_path / "unplaced.tif", pixels, crs=None)
    strays = text_file(tmp_path / "notes.txt"), text_file(tmp_path / ".DS_Store"), photo(tmp_path / "team.jpg")
    files = sorted(tmp_path.iterdir())
    (tmp_path / "vectors").mkdir()
    district = shapes([(-5000, -5000, 5000, 5000)], name=["Ward 1"])
    district.to_file(tmp_path / "vectors/zones.geojson")
    shapes(houses(1)).set_geometry([shapely.box(366_010, 4_102_980, 366_020, 4_102_990)], crs=32615).to_file(
        tmp_path / "vectors/footprints.gpkg"
    )
    page.get_by_text("Footprints, zones and corrections").click()
    page.locator("#scene-options [name=zones]").set_input_files(tmp_path / "vectors/zones.geojson")
    page.locator("#scene-options [name=footprints]").set_input_files(tmp_path / "vectors/footprints.gpkg")
    shot("options")

    with page.expect_response(lambda answer: "/mixed/" in answer.url and "/imagery/" in answer.url and answer.ok):
        drop_into(page, "mixed", *files)
    tasks = page.locator("#tasks")
    expect(tasks).to_contain_text("Done, without these files")
    for stray in strays:
        expect(tasks).to_contain_text(f"Skipped {stray.name}: is a")
    expect(tasks.locator(".warning")).to_contain_text("unplaced.tif: has no CRS")
    settled(page)
    shot("done")
    (made,) = runs_of(server, "mixed")
    assert set(made.imagery()) == {"Zürich #1 [a].tif", "aux.tif"}
    assert made.properties["geodet:assessed_km2"] == pytest.approx(2 * 0.128**2, rel=0.02)
    assert made.layer("zones").read()["name"][0] == "Ward 1"
    assert sum(made.footprint_counts.values()) == 1
    (problem,) = server.http.get("/jobs?limit=1").json()["jobs"][0]["problems"]
    assert [href.rpartition("/")[2] for href in problem["inputs"]["scene"]] == ["unplaced.tif"]


def test_a_bad_name_is_told_before_the_upload_and_a_text_file_what_it_is(page, tmp_path, shot):
    tasks = page.locator("#tasks")
    page.locator("#collection").fill("Joplin 2011")
    expect(page.locator("#collection-fault")).to_contain_text("cannot name a collection")
    drop(page, text_file(tmp_path / "notes.tif"))
    expect(tasks).to_contain_text("Nothing was uploaded")
    assert page.uploads == []
    shot("name")
    page.locator("#collection").fill("Joplin-2011")
    expect(page.locator("#collection-fault")).to_be_empty()
    tasks.get_by_text("Try again").click()
    expect(tasks.locator(".warning")).to_contain_text("notes.tif: is a text file")
    assert "VRT" not in tasks.inner_text()


def test_a_cancelled_job_publishes_nothing_and_a_published_one_says_so(page, server, scene, shot):
    tasks = page.locator("#tasks")
    held = server.folder.parent / "held"
    held.touch()
    drop_into(page, "cancelled", scene)
    expect(tasks).to_contain_text("Writing")
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        tasks.get_by_text("Cancel").click()
    held.unlink()
    expect(tasks.locator("li")).to_have_count(0)

    with FileLock(server.folder / ".staging/.lock"):  # Which a run needs to join the catalog.
        drop_into(page, "late", scene)
        expect(tasks).to_contain_text("Publishing")
        tasks.get_by_text("Cancel").click()
        expect(tasks).to_contain_text("too late to cancel")
    expect(tasks).to_contain_text("Done")
    shot("late")
    assert [job["status"] for job in server.http.get("/jobs?limit=2").json()["jobs"]] == ["successful", "dismissed"]
    assert (len(runs_of(server, "late")), runs_of(server, "cancelled")) == (1, [])


def test_a_wrong_run_is_removed_after_a_question_and_what_it_overruled_returns(page, server, shot):
    def counts():
        return server.http.get("/features/collections/storm").json()["geodet:counts"]

    right = counts()
    run(server.folder, "wrong", houses(9), ["undamaged"], day=9)
    assert counts() != right
    page.goto(f"{server.url}/?collection=storm&run=wrong")
    page.get_by_text("Remove this run").click()
    page.get_by_text("Keep it").click()
    page.get_by_text("Remove this run").click()
    shot("question")
    assert len(runs_of(server, "storm")) == 2
    page.get_by_text("Remove it").click()
    expect(page.get_by_text("Remove this run")).to_be_hidden()
    wait_for(lambda: "run=wrong" not in page.evaluate("location.href"))
    settled(page)
    shot("removed")
    assert counts() == right
    items = pystac.Catalog.from_file(server.folder / "catalog.json").get_child("storm").get_items()
    assert [item.id for item in items] == ["town"]


def test_a_photos_progress_and_failure_stay_in_view_and_it_can_be_taken_off(page, server, tmp_path, shot):
    tasks = page.locator("#tasks")
    card = page.locator("#card")
    files = (
        photo(tmp_path / "elsewhere.jpg", at=(9000, 0)),
        photo(tmp_path / "front.jpg"),
        text_file(tmp_path / "bad.jpg"),
    )
    open_house(page, 0)
    with FileLock(server.folder / ".staging/.lock"):
        page.locator("#photos").set_input_files(files)
        open_house(page, 1)
        expect(card).to_contain_text("No photos yet")
        expect(tasks.locator("progress")).to_be_visible()
        shot("progress")
        page.get_by_label("Close").click()
        expect(tasks.locator("progress")).to_be_visible()
    expect(tasks.locator(".warning")).to_contain_text("bad.jpg: is not a JPEG")
    assert "geodet " not in tasks.inner_text()

    open_house(page, 0)
    expect(card.locator("figure")).to_have_count(2)
    expect(card).to_contain_text("over 200 m from this building")
    card.locator("figure").first.scroll_into_view_if_needed()
    shot("card")
    assert "town-0" in page.request.get(card.get_by_text("Survey report").first.get_attribute("href")).text()
    (survey,) = runs_of(server, "surveys")
    assert shapes(houses(9)).geometry[0].contains(shapely.geometry.shape(survey.item["geometry"]))

    for name in "elsewhere.jpg", "front.jpg":
        figure = card.locator("figure", has_text=name)
        figure.get_by_text("Take off").click()
        shot("take-off")
        figure.get_by_text("Delete it").click()
        expect(figure).to_have_count(0)
        stem = name.partition(".")[0]
        assert not list(server.folder.rglob(f"*{stem}*"))
        assert stem not in server.http.get("/stac/search").text
    expect(card).to_contain_text("No photos yet")
    assert runs_of(server, "surveys") == []


def test_a_photo_dropped_beside_the_box_is_not_run_as_imagery(page, server, tmp_path, shot):
    card = page.locator("#card")
    detect_jobs = server.http.get("/jobs?processID=detect").json()["jobs"]
    drop(page, photo(tmp_path / "on-the-map.jpg"))
    expect(page.locator("#tasks")).to_contain_text("belongs to a building")
    assert page.uploads == []
    open_house(page, 2)
    shot("whose")
    page.get_by_text("Add to the open building").click()
    drop(page, photo(tmp_path / "on-the-card.jpg"), on="#card h2")
    expect(card.locator("figure")).to_have_count(2)
    assert server.http.get("/jobs?processID=detect").json()["jobs"] == detect_jobs

    for job in server.http.get("/jobs?building=town-2").json()["jobs"]:
        server.http.delete(f"/jobs/{job['jobID']}")
    expect(card).to_contain_text("No photos yet")
    assert (runs_of(server, "surveys"), list(server.folder.rglob("*on-the-*"))) == ([], [])


def test_a_survey_made_by_the_command_reaches_the_card_and_follows_its_building(page, server, tmp_path, shot):
    card = page.locator("#card")
    house = photo(tmp_path / "12 Mill Lane/wall.jpg", at=(35, 2))
    execute(SurveySettings(inputs=[house], out=server.folder))
    open_house(page, 3)
    expect(card.locator("figure")).to_contain_text("Placed here by the camera's position")
    expect(card.locator("figure img")).not_to_have_js_property("naturalWidth", 0)

    rerun = run(server.folder, "again", houses(9) + np.array([1, 1, 1, 1]), day=9)
    assert len(server.http.get("/ground/storm/buildings/again-3").json()["photos"]) == 1
    shutil.rmtree(rerun.path)

    page.reload()
    page.locator("#ground li button").click()
    expect(card.locator("h2")).to_have_text("Survey of 12 Mill Lane")
    shot("survey")
    card.get_by_text("Remove this survey").click()
    card.get_by_text("Remove it").click()
    expect(card).to_be_hidden()
    assert (runs_of(server, "surveys"), house.exists()) == ([], True)
