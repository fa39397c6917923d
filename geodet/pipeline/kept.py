"""Keeps the finished work of every stage on disk, so that no later run does it again, and a stopped run resumes.

Each scene has a database of its own, which is open only for a moment at a time. Anything here may be damaged, or be
deleted by a person or by another run, and is then simply missing.
"""

import ast
import hashlib
import json
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geodet.harness import digest
from geodet.imagery.scene import Scene
from geodet.publish.whereabouts import STATE_FOLDER

log = logging.getLogger(__name__)

Arrays = Sequence[NDArray[Any]]
"""One result. It holds no Python objects, so nothing that was kept is ever unpickled."""

MOST_BYTES = 2 << 30
"""Of the work on scenes other than the last run's."""
MOST_AGE_S = 30 * 24 * 3600
LARGEST_RESULT_BYTES = 128 << 20
"""Saving takes twice a result's memory."""
BUSY_SECONDS = 10
# The default journal needs no shared memory, which network drives lack. What a power cut damages, the checksums find.
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS results (key UNIQUE, checksum, layout, arrays);
"""
_LIBRARIES = ("openvino", "rasterio", "shapely")


class KeptWork:
    """A key must change with anything that could change its result, other than the scene and the `method`."""

    def __init__(self, out: Path, method: object) -> None:
        self._folder = work_folder(out)
        self._method = digest(method, software())
        self._keys: dict[str, set[str]] = {}
        """By file, for each scene that this run has used."""
        self._has_warned = False

    def keys(self, scene: Scene) -> set[str]:
        """What the scene had when this run first asked, and what it has saved since."""
        name = self._name(scene)
        if name not in self._keys:
            self._keys[name] = set()
            with suppress(OSError, sqlite3.Error):
                os.utime(self._folder / name)  # Marks it as used, and fails if there is none.
                with _opened(self._folder / name) as database:
                    self._keys[name] = {key for (key,) in database.execute("SELECT key FROM results")}
        return self._keys[name]

    def load(self, scene: Scene, keys: Sequence[str]) -> dict[str, Arrays]:
        """Those of the results that are there, and sound."""
        found = {}
        known = self.keys(scene)
        if known.isdisjoint(keys):
            return {}
        with suppress(OSError, sqlite3.Error), _opened(self._folder / self._name(scene)) as database:
            for key in keys:
                rows = database.execute("SELECT checksum, layout, arrays FROM results WHERE key = ?", [key])
                for checksum, layout, content in rows.fetchall():
                    if isinstance(content, bytes) and checksum == self._checksum(scene, key, layout, content):
                        found[key] = _unpacked(layout, content)
        known -= set(keys) - found.keys()
        return found

    def save(self, scene: Scene, results: Mapping[str, Arrays]) -> None:
        rows = []
        for key, arrays in results.items():
            if sum(array.nbytes for array in arrays) <= LARGEST_RESULT_BYTES:
                layout, content = _packed(arrays)
                rows.append((key, self._checksum(scene, key, layout, content), layout, content))
        if not rows:
            return
        known = self.keys(scene)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with _opened(self._folder / self._name(scene)) as database, database:
                database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
        else:
            known.update(key for key, *_ in rows)

    def trim(self) -> None:
        """Delete the work on other scenes that is too old, and then the least recently used that is too much."""
        others = []
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.name.removesuffix("-journal") not in self._keys:
                    with suppress(OSError):
                        others.append((entry.stat().st_mtime, entry.stat().st_size, Path(entry.path)))
        total = 0
        for used, size, path in sorted(others, reverse=True):
            total += size
            if total > MOST_BYTES or used < time.time() - MOST_AGE_S:
                with suppress(OSError):
                    path.unlink()

    def _name(self, scene: Scene) -> str:
        return f"{scene.fingerprint}-{scene.scene_id}-{self._method}.sqlite"

    def _checksum(self, scene: Scene, key: str, layout: object, content: bytes) -> int:
        """It covers what the result is filed under, since damage may lead a key to another's row."""
        return zlib.crc32(content, zlib.crc32(f"{self._name(scene)} {key} {layout}".encode()))

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            cause = getattr(error, "strerror", None) or error
            log.warning("Some work cannot be kept in %s (%s), so a later run will do it again.", self._folder, cause)
        self._has_warned = True


def work_folder(out: Path) -> Path:
    return out / STATE_FOLDER / "work"


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A database that turns out to be damaged is deleted, so that the next result starts a sound one."""
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            database.executescript(_SCHEMA)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damaged bytes.
        if getattr(error, "sqlite_errorcode", None) not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
            path.unlink(missing_ok=True)
        raise sqlite3.Error(error) from None


def _packed(arrays: Arrays) -> tuple[str, bytes]:
    """Their types and shapes as JSON, and their bytes. numpy's own format is slow to read for small arrays."""
    layout = [(_type_text(array.dtype), array.shape, array.nbytes) for array in arrays]
    return json.dumps(layout), b"".join(np.ravel(array).view(np.uint8).data for array in arrays)


def _unpacked(layout: str, content: bytes) -> Arrays:
    arrays = []
    start = 0
    for text, shape, size in json.loads(layout):
        own_bytes = bytearray(memoryview(content)[start : start + size])
        arrays.append(np.frombuffer(own_bytes, _type_of(text)).reshape(shape))
        start += size
    return arrays


@cache
def _type_text(dtype: np.dtype[Any]) -> str:
    return repr(np.lib.format.dtype_to_descr(dtype))


@cache
def _type_of(text: str) -> np.dtype[Any]:
    return np.lib.format.descr_to_dtype(ast.literal_eval(text))


@cache
def software() -> tuple[str, ...]:
    """Kept work outlasts an upgrade, and one from a checkout need not change geodet's version number."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        source.update(path.read_bytes())
    return source.hexdigest(), *map(version, _LIBRARIES)
