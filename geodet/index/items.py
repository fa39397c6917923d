"""Finds the STAC Items and collections of the index."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from geodet.errors import InputError, NotFoundError
from geodet.index.selection import Order, Query, Row, Selection
from geodet.index.spatial import near
from geodet.index.tables import COLLECTIONS, ITEMS
from geodet.query.fields import Fields, Kinds, merge_kinds

OWN_COLUMNS: Kinds = {
    "id": "string",
    "collection": "string",
    "geometry": "geometry",
    **dict.fromkeys(("datetime", "start_datetime", "end_datetime", "created"), "time"),
}
# These can be asked about before the first run has arrived.
USUAL: Kinds = dict.fromkeys(("geodet:undamaged", "geodet:damaged", "geodet:destroyed"), "integer")
USUAL |= dict.fromkeys(("geodet:view", "geodet:status", "geodet:model"), "string")
MAX_SORT_KEYS = 5  # each deepens the condition that resumes a page


def collections(connection: sa.Connection) -> list[Row]:
    return list(connection.execute(sa.select(COLLECTIONS).order_by(COLLECTIONS.c.id)))


def collection(connection: sa.Connection, name: str) -> Row:
    if not (row := connection.execute(sa.select(COLLECTIONS).where(COLLECTIONS.c.id == name)).first()):
        raise NotFoundError(name, "is not a collection", "Check its name")
    return row


def item(connection: sa.Connection, collection: str, run_id: str) -> dict[str, Any]:
    # Sifted here, since SQLite would otherwise walk the collection's index and not the id's.
    for row in connection.execute(sa.select(ITEMS.c.collection, ITEMS.c.document).where(ITEMS.c.id == run_id)):
        if row.collection == collection:
            return document(row)
    raise NotFoundError(run_id, f"is not a run of {collection}", "Check both names")


def document(row: Row) -> dict[str, Any]:
    return from_json(row.document)


def fields(connection: sa.Connection) -> Fields:
    return Fields(ITEMS, OWN_COLUMNS, merge_kinds([USUAL, *connection.scalars(sa.select(COLLECTIONS.c.fields))]))


def one_of(name: str, values: Sequence[str] | None) -> list[Any]:
    """The filters for a parameter such as `ids`."""
    return [{"op": "in", "args": [{"property": name}, list(values)]}] if values else []


def search(connection: sa.Connection, query: Query, sortby: Sequence[str] = ()) -> Selection:
    """The Items that match, newest first unless `sortby` names properties (`-name` descends)."""
    if len(sortby) > MAX_SORT_KEYS:
        raise InputError("sortby", f"names over {MAX_SORT_KEYS} properties", "Name fewer")
    known = fields(connection)
    shapes, condition = query.compile(connection, known)
    located = [near(ITEMS, shapes[0])] if shapes else []
    if period := query.period:
        located += [ITEMS.c.end_datetime >= period[0], ITEMS.c.start_datetime <= period[1]]
    if shapes:  # as a subquery, place and time are settled in the spatial index alone
        located = [ITEMS.c.key.in_(sa.select(ITEMS.c.key).where(*located).correlate(None))]
    order = []
    for key in sortby or ["-datetime"]:
        value = known.value(name := key.strip().lstrip("+-"))
        if value.kind in ("geometry", "null"):
            raise InputError("sortby", f"`{name}` cannot be sorted", "Choose a number, a time or text")
        order.append(Order(value.sql, key.startswith("-"), nullable=name not in OWN_COLUMNS))
    statement = sa.select(ITEMS.c.document, ITEMS.c.geometry).where(condition, *located)
    return Selection(ITEMS, statement, [*order, Order(ITEMS.c.key, order[-1].descending)], shapes)
