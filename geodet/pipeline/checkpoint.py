"""Keeps finished tiles on disk, so that a run that stopped can resume."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import shapely
from filelock import FileLock, Timeout

from geodet.detect.seams import SIGHTING
from geodet.errors import OutputError
from geodet.imagery.scene import Scene
from geodet.pipeline.task import TileResult

# With an exclusive lock the log needs no shared memory, which network drives lack. A power cut loses the last tiles
# and damages none.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA user_version = 1;
CREATE TABLE IF NOT EXISTS tiles (scene, number, seen, ground, thumbnail, height, width, UNIQUE (scene, number));
"""
LOCK_POLL_SECONDS = 0.2


class Checkpoint:
    """Tiles are filed under their scene's fingerprint, so a file that changed has none."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path, self._database = path, database

    def numbers(self, scene: Scene) -> set[int]:
        with _explained(self._path):
            rows = self._database.execute("SELECT number FROM tiles WHERE scene = ?", [scene.fingerprint])
            return {number for (number,) in rows}

    def load(self, scene: Scene, numbers: Iterable[int]) -> Iterator[TileResult]:
        query = "SELECT seen, ground, thumbnail, height, width FROM tiles WHERE scene = ? AND number = ?"
        for number in numbers:
            with _explained(self._path):
                row = self._database.execute(query, (scene.fingerprint, number)).fetchone()
            if row:
                seen, ground, pixels, *shape = row
                thumbnail = np.frombuffer(pixels, np.uint8).reshape(*shape, 4)
                yield TileResult(number, np.frombuffer(seen, SIGHTING), shapely.from_wkb(ground), thumbnail)

    def save(self, scene: Scene, tiles: Iterable[TileResult]) -> None:
        """Failed tiles are left out, so that the next attempt tries them again."""
        rows = [
            (scene.fingerprint, t.number, t.seen.tobytes(), t.ground.wkb, t.thumbnail.tobytes(), *t.thumbnail.shape[:2])
            for t in tiles
            if not t.error
        ]
        with _explained(self._path), self._database:
            self._database.executemany("INSERT OR REPLACE INTO tiles VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def discard(self) -> None:
        self._database.close()
        self._path.unlink()


@contextmanager
def open_checkpoint(path: Path, waiting: Callable[[], None]) -> Iterator[Checkpoint]:
    """Open it for this process alone, calling `waiting` for as long as another has it."""
    lock = FileLock(path.with_suffix(".lock"))
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire(LOCK_POLL_SECONDS)
            except Timeout:
                waiting()
    with ExitStack() as stack:
        stack.callback(lock.release)
        with _explained(path):
            database = stack.enter_context(closing(sqlite3.connect(path)))
            database.executescript(SCHEMA)
        yield Checkpoint(path, database)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = f"progress cannot be saved ({getattr(error, 'strerror', None) or error})"
        fix = "Check that the folder is writable and its disk is not full, and repeat the command"
        raise OutputError(path.parent.parent, cause, fix) from None
    except sqlite3.DatabaseError as error:
        raise OutputError(
            path, f"the saved progress is damaged ({error})", "Delete it and repeat the command"
        ) from None
