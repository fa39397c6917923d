"""Brings the index into line with the run folders."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely
import sqlalchemy as sa

from geodet.errors import GeodetError
from geodet.index import ingest, newest
from geodet.index.fields import merge_kinds
from geodet.index.selection import Row, geometries
from geodet.index.spatial import WORLD
from geodet.index.tables import ASSESSED, BUILDINGS, COLLECTIONS, FOLDERS, ITEMS, LAYERS, of_run
from geodet.lonlat import extent
from geodet.publish.folder import ITEM, RunFolder

CHUNK = 1000  # runs read between inserts
# What the libraries raise for a run folder that was cut short, or edited by hand.
DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException, shapely.errors.ShapelyError)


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
    stamps = _stamps(home)
    known = connection.execute(sa.select(FOLDERS).where(FOLDERS.c.collection == home.name)).all()
    stale = [row.key for row in known if stamps.get(row.id) != row.stamp]
    new = sorted(stamps.items() - {(row.id, row.stamp) for row in known})
    if not (stale or new):
        return False
    keys = count((connection.scalar(sa.select(sa.func.max(FOLDERS.c.key))) or 0) + 1)
    _remove(connection, stale)
    for start in range(0, len(new), CHUNK):
        _add(connection, home, [(next(keys), *run) for run in new[start : start + CHUNK]])
    _summarise(connection, home.name)
    return True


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
    uncovered = {other for key in keys for other in newest.neighbours(connection, key)}
    for key in keys:
        for table in (FOLDERS, ITEMS, LAYERS):
            connection.execute(table.delete().where(table.c.key == key))
        connection.execute(ASSESSED.delete().where(ASSESSED.c.run == key))
        connection.execute(BUILDINGS.delete().where(of_run(key)))
    newest.reconsider(connection, sorted(uncovered - set(keys)))


def _add(connection: sa.Connection, home: Path, runs: Sequence[tuple[int, str, str]]) -> None:
    items, folders = [], []
    for key, run_id, stamp in runs:
        run, problem = RunFolder(home / run_id), None
        try:
            items.append(ingest.item_row(run) | {"key": key})
            if run.item["properties"].get("geodet:view") != "ground":
                with connection.begin_nested():
                    ingest.add_buildings(connection, run, items[-1])
                    newest.settle(connection, key)
        except (GeodetError, *DAMAGE, connection.dialect.loaded_dbapi.DataError) as error:
            problem = f"{error.cause} ({Path(error.where).name})" if isinstance(error, GeodetError) else repr(error)
        folders.append({"key": key, "collection": home.name, "id": run_id, "stamp": stamp, "problem": problem})
    ingest.add_items(connection, items)
    connection.execute(FOLDERS.insert(), folders)


def _summarise(connection: sa.Connection, name: str) -> None:
    connection.execute(COLLECTIONS.delete().where(COLLECTIONS.c.id == name))
    c = ITEMS.c
    own = c.collection == name
    items = connection.execute(sa.select(c.start_datetime, c.end_datetime, c.license, c.geometry).where(own)).all()
    if not items:
        return
    licences = {item.license for item in items}
    times = [min(item.start_datetime for item in items), max(item.end_datetime for item in items)]
    summary = {
        "license": licences.pop() if len(licences) == 1 else "other",
        "extent": _extent(items, times),
        "fields": merge_kinds(connection.scalars(sa.select(c.fields).where(own).distinct())),
        "layer": _layer(connection, name, times),
    }
    connection.execute(COLLECTIONS.insert().values(id=name, **summary))


def _layer(connection: sa.Connection, name: str, times: Sequence[float]) -> dict[str, Any] | None:
    runs = list(connection.execute(sa.select(LAYERS).where(LAYERS.c.collection == name).order_by(LAYERS.c.created)))
    if not runs:
        return None
    c = BUILDINGS.c
    counted = sa.select(c["class"], sa.func.count()).where(c.collection == name, c.standing == sa.true())
    counts = {grade: 0 for run in runs for grade in run.classes}
    counts.update((grade, number) for grade, number in connection.execute(counted.group_by(c["class"])))
    return {"extent": _extent(runs, times), "kinds": merge_kinds(run.fields for run in runs), "counts": counts}


def _extent(rows: Sequence[Row], times: Sequence[float]) -> dict[str, Any]:
    interval = [datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z") for time in times]
    return {"spatial": {"bbox": [extent(geometries(rows)) or WORLD]}, "temporal": {"interval": [interval]}}
