"""The review log loses nothing that it has acknowledged."""

import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import shapely

from geodet.errors import InputError, NotFoundError, OutputError
from geodet.event.log import LOG, append, read_log, undo
from geodet.event.reviews import added_building, checked_answer

WRITER = """
import itertools, pathlib, sys, shapely
from geodet.event.log import append
from geodet.event.reviews import added_building
for number in itertools.count():
    names = [f"{sys.argv[2]}-{number}-{part}" for part in range(40)]
    append(pathlib.Path(sys.argv[1]), [added_building(shapely.box(0, 0, 1, 1), "damaged", "Ann", n) for n in names])
    print(names[0], flush=True)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "storm").mkdir()
    return tmp_path / "storm"


def made(*ids, reviewer="Ann"):
    return [added_building(shapely.box(0, 0, 1, 1), "damaged", reviewer, name) for name in ids]


def ids(folder):
    return [review.id for review in read_log(folder).reviews]


def test_a_record_is_kept_once_and_undone_once(folder):
    assert ids(folder) == []
    assert len(append(folder, made("a", "b", reviewer="Zoë \u2028O'Neil"))) == 2
    assert [each.id for each in append(folder, made("b", "c"))] == ["c"]
    assert undo(folder, "b", "Ben") and not undo(folder, "b", "Ben") and not append(folder, made("b"))
    assert ids(folder) == ["a", "c"] and read_log(folder).get("a").reviewer == "Zoë O'Neil"
    assert [json.loads(line)["format_version"] for line in (folder / LOG).read_bytes().splitlines()] == [1, 1, 1]
    with pytest.raises(NotFoundError):
        undo(folder, "z", "Ben")


def test_a_batch_that_is_cut_anywhere_counts_for_nothing(folder):
    append(folder, made("a"))
    first = (folder / LOG).read_bytes()
    append(folder, made("b", "c"))
    both = (folder / LOG).read_bytes()
    for end in range(len(first), len(both) - 1, 37):
        (folder / LOG).write_bytes(both[:end])
        assert ids(folder) == ["a"]
        append(folder, made("d"))
        assert ids(folder) == ["a", "d"] and not read_log(folder).problems


def test_a_log_that_an_editor_saved_is_whole(folder):
    append(folder, made("a"))
    append(folder, made("b"))
    (folder / LOG).write_bytes(b"\xef\xbb\xbf" + (folder / LOG).read_bytes().strip().replace(b"\n", b"\r\n"))
    append(folder, made("c"))
    assert ids(folder) == ["a", "b", "c"] and not read_log(folder).problems


def test_a_damaged_line_is_named_and_a_later_format_is_refused(folder):
    for name in "abc":
        append(folder, made(name))
    (folder / LOG).write_bytes((folder / LOG).read_bytes().replace(b'"id":"b"', b"\0" * 9))
    assert ids(folder) == ["a", "c"] and list(read_log(folder).problems) == [f"{LOG}, line 2"]
    with (folder / LOG).open("a") as file:
        file.write('{"format_version": 2}\n')
    for attempt in (lambda: read_log(folder), lambda: append(folder, made("d"))):
        with pytest.raises(InputError, match="format version 2"):
            attempt()


def test_a_batch_that_does_not_fit_is_refused_and_leaves_no_trace(folder):
    append(folder, made("a"))
    before = (folder / LOG).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 500, limits[1]))
    try:
        with pytest.raises(OutputError, match="nothing was saved"):
            append(folder, made("b", "c", "d"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (folder / LOG).read_bytes() == before
    append(folder, made("b"))
    assert ids(folder) == ["a", "b"]


def test_threads_and_killed_processes_lose_no_acknowledged_record(folder):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, folder, name], stdout=subprocess.PIPE, text=True)
        for name in "xy"
    ]
    try:
        acknowledged = [writer.stdout.readline().strip() for writer in writers for _ in range(5)]
        with ThreadPoolExecutor(4) as pool:
            acknowledged += [new.id for (new,) in pool.map(lambda name: append(folder, made(name)), "abcdefgh")]
    finally:
        for writer in writers:
            os.kill(writer.pid, signal.SIGKILL)
    for writer in writers:
        acknowledged += writer.communicate()[0].split()
    append(folder, made("last"))
    kept = ids(folder)
    assert {*acknowledged, "last"} <= set(kept) and len(kept) % 40 == 9 and not read_log(folder).problems


def test_names_and_answers_are_checked():
    assert checked_answer("Not a Building", ["damaged"]) == "not_a_building"
    with pytest.raises(InputError, match="Use one of: damaged, not_a_building, cannot_tell"):
        checked_answer("damged", ["damaged"])
    for name in " ", "x" * 101, "a\0b":
        with pytest.raises(InputError, match="reviewer"):
            made("a", reviewer=name)
