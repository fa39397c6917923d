"""The index of a results folder, which keeps itself up to date."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from geodet.database import connect
from geodet.errors import GeodetError, InputError, OutputError
from geodet.event.lessons import lessons_stamp
from geodet.event.log import log_stamp
from geodet.event.stamps import subfolders
from geodet.index.refresh import refresh
from geodet.index.tables import COLLECTIONS, EVENTS, FOLDERS, FORMAT, METADATA, RETIRED, VERSION
from geodet.publish.folder import ITEM
from geodet.publish.stac import COLLECTION

log = logging.getLogger(__name__)
WRITER_LOCK = 0x67656F64  # any number, as long as every server uses the same
WAIT_SECONDS = 5  # queries wait this long for a new run to be indexed, then answer without it
BUILD_WAIT_SECONDS = 50  # and this long if there is no index at all; clients give up at a minute
RESCAN_SECONDS = 2  # the least time between searches for files that changed inside a run folder
RESCAN_SHARE = 0.01  # the most of its time that a server spends on them


class Mark(NamedTuple):
    """What changes when a collection does."""

    name: str
    runs: int
    """The time of its folder, since a run comes or goes by a rename."""
    reviews: str
    lessons: str


class NotReadyError(GeodetError):
    def __init__(self) -> None:
        super().__init__("The index", "is being built", "Try again shortly; the server's log names any fault")


class Index:
    def __init__(self, folder: Path, database: str | None = None, verify: bool = False) -> None:
        """With `verify`, a SQLite file is read through once, so that no query is the first to meet damage in it."""
        _check_folder(folder)
        self.folder = folder
        self.database = database
        self.engine = connect(folder, database, "index")
        self.problems: dict[str, str] = {}
        """What is wrong with each damaged run or file, by `COLLECTION/NAME`, or with all the runs (`COLLECTION/*`)."""
        self.ready = False
        self._indexed: set[Mark] = set()
        self._file = self._file_identity()
        self._suspect = verify
        self._has_no_room = False
        self._lock = threading.Lock()
        self._worker = threading.Thread()
        self._started = 0.0
        self._rescan_at = 0.0

    def refresh(self) -> None:
        """Update the index now, building it anew if it is missing, damaged or of another version."""
        try:
            if self._suspect and not self._is_sound():
                self._discard()
            self._update()
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            if not _is_corruption(error):
                raise
            self._discard()
            self._update()

    def catch_up(self, wait: float = WAIT_SECONDS) -> None:
        """Refresh in the background if that is due, and wait a while for a run or a review that is new."""
        marks = self._marks()
        if self._file != self._file_identity():
            self.ready = False
        # Twice, since a refresh that is under way may have looked before the change.
        for _ in range(2):
            behind = not self.ready or marks != self._indexed
            with self._lock:
                if (behind or time.monotonic() > self._rescan_at) and not self._worker.is_alive():
                    self._worker = threading.Thread(target=self._refresh_or_log, daemon=True)
                    self._worker.start()
                    self._started = time.monotonic()
                worker = self._worker
            if behind:
                worker.join(max(0, self._started + wait - time.monotonic()))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent state of the index, with the runs and reviews that are in the folder now."""
        self.catch_up(WAIT_SECONDS if self.ready else BUILD_WAIT_SECONDS)
        if not self.ready and self._has_no_room:
            cause = "the disk is full, so it cannot be updated"
            raise OutputError("The index", cause, "Free some space and try again")
        if not self.ready:
            raise NotReadyError
        try:
            with self._transaction("BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ") as connection:
                yield connection
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            if not _is_corruption(error):
                raise
            self._suspect = True
            self.ready = False
            self.catch_up(wait=0)
            raise NotReadyError from error

    def _is_sound(self) -> bool:
        self._suspect = False
        if self.database:
            return True
        self._reconnect()  # an open connection may remember pages that are no longer on the disk
        with self.engine.connect() as connection:
            return connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"

    def _discard(self) -> None:
        log.warning("The index is damaged, and is being built anew.")
        self.ready = False
        Path(self.engine.url.database or "").unlink(missing_ok=True)
        self._file = None

    def _refresh_or_log(self) -> None:
        try:
            self.refresh()
            self._has_no_room = False
        except Exception as error:
            self._has_no_room = _sqlite_code(error) == sqlite3.SQLITE_FULL
            self.ready = False  # old answers would pass for current ones
            log.error("The index cannot be updated: %s", getattr(error, "orig", None) or repr(error))

    def _update(self) -> None:
        if self._file is None or self._file != self._file_identity():
            self._reconnect()
        # One writer at a time, over all processes.
        with self._transaction("BEGIN IMMEDIATE", f"SELECT pg_advisory_xact_lock({WRITER_LOCK})") as connection:
            self._file = self._file_identity()
            marks = self._marks()
            started = time.monotonic()
            everything = _prepare(connection) or not self.ready or started > self._rescan_at
            names = {name for name, _ in _run_marks(marks) ^ _run_marks(self._indexed)}
            if everything:
                names.update(mark.name for mark in marks)
                names.update(connection.scalars(sa.select(FOLDERS.c.collection).distinct()))
            only_graded = {mark.name for mark in marks - self._indexed} - names
            changed = refresh(connection, self.folder, names, only_graded)
            problems = _problems(connection)
        for name, problem in sorted(problems.items() - self.problems.items()):
            log.warning("Warning: %s is damaged, and its layer may be incomplete: %s", name, problem)
        if everything:
            pause = 0 if changed else (time.monotonic() - started) / RESCAN_SHARE
            self._rescan_at = time.monotonic() + max(RESCAN_SECONDS, pause)
        self.problems = problems
        self._indexed = marks
        self.ready = not self._suspect

    def _reconnect(self) -> None:
        """Let go of a SQLite file that was deleted or swapped."""
        self.engine.dispose()
        self.engine = connect(self.folder, self.database, "index")

    @contextmanager
    def _transaction(self, sqlite: str, postgres: str) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(postgres if self.database else sqlite)
            yield connection

    def _marks(self) -> set[Mark]:
        with suppress(OSError):
            homes = [Path(entry.path) for entry in subfolders(self.folder)]
            return {Mark(home.name, home.stat().st_mtime_ns, log_stamp(home), lessons_stamp(home)) for home in homes}
        return set()

    def _file_identity(self) -> int | None:
        with suppress(OSError):
            return 0 if self.database else Path(self.engine.url.database or "").stat().st_ino
        return None


