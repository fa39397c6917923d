"""Brings the index into line with the run folders."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely
import sqlalchemy as sa

from geodet.catalog import ingest, newest
from geodet.catalog.fields import merge_kinds
from geodet.catalog.selection import Row, geometries
from geodet.catalog.tables import ASSESSED, BUILDINGS, COLLECTIONS, FOLDERS, ITEMS, LAYERS, of_run
from geodet.errors import GeodetError
from geodet.lonlat import extent
from geodet.publish.folder import ITEM, RunFolder

Name = tuple[str, str]  # a collection and a run id
CHUNK = 1000  # runs read between inserts
WORLD = (-180, -90, 180, 90)
# All that a folder which was cut short, or edited by hand, can raise.
DAMAGE = (
    GeodetError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    pa.ArrowException,
    shapely.errors.ShapelyError,
)


def subfolders(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if entry.is_dir() and entry.name[0] != "." and entry.name.isprintable())


def stamps(folder: Path) -> dict[Name, str]:
    """For each run folder, text that changes when its Item or its layers do."""
    found = {}
    for collection in subfolders(folder):
        for run in subfolders(collection.path):
            with suppress(OSError), os.scandir(run.path) as entries:
                files = {entry.name: entry.stat() for entry in entries if entry.name.endswith((ITEM, ".parquet"))}
                if ITEM in files:
                    marks = (f"{file.st_size}:{file.st_mtime_ns}" for file in files.values())
                    found[collection.name, run.name] = " ".join(sorted(marks))
    return found


def refresh(connection: sa.Connection, folder: Path) -> bool:
    """Drop the runs that are gone or changed, and add those that are new or changed. Says if there were any."""
    pending = stamps(folder)
    known = list(connection.execute(sa.select(FOLDERS.c.key, FOLDERS.c.collection, FOLDERS.c.id, FOLDERS.c.stamp)))
    stale = []
    for key, collection, run_id, stamp in known:
        if pending.get((collection, run_id)) == stamp:
            del pending[collection, run_id]
        else:
            stale.append((key, collection))
    _remove(connection, [key for key, _ in stale])
    names, keys = sorted(pending), count(max((row.key for row in known), default=0) + 1)
    for start in range(0, len(names), CHUNK):
        _add(connection, folder, {name: (next(keys), pending[name]) for name in names[start : start + CHUNK]})
    for collection in {collection for collection, _ in names} | {collection for _, collection in stale}:
        _summarise(connection, collection)
    if names and connection.dialect.name == "postgresql":  # its planner takes a table it has not measured for small
        connection.exec_driver_sql(f"ANALYZE {ITEMS.name}, {BUILDINGS.name}")
    return bool(names or stale)


def _remove(connection: sa.Connection, keys: Sequence[int]) -> None:
    uncovered = {other for key in keys for other in newest.neighbours(connection, key)}
    for key in keys:
        for table in (FOLDERS, ITEMS, LAYERS):
            connection.execute(table.delete().where(table.c.key == key))
        connection.execute(ASSESSED.delete().where(ASSESSED.c.run == key))
        connection.execute(BUILDINGS.delete().where(of_run(key)))
    newest.reconsider(connection, sorted(uncovered - set(keys)))


def _add(connection: sa.Connection, folder: Path, runs: Mapping[Name, tuple[int, str]]) -> None:
    items, folders = [], []
    for (collection, run_id), (key, stamp) in runs.items():
        run, problem = RunFolder(folder / collection / run_id), None
        try:
            items.append(ingest.item_row(run) | {"key": key})
            if run.item["properties"].get("geodet:view") != "ground":
                with connection.begin_nested():
                    ingest.add_buildings(connection, run, items[-1])
                    newest.settle(connection, key)
        except (*DAMAGE, connection.dialect.loaded_dbapi.DataError) as error:
            problem = f"{error.cause} ({Path(error.where).name})" if isinstance(error, GeodetError) else repr(error)
        folders.append({"key": key, "collection": collection, "id": run_id, "stamp": stamp, "problem": problem})
    ingest.add_items(connection, items)
    connection.execute(FOLDERS.insert(), folders)


def _summarise(connection: sa.Connection, name: str) -> None:
    connection.execute(COLLECTIONS.delete().where(COLLECTIONS.c.id == name))
    c = ITEMS.c
    own = c.collection == name
    items = list(connection.execute(sa.select(c.start_datetime, c.end_datetime, c.license, c.geometry).where(own)))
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
