"""Counts what stands by run, zone and class, so that no total takes a pass over the buildings."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from geodet.index import dots
from geodet.index.tables import BUILDINGS, RUN_SHIFT, TALLIES, of_run

_KIND = ("standing", "zone", "class", "found_in", "conflict")


def recount(connection: sa.Connection, collection: str, run: int) -> None:
    """Count a run anew, for the totals and for the map."""
    c = BUILDINGS.c
    kind = [c[name] for name in _KIND]
    numbers = sa.func.count(), sa.func.count(c.reviewer), sa.func.count(c.removal)
    counted = sa.select(sa.literal(run), sa.literal(collection), *kind, *numbers).where(of_run(BUILDINGS, run))
    connection.execute(TALLIES.delete().where(TALLIES.c.run == run))
    names = ["run", "collection", *_KIND, "number", "reviewed", "removals"]
    connection.execute(TALLIES.insert().from_select(names, counted.group_by(*kind)))
    dots.repack_run(connection, collection, run)


def amend(
    connection: sa.Connection, collection: str, old: Iterable[Mapping[str, Any]], new: Iterable[Mapping[str, Any]]
) -> None:
    """The same for a few buildings whose rows have changed from `old` to `new`."""
    numbers: Counter[tuple[Any, ...]] = Counter()
    reviewed: Counter[tuple[Any, ...]] = Counter()
    keys = []
    for rows, step in ((old, -1), (new, 1)):
        for row in rows:
            kind = (row["key"] >> RUN_SHIFT, *(row[name] for name in _KIND))
            numbers[kind] += step
            reviewed[kind] += step if row["reviewer"] else 0
            keys.append(row["key"])
    shared = {"collection": collection, "removals": 0}
    corrections = [
        dict(zip(("run", *_KIND), kind, strict=True), number=number, reviewed=reviewed[kind], **shared)
        for kind, number in numbers.items()
    ]
    if corrections:
        connection.execute(TALLIES.insert(), corrections)
    dots.repack(connection, collection, keys)


def totals(connection: sa.Connection, collection: str, *by: str) -> list[Any]:
    """The sums of `number`, `reviewed` and `removals` for each value of some columns."""
    c = TALLIES.c
    kind = [c[name] for name in by]
    sums = [sa.cast(sa.func.sum(c[name]), sa.BigInteger).label(name) for name in ("number", "reviewed", "removals")]
    statement = sa.select(*kind, *sums).where(c.collection == collection).group_by(*kind)
    return list(connection.execute(statement.having(sa.func.sum(c.number) > 0)).mappings())