def _run_marks(marks: set[Mark]) -> set[tuple[str, int]]:
    return {(mark.name, mark.runs) for mark in marks}


def _is_corruption(error: Exception) -> bool:
    return _sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _sqlite_code(error: Exception) -> int:
    return getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF


def _problems(connection: sa.Connection) -> dict[str, str]:
    runs = connection.execute(sa.select(FOLDERS).where(FOLDERS.c.problem > ""))
    problems = {f"{row.collection}/{row.id}": row.problem for row in runs}
    for event in connection.execute(sa.select(EVENTS)):
        for name, problem in (event.log_problems | event.lesson_problems).items():
            problems[f"{event.collection}/{name}"] = problem
    unsettled = sa.select(COLLECTIONS.c.id, COLLECTIONS.c.problem).where(COLLECTIONS.c.problem > "")
    return problems | {f"{row.id}/*": row.problem for row in connection.execute(unsettled)}


def _check_folder(folder: Path) -> None:
    """A run's or a collection's own folder would pass for a catalog with no runs."""
    for name, what, levels in ((ITEM, "a run", 2), (COLLECTION, "a collection", 1)):
        if (folder / name).is_file():
            raise InputError(folder, f"is {what}, not a results folder", f"Give {folder.resolve().parents[levels - 1]}")
    if folder.is_file():
        raise InputError(folder, "is a file", "Give the folder that `geodet run --out` wrote")


def _prepare(connection: sa.Connection) -> bool:
    """Make empty tables, unless this version's are there. Says if it did."""
    present = set(sa.inspect(connection).get_table_names())
    if present >= set(METADATA.tables) and connection.scalar(sa.select(FORMAT.c.version)) == VERSION:
        return False
    for name in present & {*METADATA.tables, *RETIRED}:
        sa.Table(name, sa.MetaData()).drop(connection)
    METADATA.create_all(connection)
    connection.execute(FORMAT.insert().values(version=VERSION))
    return True
