import errno
import json
import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime

import pystac
import pytest

from geodet.errors import InputError, OutputError
from geodet.lonlat import Plane
from geodet.publish.folder import RunFolder, find_runs
from geodet.publish.record import Omission, Source
from geodet.publish.tree import check_destination
from tests.publish.made import published, record, town

PARTIAL = {"failed": [Omission("b.tif", "is truncated")]}


def linked(out):
    return sorted(item.id for item in pystac.Catalog.from_file(out / "catalog.json").get_items(recursive=True))


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_a_collection_spans_its_runs(tmp_path, validate):
    for name, lon, year in [("west", 179.5, 2020), ("east", -179.5, 2024)]:
        source = Source("a.tif", "a.tif", datetime(year, 1, 1, tzinfo=UTC), "CC-BY-4.0")
        published(tmp_path, run=record(plane=Plane(lon, -17), id=name, sources=[source]))
    collection = json.loads((tmp_path / "storm/collection.json").read_bytes())
    assert collection["extent"]["spatial"]["bbox"] == [pytest.approx([179.5, -17, -179.5, -17], abs=0.01)]
    assert collection["extent"]["temporal"]["interval"] == [["2020-01-01T00:00:00Z", "2024-01-01T00:00:00Z"]]
    assert collection["license"] == "CC-BY-4.0"
    validate(tmp_path / "storm/collection.json")
    validate(tmp_path / "catalog.json")


def test_a_complete_run_replaces_a_partial_one_and_never_the_reverse(tmp_path):
    assert not published(tmp_path, [town(3)], record(**PARTIAL)).complete
    assert published(tmp_path, [town(6)]).complete
    kept = published(tmp_path, [town(3)], record(**PARTIAL))
    assert kept.complete and kept.layer().rows == 6 and linked(tmp_path) == ["run-1"]


def test_replacing_a_run_keeps_what_the_user_added_or_changed(tmp_path):
    folder = published(tmp_path, [town(3)], record(**PARTIAL)).path
    theirs = {"field/notes.txt": "roof gone", "buildings.geojson": "checked", "detections.gpkg-wal": "unsaved"}
    (folder / "field").mkdir()
    for name, text in theirs.items():
        (folder / name).write_text(text)
    published(tmp_path, [town(4)], record(**PARTIAL))
    assets = published(tmp_path, [town(6)]).item["assets"]

    assert (folder / "field/notes.txt").read_text() == "roof gone"
    kept = {path.name.split("-", 3)[3]: path for path in folder.glob("edited-*")}
    assert set(kept) == {"buildings.geojson", "detections.gpkg", "detections.gpkg-wal"}
    assert kept["buildings.geojson"].read_text() == "checked"
    assert len(json.loads((folder / "buildings.geojson").read_bytes())["features"]) == 6
    assert len(list(folder.iterdir())) == len([*assets, *kept, "item.json", "field"])


@pytest.mark.parametrize(
    ("fault", "seen", "message"),
    [(KeyboardInterrupt(), KeyboardInterrupt, None), (OSError(errno.ENOSPC, "No space"), OutputError, "disk is full")],
)
def test_an_interrupted_run_leaves_nothing(tmp_path, fault, seen, message):
    def pieces():
        yield town(3)
        raise fault

    published(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(seen, match=message):
        published(tmp_path, pieces(), record(id="run-2"))
    assert contents(tmp_path) == before


def test_a_write_refused_at_any_size_is_explained_and_harms_nothing(tmp_path):
    script = """
import pathlib, resource, sys
from tests.publish.made import *
from geodet.errors import OutputError
for limit in (1_000, 40_000, 100_000, 200_000, 400_000, 600_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        published(pathlib.Path(sys.argv[1]), [town(2500)], record(id="run-2"))
    except OutputError as error:
        print(error)
"""
    published(tmp_path)
    before = contents(tmp_path)
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.stdout.count("disk has space") == 6 and "Traceback" not in done.stderr, done.stderr
    assert contents(tmp_path) == before


def test_processes_publish_into_one_catalog_at_once(tmp_path):
    runs = [record(id=f"run-{number}", collection=f"storm-{number % 3}") for number in range(9)]
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(published, [tmp_path] * 12, [()] * 12, runs + runs[-3:]))
    assert linked(tmp_path) == [run.id for run in runs] == sorted(run.path.name for run in find_runs(tmp_path))


def test_the_catalog_follows_runs_that_were_deleted_or_copied_in(tmp_path):
    shutil.rmtree(published(tmp_path / "ours", run=record(id="deleted")).path)
    shutil.copytree(published(tmp_path / "theirs", run=record(id="copied")).path, tmp_path / "ours/storm/copied")
    shutil.rmtree(published(tmp_path / "ours", run=record(collection="dropped")).path.parent)
    (tmp_path / "ours/storm/half-copied").mkdir()
    (tmp_path / "ours/storm/half-copied/item.json").write_text('{"type": "Fea')
    published(tmp_path / "ours")
    assert linked(tmp_path / "ours") == ["copied", "run-1"]


@pytest.mark.parametrize("name", ["../up", ".hidden", "", "catalog.json"])
def test_a_collection_cannot_leave_the_catalog(tmp_path, name):
    with pytest.raises(InputError, match="a name is"):
        check_destination(tmp_path, name)


@pytest.mark.parametrize("text", ["[]", '{"price": 3}', '{"stac_version": "1.0.0"}'])
def test_someone_elses_catalog_json_is_left_alone(tmp_path, text):
    (tmp_path / "catalog.json").write_text(text)
    with pytest.raises(OutputError, match="not part of a STAC catalog"):
        published(tmp_path)
    assert (tmp_path / "catalog.json").read_text() == text


def test_a_folder_that_the_geopackage_would_miss_is_refused(tmp_path):
    with pytest.raises(InputError, match="`!` in its path"):
        published(tmp_path / "urgent!")


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "item.json").write_text('{"properties": {"geodet:format_version": 3}}')
    with pytest.raises(InputError, match="format version 3"):
        RunFolder(tmp_path).counts  # noqa: B018
