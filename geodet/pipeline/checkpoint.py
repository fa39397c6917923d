"""Keeps the finished work of any stage on disk, so that a run that stopped can resume."""

import io
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from geodet.errors import OutputError

Arrays = Sequence[NDArray[Any]]
"""One result. It holds no Python objects, so nothing in a checkpoint is ever unpickled."""

# With an exclusive lock the log needs no shared memory, which network drives lack. A power cut loses the last results
# and damages none.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA user_version = 2;
CREATE TABLE IF NOT EXISTS results (key UNIQUE, count, arrays);
"""
LOCK_POLL_SECONDS = 0.2


class Checkpoint:
    """A key must change with anything that could change its result, such as the scene's fingerprint."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self._path = path
        self._database = database
        with _explained(path):
            self._keys = {key for (key,) in database.execute("SELECT key FROM results")}

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def load(self, key: str) -> Arrays:
        with _explained(self._path):
            count, content = self._database.execute("SELECT count, arrays FROM results WHERE key = ?", [key]).fetchone()
        stream = io.BytesIO(content)
        return [np.load(stream, allow_pickle=False) for _ in range(count)]

    def save(self, results: Mapping[str, Arrays]) -> None:
        rows = [(key, len(arrays), _packed(arrays)) for key, arrays in results.items()]
        with _explained(self._path), self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
        self._keys.update(results)

    def discard(self) -> None:
        self._database.close()
        self._path.unlink()


def _packed(arrays: Arrays) -> bytes:
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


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
