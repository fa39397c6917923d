"""The review log of a collection: a file that only grows, with one line of JSON for each batch of records.

A batch is all or nothing, since a line counts only if it is whole. Writers take turns, and readers need no lock.
"""

import errno
import os
import threading
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from cachetools import LRUCache
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from geodet.errors import InputError, NotFoundError, OutputError
from geodet.event.reviews import Record, Review, Undo

LOG = "reviews.jsonl"
FORMAT_VERSION = 1
_LOCKS = ".staging"
_LOCK_POLL_S = 0.002
_TAIL_BYTES = 4096
"""Enough of the end of what was read to tell that the file has only grown since. It holds a random id or a time."""


class _Versioned(BaseModel):
    format_version: int


class _Batch(_Versioned):
    records: Sequence[Record]


@dataclass(frozen=True)
class Log:
    records: tuple[Review | Undo, ...] = ()
    problems: Mapping[str, str] = field(default_factory=dict)
    """The lines that cannot be read. The others still hold."""
    mark: int = 0
    """A checksum of all the lines, for `since`."""
    _counts: Mapping[int, int] = field(default_factory=lambda: {0: 0})
    """How many records there were at each earlier `mark`."""
    _by_id: Mapping[str, Review | Undo] = field(default_factory=dict)

    @cached_property
    def undone(self) -> set[str]:
        return {record.review for record in self.records if record.kind == "undo"}

    @cached_property
    def reviews(self) -> list[Review]:
        """Those that were not undone, oldest first."""
        return [record for record in self.records if record.kind == "review" and record.id not in self.undone]

    def get(self, record_id: str) -> Review | Undo | None:
        return self._by_id.get(record_id)

    def since(self, mark: int) -> Sequence[Review | Undo] | None:
        """What was appended after the log had this `mark`. None if it never had, as when the file was replaced."""
        return self.records[self._counts[mark] :] if mark in self._counts else None

    def until(self, time: datetime) -> "Log":
        by_id = {record.id: record for record in self.records if record.at <= time}
        return Log(tuple(by_id.values()), self.problems, _by_id=by_id)


@dataclass(frozen=True)
class _Reading:
    """How far a file has been read."""

    log: Log = field(default_factory=Log)
    stamp: str = ""
    lines: int = 0
    end: int = 0
    """Where the last whole line ends. Anything after it was cut short, and so was never acknowledged."""
    tail: bytes = b""


_readings: LRUCache[Path, _Reading] = LRUCache(64)
_reading_lock = threading.Lock()


def log_stamp(folder: Path) -> str:
    """Changes whenever the log does."""
    try:
        return _stamp((folder / LOG).stat())
    except OSError:
        return ""


def read_log(folder: Path) -> Log:
    """A second call reads only what was appended."""
    path = folder / LOG
    try:
        with path.open("rb") as file:
            return _read(path, file).log
    except FileNotFoundError:
        return Log()
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check its permissions") from None


def append(folder: Path, records: Sequence[Review | Undo]) -> list[Review | Undo]:
    """Put the records on the disk, all or none. Returns those whose ids were new; the others are passed over."""
    if not records:
        return []
    path = folder / LOG
    if not folder.is_dir():
        raise NotFoundError(folder.name, "is not a collection", "Check its name")
    try:
        lock = FileLock(folder.parent / _LOCKS / folder.name / f".{LOG}.lock")
        with lock.acquire(poll_interval=_LOCK_POLL_S), path.open("a+b", buffering=0) as file:
            reading = _read(path, file)
            new = list({record.id: record for record in records if not reading.log.get(record.id)}.values())
            line = _Batch(format_version=FORMAT_VERSION, records=new).model_dump_json().encode() + b"\n"
            if reading.tail and not reading.tail.endswith(b"\n"):
                line = b"\n" + line
            # With nothing new the file is still flushed, since the writer of these records may have died first.
            _write(file, reading.end, line if new else b"")
            if not reading.end:
                _flush_folder(folder)
            return new
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OutputError(
                path, "the disk is full, so nothing was saved", "Free some space and try again"
            ) from error
        fix = "Check that the folder is writable and its disk has space"
        raise OutputError(path, f"cannot be written ({error.strerror}), so nothing was saved", fix) from error


def undo(folder: Path, review_id: str, reviewer: str) -> bool:
    """Take a review back. Says whether it was still in force."""
    if not isinstance(read_log(folder).get(review_id), Review):
        raise NotFoundError(f"review {review_id}", f"is not in the log of {folder.name}", "Check its id")
    return bool(append(folder, [Undo.of(review_id, reviewer)]))


def _write(file: BinaryIO, end: int, line: bytes) -> None:
    """Write at `end`, over what a killed writer left. A line that is refused leaves no trace."""
    if os.fstat(file.fileno()).st_size > end:
        file.truncate(end)
    try:
        rest = memoryview(line)
        while rest:
            rest = rest[file.write(rest) :]
        os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):
            file.truncate(end)
        raise


def _flush_folder(folder: Path) -> None:
    """A new file's name must outlast a power cut too. Windows and some network drives cannot be asked."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _read(path: Path, file: BinaryIO) -> _Reading:
    with _reading_lock:
        status = os.fstat(file.fileno())
        earlier = _readings.get(path, _Reading())
        if earlier.stamp == _stamp(status) and earlier.end == status.st_size:
            return earlier
        file.seek(earlier.end - len(earlier.tail))
        has_only_grown = status.st_size > earlier.end and file.read(len(earlier.tail)) == earlier.tail
        if not has_only_grown:
            earlier = _Reading()
        file.seek(earlier.end)
        appended = file.read()
        was_still = _stamp(os.fstat(file.fileno())) == _stamp(status)
        reading = replace(_continued(path, earlier, appended), stamp=_stamp(status))
        if was_still:  # Or else a writer may have been replacing a line that was cut short.
            _readings[path] = reading
        return reading


def _continued(path: Path, earlier: _Reading, appended: bytes) -> _Reading:
    log = earlier.log
    by_id = dict(log._by_id)
    counts = dict(log._counts)
    problems = dict(log.problems)
    mark = log.mark
    lines = earlier.lines
    used = 0
    for line in appended.splitlines(keepends=True):
        is_ended = line.endswith(b"\n")
        records = _records(path, line)
        if records is None and not is_ended:
            break
        if records is None:
            problems[f"{LOG}, line {lines + 1}"] = "cannot be read, so its reviews are left out; restore it from a copy"
        for record in records or ():
            by_id.setdefault(record.id, record)
        mark = zlib.crc32(line.strip(), mark)
        counts[mark] = len(by_id)
        lines += is_ended
        used += len(line)
    tail = (earlier.tail + appended[:used])[-_TAIL_BYTES:]
    return _Reading(Log(tuple(by_id.values()), problems, mark, counts, by_id), "", lines, earlier.end + used, tail)


def _records(path: Path, line: bytes) -> Sequence[Review | Undo] | None:
    """None if the line is damaged."""
    line = line.removeprefix(b"\xef\xbb\xbf")  # An editor's byte-order mark.
    if not line.strip():
        return []
    with suppress(ValidationError):
        batch = _Batch.model_validate_json(line)
        if batch.format_version == FORMAT_VERSION:
            return batch.records
    with suppress(ValidationError):
        version = _Versioned.model_validate_json(line).format_version
        if version > FORMAT_VERSION:
            cause = f"has format version {version}, and this geodet reads version {FORMAT_VERSION}"
            raise InputError(path, cause, "Open it with the geodet that wrote it")
    return None
