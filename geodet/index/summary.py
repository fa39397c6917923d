"""What the index keeps about a whole collection: its extent, its properties and its counts."""

import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from geodet.classes import Classes
from geodet.event.columns import FINAL
from geodet.index.selection import Row, geometries
from geodet.index.tables import COLLECTIONS, ITEMS, LAYERS
from geodet.index.tallies import totals
from geodet.lonlat import WORLD, extent
from geodet.publish.fields import UNMATCHED
from geodet.query.fields import arrow_kind, merge_kinds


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


def update_counts(connection: sa.Connection, name: str, layer: dict[str, Any]) -> None:
    """Complete what `summarise` says of a layer, once its lessons and reviews have been put on it."""
    buildings: Counter[str] = Counter()
    unmatched: Counter[str] = Counter()
    sums: Counter[str] = Counter(damage_removed=0, reviewed=0, conflicts=0)
    for total in totals(connection, name, "standing", "found_in", "class", "conflict"):
        sums["damage_removed"] += total["removals"]
        if not total["standing"]:
            continue
        if total["conflict"]:
            sums["conflicts"] += total["number"]
        if total["found_in"] == UNMATCHED:
            unmatched[total["class"]] += total["number"]
        else:
            buildings[total["class"]] += total["number"]
            sums["reviewed"] += total["reviewed"]
    classes = Classes.from_json(layer["run_meanings"]).with_found({*buildings, *unmatched})
    counted = {
        "meanings": classes.to_json(),
        "counts": {grade: buildings[grade] for grade in classes.by_severity},
        "unmatched": {grade: unmatched[grade] for grade in classes.by_severity if grade in unmatched},
        "revision": uuid.uuid4().hex[:16],
        **sums,
    }
    connection.execute(COLLECTIONS.update().where(COLLECTIONS.c.id == name).values(layer=layer | counted))


def _layer(connection: sa.Connection, name: str, times: Sequence[float]) -> dict[str, Any] | None:
    runs = list(connection.execute(sa.select(LAYERS).where(LAYERS.c.collection == name).order_by(LAYERS.c.created)))
    if not runs:
        return None
    final = {column: arrow_kind(kind) for column, kind in FINAL.items()}
    return {
        "extent": _extent(runs, times),
        "kinds": merge_kinds([*(run.fields for run in runs), final]),
        "run_meanings": Classes.union(Classes.from_json(run.classes) for run in runs).to_json(),
    }


def _extent(rows: Sequence[Row], times: Sequence[float]) -> dict[str, Any]:
    interval = [datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z") for time in times]
    return {"spatial": {"bbox": [extent(geometries(rows)) or WORLD]}, "temporal": {"interval": [interval]}}
