"""Puts a report's files in a folder that may hold an earlier report, and a user's own files."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from geodet.disk import write_whole
from geodet.errors import OutputError
from geodet.event.stamps import REPORT_MARK
from geodet.publish.stac import checksum
from geodet.publish.tree import edited_mark, explained_writes
from geodet.vectors.read import check_name

_JOURNALS = ("-wal", "-shm", "-journal")
Checksums = dict[str, list[str]]
"""By name, those with which a report wrote each file."""


def check_free(folder: Path, names: Iterable[str]) -> None:
    """A file that no report wrote is never replaced or renamed: it may be the very zones that were given."""
    check_name(folder)
    if folder.exists() and not folder.is_dir():
        raise OutputError(folder, "is a file", "Give a folder after --to")
    written = _written(folder)
    for name in names:
        if name not in written and (folder / name).exists():
            raise OutputError(folder / name, "was not written by `geodet report`", "Move it, or choose another folder")


@contextmanager
def new_report(folder: Path, possible: Iterable[str]) -> Iterator[Path]:
    """A hidden folder to write in. If the block ends well, its files take the place of the earlier report's.

    `possible` names every file that any report writes. No other is touched.
    """
    own = folder / REPORT_MARK  # It holds the lock, the files that are being written, and the list of those that were.
    with explained_writes(folder):
        own.mkdir(parents=True, exist_ok=True)
        with FileLock(own / "lock"):
            new = own / "new"
            shutil.rmtree(new, ignore_errors=True)  # A killed report leaves one.
            new.mkdir()
            try:
                yield new
                _commit(new, folder, set(possible))
            finally:
                shutil.rmtree(new, ignore_errors=True)


def _commit(new: Path, folder: Path, possible: set[str]) -> None:
    fresh = {path.name: [checksum(path)] for path in new.iterdir()}
    check_free(folder, fresh)
    earlier = {name: checksums for name, checksums in _written(folder).items() if name in possible}
    # Until all is in place both reports' files count as written, so that a crash makes none look like the user's.
    _record(folder, {name: earlier.get(name, []) + fresh.get(name, []) for name in earlier | fresh})
    for name, checksums in earlier.items():
        _retire(folder / name, checksums, is_replaced=name in fresh)
    for name in fresh:
        (new / name).replace(folder / name)
    _record(folder, fresh)


def _retire(path: Path, checksums: list[str], is_replaced: bool) -> None:
    """A file that was edited, or is open in a GIS, is kept under another name, with its journals."""
    if not path.exists():
        return
    journals = [journal for suffix in _JOURNALS if (journal := Path(f"{path}{suffix}")).exists()]
    if path.is_file() and not journals and checksum(path) in checksums:
        if not is_replaced:
            path.unlink()
        return
    mark = edited_mark()
    while path.with_name(mark + path.name).exists():
        mark += "2-"
    for each in path, *journals:
        each.rename(each.with_name(mark + each.name))


def _written(folder: Path) -> Checksums:
    try:
        return dict(json.loads((folder / REPORT_MARK / "files.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _record(folder: Path, checksums: Checksums) -> None:
    write_whole(folder / REPORT_MARK / "files.json", json.dumps(checksums).encode())
