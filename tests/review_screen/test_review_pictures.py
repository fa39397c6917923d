import json
from contextlib import closing
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine

from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.lonlat import metres_per_degree
from geodet.pipeline.run import execute
from geodet.publish.alignment import AlignmentWriter
from geodet.publish.whereabouts import STATE_FOLDER, trusted_imagery
from geodet.service.review import chips
from geodet.service.review.places import Place
from geodet.settings import RunSettings
from tests.event.made import quick_run
from tests.publish.made import JOPLIN, houses
from tests.review_screen.made import paint, show

HOUSE = np.array([140, 145, 160, 155])


def picture(server, collection, role="after", building="run-0", **parameters):
    answer = server.http.get(f"/review/{collection}/buildings/{building}/{role}", params=parameters)
    assert answer.status_code == 200, answer.text
    pixels = cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_COLOR_RGB)
    return pixels, json.loads(answer.headers["Geodet-Picture"])


def roof_bounds(pixels, facts):
    """In metres from the middle of the outline."""
    rows, columns = np.nonzero(pixels[..., 0] > 130)
    east, north = Affine(*facts["transform"]) @ (columns + 0.5, rows + 0.5)
    return [east.min(), north.min(), east.max(), north.max()]


@pytest.mark.parametrize(
    "grid", [{}, {"crs": "EPSG:4326", "pixel": 4e-6}, {"crs": "EPSG:32614"}, {"crs": "EPSG:3857", "pixel": 0.1}]
)
def test_the_roof_lies_under_the_outline_whatever_the_grid(server, name, tmp_path, grid):
    run = quick_run(server.folder, "run", HOUSE, ["damaged"], collection=name)
    show(run, paint(tmp_path / "after.tif", HOUSE, (100, 100, 200, 200), **grid))
    for parameters in {}, {"width_m": 40}:
        assert roof_bounds(*picture(server, name, **parameters)) == pytest.approx([-10, -5, 10, 5], abs=0.6)
    assert picture(server, name, width_m=40)[1]["reduction"] == 1
    assert server.http.get(f"/review/{name}/buildings/run-0/before").status_code == 204


def test_the_pixels_are_the_files_own(server, name, tmp_path):
    scene = paint(tmp_path / "after.tif", HOUSE)
    show(quick_run(server.folder, "run", HOUSE, ["damaged"], collection=name), scene)
    pixels, facts = picture(server, name)
    with rasterio.open(scene) as file:
        whole = file.read().transpose(1, 2, 0).copy()
    left, top = cv2.minMaxLoc(cv2.matchTemplate(whole, pixels, cv2.TM_SQDIFF))[2]
    assert np.array_equal(whole[top : top + len(pixels), left : left + pixels.shape[1]], pixels)
    assert facts["captured"].startswith("2011-05-")


def test_each_picture_is_moved_by_the_offset_that_the_run_found_in_it(server, name, tmp_path):
    to_after = np.array([[7, -4]])
    to_before = np.array([[-3, 5]])
    run = quick_run(server.folder, "run", HOUSE, ["damaged"], found_in="footprints", collection=name)
    after = paint(tmp_path / "after.tif", HOUSE + np.tile(to_after, 2))
    show(run, after, paint(tmp_path / "before.tif", HOUSE + np.tile(to_before, 2), pixel=0.8))
    with closing(AlignmentWriter(run.path, [("before.tif", datetime(2010, 3, 4, tzinfo=UTC))])) as alignment:
        degree = metres_per_degree(JOPLIN.lat)
        alignment.add("run.tif", np.array(["run-0"], object), to_after / degree, to_before / degree, np.array([0]))
        alignment.flush()
    for role in "after", "before":
        for parameters in {}, {"width_m": 40}:
            pixels, facts = picture(server, name, role, **parameters)
            assert roof_bounds(pixels, facts) == pytest.approx([-10, -5, 10, 5], abs=0.9)
    assert facts["captured"] == "2010-03-04T00:00:00Z"


