"""Brings the index into line with the run folders."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import shapely
import sqlalchemy as sa

from geodet.errors import GeodetError
from geodet.index import ingest, settling
from geodet.index.selection import Row
from geodet.index.summary import summarise
from geodet.index.tables import BUILDINGS, COLLECTIONS, FOLDERS, ITEMS, LAYERS, RUN_SHIFT, VISITS, of_run
from geodet.publish.folder import ITEM, RunFolder

CHUNK = 1000  # runs read between inserts
# What the libraries raise for a run folder that was cut short, or edited by hand.
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException, shapely.errors.ShapelyError)
_VISITS = sa.select(VISITS.c.key, VISITS.c.scene_id, VISITS.c.geometry)


def subfolders(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if entry.is_dir() and entry.name[0] != "." and entry.name.isprintable())


def refresh(connection: sa.Connection, folder: Path, collections: Iterable[str]) -> bool:
    """In these collections, drop the runs that are gone or changed, and add the new. Says if there were any."""
    changed = [_refresh_collection(connection, folder / name) for name in sorted(collections)]
    if any(changed) and connection.dialect.name == "postgresql":  # its planner takes an unmeasured table for small
        connection.exec_driver_sql(f"ANALYZE {ITEMS.name}, {BUILDINGS.name}")
    return any(changed)


def _refresh_collection(connection: sa.Connection, home: Path) -> bool:
    name = home.name
    stamps = _stamps(home)
    known = connection.execute(sa.select(FOLDERS).where(FOLDERS.c.collection == name)).all()
    stale = [row.key for row in known if stamps.get(row.id) != row.stamp]
    unseen = sorted(stamps.items() - {(row.id, row.stamp) for row in known})
    if not (stale or unseen):
        return False
    first_key = (connection.scalar(sa.select(sa.func.max(FOLDERS.c.key))) or 0) + 1
    new = [(key, run_id, stamp) for key, (run_id, stamp) in enumerate(unseen, first_key)]

    changed = [visit for key in stale for visit in connection.execute(_VISITS.where(of_run(VISITS, key)))]
    _remove(connection, stale)
    for start in range(0, len(new), CHUNK):
        _add(connection, home, new[start : start + CHUNK])
    was_unsettled = connection.scalar(sa.select(COLLECTIONS.c.problem).where(COLLECTIONS.c.id == name))
    since = 0 if was_unsettled else first_key << RUN_SHIFT
    changed += connection.execute(_VISITS.where(VISITS.c.collection == name, VISITS.c.key >= since))
    summarise(connection, name, problem=_settle(connection, name, changed))
    return True


def _settle(connection: sa.Connection, collection: str, changed: Sequence[Row]) -> str | None:
    """Returns what went wrong. Then every sighting stands: a building twice is better than none, or than no site."""
    try:
        with connection.begin_nested():
            settling.settle_around(connection, collection, changed)
    except (sa.exc.DBAPIError, MemoryError):
        raise
    except Exception as error:
        fallen = (BUILDINGS.c.collection == collection) & (BUILDINGS.c.standing == sa.false())
        connection.execute(BUILDINGS.update().where(fallen).values(standing=True, removal=None))
        connection.execute(LAYERS.update().where(LAYERS.c.collection == collection).values(tally=None))
        return f"its overlapping runs could not be settled, so a building may appear twice ({error!r})"
    return None


def _stamps(home: Path) -> dict[str, str]:
    """For each run folder, text that changes when its Item or its layers do."""
    found = {}
    for run in subfolders(home):
        try:
            with os.scandir(run.path) as entries:
                files = [entry.stat() for entry in entries if entry.name.endswith((ITEM, ".parquet"))]
            if files:
                found[run.name] = " ".join(sorted(f"{file.st_size}:{file.st_mtime_ns}" for file in files))
        except OSError:
            found[run.name] = "unreadable"  # so that it is tried, and reported
    return found


def _remove(connection: sa.Connection, keys: Sequence[int]) -> None:
    for key in keys:
        for table in (FOLDERS, ITEMS, LAYERS):
            connection.execute(table.delete().where(table.c.key == key))
        for table in (VISITS, BUILDINGS):
            connection.execute(table.delete().where(of_run(table, key)))


def _add(connection: sa.Connection, home: Path, runs: Sequence[tuple[int, str, str]]) -> None:
    items = []
    folders = []
    for key, run_id, stamp in runs:
        run = RunFolder(home / run_id)
        problem = None
        try:
            items.append(ingest.item_row(run) | {"key": key})
            if run.item["properties"].get("geodet:view") != "ground":
                with connection.begin_nested():
                    ingest.add_buildings(connection, run, items[-1])
        except (GeodetError, *DAMAGE, connection.dialect.loaded_dbapi.DataError) as error:
            problem = f"{error.cause} ({Path(error.where).name})" if isinstance(error, GeodetError) else repr(error)
        folders.append({"key": key, "collection": home.name, "id": run_id, "stamp": stamp, "problem": problem})
    ingest.add_items(connection, items)
    connection.execute(FOLDERS.insert(), folders)
