import base64
import re

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.lonlat import Plane, middles
from geodet.publish.alignment import AlignmentWriter
from geodet.publish.whereabouts import write_whereabouts
from geodet.report import report
from geodet.report.labels import Name, place_labels
from geodet.report.places import gather, within
from tests.event.made import quick_run, review
from tests.publish.made import CLASSES, JOPLIN, detections, houses, published, record, shapes
from tests.report.made import page, words

BOXES = houses(16, spacing=60) + 40
OFF_M = 14
"""How far east of its outline a house lies in the before picture."""


def paint(path, boxes, colour, seed=0):
    """300 m of mottled grass at 0.5 m, with a roof of one colour on each box."""
    pixels = np.random.default_rng(seed).integers(60, 200, (60, 60, 1)).repeat(10, 0).repeat(10, 1) * (0.7, 1, 0.7)
    for left, bottom, right, top in (np.array(boxes) * 2).astype(int):
        pixels[600 - top : 600 - bottom, left:right] = colour
    (west, south), (east, north) = JOPLIN.degrees(np.array([[0, 0], [300, 300]]))
    transform = Affine((east - west) / 600, 0, west, 0, (south - north) / 600, north)
    with rasterio.open(path, "w", "GTiff", 600, 600, 3, crs=4326, transform=transform, dtype="uint8") as file:
        file.write(pixels.astype(np.uint8).transpose(2, 0, 1))
    return str(path)


@pytest.fixture
def pictured(tmp_path):
    """Houses are red after and blue before. The last is the surest."""
    after = paint(tmp_path / "after.tif", BOXES, (220, 30, 30))
    before = paint(tmp_path / "before.tif", BOXES + np.array([OFF_M, 0, OFF_M, 0]), (30, 30, 220))
    scene_id = describe(Source(after), SceneOptions()).scene_id
    out = tmp_path / "out"
    run = quick_run(out, "a", BOXES, "destroyed", scene_id=scene_id, score=np.linspace(0.7, 0.95, len(BOXES)))
    write_whereabouts(out, "a", {"after": {f"{scene_id}.tif": after}, "before": {"before.tif": before}})
    shift = np.tile(JOPLIN.degrees(np.array([OFF_M, 0])) - JOPLIN.degrees(np.zeros(2)), (len(BOXES), 1))
    writer = AlignmentWriter(run.path, [("before.tif", None)])
    writer.add(f"{scene_id}.tif", np.array([f"a-{n}" for n in range(16)], object), shift * 0, shift, np.zeros(16, int))
    writer.flush()
    writer.close()
    return out


def middle_colours(folder):
    """The strongest band at the middle of each close-up."""
    files = map(base64.b64decode, re.findall(r'<img src="data:image/jpeg;base64,([^"]*)', page(folder)))
    pictures = (cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR) for file in files)
    return "".join("bgr"[picture[150:170, 150:170].mean(axis=(0, 1)).argmax()] for picture in pictures)


def test_close_ups_show_before_beside_after_with_the_reviewed_first(pictured, tmp_path):
    review(pictured, "a-0", "damaged")
    review(pictured, "a-15", "undamaged")
    report("storm", tmp_path / "r", out=pictured, formats="csv")
    shown = re.findall(r'title="Building ([^"]*)"', page(tmp_path / "r"))
    assert middle_colours(tmp_path / "r") == "br" * 6
    assert shown[:2] == ["a-0", "a-14"] and "a-15" not in shown


def test_imagery_that_is_gone_or_was_overwritten_gives_no_close_up(pictured, tmp_path):
    (tmp_path / "before.tif").unlink()
    report("storm", tmp_path / "r", out=pictured, formats="csv")
    assert middle_colours(tmp_path / "r") == "r" * 12
    paint(tmp_path / "after.tif", BOXES, (220, 30, 30), seed=1)
    report("storm", tmp_path / "r", out=pictured, formats="csv")
    assert middle_colours(tmp_path / "r") == "" and "no close-ups" in words(tmp_path / "r")


@pytest.mark.parametrize(("trusted", "colours"), [(True, "r" * 12), (False, "")])
def test_a_vrt_is_followed_only_if_the_catalogs_owner_named_it(tmp_path, trusted, colours):
    vrt = str(tmp_path / "after.vrt")
    rasterio.shutil.copy(paint(tmp_path / "after.tif", BOXES, (220, 30, 30)), vrt, driver="VRT")
    scene_id = describe(Source(vrt), SceneOptions()).scene_id
    out = tmp_path / "out"
    quick_run(out, "a", BOXES, "destroyed", scene_id=scene_id)
    write_whereabouts(out, "a", {"after": {f"{scene_id}.tif": vrt}}, trusted)
    report("storm", tmp_path / "r", out=out, formats="csv")
    assert middle_colours(tmp_path / "r") == colours


def test_scattered_scenes_of_a_run_get_insets_with_the_worst_first(tmp_path):
    steps = np.arange(8)[:, None] * np.array([9000, 5000, 9000, 5000])
    coverage = shapes(steps + np.array([0, 0, 300, 300]), scene=["a.tif"] * 8, status="assessed")
    found = detections([*(steps + np.array([9, 9, 39, 39])), *(houses(3) + 100 + steps[7])], "destroyed")
    folder = published(tmp_path, [found], record(coverage=coverage))
    text = words(folder.path)
    assert re.search(r"The 6 worst hit of 8 assessed places A \d+ m Place 8 4 destroyed", text)
    red = (cv2.imread(str(folder.path / "preview.png"))[:-36, :, ::-1] == (215, 48, 31)).all(axis=2)
    assert red.sum() > 6 * 40**2


def test_a_small_scene_in_a_large_zone_is_assessed(tmp_path):
    quick_run(tmp_path, "a", houses(3), CLASSES, zones=shapes([-9e4, -9e4, 9e4, 9e4], name=["County"]))
    report("storm", tmp_path / "r", out=tmp_path, formats="csv")
    assert "County 1 1 1 <1%" in words(tmp_path / "r")


@given(st.lists(st.tuples(st.integers(-200, 200), st.integers(-200, 200)), max_size=30), st.sampled_from([0, 180]))
def test_each_scene_lies_in_one_place(corners, lon):
    metres = np.reshape(corners, (-1, 2)) * 500 + 10
    boxes = np.hstack([Plane(lon, 20).degrees(metres), Plane(lon, 20).degrees(metres + 400)])
    places = gather(boxes)
    assert (sum(within(place, *middles(boxes).T).astype(int) for place in places) == np.ones(len(boxes))).all()
    assert len(gather(boxes, most=3)) <= 3


def test_names_stay_on_their_zones_or_have_a_line_to_free_ground_and_the_last_are_left_out():
    strip = shapely.box(0, 0.48, 1, 0.52)
    names = [Name(f"Ward {number}", (0.5, 0.5), strip) for number in range(30)]
    labels = place_labels(names, 300, 200)
    assert [label.name for label in labels] == names[: len(labels)]
    assert 3 < len(labels) < len(names)
    assert {(label.step[1], label.leader) for label in labels[:3]} == {(0, None)}
    assert all(label.leader and abs(label.step[1]) > 14 for label in labels[3:])

    neighbours = Name("All round", (0.1, 0.1), shapely.box(0, 0, 1, 1) - strip)
    assert not any(label.leader for label in place_labels([*names, neighbours], 300, 200))
