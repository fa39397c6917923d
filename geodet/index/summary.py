"""What the index keeps about a whole collection: its extent, its properties and its counts."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from geodet.classes import Classes
from geodet.index.selection import Row, geometries
from geodet.index.tables import BUILDINGS, COLLECTIONS, ITEMS, LAYERS, of_run
from geodet.lonlat import WORLD, extent
from geodet.publish.fields import UNMATCHED
from geodet.query.fields import merge_kinds


def summarise(connection: sa.Connection, name: str, problem: str | None) -> None:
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
    connection.execute(COLLECTIONS.insert().values(id=name, problem=problem, **summary))


def _layer(connection: sa.Connection, name: str, times: Sequence[float]) -> dict[str, Any] | None:
    runs = list(connection.execute(sa.select(LAYERS).where(LAYERS.c.collection == name).order_by(LAYERS.c.created)))
    if not runs:
        return None
    buildings: Counter[str] = Counter()
    unmatched: Counter[str] = Counter()
    damage_removed = 0
    for run in runs:
        tally = run.tally or _recount(connection, run.key)
        buildings.update(tally["buildings"])
        unmatched.update(tally["unmatched"])
        damage_removed += tally["damage_removed"]
    classes = Classes.union(Classes.from_json(run.classes) for run in runs)
    classes = classes.including(*sorted({*buildings, *unmatched}, key=classes.rank, reverse=True))
    return {
        "extent": _extent(runs, times),
        "kinds": merge_kinds(run.fields for run in runs),
        "meanings": classes.to_json(),
        "counts": {grade: buildings[grade] for grade in classes.by_severity},
        "unmatched": {grade: unmatched[grade] for grade in classes.by_severity if grade in unmatched},
        "damage_removed": damage_removed,
    }


def _recount(connection: sa.Connection, run: int) -> dict[str, Any]:
    c = BUILDINGS.c
    kind = (c.standing, c.found_in, c["class"])
    counted = sa.select(*kind, sa.func.count(), sa.func.count(c.removal)).where(of_run(BUILDINGS, run)).group_by(*kind)
    tally: dict[str, Any] = {"buildings": Counter(), "unmatched": Counter(), "damage_removed": 0}
    for standing, found_in, grade, number, removals in connection.execute(counted):
        tally["damage_removed"] += removals
        if standing:
            tally["unmatched" if found_in == UNMATCHED else "buildings"][grade] += number
    connection.execute(LAYERS.update().where(LAYERS.c.key == run).values(tally=tally))
    return tally


def _extent(rows: Sequence[Row], times: Sequence[float]) -> dict[str, Any]:
    interval = [datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z") for time in times]
    return {"spatial": {"bbox": [extent(geometries(rows)) or WORLD]}, "temporal": {"interval": [interval]}}