@pytest.mark.parametrize(("day", "east_edge"), [(1, 10), (5, 5)])
def test_a_building_across_two_files_is_whole_if_they_are_of_one_day(server, name, tmp_path, day, east_edge):
    grid = {"crs": "EPSG:4326", "pixel": 4e-6}
    west = (0, 0, 155, 300)
    east = (155, 0, 300, 300)
    run = quick_run(server.folder, "run", HOUSE, ["damaged"], ground=west, collection=name)
    show(run, paint(tmp_path / "west.tif", HOUSE, west, **grid))
    neighbour = quick_run(server.folder, "east", [250, 250, 260, 260], ["damaged"], east, day, collection=name)
    show(neighbour, paint(tmp_path / "east.tif", HOUSE, east, **grid))
    assert roof_bounds(*picture(server, name)) == pytest.approx([-10, -5, east_edge, 5], abs=0.6)


@pytest.mark.parametrize("named_by", ["a job", "an earlier version", "the owner, among the uploads"])
def test_a_file_that_names_others_is_not_read(server, name, tmp_path, named_by):
    is_upload = "uploads" in named_by
    path = (server.folder / STATE_FOLDER if is_upload else tmp_path) / "after.tif"
    path.parent.mkdir(exist_ok=True)
    rasterio.shutil.copy(paint(tmp_path / "private.tif", HOUSE), path, driver="VRT")
    show(quick_run(server.folder, "run", HOUSE, ["damaged"], collection=name), path, trusted=is_upload)
    if named_by == "an earlier version":
        record = {"after": {"run.tif": str(path)}, "before": {}}
        (server.folder / STATE_FOLDER / "imagery/run.json").write_text(json.dumps(record))
    answer = server.http.get(f"/review/{name}/buildings/run-0/after")
    assert answer.status_code == 400 and "self-contained" in answer.text


def test_the_owners_vrt_and_world_file_are_pictured_as_geodet_run_read_them(server, name, tmp_path):
    after = tmp_path / "after.vrt"
    rasterio.shutil.copy(paint(tmp_path / "tile.tif", HOUSE), after, driver="VRT")
    before = paint(tmp_path / "before.png", HOUSE, driver="PNG", worldfile="YES")
    show(quick_run(server.folder, "run", HOUSE, ["damaged"], collection=name), after, before, trusted=True)
    for role in "after", "before":
        assert roof_bounds(*picture(server, name, role)) == pytest.approx([-10, -5, 10, 5], abs=0.6)


@pytest.mark.parametrize(("name", "expected_reads"), [("plain.png", 1), ("striped.tif", 9)])
def test_only_a_file_that_is_decoded_from_its_top_is_read_in_bands(tmp_path, monkeypatch, name, expected_reads):
    boxes = houses(9, 250) + 130
    path = tmp_path / name
    rasterio.shutil.copy(paint(tmp_path / "painted.tif", boxes, (0, 0, 800, 800)), path)
    scene = describe(Source(str(path)), SceneOptions())
    places = [Place.of(box) for box in shapely.transform(shapely.box(*boxes.T), JOPLIN.degrees)]
    reads = []
    read_window = chips.read_window
    monkeypatch.setattr(chips, "read_window", lambda *arguments: reads.append(1) or read_window(*arguments))

    together = [chips.cut_usual_chip(scene, place, lambda: places) for place in places]
    assert len(reads) == expected_reads
    for chip in together:
        assert roof_bounds(chip.pixels, {"transform": chip.to_metres[:6]}) == pytest.approx([-5, -5, 5, 5], abs=0.6)


def test_a_jobs_imagery_is_trusted_only_once_the_owner_has_run_it(tmp_path):
    scene = paint(tmp_path / "after.tif", HOUSE, (100, 100, 200, 200))
    settings = RunSettings(inputs=[str(scene)], out=tmp_path / "out", workers=1, grader="none")
    trusted = []
    for untrusted in True, False, True:
        run_id = execute(settings, untrusted=untrusted).folder.name
        trusted.append(trusted_imagery(settings.out, run_id))
    assert trusted == [set(), {str(scene)}, {str(scene)}]
