"""A run that builds on earlier ones gives what a fresh run gives, and does only the work that is new."""

import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from affine import Affine

from geodet.event.event import Event
from geodet.inference.models import find_grader, write_card
from geodet.pipeline import task
from tests.pipeline import painted_grader
from tests.pipeline.painted import GRID, paint, save
from tests.pipeline.test_geometry import vector

HOUSES = [(40, 40, 64, 64), (120, 60, 150, 84), (200, 220, 224, 250)]
SIDE = 300


def deliver(folder, number, houses=HOUSES, **options):
    """Scenes lie in a row, so far apart that each new one makes the preview coarser."""
    folder.mkdir(exist_ok=True)
    place = GRID @ Affine.translation(number * 3000, 0)
    return save(folder / f"{number}.tif", paint(houses, SIDE, label=number % 3), place, **options)


@pytest.fixture
def flight(tmp_path):
    for number in 0, 1:
        deliver(tmp_path / "flight", number)
    return tmp_path / "flight"


@pytest.fixture
def worked(grader, monkeypatch):
    """Counts the calls of each network by scene."""
    calls = Counter()
    detect_task = task.detect_task

    def detect(detector, tiles, *rest):
        calls["detect", tiles.scene.name] += 1
        return detect_task(detector, tiles, *rest)

    def look(network, scene, *rest):
        calls["grade", scene.name] += 1
        return painted_grader.look(network, scene, *rest)

    monkeypatch.setattr("geodet.pipeline.task.detect_task", detect)
    monkeypatch.setattr("geodet.grade.looks.look", look)
    return calls


@pytest.fixture
def again(run, flight, grader, worked, tmp_path):
    """Run once more, check the files against a fresh run's, and give the work that it took."""

    def checked(**options):
        options = {"grader": grader} | options
        worked.clear()
        built_on = run(flight, **options)
        work = set(worked)
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        assert not built_on.attrs["reused"]
        assert contents(built_on) == contents(run(flight, out=tmp_path / "fresh", **options))
        return work

    return checked


def contents(result):
    """Every file that does not hold the time of the run."""
    files = Path(result.attrs["folder"]).iterdir()
    return {path.name: path.read_bytes() for path in files if path.suffix in (".parquet", ".geojson", ".csv", ".png")}


def kept_files(tmp_path, pattern="*.sqlite"):
    return sorted((tmp_path / "out/.geodet/work").glob(pattern))


def test_a_folder_that_grows_is_worked_on_only_in_its_new_files(run, again, flight, grader):
    run(flight, grader=grader)
    deliver(flight, 5)
    assert again() == {("detect", "5.tif"), ("grade", "5.tif")}


