"""Applies a CQL2 filter to a layer of files. The columns that it names are put in a database that lives in memory, so
that one compiler gives a filter its meaning here and in the live layer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
import sqlalchemy as sa
from numpy.typing import NDArray

from geodet.publish.layer import Layer, geometries
from geodet.query import cql
from geodet.query.fields import Fields, Kinds, arrow_kind
from geodet.query.sqlite import behave_as_cql

_TYPES = {"string": sa.Text, "boolean": sa.Boolean, "geometry": sa.Boolean}


def matches(layer: Layer, where: str, classes: Sequence[str]) -> NDArray[np.bool_]:
    kinds: Kinds = {field.name: arrow_kind(field.type) for field in layer.schema}
    kinds |= {"datetime": "time", "reviewed_at": "time", "geometry": "geometry"}
    # A user's names are only keys here, so any name will do.
    columns: list[sa.Column[Any]] = [
        sa.Column(f"c{number}", _TYPES.get(kind, sa.Double), key=name)
        for number, (name, kind) in enumerate(kinds.items())
    ]
    table = sa.Table("layer", sa.MetaData(), *columns)
    row = sa.literal_column("rowid", sa.Integer)

    def select(test: Any, shape: shapely.Geometry) -> cql.Condition:
        shapely.prepare(shape)
        found = [np.empty(0, bool), *(test(shape, geometries(batch)) for batch in layer.batches(["geometry"]))]
        rows = (np.flatnonzero(np.concatenate(found)) + 1).tolist()
        return row.in_(sa.bindparam(None, rows, sa.Integer, literal_execute=True, expanding=True))

    node = cql.parse(where)
    condition = cql.Compiler(Fields(table, kinds, {}, classes), select).condition(node)
    named = sorted({"class", *_properties(node)} & kinds.keys())
    engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    sa.event.listen(engine, "connect", lambda connection, _: behave_as_cql(connection))
    with engine.connect() as connection:
        # Only the columns that are named exist.
        connection.exec_driver_sql(f"CREATE TABLE layer ({', '.join(table.c[name].name for name in named)})")
        insert = f"INSERT INTO layer VALUES ({', '.join('?' * len(named))})"
        for batch in layer.batches(named):
            values = (_values(batch[name], kinds[name]) for name in named)
            connection.connection.cursor().executemany(insert, zip(*values, strict=True))  # type: ignore[arg-type]
        rows = np.fromiter(connection.scalars(sa.select(row).select_from(table).where(condition)), np.int64)
    found = np.zeros(layer.rows, bool)
    found[rows - 1] = True
    return found


def _properties(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(name := node.get("property"), str):
            yield from (name, name.removeprefix("properties."))
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from _properties(each)


def _values(column: pa.Array, kind: str) -> list[Any]:
    if kind == "geometry":
        return [True if is_drawn else None for is_drawn in column.is_valid().to_pylist()]
    if kind == "time":
        return [None if time is None else time / 1000 for time in column.cast(pa.int64()).to_pylist()]
    return (column.cast(pa.string()) if kind == "string" else column).to_pylist()
