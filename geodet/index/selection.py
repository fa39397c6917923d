"""A question about Items or buildings, and the rows that answer it, page by page."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np
import shapely
import sqlalchemy as sa

from geodet.errors import InputError
from geodet.index.spatial import near, overlaps
from geodet.query import cql
from geodet.query.fields import Fields
from geodet.query.literals import bbox_shape, geojson_shape, interval

Row = sa.Row[*tuple[Any, ...]]
Select = sa.Select[*tuple[Any, ...]]
BATCH_ROWS = 20_000  # hides the cost of a statement, in some tens of megabytes
MAX_LIMIT = 10_000  # rows in a page; a larger limit is lowered to it


@dataclass(frozen=True)
class Query:
    """What to look for, as users write it. All of it must hold."""

    bbox: str | Sequence[float] | None = None
    intersects: str | dict[str, Any] | None = None
    datetime: str | None = None
    filters: Sequence[Any] = ()
    """CQL2 JSON."""

    @property
    def period(self) -> tuple[float, float] | None:
        return interval(*self.datetime.split("/")) if self.datetime else None

    def compile(self, connection: sa.Connection, fields: Fields) -> tuple[list[shapely.Geometry], cql.Condition]:
        """The shapes that a match touches, smallest first, and the condition of the filters."""

        def select(test: Any, shape: shapely.Geometry) -> cql.Condition:
            table = fields.table
            rows = connection.execute(sa.select(table.c.key, table.c.geometry).where(near(table, shape)))
            keys = [row.key for batch in rows.partitions(BATCH_ROWS) for row in _where(test, shape, batch)]
            # Written into the statement, as whole numbers, since there may be more than can be bound.
            return table.c.key.in_(sa.bindparam(None, keys, sa.BigInteger, literal_execute=True, expanding=True))

        shapes, rest = cql.split_shapes({"op": "and", "args": [True, True, *self.filters]})
        shapes += [bbox_shape(self.bbox)] if self.bbox else []
        shapes += [geojson_shape(self.intersects)] if self.intersects else []
        return sorted(shapes, key=lambda shape: shape.envelope.area), cql.Compiler(fields, select).condition(rest, -1)


class Order(NamedTuple):
    """One key of a sort. Nulls come last."""

    sql: sa.ColumnElement[Any]
    descending: bool = False
    nullable: bool = False


@dataclass(frozen=True)
class Selection:
    """Rows in an order whose last key is unique. Pages resume after a row, not at an offset, so all cost alike."""

    table: sa.Table
    statement: Select
    order: Sequence[Order]
    shapes: Sequence[shapely.Geometry] = ()
    """Every row touches all of these. SQL tests the bounds, and shapely the outlines."""
    ranges: Sequence[tuple[int, int]] = ()
    """If the order starts with the cell: the ranges of cells to walk."""

    def batches(
        self, connection: sa.Connection, size: int = BATCH_ROWS, after: Sequence[Any] = ()
    ) -> Iterator[Sequence[Row]]:
        """Batches of rows, none empty. A row ends with its sort keys."""
        statement = (
            self.statement.add_columns(*(key.sql.label(f"order_{n}") for n, key in enumerate(self.order)))
            .where(*(overlaps(self.table, shape) for shape in self.shapes))
            .order_by(*map(_sorted, self.order))
            .limit(size)
        )
        parts: Sequence[Sequence[int]] = self.ranges or [()]
        for cells in parts:
            while (resumed := self._resumed(statement, cells, after)) is not None:
                found = rows = connection.execute(resumed).all()
                for shape in self.shapes:
                    found = _where(shapely.intersects, shape, found)
                if found:
                    yield found
                if len(rows) < size:
                    break
                after = rows[-1][-len(self.order) :]

    def _resumed(self, statement: Select, cells: Sequence[int], after: Sequence[Any]) -> Select | None:
        """The statement for what a range of cells holds after a position; None if it lies wholly before."""
        if cells:
            start = max(cells[0], after[0]) if after else cells[0]
            if start > cells[1]:
                return None
            statement = statement.where(self.table.c.cell.between(start, cells[1]))
        return statement.where(_after(self.order, after)) if after else statement

    def page(self, connection: sa.Connection, limit: int, token: str | None) -> tuple[list[Row], str | None]:
        """Up to `limit` rows, and the token of the next page if there is one."""
        limit = min(limit, MAX_LIMIT)
        rows = _first(limit + 1, self.batches(connection, max(limit + 1, 100), self._position(token) if token else ()))
        if len(rows) <= limit:
            return rows, None
        return rows[:limit], base64.urlsafe_b64encode(json.dumps(rows[limit - 1][-len(self.order) :]).encode()).decode()

    def count(self, connection: sa.Connection, most: int = 0) -> int | None:
        """How many rows there are; None if finding out takes testing the outlines of over `most`."""
        if not self.shapes:
            return connection.scalar(self.statement.with_only_columns(sa.func.count(), maintain_column_froms=True))
        if not most:
            return None
        slim = self.statement.with_only_columns(self.table.c.geometry)
        found = len(_first(most + 1, replace(self, statement=slim).batches(connection, most + 1)))
        return found if found <= most else None

    def total(self, connection: sa.Connection) -> int:
        """How many rows there are, whatever it costs."""
        if not self.shapes:
            return self.count(connection) or 0
        slim = self.statement.with_only_columns(self.table.c.geometry)
        return sum(map(len, replace(self, statement=slim).batches(connection)))

    def _position(self, token: str) -> list[Any]:
        try:
            values = zip(self.order, json.loads(base64.urlsafe_b64decode(token)), strict=True)
            position = [
                None if value is None and key.nullable else key.sql.type.python_type(value) for key, value in values
            ]
            if any(isinstance(value, int) and abs(value) >= 2**63 for value in position):
                raise ValueError
            return position
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise InputError("token", "does not belong to this query", "Follow the `next` link unchanged") from None


def _first(count: int, batches: Iterable[Sequence[Row]]) -> list[Row]:
    return list(islice(chain.from_iterable(batches), count))


def geometries(rows: Sequence[Row]) -> Any:
    return shapely.from_wkb(np.array([row.geometry for row in rows], object))


def _where(test: Any, shape: shapely.Geometry, rows: Sequence[Row]) -> list[Row]:
    shapely.prepare(shape)
    return list(compress(rows, test(shape, geometries(rows))))


def _sorted(key: Order) -> sa.UnaryExpression[Any]:
    ordered = key.sql.desc() if key.descending else key.sql.asc()
    return ordered.nulls_last() if key.nullable else ordered


def _after(order: Sequence[Order], position: Sequence[Any]) -> cql.Condition:
    key, *keys = order
    value, *values = position
    tied = _after(keys, values) if keys else sa.false()
    if value is None:
        return key.sql.is_(None) & tied
    bound = sa.literal(value, key.sql.type)
    reached = key.sql <= bound if key.descending else key.sql >= bound
    later = reached & ((key.sql != bound) | tied)
    return later | key.sql.is_(None) if key.nullable else later