def test_a_file_is_sampled_once_and_keeps_its_tones(run, flight, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 4000, (SIDE // 6, SIDE // 6, 3))
    ground = noise.repeat(6, axis=0).repeat(6, axis=1) * np.linspace(0.3, 1, SIDE)[:, None, None]
    save(flight / "dark.tif", (ground // 50).astype(np.uint8).transpose(2, 0, 1), GRID @ Affine.translation(9000, 0))
    first = run(flight)
    assert any("brightened" in note for note in first.attrs["notes"])
    monkeypatch.setattr("geodet.imagery.check.find_tones", None)
    second = run(flight)
    assert second.attrs["reused"]
    assert run(flight, collection="other").attrs["notes"] == first.attrs["notes"]


def test_the_before_imagery_of_a_growing_folder_is_read_once(run, again, flight, grader, tmp_path):
    for number in 0, 1, 3:
        deliver(tmp_path / "before", number).rename(tmp_path / f"before/b{number}.tif")
    run(flight, grader=grader, before=tmp_path / "before")
    deliver(flight, 3)
    assert again(before=tmp_path / "before") == {("detect", "3.tif"), ("detect", "b3.tif"), ("grade", "3.tif")}
    deliver(tmp_path / "before", 0, HOUSES[1:]).replace(tmp_path / "before/b0.tif")
    assert again(before=tmp_path / "before") == {("detect", "b0.tif"), ("grade", "0.tif")}


def test_new_zones_run_no_network_and_new_footprints_only_the_grader(run, again, flight, grader, tmp_path):
    run(flight, grader=grader)
    assert again(zones=vector(tmp_path / "zones.gpkg", (0, 0, 100, 100))) == set()
    further = [(left + 3000, top, right + 3000, bottom) for left, top, right, bottom in HOUSES]
    assert again(footprints=vector(tmp_path / "a.gpkg", *HOUSES, *further)) == {("grade", "0.tif"), ("grade", "1.tif")}
    assert again(footprints=vector(tmp_path / "b.gpkg", *HOUSES, *further[1:])) == {("grade", "1.tif")}


def test_going_back_to_earlier_footprints_makes_their_run_stand_again(run, flight, tmp_path):
    right = vector(tmp_path / "right.gpkg", *HOUSES)
    first = run(flight, footprints=right)
    item = Path(first.attrs["folder"], "item.json")
    written = item.read_bytes()
    run(deliver(tmp_path / "elsewhere", 7))
    run(flight, footprints=right)
    assert item.read_bytes() == written

    run(flight, footprints=vector(tmp_path / "wrong.gpkg", HOUSES[0]))
    assert run(flight, footprints=right).attrs["reused"]
    standing = Event.open(tmp_path / "out", "default").buildings.table
    assert (standing["run_id"] == item.parent.name).sum() == len(HOUSES)


def test_another_picture_with_a_files_size_and_time_is_noticed(run, again, flight, grader):
    scene = deliver(flight, 0, compress="none")
    run(flight, grader=grader)
    was = scene.stat()
    deliver(flight, 0, [*HOUSES[1:], (160, 160, 184, 184)], compress="none")
    os.utime(scene, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert scene.stat().st_size == was.st_size
    assert again() == {("detect", "0.tif"), ("grade", "0.tif")}


def test_another_grader_area_or_geodet_is_not_answered_from_old_work(run, again, flight, grader, tmp_path, monkeypatch):
    run(flight, grader=grader)
    write_card(grader, find_grader(grader).card.model_copy(update={"fine_m": 0.11}))
    assert again() == {("grade", "0.tif"), ("grade", "1.tif")}
    assert ("grade", "0.tif") in again(aoi=vector(tmp_path / "area.gpkg", (0, 0, 100, 100)))
    monkeypatch.setattr("geodet.pipeline.kept.software", lambda: "upgraded")
    assert len(again(collection="other")) == 4


@pytest.mark.parametrize("damage", ["noise", "cut", "header", "folder"])
def test_damaged_work_is_done_again(run, again, flight, grader, tmp_path, damage):
    run(flight, grader=grader)
    for path in kept_files(tmp_path, "*"):
        content = np.fromfile(path, np.uint8)
        if damage == "noise":
            content[20_000::1001] ^= 0xFF
        if damage == "header":
            content[:100] = 7
        content[: len(content) // 2 if damage == "cut" else None].tofile(path)
        if damage == "folder":
            path.unlink()
            path.mkdir()
    assert ("detect", "0.tif") in again(collection="second")
    if damage != "folder":
        run(flight, grader=grader, collection="third")
        assert again(collection="fourth") == set()


@pytest.mark.parametrize("when", ["Detecting", "Writing"])
def test_work_may_be_deleted_during_a_run(run, flight, grader, tmp_path, when):
    def delete(stage, done, total):
        if stage == when:
            shutil.rmtree(tmp_path / "out/.geodet", ignore_errors=True)

    first = run(flight, grader=grader)
    assert contents(run(flight, grader=grader, collection="second", progress=delete)) == contents(first)


def test_two_runs_at_once_share_the_work_on_their_scenes(run, flight, grader, worked):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda name: run(flight, grader=grader, collection=name), "ab")
    worked.clear()
    assert contents(first) == contents(second) == contents(run(flight, grader=grader, collection="c"))
    assert not worked


def test_the_work_on_other_scenes_is_bounded_in_size_and_age(run, flight, tmp_path, monkeypatch):
    run(flight / "0.tif")
    (oldest,) = kept_files(tmp_path)
    run(flight / "1.tif")
    monkeypatch.setattr("geodet.pipeline.kept.MOST_BYTES", 1.5 * oldest.stat().st_size)
    run(deliver(flight, 2))
    left = kept_files(tmp_path)
    assert len(left) == 2
    assert oldest not in left
    for path in left:
        os.utime(path, (0, 0))
    assert run(flight / "2.tif", collection="other").attrs["tiles"]["resumed"]
    assert len(kept_files(tmp_path)) == 1
