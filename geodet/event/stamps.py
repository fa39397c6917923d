"""Cheap texts that change whenever a collection's runs, reviews or lessons do."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from geodet.event.lessons import lessons_stamp
from geodet.event.log import log_stamp
from geodet.publish.folder import ITEM

REPORT_MARK = ".geodet-report"
"""A report's folder holds this, so that it is not taken for a damaged run if it is put among the runs."""


class Stamp(NamedTuple):
    runs: str
    reviews: str
    lessons: str


def stamp(out: Path, collection: str) -> Stamp:
    folder = out / collection
    runs = hashlib.sha256(repr(sorted(run_stamps(folder).items())).encode()).hexdigest()
    return Stamp(runs, log_stamp(folder), lessons_stamp(folder))


def subfolders(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if entry.is_dir() and entry.name[0] != "." and entry.name.isprintable())


def run_stamps(folder: Path) -> dict[str, str]:
    """For each run folder of a collection, text that changes when its Item or its layers do."""
    found = {}
    for run in subfolders(folder):
        try:
            with os.scandir(run.path) as entries:
                by_name = {entry.name: entry for entry in entries}
            files = [entry.stat() for name, entry in by_name.items() if name.endswith((ITEM, ".parquet"))]
            is_a_report = REPORT_MARK in by_name and ITEM not in by_name
            if files and not is_a_report:
                found[run.name] = " ".join(sorted(f"{file.st_size}:{file.st_mtime_ns}" for file in files))
        except OSError:
            found[run.name] = "unreadable"  # so that it is tried, and reported
    return found
