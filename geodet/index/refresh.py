"""Brings the index into line with the collections' folders."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import sqlalchemy as sa

from geodet.detect.visits import wholly_redone
from geodet.event.stamps import run_stamps
from geodet.index import ingest, settling
from geodet.index.dots import DOTS
from geodet.index.grading import grade
from geodet.index.selection import Row
from geodet.index.summary import summarise
from geodet.index.tables import (
    BUILDINGS,
    COLLECTIONS,
    EVENTS,
    FOLDERS,
    ITEMS,
    LAYERS,
    REVIEWS,
    RUN_SHIFT,
    TALLIES,
    VISITS,
    new_key,
    of_run,
)
from geodet.index.zoning import Zoning
from geodet.publish.damage import DAMAGE, cause_of
from geodet.publish.folder import RunFolder

CHUNK = 1000  # runs read between inserts
_VISITS = sa.select(VISITS.c.key, VISITS.c.scene_id, VISITS.c.geometry)


def refresh(connection: sa.Connection, folder: Path, collections: Iterable[str], only_graded: Iterable[str]) -> bool:
    """In some collections, drop the runs that are gone or changed, and add the new. Says if there were any.

    In those that are `only_graded`, nothing but reviews and lessons can be new.
    """
    changed = [_refresh_collection(connection, folder / name) for name in sorted(collections)]
    for name in sorted(only_graded):
        grade(connection, folder / name, new_runs=None)
    if any(changed) and connection.dialect.name == "postgresql":  # its planner takes an unmeasured table for small
        connection.exec_driver_sql(f"ANALYZE {ITEMS.name}, {BUILDINGS.name}")
    return any(changed)


def _refresh_collection(connection: sa.Connection, home: Path) -> bool:
    name = home.name
    stamps = run_stamps(home)
    known = connection.execute(sa.select(FOLDERS).where(FOLDERS.c.collection == name)).all()
    stale = [row.key for row in known if stamps.get(row.id) != row.stamp]
    unseen = sorted(stamps.keys() - {row.id for row in known if stamps.get(row.id) == row.stamp})
    if not (stale or unseen):
        grade(connection, home, new_runs=None)
        return False
    first_key = new_key(connection)
    zoning = Zoning.of_runs(home, list(stamps))

    changed = _remove(connection, stale)
    _add(connection, home, {run_id: stamps[run_id] for run_id in unseen}, first_key, zoning)
    if misjudged := _newly_replaced_or_restored(connection, name):
        next_key = max(new_key(connection), first_key)
        changed += _remove(connection, list(misjudged))
        _add(connection, home, {run_id: stamps[run_id] for run_id in misjudged.values()}, next_key, zoning)

    was_unsettled = connection.scalar(sa.select(COLLECTIONS.c.problem).where(COLLECTIONS.c.id == name))
    since = 0 if was_unsettled else first_key << RUN_SHIFT
    changed += connection.execute(_VISITS.where(VISITS.c.collection == name, VISITS.c.key >= since))
    summarise(connection, name, problem=_settle(connection, name, changed))

    runs = list(connection.scalars(sa.select(LAYERS.c.key).where(LAYERS.c.collection == name)))
    _rezone(connection, name, zoning, first_key)
    if runs:
        grade(connection, home, {key for key in runs if key >= first_key})
    else:
        _remove_reviews(connection, name)
    return True


def _newly_replaced_or_restored(connection: sa.Connection, collection: str) -> dict[int, str]:
    """By key, the ids of the runs whose sightings should have been left out of the index, or should no longer be."""
    c = VISITS.c
    visits = connection.execute(sa.select(c.key, c.scene_id, c.whole, c.made).where(c.collection == collection)).all()
    is_replaced: dict[int, bool] = defaultdict(lambda: True)
    for visit, is_redone in zip(visits, wholly_redone(visits, visits), strict=True):
        is_replaced[visit.key >> RUN_SHIFT] &= is_redone
    runs = sa.select(LAYERS.c.key, LAYERS.c.replaced, FOLDERS.c.id).join(FOLDERS, FOLDERS.c.key == LAYERS.c.key)
    rows = connection.execute(runs.where(LAYERS.c.collection == collection))
    return {row.key: row.id for row in rows if row.replaced != is_replaced[row.key]}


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
        connection.execute(LAYERS.update().where(LAYERS.c.collection == collection).values(counted=False))
        return f"its overlapping runs could not be settled, so a building may appear twice ({error!r})"
    return None


def _rezone(connection: sa.Connection, collection: str, zoning: Zoning, first_new_key: int) -> None:
    """The new runs came in with their zones. Settling takes the zone from a building whose outline it changes."""
    ours = LAYERS.c.collection == collection
    if not zoning.divides_as(Zoning.stored(connection, collection)):
        older = LAYERS.update().where(ours, LAYERS.c.key < first_new_key).values(counted=False)
        for key in connection.scalars(older.returning(LAYERS.c.key)).all():
            zoning.put_on(connection, key)
    if len(zoning.shapes):
        for key in connection.scalars(sa.select(LAYERS.c.key).where(ours, ~LAYERS.c.counted)).all():
            zoning.put_on(connection, key, BUILDINGS.c.zone.is_(None))
    zoning.store(connection, collection)


def _remove(connection: sa.Connection, keys: Sequence[int]) -> list[Row]:
    """Returns the visits that went."""
    visits = [visit for key in keys for visit in connection.execute(_VISITS.where(of_run(VISITS, key)))]
    for key in keys:
        for table in (FOLDERS, ITEMS, LAYERS):
            connection.execute(table.delete().where(table.c.key == key))
        for table in (VISITS, BUILDINGS, DOTS):
            connection.execute(table.delete().where(of_run(table, key)))
        connection.execute(TALLIES.delete().where(TALLIES.c.run == key))
    return visits


def _remove_reviews(connection: sa.Connection, collection: str) -> None:
    """From the index only. They come back with the collection's next run."""
    gone = EVENTS.delete().where(EVENTS.c.collection == collection).returning(EVENTS.c.key)
    _remove(connection, connection.scalars(gone).all())
    connection.execute(REVIEWS.delete().where(REVIEWS.c.collection == collection))


def _add(connection: sa.Connection, home: Path, stamps: dict[str, str], first_key: int, zoning: Zoning) -> None:
    runs = list(enumerate(stamps.items(), first_key))
    for start in range(0, len(runs), CHUNK):
        folders = {
            key: {"key": key, "collection": home.name, "id": run_id, "stamp": stamp, "problem": None}
            for key, (run_id, stamp) in runs[start : start + CHUNK]
        }
        items = []
        for key, folder in folders.items():
            run = RunFolder(home / str(folder["id"]))
            try:
                items.append((run, ingest.item_row(run) | {"key": key}))
            except DAMAGE as error:
                folder["problem"] = cause_of(error)
        # The newest first, so that the sightings of a run that they replace are not even read.
        for run, item in sorted(items, key=lambda each: each[1]["created"], reverse=True):
            try:
                if run.is_overhead:
                    with connection.begin_nested():
                        ingest.add_buildings(connection, run, item, zoning)
            except (*DAMAGE, connection.dialect.loaded_dbapi.DataError) as error:
                folders[item["key"]]["problem"] = cause_of(error)
        ingest.add_items(connection, [item for _, item in items])
        connection.execute(FOLDERS.insert(), list(folders.values()))
